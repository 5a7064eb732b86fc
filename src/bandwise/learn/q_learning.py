"""The update of DQN, Double DQN and Dueling DQN, in compiled code.

A sample changes the value of only one action, and there may be thousands. So the whole output layer runs only in the
search for the best next action. A dueling network's first output is the state value.
"""

from typing import NamedTuple

import numpy as np

from bandwise.compiled.choosing import argmax
from bandwise.compiled.jit import kernel, part, vectorised
from bandwise.compiled.references import by_reference
from bandwise.core.arrays import Floats, Ints
from bandwise.learn.descent import TrainState, adam_step, backward, predict, run_layers
from bandwise.learn.exploring import DISCOUNT, Transitions

ONLINE, TARGET = range(2)
_GRADIENT = 2


class Variant(NamedTuple):
    """Which kind of DQN this is, and its scratch buffer."""

    double: bool
    dueling: bool
    shared: Floats
    """[(online, target, gradient), last hidden unit or bias]: the part of the weights that all actions share."""


@kernel
def update(learning: TrainState, variant: Variant, replay: Transitions, batches: Ints, rate: float) -> None:
    """One Adam step on the squared TD error, for each of `batches` [batch, sample] of rows in the replay."""
    nets, first_action = by_reference(learning), int(variant.dueling)
    hidden_layers, actions = len(nets.sizes) - 2, nets.sizes[-1] - first_action
    _update_shared(nets, variant, TARGET)
    for batch in range(len(batches)):
        _update_shared(nets, variant, ONLINE)
        for row in batches[batch]:
            predict(nets, ONLINE if variant.double else TARGET, replay.next_observation[row])
            best = first_action + argmax(nets.units[-1, first_action:], actions)
            run_layers(nets, TARGET, replay.next_observation[row], hidden_layers)
            td_target = replay.reward[row] + DISCOUNT * _value(nets, variant, TARGET, best)
            run_layers(nets, ONLINE, replay.observation[row], hidden_layers)
            taken = first_action + replay.action[row]
            td_error = td_target - _value(nets, variant, ONLINE, taken)
            _add_gradient(nets, variant, taken, -2 * td_error / batches.shape[1])
        _spread_shared_gradient(nets, variant)
        adam_step(nets, ONLINE, rate)


@part
def _row_start(nets: TrainState, unit: int) -> int:
    """The index of the first weight that leaves a unit of the last hidden layer. The biases are one more row."""
    start: int = len(nets.gradient) - (nets.sizes[-2] + 1 - unit) * nets.sizes[-1]
    return start


@part
def _activation(nets: TrainState, unit: int) -> np.float32:
    return nets.units[-2, unit] if unit < nets.sizes[-2] else np.float32(1)


@vectorised
def _mean(values: Floats) -> float:
    total = np.float32(0)
    for index in range(len(values)):
        total += values[index]
    return float(total) / len(values)


@part
def _update_shared(nets: TrainState, variant: Variant, network: int) -> None:
    """The state value minus the mean advantage is linear in the units (slicing paper, Eq. (20))."""
    for unit in range(variant.shared.shape[1] if variant.dueling else 0):
        row = nets.weights[network, _row_start(nets, unit) : _row_start(nets, unit + 1)]
        variant.shared[network, unit] = row[0] - _mean(row[1:])


@part
def _value(nets: TrainState, variant: Variant, network: int, output: int) -> float:
    """One action's value, from the hidden units as they were last run."""
    total = 0.0
    for unit in range(variant.shared.shape[1]):
        weight = nets.weights[network, _row_start(nets, unit) + output] + variant.shared[network, unit]
        total += _activation(nets, unit) * weight
    return total


@part
def _add_gradient(nets: TrainState, variant: Variant, output: int, error: float) -> None:
    layer = len(nets.sizes) - 2
    for unit in range(variant.shared.shape[1]):
        place, activation = _row_start(nets, unit) + output, _activation(nets, unit)
        nets.gradient[place] += error * activation
        variant.shared[_GRADIENT, unit] += error * activation
        if unit < nets.sizes[-2]:
            weight = nets.weights[ONLINE, place] + variant.shared[ONLINE, unit]
            nets.errors[layer & 1, unit] = error * weight if activation else 0.0
    backward(nets, ONLINE, layer, _row_start(nets, 0))


@part
def _spread_shared_gradient(nets: TrainState, variant: Variant) -> None:
    for unit in range(variant.shared.shape[1] if variant.dueling else 0):
        row = nets.gradient[_row_start(nets, unit) : _row_start(nets, unit + 1)]
        gradient, variant.shared[_GRADIENT, unit] = variant.shared[_GRADIENT, unit], 0
        each = gradient / np.float32(len(row) - 1)
        for output in range(len(row)):
            row[output] -= each
        row[0] = gradient
