"""The update of DQN, Double DQN and Dueling DQN, in compiled code.

A sample teaches one action of perhaps thousands, so only the search for the best next action runs the whole output
layer. A dueling network's first output is the state value.
"""

from typing import NamedTuple

import numpy as np

from bandwise.compiled.jit import kernel, part, vectorised
from bandwise.compiled.references import by_reference
from bandwise.core.arrays import Floats, Ints
from bandwise.learn.descent import Trainees, descend, pass_back, predict, run_layers
from bandwise.learn.exploring import DISCOUNT, Transitions
from bandwise.learn.tape import best_option

ONLINE, TARGET = range(2)
_SLOPE = 2


class Design(NamedTuple):
    """The kind of learner, and its working space."""

    double: bool
    dueling: bool
    shared: Floats
    """[(online, target, slope), last hidden unit and the bias]: the weights that all actions share, and their slope."""


@kernel
def update(learning: Trainees, design: Design, replay: Transitions, batches: Ints, rate: float) -> None:
    """One Adam step on the squared one-step error, for each of `batches` [batch, sample] of rows in the replay."""
    trainees, first_action = by_reference(learning), int(design.dueling)
    hidden_layers, actions = len(trainees.sizes) - 2, trainees.sizes[-1] - first_action
    _share(trainees, design, TARGET)
    for batch in range(len(batches)):
        _share(trainees, design, ONLINE)
        for row in batches[batch]:
            predict(trainees, ONLINE if design.double else TARGET, replay.next_observation[row])
            best = first_action + best_option(trainees.units[-1, first_action:], actions)
            run_layers(trainees, TARGET, replay.next_observation[row], hidden_layers)
            aim = replay.reward[row] + DISCOUNT * _value(trainees, design, TARGET, best)
            run_layers(trainees, ONLINE, replay.observation[row], hidden_layers)
            taken = first_action + replay.action[row]
            _add_slopes(trainees, design, taken, 2 * (_value(trainees, design, ONLINE, taken) - aim) / batches.shape[1])
        _spread_shared_slope(trainees, design)
        descend(trainees, ONLINE, rate)


@part
def _place(trainees: Trainees, unit: int) -> int:
    """Where the weights from a last hidden unit start. The biases come last, as if from one unit more."""
    place: int = len(trainees.gradient) - (trainees.sizes[-2] + 1 - unit) * trainees.sizes[-1]
    return place


@part
def _activity(trainees: Trainees, unit: int) -> np.float32:
    return trainees.units[-2, unit] if unit < trainees.sizes[-2] else np.float32(1)


@vectorised
def _mean(values: Floats) -> float:
    total = np.float32(0)
    for index in range(len(values)):
        total += values[index]
    return float(total) / len(values)


@part
def _share(trainees: Trainees, design: Design, network: int) -> None:
    """The state value minus the mean advantage is linear in the units (slicing paper, Eq. (20))."""
    for unit in range(design.shared.shape[1] if design.dueling else 0):
        row = trainees.weights[network, _place(trainees, unit) : _place(trainees, unit + 1)]
        design.shared[network, unit] = row[0] - _mean(row[1:])


@part
def _value(trainees: Trainees, design: Design, network: int, output: int) -> float:
    """One action's value, from the hidden units as they were last run."""
    total = 0.0
    for unit in range(design.shared.shape[1]):
        weight = trainees.weights[network, _place(trainees, unit) + output] + design.shared[network, unit]
        total += _activity(trainees, unit) * weight
    return total


@part
def _add_slopes(trainees: Trainees, design: Design, output: int, error: float) -> None:
    layer = len(trainees.sizes) - 2
    for unit in range(design.shared.shape[1]):
        place, activity = _place(trainees, unit) + output, _activity(trainees, unit)
        trainees.gradient[place] += error * activity
        design.shared[_SLOPE, unit] += error * activity
        if unit < trainees.sizes[-2]:
            weight = trainees.weights[ONLINE, place] + design.shared[ONLINE, unit]
            trainees.errors[layer & 1, unit] = error * weight if activity else 0.0
    pass_back(trainees, ONLINE, layer, _place(trainees, 0))


@part
def _spread_shared_slope(trainees: Trainees, design: Design) -> None:
    for unit in range(design.shared.shape[1] if design.dueling else 0):
        row = trainees.gradient[_place(trainees, unit) : _place(trainees, unit + 1)]
        slope, design.shared[_SLOPE, unit] = design.shared[_SLOPE, unit], 0
        each = slope / np.float32(len(row) - 1)
        for output in range(len(row)):
            row[output] -= each
        row[0] = slope
