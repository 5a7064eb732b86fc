"""Quotas as the gNB takes them: as commands on its WebSocket, and in its own settings."""

from collections.abc import Mapping
from typing import Any

from bandwise.deploy.ratios import NO_SD, Cell, Quota, Quotas

SET_QUOTA = "rrm_policy_ratio_set"


def identity(cell: Cell, name: str) -> dict[str, int]:
    """A slice's SST, and its SD if it has one."""
    sst, sd = cell.snssai[name]
    return {"sst": sst} | ({} if sd == NO_SD else {"sd": int(sd, 16)})


def command(cell: Cell, name: str, quota: Quota) -> dict[str, Any]:
    """It gives both ratios, since the gNB resets one that is left out."""
    members = {"resourceType": "PRB", "rRMPolicyMemberList": [{"plmn": cell.mcc + cell.mnc, **identity(cell, name)}]}
    ratios = {"min_prb_policy_ratio": quota.minimum, "max_prb_policy_ratio": quota.maximum}
    return {"cmd": SET_QUOTA, "policies": members | ratios}


def in_safe_order(now: Quotas | None, wanted: Quotas, floors: Mapping[str, int]) -> list[tuple[str, Quota]]:
    """The changes, in an order in which the minimums never add up to over 100.

    If those in force are not known, all but one slice first go to their floors.
    """
    first: dict[str, Quota] = {}
    if now is None:
        *others, last = wanted
        now = first = {name: wanted[name]._replace(minimum=floors[name]) for name in others} | {last: wanted[last]}
    changes = [(name, quota) for name, quota in wanted.items() if quota != now[name]]
    return [*first.items(), *sorted(changes, key=lambda each: each[1].minimum - now[each[0]].minimum)]


def slicing_yaml(cell: Cell, quotas: Quotas, priorities: Mapping[str, int]) -> str:
    """To merge into the gNB's settings. The slice of the highest priority takes any surplus first."""
    lines = ["cell_cfg:", f'  plmn: "{cell.mcc}{cell.mnc}"', "  pdsch: {mcs_table: qam256}", "  slicing:"]
    for name, quota in quotas.items():
        sst, *sd = (f"{key}: {value}" for key, value in identity(cell, name).items())
        lines += [f"    - {sst}  # {' '.join(name.split())}", *(f"      {each}" for each in sd), "      sched_cfg:"]
        ratios = {"min_prb_policy_ratio": quota.minimum, "max_prb_policy_ratio": quota.maximum}
        lines += [f"        {key}: {value}" for key, value in (ratios | {"priority": priorities[name]}).items()]
    return "\n".join(lines) + "\n"


def socket_yaml(step_s: float) -> str:
    """The settings that `control --connect` needs beside those."""
    return f"""remote_control:  # it has no password, so keep it on loopback
  enabled: true
  bind_addr: 127.0.0.1
  port: 8001
metrics:
  enable_json: true
  layers: {{enable_sched: true, enable_rlc: true}}
  periodicity: {{du_report_period: {round(1e3 * step_s)}}}
"""
