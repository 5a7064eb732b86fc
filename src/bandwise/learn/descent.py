"""Gradients and Adam in compiled code, for small networks that learn step by step.

Such a network is updated many thousands of times, and a call out to JAX would cost more than the update.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bandwise.compiled.dense import dense
from bandwise.compiled.draws import below
from bandwise.compiled.jit import kernel, part, vectorised
from bandwise.compiled.references import by_reference
from bandwise.contract.network import Network
from bandwise.core.arrays import Floats, Ints

# Adam's usual constants (Kingma and Ba, 2015).
_MEAN_DECAY, _SQUARE_DECAY, _EPSILON = 0.9, 0.999, 1e-8
# A dead unit's moments would otherwise decay into subnormal numbers, which are slow on many processors.
_NEGLIGIBLE = np.float32(1e-30)


class TrainState(NamedTuple):
    """Networks of one shape, with their optimiser state and scratch buffers."""

    weights: Floats  # [network, weight]
    sizes: Ints
    moments: Floats  # [network, mean or square, weight]
    updates: Ints  # [network]
    gradient: Floats  # [weight], zero between updates
    units: Floats  # [layer, unit]: inputs, then each layer's outputs
    errors: Floats  # [2, unit]

    @staticmethod
    def starting_from(networks: Sequence[Network]) -> TrainState:
        """Copies of `networks`, with a new optimiser state."""
        weights, sizes = np.stack([network.weights for network in networks]), networks[0].sizes
        return TrainState(
            weights,
            sizes,
            np.zeros((len(weights), 2, weights.shape[1]), np.float32),
            np.zeros(len(weights), np.int64),
            np.zeros(weights.shape[1], np.float32),
            np.zeros((len(sizes), sizes.max()), np.float32),
            np.zeros((2, sizes.max()), np.float32),
        )

    def networks(self) -> list[Network]:
        """Frozen copies."""
        return [Network(weights.copy(), self.sizes) for weights in self.weights]


@part
def run_layers(nets: TrainState, network: int, inputs: Floats, layers: int) -> None:
    """Run the first `layers` layers into `nets.units`. Columns of `inputs` that the network lacks are ignored."""
    sizes, units, start = nets.sizes, nets.units, 0
    for unit in range(sizes[0]):
        units[0, unit] = inputs[unit]
    for layer in range(layers):
        hidden = layer < len(sizes) - 2
        weights = nets.weights[network]
        start = dense(weights, start, sizes[layer], sizes[layer + 1], units[layer], units[layer + 1], hidden)


@part
def predict(nets: TrainState, network: int, inputs: Floats) -> None:
    """Leave the outputs in `nets.units[-1]`."""
    run_layers(nets, network, inputs, len(nets.sizes) - 1)


@part
def add_gradient(nets: TrainState, network: int, sample: Floats, share: float) -> None:
    """Add `share` of the gradient of one sample's mean squared error. A sample is its inputs, then its targets."""
    sizes, last = nets.sizes, len(nets.sizes) - 1
    predict(nets, network, sample)
    for unit in range(sizes[last]):
        error = nets.units[last, unit] - sample[sizes[0] + unit]
        nets.errors[last & 1, unit] = 2 * share / sizes[last] * error
    backward(nets, network, last, len(nets.gradient))


@part
def backward(nets: TrainState, network: int, layers: int, end: int) -> None:
    """Add the gradient of the first `layers`, whose weights stop at `end`, from `nets.errors[layers & 1]`."""
    sizes, units, errors = nets.sizes, nets.units, nets.errors
    for layer in range(layers - 1, -1, -1):
        start = end - (sizes[layer] + 1) * sizes[layer + 1]
        _back_through_layer(
            nets.weights[network, start:end],
            nets.gradient[start:end],
            units[layer, : sizes[layer]],
            errors[~layer & 1, : sizes[layer + 1]],
            errors[layer & 1],
        )
        end = start


@vectorised
def _back_through_layer(weights: Floats, gradient: Floats, inputs: Floats, errors: Floats, passed: Floats) -> None:
    """Skips inputs that are zero, as half of all ReLUs are: they add no gradient and pass no error back."""
    width = np.uint64(len(errors))
    for row in range(len(inputs)):
        total, value, first = np.float32(0), inputs[row], np.uint64(row) * width
        if value:
            for column in range(width):
                gradient[first + column] += value * errors[column]
                total += weights[first + column] * errors[column]
        passed[row] = total
    for column in range(width):
        gradient[np.uint64(len(inputs)) * width + column] += errors[column]


@part
def adam_step(nets: TrainState, network: int, learning_rate: float) -> None:
    """Take one Adam step along the gradient added so far, and clear it."""
    nets.updates[network] += 1
    count, moments = float(nets.updates[network]), nets.moments[network]
    step, unbias = learning_rate / (1 - _MEAN_DECAY**count), 1 / math.sqrt(1 - _SQUARE_DECAY**count)
    _adam(nets.weights[network], nets.gradient, moments[0], moments[1], np.float32(step), np.float32(unbias))


@vectorised
def _adam(
    weights: Floats, gradient: Floats, means: Floats, squares: Floats, step: np.float32, unbias: np.float32
) -> None:
    for index in range(len(weights)):
        slope, gradient[index] = gradient[index], 0
        mean = np.float32(_MEAN_DECAY) * means[index] + np.float32(1 - _MEAN_DECAY) * slope
        square = np.float32(_SQUARE_DECAY) * squares[index] + np.float32(1 - _SQUARE_DECAY) * slope * slope
        weights[index] -= step * mean / (np.sqrt(square) * unbias + np.float32(_EPSILON))
        means[index] = mean if abs(mean) > _NEGLIGIBLE else np.float32(0)
        squares[index] = max(square, _NEGLIGIBLE)


@kernel
def regress(learning: TrainState, samples: Floats, batch: int, learning_rates: Floats, key: int) -> None:
    """Update the first network once for each learning rate, on batches drawn from `samples` [sample, column]."""
    nets = by_reference(learning)
    for update in range(len(learning_rates)):
        for draw in range(update * batch, (update + 1) * batch):
            add_gradient(nets, 0, samples[below(key, draw, len(samples))], 1 / batch)
        adam_step(nets, 0, learning_rates[update])


def backpropagate(network: Network, inputs: Floats, output_gradients: Floats) -> Floats:
    """The gradient in the weights of sum(outputs * `output_gradients`). Both arrays have one row for each sample."""
    nets = TrainState.starting_from([network])
    _add_gradients(nets, inputs, output_gradients)
    return nets.gradient


@kernel
def _add_gradients(learning: TrainState, inputs: Floats, output_gradients: Floats) -> None:
    nets = by_reference(learning)
    last = len(nets.sizes) - 1
    for row in range(len(inputs)):
        run_layers(nets, 0, inputs[row], last - 1)
        for unit in range(nets.sizes[last]):
            nets.errors[last & 1, unit] = output_gradients[row, unit]
        backward(nets, 0, last, len(nets.gradient))
