"""REINFORCE (Williams, 1992) on rollouts that compiled code plays from frozen weights, with or without a critic."""

import functools
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from bandwise.contract.network import Network, forward
from bandwise.core.arrays import Array, Floats
from bandwise.core.errors import InputError
from bandwise.core.progress import progress
from bandwise.core.workers import shared
from bandwise.learn.health import require_finite
from bandwise.learn.soap import scale_by_soap
from bandwise.learn.tape import Tape, assign_credit, gather_rows

MOST_TAPE_BYTES = 2**30
_CRITIC_ROWS, _CRITIC_RATE = 512, 0.01

Optimiser = Literal["adam", "soap"]
RollOut = Callable[[Floats, Network, int, Tape], Mapping[str, float]]
"""Plays one update's rollouts from weights and a critic, onto a tape. Returns a row of the learning curve."""


class Architecture(NamedTuple):
    """A policy whose weights are dense layers, laid end to end as in a `Network`."""

    layers: tuple[tuple[int, int], ...]  # the inputs and outputs of each
    outputs: int
    logits: Callable[[Any, Any], Any]
    """From weights and inputs [row, input] to [row, output], using only operators that NumPy and JAX share."""


@dataclass(frozen=True)
class Plan:
    """How to train."""

    updates: int
    rollouts: int
    """Of each trace."""
    discount: float
    """For a step of the clock, as `trust` is."""
    trust: float
    """How much of the later return is taken as it came, not from the critic. With 1, the critic is not trained."""
    learning_rate: float
    """It falls linearly to zero."""
    optimiser: Optimiser
    rows: int
    """The most rows in one gradient."""
    weight_decay: float = 0.0
    """Keeps logits small, and so keeps the policy exploring."""


def _policy_loss(logits: Callable[[Any, Any], Any], weights: jax.Array, inputs: jax.Array, pushes: jax.Array) -> Any:
    """By the chain rule, this has the gradient of minus the sum of advantage x log-probability."""
    return -(logits(weights, inputs) * pushes).sum()


def _critic_loss(sizes: tuple[int, ...], weights: jax.Array, situations: jax.Array, targets: jax.Array) -> Any:
    return ((forward(weights, sizes, situations)[:, 0] - targets) ** 2).mean()


@shared(16)
def _descent(
    loss: Callable[..., Any], given: Any, layers: tuple[tuple[int, int], ...], name: Optimiser
) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The functions that start and step an optimiser. Training seeds share them, and so their compilation."""
    optimiser = optax.scale_by_adam() if name == "adam" else scale_by_soap()
    cuts = np.cumsum([(inputs + 1) * outputs for inputs, outputs in layers])[:-1]

    def matrices(vector: jax.Array) -> list[jax.Array]:
        return [part.reshape(-1, outputs) for part, (_, outputs) in zip(jnp.split(vector, cuts), layers, strict=True)]

    def step(weights: jax.Array, state: Any, batch: tuple[jax.Array, jax.Array], rate: float, decay: float) -> Any:
        gradient = jax.grad(functools.partial(loss, given))(weights, *batch)
        directions, state = optimiser.update(matrices(gradient), state)
        return weights - rate * (jnp.concatenate([each.ravel() for each in directions]) + decay * weights), state

    return jax.jit(lambda weights: optimiser.init(matrices(weights))), jax.jit(step)


class _Critic:
    """A value network, fitted in units of the first returns' spread and handed to rollouts in those of reward."""

    def __init__(self, network: Network) -> None:
        self._sizes, self._weights, self._scale = network.sizes, network.weights.copy(), 0.0
        sizes = tuple(network.sizes.tolist())
        self._last_layer = slice(-sizes[-2] - 1, None)
        self._weights[self._last_layer] = 0
        start, self._step = _descent(_critic_loss, sizes, tuple(itertools.pairwise(sizes)), "soap")
        self._state = start(self._weights)

    def frozen(self) -> Network:
        weights = np.array(self._weights)
        weights[self._last_layer] *= self._scale
        return Network(weights, self._sizes)

    def learn(self, tape: Tape, generator: np.random.Generator, rate: float) -> None:
        rows = generator.choice(np.flatnonzero(tape.decisions["rows"][: tape.filled[0]]), _CRITIC_ROWS)
        targets = tape.decisions["target"][rows]
        self._scale = self._scale or max(float(targets.std()), 1.0)
        batch = tape.situations[rows], (targets / self._scale).astype(np.float32)
        self._weights, self._state = self._step(self._weights, self._state, batch, rate, 0.0)


def _longer(tape: Tape) -> Tape:
    """A tape with room for half as much again as this one was asked to hold."""
    decisions, rows = (tape.filled * 3 // 2 + 1).tolist()
    situation, inputs, outputs = tape.situations.shape[1], tape.inputs.shape[1], tape.slopes.shape[1]
    if decisions * (tape.decisions.itemsize + 4 * situation) + 4 * rows * (inputs + outputs) > MOST_TAPE_BYTES:
        raise InputError(
            f"One update's rollouts would take over {MOST_TAPE_BYTES >> 30} GiB. "
            "Lower training.trace_steps, training.traces or training.rollouts."
        )
    return Tape.blank(decisions, rows, situation, inputs, outputs)


def reinforce(
    name: str,
    architecture: Architecture,
    weights: Floats,
    critic: Network | None,
    roll_out: RollOut,
    plan: Plan,
    generator: np.random.Generator,
) -> tuple[Floats, dict[str, Array]]:
    """The trained weights, and the learning curve."""
    start, step = _descent(_policy_loss, architecture.logits, architecture.layers, plan.optimiser)
    state, valuer = start(weights), _Critic(critic) if critic else None
    widths = architecture.layers[0][0], architecture.outputs
    tape = Tape.blank(1, 1, int(critic.sizes[0]) if critic else 0, *widths)
    no_critic, curve = Network(np.zeros(0, np.float32), np.zeros(0, np.int64)), []
    with progress(f"Training {name}", plan.updates) as advance:
        for update in range(plan.updates):
            while True:
                tape.filled[:] = 0
                row = roll_out(weights, valuer.frozen() if valuer else no_critic, update, tape)
                if tape.filled[0] <= len(tape.decisions) and tape.filled[1] <= len(tape.inputs):
                    break
                tape = _longer(tape)
            curve.append(row)
            advance(1)
            if not tape.filled[1]:
                continue
            decisions, left = tape.decisions[: tape.filled[0]], 1 - update / plan.updates
            assign_credit(decisions, plan.rollouts, plan.discount, plan.trust, np.zeros(decisions["clock"].max() + 1))
            inputs, pushes = (np.zeros((plan.rows, width), np.float32) for width in widths)
            gather_rows(tape, generator.random(), inputs, pushes)
            stepped, state = step(weights, state, (inputs, pushes), plan.learning_rate * left, plan.weight_decay)
            if valuer:
                valuer.learn(tape, generator, _CRITIC_RATE * (left + 0.1))
            weights = np.array(stepped)
            require_finite(weights, name)
    columns = {column: np.array([row[column] for row in curve]) for column in curve[0]}
    return weights, {"update": np.arange(1, plan.updates + 1), **columns}
