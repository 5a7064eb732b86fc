"""DQN, Double DQN and Dueling DQN: one update for each step of experience, many to a JAX call."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from bandwise.contract.network import Network, forward
from bandwise.core.arrays import Array, Floats
from bandwise.learn.exploring import DISCOUNT, Transitions
from bandwise.learn.losses import dueling_q, q_learning_error

HIDDEN = (32, 32)
BATCH = 32
REPLAY = 20_000
COPY_EVERY = 64

_ADAM = optax.scale_by_adam()


class Design(NamedTuple):
    """What shapes the compiled update.

    While it trains, the output layer is kept output by output. A dueling network's first one is the state value.
    """

    sizes: tuple[int, ...]
    double: bool
    dueling: bool


def _parts(design: Design, weights: jax.Array, observations: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The last hidden layer with a 1 appended [sample, unit], and the output layer [output, unit]."""
    size = (design.sizes[-2] + 1) * design.sizes[-1]
    hidden = jax.nn.relu(forward(weights[:-size], design.sizes[:-1], observations))
    return jnp.pad(hidden, ((0, 0), (0, 1)), constant_values=1), weights[-size:].reshape(design.sizes[-1], -1)


def _values_of(design: Design, weights: jax.Array, observations: jax.Array, actions: jax.Array) -> jax.Array:
    """Each sample's value for one action. The other actions' outputs, often a thousand, are never computed."""
    hidden, head = _parts(design, weights, observations)
    if not design.dueling:
        return (hidden * head[actions]).sum(axis=1)
    # A product, where picking rows would do less work: with the mean beside it, XLA often runs that 30 times slower.
    picks = jax.nn.one_hot(actions + 1, len(head))
    return (hidden * ((picks + jnp.full(len(head), -1 / (len(head) - 1)).at[0].set(1)) @ head)).sum(axis=1)


def _best_actions(design: Design, weights: jax.Array, observations: jax.Array) -> jax.Array:
    hidden, head = _parts(design, weights, observations)
    values = head[int(design.dueling) :] @ hidden.T
    # Two plain maxima are several times as fast as `argmax` on a CPU.
    numbers = jnp.arange(len(values), dtype=values.dtype)[:, None]
    return jnp.where(values == values.max(axis=0), numbers, 0).max(axis=0).astype(int)


@functools.partial(jax.jit, static_argnums=0)
def update(
    design: Design, weights: jax.Array, target: jax.Array, moments: optax.OptState, batches: Transitions, rate: float
) -> tuple[jax.Array, optax.OptState]:
    """One Adam step for each of `batches`, whose arrays are [batch, sample, ...]."""

    def one(carry: tuple[jax.Array, optax.OptState], batch: Transitions) -> tuple[object, None]:
        weights, moments = carry
        observation, action, reward, next_observation = map(jnp.asarray, batch)
        best = _best_actions(design, weights if design.double else target, next_observation)
        q_next = _values_of(design, target, next_observation, best)

        def loss(weights: jax.Array) -> jax.Array:
            q_taken = _values_of(design, weights, observation, action)
            return jnp.mean(q_learning_error(q_taken, reward, DISCOUNT, q_next) ** 2)

        direction, moments = _ADAM.update(jax.grad(loss)(weights), moments)
        return (weights - rate * direction, moments), None

    return jax.lax.scan(one, (weights, moments), batches)[0]  # type: ignore[arg-type]


class Dqn:
    """A Q-network with its replay memory and target copy. The learning rate falls linearly to zero."""

    def __init__(
        self, features: int, actions: int, *, double: bool, dueling: bool, rate: float, generator: np.random.Generator
    ) -> None:
        self._design = Design((features, *HIDDEN, actions + dueling), double, dueling)
        self._weights = self._target = jnp.asarray(Network.glorot(self._design.sizes, generator).weights)
        self._moments = _ADAM.init(self._weights)
        self._rate = rate
        self._generator = generator
        observations = np.zeros((REPLAY, features), np.float32)
        self._replay = Transitions(
            observations, np.zeros(REPLAY, np.int32), np.zeros(REPLAY, np.float32), observations.copy()
        )
        self._seen = 0

    def network(self) -> Network:
        """The frozen network, with one output an action. A dueling head is linear, so it folds into its layer."""
        weights, (*sizes, outputs) = np.asarray(self._weights), self._design.sizes
        size = (sizes[-1] + 1) * outputs
        head = weights[-size:].reshape(outputs, -1).T
        head = dueling_q(head[:, :1], head[:, 1:]) if self._design.dueling else head
        return Network(np.concatenate([weights[:-size], head.ravel()]), np.array([*sizes, head.shape[1]]))

    def values(self, observations: Floats) -> Floats:
        return self.network().outputs(observations)

    def to_arrays(self) -> dict[str, Array]:
        return self.network().to_arrays("q")

    def learn(self, fresh: Transitions, done: float) -> None:
        count = len(fresh.action)
        rows = (self._seen + np.arange(count)) % REPLAY
        for stored, new in zip(self._replay, fresh, strict=True):
            stored[rows] = new
        self._seen += count
        drawn = self._generator.integers(min(self._seen, REPLAY), size=(count, BATCH))
        batches = Transitions(*(stored[drawn] for stored in self._replay))  # type: ignore[arg-type]
        self._weights, self._moments = update(
            self._design, self._weights, self._target, self._moments, batches, self._rate * (1 - done)
        )
        if self._seen % COPY_EVERY < count:
            self._target = self._weights
