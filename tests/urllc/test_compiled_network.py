import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandwise.contract.compiled_network import compiled_forward, new_scratch
from bandwise.contract.network import Network


@given(st.lists(st.sampled_from([1, 2, 7, 8, 9, 20, 24, 25, 64]), min_size=2, max_size=5), st.integers(0, 99))
def test_the_compiled_forward_pass_agrees_with_numpy_at_any_layer_sizes(sizes, seed):
    generator = np.random.default_rng(seed)
    network = Network.glorot(sizes, generator)
    network.weights[:] += generator.normal(0, 0.1, len(network.weights))
    inputs = generator.normal(size=sizes[0]).astype(np.float32)
    units = new_scratch(network)
    compiled_forward(network, inputs, units)
    assert units[0, : sizes[-1]] == pytest.approx(network.outputs(inputs), abs=1e-4)


def test_scratch_that_is_too_small_is_refused_and_not_overrun():
    network = Network.glorot([4, 20, 1], np.random.default_rng(0))
    with pytest.raises(IndexError):
        compiled_forward(network, np.zeros(4, np.float32), np.zeros((2, 8), np.float32))
