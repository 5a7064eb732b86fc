import numpy as np
import pytest

from bandwise.learn.evolution import Evolution


@pytest.mark.parametrize("unit", [1e-3, 1.0, 1e4])
def test_it_finds_the_bottom_of_a_noisy_bowl_of_any_depth_and_leaves_fixed_weights_alone(unit):
    generator, bottom = np.random.default_rng(0), np.array([2.0, -1.0, 0.5, 3.0])
    evolution = Evolution(np.zeros(4), np.array([0.5, 0.5, 0.5, 0.0]))

    def cost(weights):
        return unit * (((weights - bottom) ** 2).sum() + 0.3 * generator.standard_normal())

    for number in range(150):
        evolution.step([evolution.slope(cost, generator) for _ in range(8)], number / 150)
    assert evolution.result() == pytest.approx([2, -1, 0.5, 0], abs=0.1)
