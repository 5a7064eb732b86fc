"""The learners' decisions in plain NumPy, on the simulator that stops at each."""

from collections.abc import Callable

import numpy as np

from bandwise.contract.method import Model
from bandwise.core.arrays import Bools, Floats, Ints
from bandwise.problems.urllc.learners.multipath import exit_networks, multipath_inputs
from bandwise.problems.urllc.learners.scorer import scorer_inputs, scorer_network
from bandwise.problems.urllc.scenario import UrllcScenario
from bandwise.problems.urllc.simulator import UrllcSimulator

Inspect = Callable[[UrllcSimulator], tuple[Floats, Bools, Floats]]
"""The features, the masks and the policy's scores at a simulator's present decisions."""


def _scorer(scenario: UrllcScenario, model: Model) -> Inspect:
    network = scorer_network(model)

    def inspect(simulator: UrllcSimulator) -> tuple[Floats, Bools, Floats]:
        inputs, masks = scorer_inputs(simulator)
        return inputs, masks, np.pad(network.outputs(inputs)[..., 0], ((0, 0), (0, 1)))

    return inspect


def _multipath(scenario: UrllcScenario, model: Model) -> Inspect:
    exits = exit_networks(scenario, model)

    def inspect(simulator: UrllcSimulator) -> tuple[Floats, Bools, Floats]:
        inputs, masks, depths = multipath_inputs(simulator)
        return inputs, masks, np.stack([exits[depth].outputs(row) for depth, row in zip(depths, inputs, strict=True)])

    return inspect


INSPECTORS = {"scorer": _scorer, "multipath": _multipath}


def best_actions(simulator: UrllcSimulator, masks: Bools, scores: Floats) -> Ints:
    """The allowed action with the highest score. The last of each row is to wait."""
    best = np.where(masks, scores, -np.inf).argmax(axis=1)
    return np.where(best == masks.shape[1] - 1, simulator.actions.count - 1, best)
