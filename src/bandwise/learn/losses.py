"""Learning rules, each pure and written for one sample."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array


def dueling_q(value: Any, advantage: Any) -> Any:
    """Action values whose mean is the state value (slicing paper, Eq. (20)). Actions are the last axis."""
    return value + advantage - advantage.mean(axis=-1, keepdims=True)


def q_learning_error(q_taken: Array, reward: Array, discount: float, q_next: Array) -> Array:
    """The one-step error, whose target is held still."""
    return jax.lax.stop_gradient(reward + discount * q_next) - q_taken


def interval_log_loss(logits: Array, centres: Array, log_widths: Array, low: Array, high: Array) -> Array:
    """Minus the log chance that a mixture of logistic laws falls between `low` and `high`."""
    upper, lower = ((end - centres) * jnp.exp(-log_widths) for end in (high, low))
    # sigmoid(a) - sigmoid(b) = sigmoid(a) sigmoid(-b) (1 - exp(b - a)), which stays exact far out in the tails.
    inside = jax.nn.log_sigmoid(upper) + jax.nn.log_sigmoid(-lower) + jnp.log(-jnp.expm1(lower - upper))
    return -jax.nn.logsumexp(jax.nn.log_softmax(logits) + inside)
