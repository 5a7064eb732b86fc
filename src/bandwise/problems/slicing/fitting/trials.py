"""Judging a controller by playing it, which is how rules are refined and checkpoints chosen."""

from collections.abc import Callable

import numpy as np

from bandwise.contract.outcome import Outcome
from bandwise.core.arrays import Floats
from bandwise.core.episodes import episodes
from bandwise.core.workers import anywhere, in_batches
from bandwise.problems.slicing.control.rules import Controller
from bandwise.problems.slicing.playing import play_controller
from bandwise.problems.slicing.scenario import SlicingScenario

_LEAST_NETWORKS = 6


def played(
    scenario: SlicingScenario, controller: Callable[[], Controller], seed: int, effort: float = 1.0
) -> list[Outcome]:
    """A short trial on tuning episodes, which are the same for every controller."""
    # Results differ most between layouts and hours, so the episodes are many and short.
    steps, share = (3, 1 / 24) if scenario.objective == "utility" else (8, 1 / 6)
    steps = steps if scenario.cell_count == 1 else 3
    count = int(scenario.training.steps * share * effort / steps / scenario.cell_count)
    trial = episodes(seed, "tune", max(count, 2 if scenario.cell_count == 1 else _LEAST_NETWORKS))
    return in_batches(lambda batch: anywhere(play_controller, scenario, lambda _: controller(), batch, steps), trial)


def played_cost(
    scenario: SlicingScenario, controller: Callable[[], Controller], seed: int, effort: float = 1.0
) -> float:
    """`cost_of` a trial."""
    return cost_of(scenario, played(scenario, controller, seed, effort))


def cost_of(scenario: SlicingScenario, outcomes: list[Outcome]) -> float:
    """The share of SLA violations, or any slice's if that is higher. Less is better.

    For the utility objective it is minus the utility, provided that every slice's QoE is over its target by two
    standard errors.
    """
    weights = np.array([[outcome.weight] for outcome in outcomes])

    def tallies(metric: str) -> Floats:
        weighted: Floats = weights * [outcome.tallies[metric] for outcome in outcomes]
        return weighted

    def mean(metric: str) -> float:
        total, out_of = tallies(metric).sum(axis=0)
        return float(total / max(out_of, 1e-9))

    if scenario.objective == "sla":
        return max(mean("sla_miss"), *(mean(f"sla_miss.{name}") for name in scenario.slices))
    shortfall = 0.0
    for name, each in scenario.slices.items():
        timely, packets = tallies(f"qoe.{name}").T
        if packets.any():
            qoe = mean(f"qoe.{name}")
            shortfall += max(each.target - qoe + 2 * np.linalg.norm(timely - qoe * packets) / packets.sum(), 0.0)
    return float(shortfall or -mean("utility"))
