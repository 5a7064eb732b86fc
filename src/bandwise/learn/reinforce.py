"""REINFORCE (Williams, 1992) on rollouts that compiled code plays from frozen weights, with or without a critic."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bandwise.contract.network import Network, forward
from bandwise.core.arrays import Array, Floats
from bandwise.core.errors import InputError
from bandwise.core.progress import progress
from bandwise.learn.descent import pushed_gradient
from bandwise.learn.health import require_finite
from bandwise.learn.soap import Soap
from bandwise.learn.tape import Tape, assign_credit, gather_rows

MOST_TAPE_BYTES = 2**30
_CRITIC_ROWS, _CRITIC_RATE = 512, 0.01

RollOut = Callable[[Floats, Network, int, Tape], Mapping[str, float]]
"""Plays one update's rollouts from weights and a critic, onto a tape. Returns a row of the learning curve."""


class Trainer(NamedTuple):
    """How a policy's weights are moved."""

    inputs: int
    outputs: int
    gradient: Callable[[Floats, Floats, Floats], Floats]
    """From weights, inputs [row, input] and pushes [row, output].

    Rollouts take the chain rule as far as the logits, so the sum of logits x pushes has the policy gradient.
    """
    direction: Callable[[Floats], Floats]
    """The optimiser: from each gradient in turn to a step of about unit size."""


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
    rows: int
    """The most rows in one gradient."""
    weight_decay: float = 0.0
    """Keeps logits small, and so keeps the policy exploring."""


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
        situations = tape.situations[rows]
        errors = forward(self._weights, self._sizes, situations) - (targets / self._scale).astype(np.float32)[:, None]
        gradient = pushed_gradient(Network(self._weights, np.array(self._sizes)), situations, errors * (2 / len(rows)))
        require_finite(gradient, "The critic")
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
    trainer: Trainer,
    weights: Floats,
    critic: Network | None,
    roll_out: RollOut,
    plan: Plan,
    generator: np.random.Generator,
) -> tuple[Floats, dict[str, Array]]:
    """The trained weights, and the learning curve."""
    valuer = _Critic(critic) if critic else None
    widths = trainer.inputs, trainer.outputs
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
            gradient = trainer.gradient(weights, inputs, pushes)
            require_finite(gradient, name)
            step = trainer.direction(gradient) - plan.weight_decay * weights
            weights = weights + plan.learning_rate * left * step
            if valuer:
                valuer.learn(tape, generator, _CRITIC_RATE * (left + 0.1))
    columns = {column: np.array([row[column] for row in curve]) for column in curve[0]}
    return weights, {"update": np.arange(1, plan.updates + 1), **columns}
