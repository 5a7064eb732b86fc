"""One episode in full: tables by step, UE, packet and grant."""

from collections.abc import Mapping

import numpy as np

from bandwise.contract.outcome import Columns
from bandwise.core.arrays import Floats, Ints, Records
from bandwise.core.errors import InputError
from bandwise.problems.slicing import reports
from bandwise.problems.slicing.engine.building import Blueprint
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.ran.counters import COUNTS, DELIVERED, FATE, FATES, OUT_OF_COVERAGE, TOO_SLOW, WAITING
from bandwise.ran.grants import DIRECTIONS, GRANT
from bandwise.ran.nr_link import NrLink
from bandwise.ran.queues import NEVER
from bandwise.ran.state import Cell

MOST_ROWS = 20_000_000
_REPORTED = {
    "quota_prbs": reports.GRANTED,
    "needed_prbs": reports.NEEDED,
    "used_prbs": reports.USED,
    "received_bits": reports.THROUGHPUT_BITS,
    "backlog_bits": reports.BACKLOG_BITS,
    "mean_cqi": reports.CQI,
}


class Recorder:
    """Gathers the scored steps of an episode. Times count from the start of the first."""

    def __init__(self, blueprint: Blueprint, speeds: Floats, ues: int) -> None:
        self._scenario = scenario = blueprint.scenario
        self._parts: dict[str, list[Columns]] = {"steps": [], "packets": [], "grants": []}
        self._rows = dict.fromkeys(self._parts, 0)
        self._waiting: Columns = {}
        self._whole = (
            scenario.cell_count * scenario.ue_count / max(ues, scenario.ue_count)
        )  # all rows, over this cell's
        self._most_grants = min(scenario.step_slots * min(4 * scenario.cell.total_prbs, ues), MOST_ROWS)
        self._fixed_s = np.array([scenario.timing(each).fixed_delay_s for each in scenario.slices.values()])
        _require_room(
            "packets", scenario.cell_count * blueprint.offer.packets_per_step * float(speeds[1:].min(axis=1).sum())
        )
        _require_room("steps", scenario.cell_count * speeds[1:].size)

    def with_empty_logs(self, cell: Cell, packets: int) -> Cell:
        """The cell, ready to record a simulation of its step."""
        cell.gnb["logged_grants"] = 0
        return cell._replace(fates=np.zeros(packets, FATE), grant_log=np.empty(self._most_grants, GRANT))

    def add_step(self, cell: Cell, report: Floats, numbers: Ints) -> None:
        """Keep what the cell logged in the step that has just been closed. `numbers` are those of its UEs."""
        step, grants = len(self._parts["steps"]), int(cell.gnb["logged_grants"][0])
        _require_room("grants", self._rows["grants"] + grants)
        packets, granted = self._packets(cell, step), self._grants(cell, cell.grant_log[:grants], step)
        for each in (packets, granted):
            each["ue"] = numbers[each["ue"]].astype(np.uint32)
        ended = packets["fate"] != WAITING
        self._waiting = {name: column[~ended] for name, column in packets.items()}
        self._add("steps", self._step(cell, report, step))
        self._add("packets", {name: column[ended] for name, column in packets.items()})
        self._add("grants", granted)

    def _add(self, table: str, columns: Columns) -> None:
        self._parts[table].append(columns)
        self._rows[table] += len(columns["step"])
        _require_room(table, self._rows[table] * self._whole)

    def _step(self, cell: Cell, report: Floats, step: int) -> Columns:
        slices = cell.slices
        counts = dict(
            zip(COUNTS, cell.counters.view(np.float64).reshape(-1, len(slices), len(COUNTS)).sum(0).T, strict=True)
        )
        return {
            "step": np.full(len(slices), step, np.int32),
            "time_s": np.full(len(slices), step * self._scenario.step_s),
            "slice": np.arange(len(slices), dtype=np.uint16),
            "met": slices["met"] > 0,
            "arrived": slices["arrived"] + slices["unreached"] + slices["unreached_exempt"],
            "in_time": (counts["delivered"] - counts["too_slow"]).astype(np.int64),
            "failed": (counts["too_slow"] + counts["dropped"]).astype(np.int64),
            **{name: report[:, field].copy() for name, field in _REPORTED.items()},
        }

    def _packets(self, cell: Cell, step: int) -> Columns:
        """See `ran.queues` and `ran.arrivals` for the layout of a step's packets."""
        packets, heads, slot_s = cell.packets[: len(cell.fates)], cell.opening_ues["head"], self._scenario.cell.tti_s
        is_end = packets["slot"] == NEVER
        ues = np.repeat(np.arange(len(heads), dtype=np.uint32), np.diff(heads, append=len(packets)))
        ends_before = np.cumsum(is_end) - is_end
        fates = np.where(ends_before > ends_before[heads][ues], OUT_OF_COVERAGE, cell.fates["fate"])[~is_end]
        slots, ends, ues = packets["slot"][~is_end], cell.fates["slot"][~is_end], ues[~is_end]
        delays_s = (ends - slots + 1) * slot_s + self._fixed_s[cell.ues["slice"][ues]]
        return {
            "step": np.full(len(ues), step, np.int32),
            "slice": cell.ues["slice"][ues],
            "ue": ues,
            "arrival_s": (slots + np.int64(step * self._scenario.step_slots)) * slot_s,
            "bits": packets["bits"][~is_end],
            "fate": fates.astype(np.uint8),
            "delay_s": np.where((fates == DELIVERED) | (fates == TOO_SLOW), delays_s, np.nan),
        }

    def _grants(self, cell: Cell, grants: Records, step: int) -> Columns:
        grants = grants[grants["slot"].argsort(kind="stable")]
        slots = grants["slot"] + np.int64(step * self._scenario.step_slots)
        of_nr = ("symbols", "rank", "mcs", "transmission", "sinr_db", "failed") * isinstance(cell.link, NrLink)
        of_nr += ("subbands",) * bool(cell.bands.size) + ("preempted",) * bool(cell.held.size)
        return {
            "step": np.full(len(grants), step, np.int32),
            "slot": slots,
            "time_s": slots * self._scenario.cell.tti_s,
            "slice": cell.ues["slice"][grants["ue"]],
            **{name: grants[name].copy() for name in ("ue", "direction", "prbs", "bits", *of_nr)},
        }

    def tables(self) -> dict[str, Columns]:
        """All that was gathered."""
        parts = self._parts | {"packets": [*self._parts["packets"], self._waiting]}
        return {
            name: {key: np.concatenate([each[key] for each in own]) for key in own[0]} for name, own in parts.items()
        }

    def labels(self) -> dict[str, tuple[str, ...]]:
        """See `Outcome.labels`."""
        return {"slice": tuple(self._scenario.slices), "fate": FATES, "direction": DIRECTIONS}


