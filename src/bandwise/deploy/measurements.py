"""From a report of TS 28.552 measurements, by slice or by UE, to the array that a controller reads."""

import json
import logging
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bandwise.core.arrays import Floats
from bandwise.core.errors import InputError, suggest
from bandwise.problems.slicing.reports import DELAY, FIELDS, THROUGHPUT_BITS, USED

THROUGHPUT, PRBS_USED, PRB_PERCENT, RLC_DELAY = "DRB.UEThpDl", "RRU.PrbUsedDl", "RRU.PrbTotDl", "DRB.RlcSduDelayDl"
THROUGHPUT_UNIT_BPS, DELAY_UNIT_S = 1e3, 1e-4
EVERYONE_ELSE = "*"
MOST_LINE_BYTES = 1 << 20
_STANDARD = np.array([THROUGHPUT_BITS, USED, DELAY])
_MOST_BITS_PER_HZ = 100  # eight layers of 1024-QAM carry 80 before coding
_MOST_DELAY_S = 100.0
_MOST_TIME_S = 1e19
_NUMBERS = (float, int, np.floating, np.integer)

log = logging.getLogger("bandwise.control")


class BadReport(Exception):
    """Why a report cannot be acted on."""


class _Load(NamedTuple):
    kbps: float
    prbs: float
    delay: float  # in 0.1 ms; NaN if there is none


def shown(value: object) -> str:
    """A sender's value for a message: short, and on one line."""
    if isinstance(value, str | float | bool) or value is None:
        return json.dumps(value[:40] if isinstance(value, str) else value)
    return str(value) if isinstance(value, int) and abs(value) < 10**20 else f"an unusable {type(value).__name__}"


def parsed(report: object) -> tuple[float, Mapping[str, Any]]:
    """A report's time and content, from a mapping or a line of JSON."""
    if isinstance(report, str | bytes):
        if len(report) > MOST_LINE_BYTES:
            raise BadReport(f"the line is over {MOST_LINE_BYTES >> 20} MiB")
        try:
            report = json.loads(report) if report.strip() else None
        except (ValueError, RecursionError):
            raise BadReport("the line is not JSON") from None
    if report is None:
        raise BadReport("the report is missing")
    if not isinstance(report, Mapping):
        raise BadReport('the report is not an object with "time" and "slices"')
    return _number(report, "time", "the report", _MOST_TIME_S, -_MOST_TIME_S), report


def _number(table: Mapping[str, Any], key: str, owner: str, most: float, least: float = 0.0) -> float:
    value = table.get(key)
    if value is None:
        raise BadReport(f"{owner} has no {key}")
    if isinstance(value, bool) or not isinstance(value, _NUMBERS):
        raise BadReport(f"{owner} has {key} = {shown(value)}, which is not a number")
    if not least <= value <= most:
        raise BadReport(f"{owner} has {key} = {shown(value)}, outside {least:g} to {most:g}")
    return float(value)


class Reader:
    """Reads reports on one cell. `users` gives the slice of each UE, and perhaps of "*", for all the others."""

    def __init__(self, settings: Mapping[str, Any], users: Mapping[Any, str]) -> None:
        self._slices = {name: f"slice {shown(name)}" for name in settings["slices"]}
        self._ues = {str(ue): name for ue, name in users.items()}
        for ue, name in self._ues.items():
            if name not in self._slices:
                raise InputError(f'--user {ue}: there is no slice "{name}". {suggest(str(name), self._slices)}')
        self._prbs = float(settings["share_blocks"][-1])
        self._most_kbps = self._prbs * settings["block_hz"] * _MOST_BITS_PER_HZ / THROUGHPUT_UNIT_BPS
        deadlines = np.array(settings["deadlines_s"]) / DELAY_UNIT_S
        self._divisors = np.stack(np.broadcast_arrays(1 / (THROUGHPUT_UNIT_BPS * settings["step_s"]), 1, deadlines), 1)
        self._said: set[str] = set()

    def read(self, report: Mapping[str, Any]) -> Floats:
        """The report as [slice, field], with only the standard fields filled in."""
        by_ue = "users" in report and "slices" not in report
        rows = report.get("users" if by_ue else "slices")
        if not isinstance(rows, Mapping):
            raise BadReport('the report has no object "slices" or "users"')
        loads = self._of_ues(rows) if by_ue else self._of_slices(rows)
        if any(load.kbps and math.isnan(load.delay) for load in loads):
            self.warn_once(f"A busy slice has no {RLC_DELAY}. The policy goes on without it, but was trained with it.")
        fields = np.zeros((len(loads), len(FIELDS)))
        fields[:, _STANDARD] = np.array(loads) / self._divisors
        return fields

    def warn_once(self, message: str) -> None:
        """The message must be one of a fixed few, or memory would grow."""
        if message not in self._said:
            self._said.add(message)
            log.warning(message)

    def _of_slices(self, rows: Mapping[str, Any]) -> list[_Load]:
        loads = [self._load(rows.get(name), owner) for name, owner in self._slices.items()]
        if len(rows) > len(loads):
            self.warn_once("The report has slices that the policy does not know. It leaves no PRBs aside for them.")
        return loads

    def _of_ues(self, rows: Mapping[Any, Any]) -> list[_Load]:
        members: dict[str, list[_Load]] = {name: [] for name in self._slices}
        for ue, row in rows.items():
            owner = f"UE {shown(ue)}"
            load = self._load(row, owner)
            own = row["slice"] if isinstance(row.get("slice"), str) and row["slice"] in members else None
            if (name := self._ues.get(str(ue)) or own or self._ues.get(EVERYONE_ELSE)) is None:
                raise BadReport(f"{owner} is in no known slice (give --user ID=SLICE, or '*=SLICE' for the rest)")
            members[name].append(load)
        return [self._load(_together(loads), self._slices[name]) for name, loads in members.items()]

    def _load(self, row: object, owner: str) -> _Load:
        if not isinstance(row, Mapping):
            raise BadReport(f"{owner} has no measurements")
        if row.get(PRBS_USED) is None and PRB_PERCENT in row:
            prbs = _number(row, PRB_PERCENT, owner, 100) * self._prbs / 100
        else:
            prbs = _number(row, PRBS_USED, owner, self._prbs + 1)  # a gNB may round up
        delay = row.get(RLC_DELAY)
        idle = delay is None or (isinstance(delay, float | np.floating) and math.isnan(delay))
        delay = math.nan if idle else _number(row, RLC_DELAY, owner, _MOST_DELAY_S / DELAY_UNIT_S)
        return _Load(_number(row, THROUGHPUT, owner, self._most_kbps), prbs, delay)


def _together(loads: list[_Load]) -> dict[str, float]:
    """UEs' measurements as their slice's. Reports count no packets, so delays are weighed by throughput."""
    timed = [(load.kbps + 1e-9, load.delay) for load in loads if not math.isnan(load.delay)]
    return {
        THROUGHPUT: sum(load.kbps for load in loads),
        PRBS_USED: sum(load.prbs for load in loads),
        RLC_DELAY: sum(kbps * delay for kbps, delay in timed) / sum(kbps for kbps, _ in timed) if timed else math.nan,
    }
