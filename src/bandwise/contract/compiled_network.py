"""A frozen `Network`'s forward pass for compiled code. All arrays are contiguous float32, owned by the caller."""

import numpy as np

from bandwise.compiled.dense import dense
from bandwise.compiled.jit import inline
from bandwise.contract.network import Network
from bandwise.core.arrays import Floats


def new_scratch(network: Network) -> Floats:
    """A scratch buffer [2, unit] for `compiled_forward`. Each thread needs its own."""
    return np.zeros((2, int(network.sizes.max())), np.float32)


@inline
def compiled_forward(network: Network, inputs: Floats, scratch: Floats) -> None:
    """Leave the outputs for one row of `inputs` at the start of `scratch[0]`."""
    sizes, layers = network.sizes, len(network.sizes) - 1
    start = dense(network.weights, 0, sizes[0], sizes[1], inputs, scratch[~layers & 1], layers > 1)
    for layer in range(1, layers):
        left = layers - layer
        source, target = scratch[left & 1], scratch[~left & 1]
        start = dense(network.weights, start, sizes[layer], sizes[layer + 1], source, target, left > 1)
