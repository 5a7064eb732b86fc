"""DQN, Double DQN and Dueling DQN: one update for each step of experience, many to a JAX call."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from bandwise.contract.network import Network, forward, split_layers
from bandwise.core.arrays import Array, Floats
from bandwise.learn.exploring import DISCOUNT, Transitions
from bandwise.learn.losses import dueling_q, q_learning_error

HIDDEN = (32, 32)
BATCH = 32
REPLAY = 20_000
COPY_EVERY = 64

_ADAM = optax.scale_by_adam()


class Design(NamedTuple):
    """What shapes the compiled update. A dueling network's first output is the state value."""

    sizes: tuple[int, ...]
    double: bool
    dueling: bool


def _q_values(design: Design, weights: jax.Array, observations: jax.Array) -> jax.Array:
    outputs: jax.Array = forward(weights, design.sizes, observations)
    return dueling_q(outputs[:, :1], outputs[:, 1:]) if design.dueling else outputs


@functools.partial(jax.jit, static_argnums=0)
def update(
    design: Design, weights: jax.Array, target: jax.Array, moments: optax.OptState, batches: Transitions, rate: float
) -> tuple[jax.Array, optax.OptState]:
    """One Adam step for each of `batches`, whose arrays are [batch, sample, ...]."""

    def one(carry: tuple[jax.Array, optax.OptState], batch: Transitions) -> tuple[object, None]:
        weights, moments = carry
        observation, action, reward, next_observation = map(jnp.asarray, batch)
        q_next = _q_values(design, target, next_observation)
        chooser = _q_values(design, weights, next_observation) if design.double else q_next

        def loss(weights: jax.Array) -> jax.Array:
            q_taken = jnp.take_along_axis(_q_values(design, weights, observation), action[:, None], 1)[:, 0]
            errors = jax.vmap(q_learning_error, (0, 0, None, 0, 0))(q_taken, reward, DISCOUNT, q_next, chooser)
            return jnp.mean(errors**2)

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
        weights, sizes = np.asarray(self._weights), self._design.sizes
        if not self._design.dueling:
            return Network(weights, np.array(sizes))
        head = np.vstack(split_layers(weights, sizes)[-1])
        folded = np.concatenate([weights[: -head.size], dueling_q(head[:, :1], head[:, 1:]).ravel()])
        return Network(folded, np.array([*sizes[:-1], sizes[-1] - 1]))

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
