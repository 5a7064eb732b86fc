"""The metrics, and what a step is worth."""

from collections.abc import Sequence

from bandwise.contract.outcome import Metric
from bandwise.core.arrays import Floats
from bandwise.core.plugins import own_reward
from bandwise.problems.slicing.radios import PaperCell
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.ran.counters import COUNTS

METRICS = {
    "sla_miss": Metric(
        "SLA violations",
        "%",
        "lower",
        events=True,
        meaning="The share of steps in which a slice got less than its target share of packets through in time.",
    ),
    "qoe": Metric(
        "QoE",
        "%",
        "higher",
        events=True,
        meaning="The share of packets in time, among the UEs to whom the SLA is promised.",
    ),
    "loss": Metric(
        "Packets late or lost",
        "%",
        "lower",
        events=True,
        meaning="The share of all offered packets that were late, lost or slower than min_rate.",
    ),
    "promised_loss": Metric(
        "Packets late or lost where promised",
        "%",
        "lower",
        events=True,
        meaning="That share among the UEs to whom the SLA is promised.",
    ),
    "throughput_bps": Metric("Throughput", "bit/s", "higher", meaning="Bits received in a cell, in time or not."),
    "goodput_bps": Metric("Goodput", "bit/s", "higher", meaning="Bits of the packets that came in time, in a cell."),
    "ue_throughput_bps": Metric(
        "Mean UE throughput",
        "bit/s",
        "higher",
        meaning="A UE's received bits over the time in which it had data waiting.",
    ),
    "ue_throughput_p5_bps": Metric(
        "5% UE throughput",
        "bit/s",
        "higher",
        percentile=("ue_throughput_bps", 5),
        meaning="The throughput that 95% of UEs exceed, while they have data waiting.",
    ),
    "jain": Metric(
        "Jain's index", "", "higher", meaning="How even the UEs' throughputs are within an episode, where 1 is equal."
    ),
    "satisfied_ues": Metric(
        "UEs that meet the target",
        "%",
        "higher",
        events=True,
        meaning="The share of UEs that got the target share of their own packets through in an episode.",
    ),
    "sinr_p5_db": Metric(
        "5% SINR", "dB", percentile=("sinr_db", 5), meaning="The mean SINR, before fading, that 95% of UEs exceed."
    ),
    "sinr_p50_db": Metric(
        "Median SINR", "dB", percentile=("sinr_db", 50), meaning="The mean SINR that half of UEs exceed."
    ),
    "sinr_p95_db": Metric("95% SINR", "dB", percentile=("sinr_db", 95), meaning="The mean SINR that 5% of UEs exceed."),
    "spectral_efficiency": Metric(
        "Spectral efficiency",
        "bit/s/Hz",
        "higher",
        meaning="Goodput over the channel's width. The paper's cell counts the granted rate, used or not.",
    ),
    "utility": Metric(
        "Utility",
        "",
        "higher",
        meaning="A hundredth of the spectral efficiency, plus each slice's QoE times its priority.",
    ),
    "reward": Metric("Reward", "", "higher", meaning="The scenario's reward for a step."),
    "offered_delay_s": Metric(
        "Mean delay, losses included",
        "s",
        "lower",
        meaning="Over all packets. A late or lost one counts as one slot past its deadline.",
    ),
    "delay_s": Metric("Mean delay of packets in time", "s", "lower", meaning="From arrival to the last bit."),
    "delay_p50_s": Metric(
        "Median delay",
        "s",
        "lower",
        percentile=("delay_s", 50),
        meaning="Over all of a slice's packets, late and lost ones included, to within 1.6%.",
    ),
    "delay_p99_s": Metric("99th percentile delay", "s", "lower", percentile=("delay_s", 99), meaning="Likewise."),
    "quota": Metric("Minimum quota", "PRBs", meaning="A slice's mean minimum quota."),
    "block_use": Metric("PRBs used", "%", meaning="The share of the PRBs that carried data."),
    "block_error": Metric("BLER", "%", events=True, meaning="The share of first transmissions that failed."),
    "out_of_coverage": Metric(
        "UEs out of coverage", "%", "lower", events=True, meaning="The share of UEs that no MCS reaches."
    ),
    "handovers": Metric("Handovers a UE and second", meaning="How often a UE changes its cell."),
    "handed_over": Metric(
        "Steps handed to the rule", "%", meaning="The share of steps in which demand-model's guard let tuned decide."
    ),
    "spare_blocks": Metric(
        "PRBs to spare at 95%",
        "PRBs",
        "higher",
        meaning="The PRBs that demand-model could have left unused behind walls, at a 95% chance of passing.",
    ),
    "promised": Metric(
        "Chance given, where near 95%", "%", meaning="The mean chance that demand-model gave, where that was near 95%."
    ),
    "kept": Metric("Steps passed, where near 95%", "%", meaning="The share of those steps that passed."),
}

_EFFICIENCY_WEIGHT = 0.01
_HIGH_EFFICIENCY = 380.0
_DELIVERED, _TOO_SLOW, _DROPPED, _RATED, _SLOW, _RECEIVED = map(
    COUNTS.index, ("delivered", "too_slow", "dropped", "rated_ues", "slow_ues", "received_bits")
)


Score = tuple[float, float, float, float]
"""A step's efficiency, utility, reward, and shortfall: how far the QoEs are under their targets in all."""


def judged_counts(row: Sequence[float]) -> tuple[float, float]:
    """Of a slice's `COUNTS`: the packets, or for best effort the UEs, that failed, and all that were judged."""
    return row[_TOO_SLOW] + row[_DROPPED] + row[_SLOW], row[_DELIVERED] + row[_DROPPED] + row[_RATED]


class Scorer:
    """The paper's spectral efficiency, utility and rewards, for any number of slices."""

    def __init__(self, scenario: SlicingScenario) -> None:
        cell, slices = scenario.cell, scenario.slices.values()
        # The paper counts granted rate, even where the queue had less to send. Elsewhere, goodput counts.
        self.bits = COUNTS.index("granted_bits" if isinstance(cell, PaperCell) else "delivered_bits")
        self._hertz_seconds = scenario.step_s * cell.spectrum_hz
        self._priorities = [each.priority for each in slices]
        self._targets = [each.target - 1e-12 if each.flood == 1 else 0.0 for each in slices]
        self._by_priority = sorted(range(len(slices)), key=lambda number: -self._priorities[number])
        self._names = list(scenario.slices)
        self._reward: str = scenario.reward
        if self._reward == "auto":
            self._reward = (
                {"sla": "met", "utility": "utility"}[scenario.objective] if scenario.has_sla else "throughput"
            )
        self._own_reward = scenario.own_reward

    def score(self, counts: Floats) -> Score:
        """What one cell's step is worth."""
        rows = counts.tolist()
        efficiency = sum(row[self.bits] for row in rows) / self._hertz_seconds
        qoes = [(due - failed) / due if due else 1.0 for failed, due in map(judged_counts, rows[: len(self._names)])]
        utility = _EFFICIENCY_WEIGHT * efficiency + sum(
            map(float.__mul__, qoes, map(float, self._priorities), strict=True)
        )
        failing = [number for number in self._by_priority if qoes[number] < self._targets[number]]
        shortfall = sum(self._targets[number] - qoes[number] for number in failing)
        if self._reward == "met":
            reward = -1.0 if failing else 1.0
        elif self._reward == "throughput":
            reward = sum(row[_RECEIVED] for row in rows) / self._hertz_seconds
        elif self._reward == "clipped":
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
