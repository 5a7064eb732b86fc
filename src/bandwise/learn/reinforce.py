"""REINFORCE (Williams, 1992) on rollouts that compiled code plays from frozen weights, with or without a critic."""

import functools
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
import optax

from bandwise.contract.network import Network, forward
from bandwise.core.arrays import Array, Floats
from bandwise.core.cores import off_the_core
from bandwise.core.errors import InputError
from bandwise.core.progress import progress
from bandwise.learn.health import require_finite
from bandwise.learn.soap import Soap
from bandwise.learn.tape import Tape, assign_credit, gather_rows

MOST_TAPE_BYTES = 2**30
_CRITIC_ROWS, _CRITIC_RATE = 512, 0.01

RollOut = Callable[[Floats, Network, int, Tape], Mapping[str, float]]
"""Plays one update's rollouts from weights and a critic, onto a tape. Returns a row of the learning curve."""


class Architecture(NamedTuple):
    """A policy whose weights are dense layers, laid end to end as in a `Network`."""

    layers: tuple[tuple[int, int], ...]  # the inputs and outputs of each
    outputs: int
    objective: Callable[[Any, Any, Any], Any]
    """What to raise, from weights, inputs [row, input] and pushes [row, output], in operators that JAX can trace.

    Rollouts take the chain rule as far as the logits, so the sum of logits x pushes has the policy gradient.
    """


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
    optimiser: Literal["adam", "soap"]
    rows: int
    """The most rows in one gradient."""
    weight_decay: float = 0.0
    """Keeps logits small, and so keeps the policy exploring."""


@functools.partial(jax.jit, static_argnums=0)
def _policy_gradient(objective: Callable[[Any, Any, Any], Any], weights: Floats, inputs: Floats, pushes: Floats) -> Any:
    return jax.grad(objective)(weights, inputs, pushes)


@functools.partial(jax.jit, static_argnums=0)
def _critic_gradient(sizes: tuple[int, ...], weights: Floats, situations: Floats, targets: Floats) -> Any:
    return jax.grad(lambda weights: ((forward(weights, sizes, situations)[:, 0] - targets) ** 2).mean())(weights)


_ADAM = optax.scale_by_adam()
_adam_update = jax.jit(_ADAM.update)


class _Adam:
    def __init__(self, weights: Floats) -> None:
        self._state = _ADAM.init(weights)

    def __call__(self, gradient: Floats) -> Floats:
        direction, self._state = _adam_update(gradient, self._state)
        return np.asarray(direction)


class _Critic:
    """A value network, fitted in units of the first returns' spread and handed to rollouts in those of reward."""

    def __init__(self, network: Network) -> None:
        self._sizes, self._weights, self._scale = tuple(network.sizes.tolist()), network.weights.copy(), 0.0
        self._last_layer = slice(-self._sizes[-2] - 1, None)
        self._weights[self._last_layer] = 0
        self._direction = Soap(list(itertools.pairwise(self._sizes)))

    def frozen(self) -> Network:
        weights = self._weights.copy()
        weights[self._last_layer] *= self._scale
        return Network(weights, np.array(self._sizes))

    def learn(self, tape: Tape, generator: np.random.Generator, rate: float) -> None:
        rows = generator.choice(np.flatnonzero(tape.decisions["rows"][: tape.filled[0]]), _CRITIC_ROWS)
        targets = tape.decisions["target"][rows]
        self._scale = self._scale or max(float(targets.std()), 1.0)
        scaled = (targets / self._scale).astype(np.float32)
        gradient = _critic_gradient(self._sizes, self._weights, tape.situations[rows], scaled)
        require_finite(np.asarray(gradient), "The critic")
        self._weights = self._weights - rate * self._direction(gradient)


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
    direction = _Adam(weights) if plan.optimiser == "adam" else Soap(architecture.layers)
    valuer = _Critic(critic) if critic else None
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
            # The rest is mostly waiting, for JAX's threads and for Python's lock, so another seed can simulate.
            with off_the_core():
                gradient = _policy_gradient(architecture.objective, weights, inputs, pushes)
                require_finite(np.asarray(gradient), name)
                weights = weights + plan.learning_rate * left * (direction(gradient) - plan.weight_decay * weights)
                if valuer:
                    valuer.learn(tape, generator, _CRITIC_RATE * (left + 0.1))
    columns = {column: np.array([row[column] for row in curve]) for column in curve[0]}
    return weights, {"update": np.arange(1, plan.updates + 1), **columns}
