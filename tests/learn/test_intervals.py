import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from bandwise.contract.network import Network, forward
from bandwise.learn.intervals import Examples, fit_intervals, interval_log_loss


@pytest.mark.parametrize(("low", "high"), [(-0.2, 0.1), (-30, 0.0), (6.0, 6.1)])
def test_the_interval_loss_is_scipys_logistic_mass(low, high):
    laws = stats.logistic([0, 1], [0.2, 0.5])
    mass = np.dot([0.25, 0.75], laws.sf(low) - laws.sf(high))
    loss = interval_log_loss(jnp.log(jnp.array([1, 3])), jnp.array([0, 1]), jnp.log(jnp.array([0.2, 0.5])), low, high)
    assert loss == pytest.approx(-np.log(mass), rel=1e-4)


def test_a_law_is_recovered_from_rounded_draws():
    generator = np.random.default_rng(0)
    inputs = generator.uniform(-1, 1, (6000, 1))
    low = np.floor(generator.logistic(2 * inputs[:, 0], 0.3))
    seen, unseen = (Examples(inputs[part], low[part], low[part] + 1) for part in (slice(5000), slice(5000, None)))
    network, _ = fit_intervals(Network.glorot((1, 16, 3), generator), seen, unseen, 1000, 0.01, generator)
    _, centre, log_width = forward(network.weights, (1, 16, 3), np.array([0.5]))
    assert (centre, np.exp(log_width)) == pytest.approx((1.0, 0.3), abs=0.06)