def ue_table(scenario: SlicingScenario, tables: Mapping[str, Columns], by_ue: Floats, steps: int) -> Columns:
    """From the packets and grants of all cells, and `reporting.BY_UE` in the order of the UEs' numbers."""
    packets, grants, count = tables["packets"], tables["grants"], by_ue.shape[1]
    in_time, ended = (
        np.bincount(packets["ue"], chosen, count)
        for chosen in (packets["fate"] == DELIVERED, packets["fate"] != WAITING)
    )
    return {
        "ue": np.arange(count, dtype=np.uint32),
        "sinr_db": by_ue[2] / steps,
        "throughput_bps": by_ue[0] / (steps * scenario.step_s),
        "ue_throughput_bps": by_ue[0] / np.where(by_ue[1], by_ue[1] * scenario.cell.tti_s, np.nan),
        "in_time": in_time.astype(np.int64),
        "failed": (ended - in_time).astype(np.int64),
        "used_prbs": np.bincount(grants["ue"], grants["prbs"], count) / (steps * scenario.step_slots),
    }


def _require_room(table: str, rows: float) -> None:
    if rows > MOST_ROWS:
        raise InputError(
            f"The table of {table} would have over {MOST_ROWS:,} rows, which is the limit. Ask for fewer --steps."
        )
