"""From a report of TS 28.552 measurements, by slice or by UE, to the array that a controller reads."""

import json
import logging
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from bandwise.core.arrays import Floats
from bandwise.core.errors import InputError, suggest
from bandwise.phy.nr import MCS_EFFICIENCY
from bandwise.problems.slicing.reports import BACKLOG_BITS, DELAY, FIELDS, THROUGHPUT_BITS, USED
from bandwise.problems.slicing.stacks import KBIT, Carrier, Stack, by_slice

THROUGHPUT, PRBS_USED, PRB_PERCENT, RLC_DELAY = "DRB.UEThpDl", "RRU.PrbUsedDl", "RRU.PrbTotDl", "DRB.RlcSduDelayDl"
VOLUME, WAITING = "DRB.RlcSduTransmittedVolumeDL", "waiting_bytes"
EVERYONE_ELSE = "*"
MOST_LINE_BYTES = 1 << 20
_MOST_BITS_PER_HZ = 100  # eight layers of 1024-QAM carry 80 before coding
_MOST_DELAY_S, _MOST_TIME_S = 100.0, 1e19
_IDLE_PRBS = 2.0
_IMPOSSIBLE_REPORTS = 3
_NUMBERS = (float, int, np.floating, np.integer)

log = logging.getLogger("bandwise.control")


class BadReport(Exception):
    """Why a report cannot be acted on."""


def shown(value: object) -> str:
    """A sender's value for a message: short, and on one line."""
    if isinstance(value, str | float | bool) or value is None:
        return json.dumps(value[:40] if isinstance(value, str) else value)
    return str(value) if isinstance(value, int) and abs(value) < 10**20 else f"an unusable {type(value).__name__}"


def parsed(report: object) -> tuple[float, Mapping[str, Any]]:
    """A report's time and content, from a mapping or a line of JSON."""
    if isinstance(report, BadReport):
        raise report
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
    return number(report, "time", "the report", _MOST_TIME_S, -_MOST_TIME_S), report


def number(table: Mapping[str, Any], key: str, owner: str, most: float, least: float = 0.0) -> float:
    """Raises `BadReport` unless the table has a number in this range."""
    value = table.get(key)
    if value is None:
        raise BadReport(f"{owner} has no {key}")
    if isinstance(value, bool) or not isinstance(value, _NUMBERS):
        raise BadReport(f"{owner} has {key} = {shown(value)}, which is not a number")
    if not least <= value <= most:
        raise BadReport(f"{owner} has {key} = {shown(value)}, outside {least:g} to {most:g}")
    return float(value)


