"""What an episode came to."""

import dataclasses
import itertools

import numpy as np

from bandwise.contract.outcome import Histogram, Outcome, Tally
from bandwise.core.arrays import Array, Floats
from bandwise.problems.slicing.engine.running import RunningCell
from bandwise.problems.slicing.reports import FAILED, GRANTED, MISSED, NEEDED
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.scoring import judged_counts
from bandwise.ran.counters import COUNTS
from bandwise.ran.delays import BIN_ENDS

TIMELINE_STEPS = 288
HOURS = 24
_BINS_PER_OCTAVE = 64
_DROPPED, _RATED, _SLOW = map(COUNTS.index, ("dropped", "rated_ues", "slow_ues"))
_DRAWN = {"needed": NEEDED, "granted": GRANTED, "failed": FAILED, "missed": MISSED}


class Ledger:
    """One episode's running totals, and its first steps in full."""

    def __init__(self, scenario: SlicingScenario) -> None:
        slices = len(scenario.slices)
        self.steps = self.violations = self.judged = 0
        self.efficiency = self.utility = self.reward = 0.0
        self.counts = np.zeros((slices * (1 + scenario.exempts), len(COUNTS)))
        self.slice_violations = np.zeros(slices)
        self.slice_idle = [0] * slices
        self.quotas = np.zeros(slices)
        self.reports: list[Floats] = []
        self._in_sla = np.array([each.flood == 1 for each in scenario.slices.values()])
        self._flooders = set(np.flatnonzero(~self._in_sla).tolist())

    def add(self, counts: Floats, report: Floats, score: tuple[float, float, float, float]) -> None:
        """Enter a step, and keep its report. A slice is judged only if one of its packets was delivered or lost."""
        efficiency, utility, reward, shortfall = score
        self.steps += 1
        self.efficiency += efficiency
        self.utility += utility
        self.reward += reward
        self.counts += counts
        self.quotas += report[:, GRANTED]
        idle = {at for at, row in enumerate(counts[: len(report)].tolist()) if not judged_counts(row)[1]}
        self.judged += len(idle | self._flooders) < len(report)
        for number in idle:
            self.slice_idle[number] += 1
        if shortfall or self._flooders:
            self.violations += shortfall > 0
            self.slice_violations += report[:, MISSED]
        if self.steps <= TIMELINE_STEPS:
            self.reports.append(report)

    def outcome(self, running: RunningCell) -> Outcome:
        """The metrics so far, overall and for each slice."""
        scenario, steps, window = running.scenario, self.steps, running.window
        totals = {"utility": self.utility, "reward": self.reward, "spectral_efficiency": self.efficiency}
        tallies = {
            "sla_miss": Tally(self.violations, self.judged),
            **{name: Tally(x, steps) for name, x in totals.items()},
        }
        promised = self.counts[: len(scenario.slices)]
        offered = self.counts.reshape(-1, *promised.shape).sum(axis=0)
        in_sla = promised[self._in_sla].sum(axis=0)
        in_sla[[_RATED, _SLOW]] = 0
        # A late or lost packet counts as one slot past its deadline, which is the least that its delay can be.
        late_slots = running.cell.slices["deadline_slots"] + 1
        lost_s = offered[:, _DROPPED] * late_slots * scenario.cell.slot_s
        tallies |= self._tallies(scenario, offered.sum(axis=0), in_sla, scenario.ue_count, lost_s.sum())
        by_ue, histograms = _ue_results(running)
        tallies |= by_ue
        for number, (name, each) in enumerate(scenario.slices.items()):
            own = self._tallies(scenario, offered[number], promised[number], each.users, lost_s[number])
            tallies[f"sla_miss.{name}"] = Tally(self.slice_violations[number], steps - self.slice_idle[number])
            tallies[f"quota.{name}"] = Tally(self.quotas[number], steps)
            tallies |= {f"{metric}.{name}": tally for metric, tally in own.items()}
            if each.full_buffer:
                continue
            slots = np.append(
                np.minimum(BIN_ENDS[: running.delays.shape[1]], late_slots[number] - 1), late_slots[number]
            )
            counts = np.append(running.delays[number], offered[number, _DROPPED])
            histograms[f"delay_s.{name}"] = Histogram(slots[counts > 0] * scenario.cell.slot_s, counts[counts > 0])
        reports = np.array(self.reports, np.float32).reshape(-1, *running.report.shape)
        timeline, sums = {name: reports[..., field] for name, field in _DRAWN.items()}, {}
        if window.timetable.timed:
            timeline["time_of_day_s"] = window.times_of_day_s(np.arange(len(reports) + 1.0))
            sums = _by_hour(timeline)
        outcome = Outcome(tallies, histograms, timeline, window.block, window.weight, sums)
        if recorder := running.recorder:
            return dataclasses.replace(
                outcome, tables=recorder.tables(running.cell, running.by_ue), labels=recorder.labels()
            )
        return outcome

    def _tallies(
        self, scenario: SlicingScenario, offered: Floats, promised: Floats, ues: int, lost_s: float
    ) -> dict[str, Tally]:
        count, (broken, due) = dict(zip(COUNTS, offered.tolist(), strict=True)), judged_counts(promised.tolist())
        failed, packets = count["too_slow"] + count["dropped"], count["delivered"] + count["dropped"]
        seconds = self.steps * scenario.step_s
        return {
            "qoe": Tally(due - broken, due),
            "loss": Tally(failed, packets),
            **({"promised_loss": Tally(broken, due)} if scenario.exempts else {}),
            "throughput_bps": Tally(count["received_bits"], seconds),
            "goodput_bps": Tally(count["delivered_bits"], seconds),
            "delay_s": Tally(count["delay_slots"] * scenario.cell.slot_s, count["delivered"]),
            "offered_delay_s": Tally(count["delay_slots"] * scenario.cell.slot_s + lost_s, packets),
            "block_use": Tally(count["used_prbs"], self.steps * scenario.step_slots * scenario.cell.total_prbs),
            "block_error": Tally(count["errors"], count["first_transmissions"]),
            "out_of_coverage": Tally(count["uncovered"], self.steps * ues),
        }


