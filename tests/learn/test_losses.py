import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from bandwise.contract.network import Network, forward
from bandwise.learn.dqn import Dqn
from bandwise.learn.exploring import Transitions
from bandwise.learn.intervals import Examples, fit_intervals
from bandwise.learn.losses import dueling_q, interval_log_loss, q_learning_error


def test_dueling_values_average_to_the_state_value():
    assert dueling_q(10.0, np.array([1.0, 2.0, 6.0])).tolist() == [8, 9, 13]


def test_the_q_learning_error_moves_only_the_value_that_was_taken():
    error, slopes = jax.value_and_grad(q_learning_error, (0, 3))(2.0, 1.0, 0.5, 5.0)
    assert (error, *slopes) == (1 + 0.5 * 5 - 2, -1, 0)


@pytest.mark.parametrize(("low", "high"), [(-0.2, 0.1), (-30, 0.0), (6.0, 6.1)])
def test_the_interval_loss_is_scipys_logistic_mass(low, high):
    laws = stats.logistic([0, 1], [0.2, 0.5])
    mass = np.dot([0.25, 0.75], laws.sf(low) - laws.sf(high))
    loss = interval_log_loss(jnp.log(jnp.array([1, 3])), jnp.array([0, 1]), jnp.log(jnp.array([0.2, 0.5])), low, high)
    assert loss == pytest.approx(-np.log(mass), rel=1e-4)


@pytest.mark.parametrize("dueling", [False, True])
def test_q_values_converge_to_the_discounted_sums(dueling):
    """With one state, and rewards 0 and 1, the values are 0.9 x 10 and 1 + 0.9 x 10."""
    agent = Dqn(1, 2, double=dueling, dueling=dueling, rate=0.01, generator=np.random.default_rng(0))
    state, actions = np.ones((16, 1), np.float32), np.arange(16) % 2
    for done in np.arange(400) / 400:
        agent.learn(Transitions(state, actions, actions.astype(float), state), done)
    assert agent.values(state)[0] == pytest.approx([9, 10], abs=0.05)


def test_a_law_is_recovered_from_rounded_draws():
    generator = np.random.default_rng(0)
    inputs = generator.uniform(-1, 1, (6000, 1))
    low = np.floor(generator.logistic(2 * inputs[:, 0], 0.3))
    seen, unseen = (Examples(inputs[part], low[part], low[part] + 1) for part in (slice(5000), slice(5000, None)))
    network, _ = fit_intervals(Network.glorot((1, 16, 3), generator), seen, unseen, 1000, 0.01, generator)
    _, centre, log_width = forward(network.weights, (1, 16, 3), np.array([0.5]))
    assert (centre, np.exp(log_width)) == pytest.approx((1.0, 0.3), abs=0.06)
