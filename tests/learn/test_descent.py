import jax
import numpy as np
import pytest

from bandwise.contract.network import Network, forward
from bandwise.learn.descent import pushed_gradient


@pytest.mark.parametrize("sizes", [(34, 24, 24, 1), (5, 9, 3), (4, 2)])
def test_the_compiled_gradient_is_that_of_jax(sizes):
    generator = np.random.default_rng(0)
    network = Network.glorot(sizes, generator)
    inputs, pushes = (generator.normal(size=(40, size)).astype(np.float32) for size in (sizes[0], sizes[-1]))
    expected = jax.grad(lambda weights: (forward(weights, sizes, inputs) * pushes).sum())(network.weights)
    assert pushed_gradient(network, inputs, pushes) == pytest.approx(np.asarray(expected), abs=1e-4)
