"""Checked slice quotas, and their forms as TS 28.541 RRMPolicyRatio, E2SM-CCC and E2SM-RC messages."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from bandwise.core.errors import InputError, suggest

TEST_PLMN = "00101"
SRSRAN_CELL = "00066C000"
"""The first cell of srsRAN's default gNB, 411."""
NO_SD = "FFFFFF"
"""The slice differentiator that stands for none (TS 23.003, 28.4.2)."""
_SERVICE_TYPES = {"embb": 1, "urllc": 2, "miot": 3, "mmtc": 3, "v2x": 4}  # TS 23.501, table 5.15.2.2-1

RC_IDS = {
    "RRM Policy Ratio List": 1,
    "RRM Policy Ratio Group": 2,
    "RRM Policy": 3,
    "RRM Policy Member List": 5,
    "RRM Policy Member": 6,
    "PLMN Identity": 7,
    "S-NSSAI": 8,
    "SST": 9,
    "SD": 10,
    "Min PRB Policy Ratio": 11,
    "Max PRB Policy Ratio": 12,
    "Dedicated PRB Policy Ratio": 13,
}
"""The RAN parameters of E2SM-RC's control style 2, action 6. There is no 4."""


class Quota(NamedTuple):
    """One slice's ratios, in whole percent of the cell's PRBs."""

    dedicated: int
    minimum: int
    maximum: int


Quotas = Mapping[str, Quota]


def check_quotas(quotas: Quotas) -> None:
    """Raise `ValueError` unless the quotas of one cell keep every rule of TS 28.541."""
    for name, quota in quotas.items():
        if {type(ratio) for ratio in quota} != {
            int
        } or not 0 <= quota.dedicated <= quota.minimum <= quota.maximum <= 100:
            raise ValueError(f"{name} has {quota}")
    if sum(quota.minimum for quota in quotas.values()) > 100:
        raise ValueError("the minimums add up to over 100")


@dataclass(frozen=True)
class Cell:
    """How the network names a cell and its slices."""

    mcc: str
    mnc: str
    identity: str
    snssai: Mapping[str, tuple[int, str]]
    """Each slice's service type and differentiator."""

    @staticmethod
    def named(slices: Sequence[str], plmn: str, identity: str, snssai: Mapping[str, str]) -> "Cell":
        """A slice that `snssai` leaves out gets the service type that its name suggests, and a free differentiator."""
        if not (codes := re.fullmatch(r"([0-9]{3})[-/]?([0-9]{2,3})", plmn)):
            raise InputError(f'--plmn is "{plmn}". Give 3 digits of MCC and 2 or 3 of MNC, such as {TEST_PLMN}.')
        if not (digits := re.fullmatch(r"(?:0[xX])?([0-9a-fA-F]{1,9})", identity)):
            raise InputError(f'--cell is "{identity}". Give up to 9 hexadecimal digits, such as {SRSRAN_CELL}.')
        found = {name: _snssai(name, text, slices) for name, text in snssai.items()}
        if len(set(found.values())) < len(found):
            raise InputError("--snssai gives two slices the same S-NSSAI. Give each its own.")
        for name in sorted(slices, key=lambda name: name.lower() not in _SERVICE_TYPES):
            sst = _SERVICE_TYPES.get(name.lower(), 1)
            choices = ((sst, f"{number:06X}" if number else NO_SD) for number in range(len(slices) + 1))
            found.setdefault(name, next(each for each in choices if each not in found.values()))
        return Cell(codes[1], codes[2], digits[1].upper().zfill(9), {name: found[name] for name in slices})

    @property
    def plmn_octets(self) -> str:
        """Three BCD octets in hexadecimal, each with its digits swapped. F comes before an MNC of two (TS 38.413)."""
        digits = self.mcc + self.mnc.rjust(3, "F")
        return "".join(digits[place ^ 1] for place in range(6))