class Reader:
    """Reads one stack's reports on one cell. `users` gives the slice of each UE or range, and perhaps of "*"."""

    def __init__(self, description: Mapping[str, Any], users: Mapping[Any, str], stack: Stack) -> None:
        settings, self.stack = description["settings"], stack
        self._names, self._deadlines_s = list(settings["slices"]), np.array(settings["deadlines_s"])
        self._labels = {name: f"slice {shown(name)}" for name in self._names}
        self._ues = {each: name for ues, name in users.items() for each in _ids(str(ues))}
        for ue, name in users.items():
            if name not in self._names:
                raise InputError(f'--user {ue}: there is no slice "{name}". {suggest(str(name), self._names)}')
        facts = (float(settings[key]) for key in Carrier._fields[1:])
        self.carrier = carrier = Carrier(settings["share_blocks"][-1], *facts)
        self._most_kbps = carrier.prbs * carrier.block_hz * _MOST_BITS_PER_HZ / KBIT
        self._best_prb_bps = carrier.elements * settings["layers"] * MCS_EFFICIENCY[-1] / carrier.slot_s
        rate_bps, use, self._usual_delays_s = (
            np.array(
                [
                    description["results"]["this_seed"].get(f"{key}.{name}", {}).get("mean") or np.nan
                    for name in self._names
                ]
            )
            for key in ("throughput_bps", "block_use", "delay_s")
        )
        self._usual_prb_bps = np.nan_to_num(rate_bps / (use * carrier.prbs), nan=self._best_prb_bps / 2)
        self._said: set[str] = set()
        self._impossible = 0

    def knows(self, ue: str) -> bool:
        """Whether `users` names this UE."""
        return ue in self._ues

    def read(self, report: Mapping[str, Any]) -> Floats:
        """The report as [slice, field], with only the standard fields and any backlog filled in."""
        by_ue = "users" in report and "slices" not in report
        tables = report.get("users" if by_ue else "slices")
        if not isinstance(tables, Mapping):
            raise BadReport('the report has no object "slices" or "users"')
        rows = np.array(self._of_ues(tables) if by_ue else self._of_slices(tables)).reshape(-1, 7)
        in_percent, is_volume, waiting_bytes, owners = *rows[:, 3:6].T, rows[:, 6].astype(np.int64)
        loads, count = self.stack.read(rows[:, :3], in_percent > 0, self.carrier), len(self._names)
        with_traffic, with_prbs = (rows[:, :2] != 0).T
        if by_ue:
            # What one UE lacks is guessed from what it has.
            rate_bps, prbs, _ = loads.T
            prbs[:] = np.where(np.isnan(prbs), rate_bps / self._usual_prb_bps[owners], prbs)
            rate_bps[:] = np.where(np.isnan(rate_bps), prbs * self._usual_prb_bps[owners], rate_bps)
            loads = by_slice(loads, owners, count)
            with_traffic, with_prbs, waiting_bytes = (
                np.bincount(owners, each, count) for each in (with_traffic, with_prbs, waiting_bytes)
            )
        rate_bps, prbs, delay_s = loads.T
        for each in zip(
            self._names, rate_bps.tolist(), prbs.tolist(), with_traffic.tolist(), with_prbs.tolist(), strict=True
        ):
            self._require_agreement(*each)
        if not (self.stack.over_the_period or is_volume.all()):
            rate_bps = self._over_the_period(rate_bps, prbs)
        unknown = np.isnan(delay_s)
        self._usual_delays_s[~unknown] = np.nan
        if (lacking := unknown & (rate_bps > 0)).any():
            self.warn_once(
                f"A busy slice has no {RLC_DELAY}. The last one stands in, or else the usual one of its run."
            )
            delay_s = np.where(lacking, self._usual_delays_s, delay_s)
        fields = np.zeros((count, len(FIELDS)))
        fields[:, THROUGHPUT_BITS], fields[:, USED] = rate_bps * self.carrier.step_s, prbs
        fields[:, DELAY], fields[:, BACKLOG_BITS] = delay_s / self._deadlines_s, 8 * waiting_bytes
        return fields

    def warn_once(self, message: str) -> None:
        """The message must be one of a fixed few, or memory would grow."""
        if message not in self._said:
            self._said.add(message)
            log.warning(message)

    def _require_agreement(
        self, name: str, rate_bps: float, prbs: float, with_traffic: float, with_prbs: float
    ) -> None:
        """The last two count the slice's rows, each of which may have been rounded down to 0."""
        hidden_prbs = (with_traffic + self.stack.rounds_down) * max(self.carrier.prbs / 100, 1)
        if not with_prbs and rate_bps > hidden_prbs * self._best_prb_bps:
            raise BadReport(f"{self._labels[name]} has {rate_bps / KBIT:.0f} kbit/s on 0 PRBs")
        if not rate_bps and prbs >= _IDLE_PRBS:
            raise BadReport(f"{self._labels[name]} has {prbs:.3g} PRBs with no traffic")
        if prbs > self.carrier.prbs + 1 + self.stack.rounds_down * hidden_prbs / 2:
            raise BadReport(f"{self._labels[name]} has {prbs:.3g} PRBs, which is more than the cell has")

    def _over_the_period(self, rate_bps: Floats, prbs: Floats) -> Floats:
        """The standard's throughput is over the time spent sending. That shows as more than the PRBs could carry."""
        self._impossible += bool((rate_bps > (prbs + 1) * self._best_prb_bps).any())
        if self._impossible < _IMPOSSIBLE_REPORTS:
            return rate_bps
        self.warn_once(
            f"{THROUGHPUT} is more than the PRBs can carry, so volumes are worked out from those. Send {VOLUME}."
        )
        return np.asarray(prbs * self._usual_prb_bps)

    def _of_slices(self, tables: Mapping[str, Any]) -> list[list[float]]:
        rows = [[*self._row(tables.get(name), self._labels[name], True), at] for at, name in enumerate(self._names)]
        if len(tables) > len(rows):
            self.warn_once("The report has slices that the policy does not know. It leaves no PRBs aside for them.")
        return rows

    def _of_ues(self, tables: Mapping[Any, Any]) -> list[list[float]]:
        rows, known = [], np.zeros(2, bool)
        for ue, table in tables.items():
            row = self._row(table, owner := f"UE {shown(ue)}", False)
            known |= (row[0] >= 0, row[1] >= 0)
            if not (row[0] > 0 or row[1] > 0):
                continue
            own = table["slice"] if isinstance(table.get("slice"), str) and table["slice"] in self._names else None
            if (name := self._ues.get(str(ue)) or own or self._ues.get(EVERYONE_ELSE)) is None:
                raise BadReport(f"{owner} is in no known slice (give --user ID=SLICE, or '*=SLICE' for the rest)")
            rows.append([*row, self._names.index(name)])
        if tables and not known.all():
            raise BadReport(f"no UE has {PRBS_USED if known[0] else THROUGHPUT}")
        return rows

    def _row(self, table: object, owner: str, whole: bool) -> list[float]:
        """As `Stack.sent` gives it, then whether it is in percent, whether it has a volume, and the bytes that wait."""
        table = table.get("measData", table) if isinstance(table, Mapping) else table
        if not isinstance(table, Mapping):
            if table is None and not whole:
                return [math.nan] * 3
            raise BadReport(f"{owner} has no measurements")
        # A RIC gives each measurement as a list, with one value for each period.
        own = {key: (each or [None])[-1] if isinstance(each, list) else each for key, each in table.items()}

        def measured(key: str, most: float, needed: bool) -> float:
            absent = own.get(key) is None or (isinstance(own[key], float | np.floating) and math.isnan(own[key]))
            return math.nan if absent and not needed else number(own, key, owner, most)

        in_percent = own.get(PRBS_USED) is None and PRB_PERCENT in own
        is_volume = own.get(VOLUME) is not None and not (self.stack.over_the_period and own.get(THROUGHPUT) is not None)
        span_s = self.carrier.step_s if is_volume else 1.0
        return [
            measured(VOLUME if is_volume else THROUGHPUT, self._most_kbps * span_s, whole) / span_s,
            measured(PRB_PERCENT, 100, whole) if in_percent else measured(PRBS_USED, self.carrier.prbs + 1, whole),
            measured(RLC_DELAY, _MOST_DELAY_S / self.stack.delay_unit_s, False),
            in_percent,
            is_volume,
            number(own, WAITING, owner, 1e15) if WAITING in own else 0.0,
        ]


def _ids(text: str) -> list[str]:
    """A UE as it was typed and, if that is hexadecimal or a range such as "0-19", as decimal numbers."""
    found = re.fullmatch(r"(0[xX][0-9a-fA-F]{1,4}|0|[1-9]\d{0,4})(?:-(0[xX][0-9a-fA-F]{1,4}|0|[1-9]\d{0,4}))?", text)
    first, last = (int(found[1], 0), int(found[2] or found[1], 0)) if found else (0, -1)
    return [text, *map(str, range(first, last + 1))]
