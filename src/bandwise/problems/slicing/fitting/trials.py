"""Judging a controller by playing it, which is how rules are refined and checkpoints chosen."""

from collections.abc import Callable

import numpy as np

from bandwise.core.arrays import Floats
from bandwise.core.episodes import episodes
from bandwise.core.workers import in_batches
from bandwise.problems.slicing.control.rules import Controller
from bandwise.problems.slicing.playing import play_controller
from bandwise.problems.slicing.scenario import SlicingScenario


def played_cost(
    scenario: SlicingScenario, controller: Callable[[], Controller], seed: int, effort: float = 1.0
) -> float:
    """How badly a controller does in a short trial on tuning episodes. Less is better.

    That is its share of SLA misses or, for the utility objective, minus its utility, provided that every
    slice's QoE is over its target by two standard errors.
    """
    # Steady traffic differs most between layouts, so it gets many short episodes. Moving traffic needs longer ones.
    steps, share = (3, 1 / 24) if scenario.objective == "utility" else (24, 1 / 6)
    trial = episodes(seed, "tune", max(int(scenario.training.steps * share * effort / steps), 2))
    outcomes = in_batches(lambda batch: play_controller(scenario, lambda _: controller(), batch, steps), trial)

    def per_episode(metric: str) -> Floats:
        totals, counts = np.array([outcome.tallies[metric] for outcome in outcomes]).T
        ratios: Floats = np.where(counts > 0, totals / np.maximum(counts, 1), 1.0)
        return ratios

    if scenario.objective == "sla":
        return float(per_episode("sla_miss").mean())
    shortfall = 0.0
    for name, each in scenario.slices.items():
        qoe = per_episode(f"qoe.{name}")
        shortfall += max(each.target - qoe.mean() + 2 * qoe.std() / np.sqrt(len(qoe)), 0.0)
    return shortfall or -float(per_episode("utility").mean())
