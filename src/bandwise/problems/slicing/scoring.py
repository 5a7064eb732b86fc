"""What a step is worth, and what an episode came to."""

import numpy as np

from bandwise.contract.outcome import Histogram, Metric, Outcome, Tally
from bandwise.core.arrays import Floats
from bandwise.core.plugins import own_reward
from bandwise.problems.slicing.engine.running import RunningCell
from bandwise.problems.slicing.engine.state import COUNTS
from bandwise.problems.slicing.radios import PaperCell
from bandwise.problems.slicing.reports import FAILED, GRANTED, MISSED, NEEDED
from bandwise.problems.slicing.scenario import SlicingScenario

METRICS = {
    "sla_miss": Metric("SLA misses", "%", "lower", events=True),
    "qoe": Metric("QoE", "%", "higher", events=True),
    "goodput_bps": Metric("Goodput", "bit/s", "higher"),
    "spectral_efficiency": Metric("Spectral efficiency", "bit/s/Hz", "higher"),
    "utility": Metric("Utility", "", "higher"),
    "reward": Metric("Reward", "", "higher"),
    "delay_s": Metric("Delay", "s", "lower"),
    "delay_p50_s": Metric("Median delay", "s", "lower", percentile=("delay_s", 50)),
    "delay_p99_s": Metric("99th percentile delay", "s", "lower", percentile=("delay_s", 99)),
    "block_use": Metric("Blocks used", "%"),
    "block_error": Metric("Block errors", "%", events=True),
    "out_of_coverage": Metric("Users out of coverage", "%", "lower"),
    "handed_over": Metric("Steps handed to the rule", "%"),
    "spare_blocks": Metric("Blocks to spare at 95%", "blocks", "higher"),
    "promised": Metric("Chance given, where near 95%", "%"),
    "kept": Metric("Steps passed, where near 95%", "%"),
}

TIMELINE_STEPS = 288
_EFFICIENCY_WEIGHT = 0.01
_HIGH_EFFICIENCY = 380.0
_SERVED, _TIMELY, _DROPPED = (COUNTS.index(name) for name in ("served", "timely", "dropped"))


class Scorer:
    """The paper's spectral efficiency, utility and rewards, for any number of slices."""

    def __init__(self, scenario: SlicingScenario) -> None:
        cell, slices = scenario.cell, scenario.slices.values()
        # The paper counts granted rate, even where the queue had less to send. Elsewhere, goodput counts.
        self.bits = COUNTS.index("granted_bits" if isinstance(cell, PaperCell) else "served_bits")
        self._hertz_seconds = scenario.step_s * (cell.blocks * cell.block_hz if cell.blocks else cell.bandwidth_hz)
        self._priorities = [each.priority for each in slices]
        self._targets = [each.target - 1e-12 for each in slices]
        self._by_priority = sorted(range(len(slices)), key=lambda number: -self._priorities[number])
        self._reward, self._names = scenario.reward, list(scenario.slices)
        self._own_reward = scenario.own_reward

    def score(self, counts: Floats) -> tuple[float, float, float, float]:
        """A step's efficiency, utility, reward, and shortfall: how far the QoEs are under their targets in all."""
        rows = counts.tolist()
        efficiency = sum(row[self.bits] for row in rows) / self._hertz_seconds
        qoes = [row[_TIMELY] / settled if (settled := row[_SERVED] + row[_DROPPED]) else 1.0 for row in rows]
        utility = _EFFICIENCY_WEIGHT * efficiency + sum(map(float.__mul__, qoes, map(float, self._priorities)))
        failing = [number for number in self._by_priority if qoes[number] < self._targets[number]]
        shortfall = sum(self._targets[number] - qoes[number] for number in failing)
        if self._reward == "clipped":
            reward = self._clipped(efficiency, qoes, failing)
        else:
            reward = utility if self._reward == "utility" else (not failing) - len(failing) / len(qoes)
        if self._own_reward:
            step = {"reward": reward, "utility": utility, "spectral_efficiency": efficiency, "sla_miss": bool(failing)}
            for number, name in enumerate(self._names):
                step |= {f"qoe.{name}": qoes[number], f"sla_miss.{name}": number in failing}
            reward = own_reward(self._own_reward, step)
        return efficiency, utility, reward, shortfall

    def _clipped(self, efficiency: float, qoes: list[float], failing: list[int]) -> float:
        """Eq. (25) to (28) of the paper, whose Eq. (26) names the wrong slice."""
        if failing:
            return 10 * (qoes[failing[0]] - 1) - 3 * (failing[0] == self._by_priority[0])
        if efficiency < _HIGH_EFFICIENCY:
            return _EFFICIENCY_WEIGHT * efficiency
        return 5 + 0.1 * (efficiency - _HIGH_EFFICIENCY)


