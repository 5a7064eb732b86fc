"""REINFORCE (Williams, 1992) on rollouts that compiled code simulates with frozen weights, with or without a critic."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bandwise.contract.network import Network, forward
from bandwise.core.arrays import Array, Floats
from bandwise.core.checkpoints import Checkpoint
from bandwise.core.errors import InputError
from bandwise.core.progress import progress
from bandwise.learn.descent import backpropagate
from bandwise.learn.health import require_finite
from bandwise.learn.rollout_buffer import RolloutBuffer, compute_advantages, sample_rows
from bandwise.learn.soap import Soap

MOST_BUFFER_BYTES = 2**30
_CRITIC_ROWS, _CRITIC_RATE = 512, 0.01

RollOut = Callable[[Floats, Network, int, RolloutBuffer], Mapping[str, float]]
"""Simulates one update's rollouts with these weights and critic, into a buffer. Returns a row of the learning curve."""


class Trainer(NamedTuple):
    """A policy's input and output sizes, its gradient and its optimiser."""

    inputs: int
    outputs: int
    gradient: Callable[[Floats, Floats, Floats], Floats]
    """Takes weights, inputs [row, input] and output gradients [row, output].

    Rollouts apply the chain rule up to the logits, so the gradient of sum(logits * output gradients) is the policy's.
    """
    direction: Callable[[Floats], Floats]
    """The optimiser: from each gradient in turn to a step of about unit size."""


@dataclass(frozen=True)
class Hyperparameters:
    updates: int
    rollouts: int
    """The number of rollouts of each trace."""
    discount: float
    """Applies to each clock step, not to each decision. So does `gae_lambda`."""
    gae_lambda: float
    """0 gives the one-step TD error as the advantage, and 1 gives the full return."""
    learning_rate: float
    """It falls linearly to zero."""
    rows: int
    """The most rows in one gradient."""
    weight_decay: float = 0.0
    """Keeps logits small, and so keeps the policy exploring."""


class _Critic:
    """A value network. It learns targets divided by their first standard deviation, and `frozen` undoes that."""

    def __init__(self, network: Network) -> None:
        self._sizes, self._weights, self._scale = tuple(network.sizes.tolist()), network.weights.copy(), 0.0
        self._last_layer = slice(-self._sizes[-2] - 1, None)
        self._weights[self._last_layer] = 0
        self._direction = Soap(list(itertools.pairwise(self._sizes)))

    def frozen(self) -> Network:
        weights = self._weights.copy()
        weights[self._last_layer] *= self._scale
        return Network(weights, np.array(self._sizes))

    def learn(self, buffer: RolloutBuffer, generator: np.random.Generator, rate: float) -> None:
        rows = generator.choice(np.flatnonzero(buffer.decisions["rows"][: buffer.filled[0]]), _CRITIC_ROWS)
        targets = buffer.decisions["target"][rows]
        self._scale = self._scale or max(float(targets.std()), 1.0)
        inputs = buffer.critic_inputs[rows]
        errors = forward(self._weights, self._sizes, inputs) - (targets / self._scale).astype(np.float32)[:, None]
        gradient = backpropagate(Network(self._weights, np.array(self._sizes)), inputs, errors * (2 / len(rows)))
        require_finite(gradient, "The critic")
        self._weights = self._weights - rate * self._direction(gradient)


def _enlarged(buffer: RolloutBuffer) -> RolloutBuffer:
    """A buffer 1.5 times as large as the last rollouts needed."""
    decisions, rows = (buffer.filled * 3 // 2 + 1).tolist()
    widths = [array.shape[1] for array in (buffer.critic_inputs, buffer.inputs, buffer.logit_gradients)]
    if decisions * (buffer.decisions.itemsize + 4 * widths[0]) + 4 * rows * sum(widths[1:]) > MOST_BUFFER_BYTES:
        raise InputError(
            f"One update's rollouts would take over {MOST_BUFFER_BYTES >> 30} GiB. "
            "Lower training.trace_steps, training.traces or training.rollouts."
        )
    return RolloutBuffer.blank(decisions, rows, *widths)


def reinforce(
    name: str,
    trainer: Trainer,
    weights: Floats,
    critic: Network | None,
    roll_out: RollOut,
    settings: Hyperparameters,
    generator: np.random.Generator,
    checkpoint: Checkpoint,
) -> tuple[Floats, dict[str, Array]]:
    """The trained weights, and the learning curve."""
    critic_trainer = _Critic(critic) if critic else None
    widths = trainer.inputs, trainer.outputs
    buffer = RolloutBuffer.blank(1, 1, int(critic.sizes[0]) if critic else 0, *widths)
    no_critic, curve = Network(np.zeros(0, np.float32), np.zeros(0, np.int64)), list[Mapping[str, float]]()
    weights, curve, *_ = checkpoint.resumed(weights, curve, generator, trainer.direction, critic_trainer)
    with progress(f"Training {name}", settings.updates) as advance:
        advance(len(curve))
        for update in range(len(curve), settings.updates):
            checkpoint.keep(weights, curve, generator, trainer.direction, critic_trainer)
            while True:
                buffer.filled[:] = 0
                row = roll_out(weights, critic_trainer.frozen() if critic_trainer else no_critic, update, buffer)
                if buffer.filled[0] <= len(buffer.decisions) and buffer.filled[1] <= len(buffer.inputs):
                    break
                buffer = _enlarged(buffer)
            curve.append(row)
            advance(1)
            if not buffer.filled[1]:
                continue
            decisions, left = buffer.decisions[: buffer.filled[0]], 1 - update / settings.updates
            by_clock = np.zeros(decisions["clock"].max() + 1)
            compute_advantages(decisions, settings.rollouts, settings.discount, settings.gae_lambda, by_clock)
            inputs, output_gradients = (np.zeros((settings.rows, width), np.float32) for width in widths)
            sample_rows(buffer, generator.random(), inputs, output_gradients)
            gradient = trainer.gradient(weights, inputs, output_gradients)
            require_finite(gradient, name)
            step = trainer.direction(gradient) - settings.weight_decay * weights
            weights = weights + settings.learning_rate * left * step
            if critic_trainer:
                critic_trainer.learn(buffer, generator, _CRITIC_RATE * (left + 0.1))
    columns = {column: np.array([row[column] for row in curve]) for column in curve[0]}
    return weights, {"update": np.arange(1, settings.updates + 1), **columns}
