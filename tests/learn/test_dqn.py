import jax
import numpy as np
import optax
import pytest

from bandwise.contract.network import Network, forward
from bandwise.learn.descent import TrainState
from bandwise.learn.dqn import Dqn, dueling_q
from bandwise.learn.exploring import Transitions
from bandwise.learn.q_learning import Variant, update


def test_dueling_values_average_to_the_state_value():
    assert dueling_q(10.0, np.array([1.0, 2.0, 6.0])).tolist() == [8, 9, 13]


@pytest.mark.parametrize(("double", "dueling"), [(False, False), (True, False), (True, True)])
def test_updates_are_those_of_jax_and_optax_on_the_textbook_loss(double, dueling):
    generator, sizes, rows = np.random.default_rng(1), (3, 12, 10, 29 + dueling), np.arange(16)
    online, target = (Network.glorot(sizes, generator) for _ in range(2))
    seen, then = generator.normal(size=(2, 50, 3)).astype(np.float32)
    replay = Transitions(seen, generator.integers(29, size=50, dtype=np.int32), generator.random(50, np.float32), then)
    batches = generator.integers(50, size=(6, 16))

    def q(weights, observations):
        outputs = forward(weights, sizes, observations)
        return outputs[:, :1] + outputs[:, 1:] - outputs[:, 1:].mean(axis=1, keepdims=True) if dueling else outputs

    def loss(weights, batch):
        best = q(weights if double else target.weights, then[batch]).argmax(axis=1)
        td_target = replay.reward[batch] + 0.9 * jax.numpy.asarray(q(target.weights, then[batch]))[rows, best]
        return ((q(weights, seen[batch])[rows, replay.action[batch]] - td_target) ** 2).mean()

    adam, weights, gradient = optax.adam(0.01), online.weights, jax.jit(jax.grad(loss))
    moments = adam.init(weights)
    then, seen = jax.numpy.asarray(then), jax.numpy.asarray(seen)
    nets = TrainState.starting_from([online, target])
    update(nets, Variant(double, dueling, np.zeros((3, 11), np.float32)), replay, batches, 0.01)
    replay = Transitions(*map(jax.numpy.asarray, replay))
    for batch in batches:
        change, moments = adam.update(gradient(weights, batch), moments)
        weights = weights + change
    assert np.abs(weights - online.weights).max() > 0.05
    assert nets.weights[0] == pytest.approx(np.asarray(weights), abs=2e-4)
    assert (nets.weights[1] == target.weights).all()


@pytest.mark.parametrize("dueling", [False, True])
def test_q_values_converge_to_the_discounted_sums(dueling):
    """With one state, and rewards 0 and 1, the values are 0.9 x 10 and 1 + 0.9 x 10."""
    agent = Dqn(1, 2, double=dueling, dueling=dueling, rate=0.01, generator=np.random.default_rng(0))
    state, actions = np.ones((16, 1), np.float32), np.arange(16) % 2
    for progress in np.arange(400) / 400:
        agent.learn(Transitions(state, actions, actions.astype(float), state), progress)
    assert agent.values(state)[0] == pytest.approx([9, 10], abs=0.05)