def _ue_results(running: RunningCell) -> tuple[dict[str, Tally], dict[str, Histogram]]:
    """A UE's throughput is the bits that it received over the time in which it had data waiting, if it ever had."""
    bits, slots = running.by_ue
    active = np.flatnonzero(slots)
    rates_bps = bits[active] / (slots[active] * running.scenario.cell.slot_s)
    with np.errstate(divide="ignore"):
        binned_bps = np.exp2(np.rint(np.log2(rates_bps) * _BINS_PER_OCTAVE) / _BINS_PER_OCTAVE)
    edges = np.searchsorted(active, running.cell.slices["stop_ue"]).tolist()
    parts = {
        f".{name}": slice(*ends)
        for name, ends in zip(running.scenario.slices, itertools.pairwise([0, *edges]), strict=True)
    }
    tallies, histograms = {}, {}
    for part, ues in {"": slice(None), **parts}.items():
        own = rates_bps[ues]
        total, squares = float(own.sum()), float(own @ own)
        tallies[f"ue_throughput_bps{part}"] = Tally(total, len(own))
        tallies[f"jain{part}"] = Tally(total**2 / (len(own) * squares), 1) if squares else Tally(0, 0)
        histograms[f"ue_throughput_bps{part}"] = Histogram(np.sort(binned_bps[ues]), np.ones(len(own)))
    return tallies, histograms


def _by_hour(timeline: dict[str, Array]) -> dict[str, Array]:
    """The timeline's steps [hour] and its sums [hour, slice], by hour of the day."""
    in_hour = (timeline["time_of_day_s"][:-1] // 3600 == np.arange(HOURS)[:, None]).astype(np.float64)
    sums = {f"hourly_{name}": in_hour @ timeline[name] for name in ("needed", "granted", "missed")}
    return sums | {"hourly_steps": in_hour.sum(axis=1)}
