"""From a model's arrays to the controller that it stands for."""

import dataclasses
from collections.abc import Callable, Mapping

import numpy as np

from bandwise.core.arrays import Array, Ints
from bandwise.problems.slicing.control.demand import DemandController, Predictor, network_predictor
from bandwise.problems.slicing.control.flat import FlatController
from bandwise.problems.slicing.control.rules import Controller, Fixed, Tuned
from bandwise.problems.slicing.scenario import SlicingScenario

Arrays = Mapping[str, Array]
Make = Callable[[SlicingScenario, Arrays], Controller]


def demand_controller(scenario: SlicingScenario, arrays: Arrays, predict: Predictor | None = None) -> Controller:
    """`demand-model`."""
    priorities = np.array([each.priority for each in scenario.slices.values()])
    predict = predict or network_predictor(arrays)
    return DemandController(arrays, predict, scenario.shares, scenario.share_prbs, priorities, scenario.control.guard)


def tuned_controller(scenario: SlicingScenario, arrays: Arrays) -> Controller:
    """`tuned` and `tuned-plus`."""
    return Tuned(scenario.shares, arrays["line"], arrays.get("forecast"))


def flat_controller(scenario: SlicingScenario, arrays: Arrays) -> Controller:
    """The paper's learners."""
    return FlatController({**arrays, "splits": within_limits(arrays["splits"], scenario)})


def fixed_controller(scenario: SlicingScenario, arrays: Arrays) -> Controller:
    """`static` or, with no split, `equal`."""
    even = scenario.shares.repair(np.ones(len(scenario.slices)))
    return Fixed(within_limits(arrays["split"], scenario) if "split" in arrays else even)


def within_limits(splits: Ints, scenario: SlicingScenario) -> Ints:
    """Stored splits [..., slice], repaired where they break a floor or a cap that they were not fitted under."""
    shares, count = dataclasses.replace(scenario.shares, caps=scenario.caps), len(scenario.slices)
    fits = ((shares.least <= splits[..., :count]) & (splits[..., :count] <= shares.most)).all(axis=-1, keepdims=True)
    fits &= (splits[..., -count:] <= scenario.caps).all(axis=-1, keepdims=True)
    return np.where(fits, splits, shares.repair(splits))