def _snssai(name: str, text: str, slices: Sequence[str]) -> tuple[int, str]:
    if name not in slices:
        raise InputError(f'--snssai: there is no slice "{name}". {suggest(name, slices)}')
    parts = re.fullmatch(r"([0-9]{1,3})(?:[-:]([0-9a-fA-F]{6}))?", str(text))
    if not parts or int(parts[1]) > 255:
        raise InputError(
            f'--snssai {name}="{text}". Give an SST from 0 to 255, and perhaps an SD of 6 hexadecimal digits: '
            f"{name}=1 or {name}=1:00000A."
        )
    return int(parts[1]), (parts[2] or NO_SD).upper()


def _attributes(cell: Cell, name: str, quota: Quota) -> dict[str, Any]:
    sst, sd = cell.snssai[name]
    return {
        "resourceType": "PRB_DL",
        "rRMPolicyMemberList": [{"plmnId": {"mcc": cell.mcc, "mnc": cell.mnc}, "snssai": {"sst": sst, "sd": sd}}],
        "rRMPolicyDedicatedRatio": quota.dedicated,
        "rRMPolicyMinRatio": quota.minimum,
        "rRMPolicyMaxRatio": quota.maximum,
    }


def rrm_policy_ratios(cell: Cell, quotas: Quotas) -> list[dict[str, Any]]:
    """One RRMPolicyRatio for each slice, with the slice's name as its id."""
    return [{"id": name, "attributes": _attributes(cell, name, quota)} for name, quota in quotas.items()]


def ccc_message(cell: Cell, quotas: Quotas, previous: Quotas) -> dict[str, Any]:
    """An E2SM-CCC control message of format 2, for srsRAN. It goes with a header of style 2."""

    def values(name: str, quota: Quota) -> dict[str, Any]:
        # srsRAN fails a request whose dedicated ratio is 0, and ignores any other. Every minimum is at least 1.
        return {"ranConfigurationStructure": _attributes(cell, name, quota._replace(dedicated=max(quota.dedicated, 1)))}

    structures = [
        {
            "ranConfigurationStructureName": "O-RRMPolicyRatio",
            "oldValuesOfAttributes": values(name, previous[name]),
            "newValuesOfAttributes": values(name, quota),
        }
        for name, quota in quotas.items()
    ]
    identity = {"plmnIdentity": {"mcc": cell.mcc, "mnc": cell.mnc}, "nRCellIdentity": cell.identity}
    controlled = {"cellGlobalId": identity, "listOfConfigurationStructures": structures}
    return {"controlMessageFormat": {"listOfCellsControlled": [controlled]}}


def _parameter(name: str, kind: str, content: object) -> dict[str, Any]:
    return {"id": RC_IDS[name], "name": name, kind: content}


def rc_tree(cell: Cell, quotas: Quotas) -> dict[str, Any]:
    """The parameters of an E2SM-RC slice-level PRB quota, ready for an ASN.1 encoder. Octets are in hexadecimal."""

    def group(name: str, quota: Quota) -> dict[str, Any]:
        sst, sd = cell.snssai[name]
        snssai = [_parameter("SST", "octets", f"{sst:02X}"), _parameter("SD", "octets", sd)]
        member = [_parameter("PLMN Identity", "octets", cell.plmn_octets), _parameter("S-NSSAI", "structure", snssai)]
        members = _parameter("RRM Policy Member List", "list", [_parameter("RRM Policy Member", "structure", member)])
        parts = [
            _parameter("RRM Policy", "structure", [members]),
            _parameter("Min PRB Policy Ratio", "integer", quota.minimum),
            _parameter("Max PRB Policy Ratio", "integer", quota.maximum),
            _parameter("Dedicated PRB Policy Ratio", "integer", quota.dedicated),
        ]
        return _parameter("RRM Policy Ratio Group", "structure", parts)

    groups = [group(name, quota) for name, quota in quotas.items()]
    return {"style": 2, "action": 6, "parameters": [_parameter("RRM Policy Ratio List", "list", groups)]}
