import jax
import numpy as np
import pytest

from bandwise.contract.network import Network, forward
from bandwise.learn.descent import backpropagate


@pytest.mark.parametrize("sizes", [(34, 24, 24, 1), (5, 9, 3), (4, 2)])
def test_the_compiled_gradient_is_that_of_jax(sizes):
    generator = np.random.default_rng(0)
    network = Network.glorot(sizes, generator)
    inputs, output_gradients = (generator.normal(size=(40, size)).astype(np.float32) for size in (sizes[0], sizes[-1]))
    expected = jax.grad(lambda weights: (forward(weights, sizes, inputs) * output_gradients).sum())(network.weights)
    assert backpropagate(network, inputs, output_gradients) == pytest.approx(np.asarray(expected), abs=1e-4)