class Ledger:
    """One episode's running totals, and its first steps in full."""

    def __init__(self, slices: int) -> None:
        self.steps = self.misses = 0
        self.efficiency = self.utility = self.reward = 0.0
        self.counts = np.zeros((slices, len(COUNTS)))
        self.slice_misses = np.zeros(slices)
        self.reports: list[Floats] = []

    def add(self, counts: Floats, report: Floats, score: tuple[float, float, float, float]) -> None:
        """Enter a step. The report is kept, not copied."""
        efficiency, utility, reward, shortfall = score
        self.steps += 1
        self.efficiency += efficiency
        self.utility += utility
        self.reward += reward
        self.counts += counts
        if shortfall:
            self.misses += 1
            self.slice_misses += report[:, MISSED]
        if self.steps <= TIMELINE_STEPS:
            self.reports.append(report)

    def outcome(self, running: RunningCell, block: int | None) -> Outcome:
        """The metrics so far, overall and for each slice."""
        scenario, steps = running.scenario, self.steps
        totals = {"sla_miss": self.misses, "utility": self.utility, "reward": self.reward}
        tallies = {
            name: Tally(total, steps) for name, total in (totals | {"spectral_efficiency": self.efficiency}).items()
        }
        tallies |= self._tallies(scenario, self.counts.sum(axis=0), scenario.user_count)
        histograms = {}
        for number, (name, each) in enumerate(scenario.slices.items()):
            own = self._tallies(scenario, self.counts[number], each.users)
            tallies[f"sla_miss.{name}"] = Tally(self.slice_misses[number], steps)
            tallies |= {f"{metric}.{name}": tally for metric, tally in own.items()}
            bins = np.flatnonzero(running.delays[number])
            slots = np.minimum((bins + 1) << running.cell.slices["delay_shift"][number], scenario.deadline_slots(each))
            histograms[f"delay_s.{name}"] = Histogram(slots * scenario.cell.slot_s, running.delays[number, bins])
        reports = np.array(self.reports, np.float32).reshape(-1, *running.report.shape)
        fields = {"needed": NEEDED, "granted": GRANTED, "failed": FAILED, "missed": MISSED}
        return Outcome(tallies, histograms, {name: reports[..., field] for name, field in fields.items()}, block)

    def _tallies(self, scenario: SlicingScenario, counts: Floats, users: int) -> dict[str, Tally]:
        count = dict(zip(COUNTS, counts.tolist(), strict=True))
        return {
            "qoe": Tally(count["timely"], count["served"] + count["dropped"]),
            "goodput_bps": Tally(count["served_bits"], self.steps * scenario.step_s),
            "delay_s": Tally(count["delay_slots"] * scenario.cell.slot_s, count["served"]),
            "block_use": Tally(count["used_blocks"], self.steps * scenario.step_slots * scenario.cell.total_blocks),
            "block_error": Tally(count["errors"], count["sent"]),
            "out_of_coverage": Tally(count["uncovered"], self.steps * users),
        }
