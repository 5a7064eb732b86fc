"""Side trips: one step of one cell, simulated again with other weights on the same packets and fades.

Most steps pass whatever the scheduler does, and some fail whatever it does. Only those at the edge teach anything.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Floats, Ints
from bandwise.core.episodes import Episode
from bandwise.problems.slicing.engine.building import Blueprint
from bandwise.problems.slicing.engine.running import RunningCell
from bandwise.problems.slicing.scoring import Scorer, judged_counts
from bandwise.problems.slicing.simulator import LiveEpisode

FAILING = math.log(2) / 2
"""The `sla_cost` of one slice that is just at its target."""
_EDGE = 0.3, 3.3  # from just under a target to about 25 times what it allows
_LEAST_ALLOWED = 1e-6
_BEST_EFFORT_WEIGHT = 0.1  # in a verdict, since every cell has that cost and few have the other
_LEAST_UE_BITS = 10.0  # a slot


class Probe(NamedTuple):
    """A few unhurried steps of all cells."""

    costs: Floats
    """Each cell's `sla_cost` in the last step."""
    verdict: float
    """Their mean for choosing among policies, with best effort. A cell that fails by far counts as one that fails."""
    at_the_edge: list[Callable[[Floats], float]]
    """For the cells that are: the cost of the next step under any weights."""


def sla_cost(cell: RunningCell) -> float:
    """About the logarithm of the worst slice's loss over what its target allows, and near 0 well within that.

    No scheduler can reach a UE that is out of coverage, so those do not count.
    """
    slices, squares = cell.cell.slices[["target", "unreached"]].tolist(), 0.0
    for (target, unreached), row in zip(slices, cell.counts.tolist(), strict=False):
        failed, judged = judged_counts(row)
        squares += ((failed - unreached) / (max(judged - unreached, 1) * max(1 - target, _LEAST_ALLOWED))) ** 2
    return math.log1p(squares) / 2


def best_effort_cost(cell: RunningCell) -> float:
    """Minus the mean logarithm of the best-effort UEs' throughput, which proportional fair maximises."""
    ues = cell.cell.ues
    ues = ues[
        (cell.cell.slices["urgency_per_slot"] == 0)[ues["slice"]]
        & (cell.cell.opening_ues["arrived"] + ues["extra_bits"] > 0)
    ]
    bits = ues["received_bits"] / np.maximum(ues["waiting_slots"], 1)
    return -float(np.log(bits + _LEAST_UE_BITS).mean()) if len(ues) else 0.0


def probe(blueprint: Blueprint, shares: Ints, episode: Episode, load: float) -> Probe:
    """Play an episode's first step, with its traffic multiplied by `load`."""
    live = LiveEpisode(blueprint, episode, 2, load, favour_busy=True)
    live.run_in(lambda: [shares] * len(live.cells))
    live.finish([shares] * len(live.cells), Scorer(blueprint.scenario))
    costs = np.array([sla_cost(each) for each in live.cells])

    def trip(cell: RunningCell) -> Callable[[Floats], float]:
        def cost(weights: Floats) -> float:
            cell.weigh(weights)
            cell.simulate(shares)
            return sla_cost(cell) + best_effort_cost(cell)

        return cost

    chosen = ((_EDGE[0] < costs) & (costs < _EDGE[1])) | (not blueprint.scenario.has_sla)
    verdict = np.mean(np.tanh(costs) + _BEST_EFFORT_WEIGHT * np.array([best_effort_cost(each) for each in live.cells]))
    return Probe(costs, float(verdict), [trip(live.cells[number]) for number in np.flatnonzero(chosen)])
