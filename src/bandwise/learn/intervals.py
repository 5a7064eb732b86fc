"""Supervised learning of a distribution from values that are known only to lie in an interval."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from bandwise.contract.network import Network, forward, split_layers
from bandwise.core.arrays import Floats
from bandwise.core.checkpoints import Checkpoint
from bandwise.core.executor import stop_if_interrupted

_BATCH = 256
_ROUNDS = 20
_DECAY_IN_ALL = 2500  # weight decay times updates, so that longer training is regularised less
_LEAST_VARIANCE = 0.02
_ADAM = optax.scale_by_adam()


class Examples(NamedTuple):
    """One example in each row. An unbounded interval has a large finite number as its end."""

    inputs: Floats  # [example, feature]
    low: Floats
    high: Floats


def _loss(weights: jax.Array, sizes: tuple[int, ...], examples: Examples) -> jax.Array:
    logits, centres, log_widths = jnp.split(forward(weights, sizes, examples.inputs), 3, axis=-1)
    ends = jnp.asarray(examples.low), jnp.asarray(examples.high)
    return jax.vmap(interval_log_loss)(logits, centres, log_widths, *ends).mean()


@functools.partial(jax.jit, static_argnums=0)
def _train_round(
    sizes: tuple[int, ...],
    weights: jax.Array,
    moments: optax.OptState,
    batches: Examples,
    unseen: Examples,
    rate: float,
    decay: float,
) -> tuple[jax.Array, optax.OptState, jax.Array, jax.Array]:
    def one(carry: tuple[jax.Array, optax.OptState], batch: Examples) -> tuple[object, jax.Array]:
        weights, moments = carry
        loss, gradient = jax.value_and_grad(_loss)(weights, sizes, batch)
        direction, moments = _ADAM.update(gradient, moments)
        return (weights - rate * (direction + decay * weights), moments), loss

    (weights, moments), losses = jax.lax.scan(one, (weights, moments), batches)  # type: ignore[arg-type]
    return weights, moments, losses.mean(), _loss(weights, sizes, unseen)


def fit_intervals(
    network: Network, seen: Examples, unseen: Examples, updates: int, rate: float, generator: np.random.Generator
) -> tuple[Network, dict[str, Floats]]:
    """Fit a network whose outputs are a logistic mixture's logits, centres and log widths.

    Returns the weights that did best on `unseen`, and the learning curve. It trains on whitened inputs, and the
    whitening is then folded into the first layer.
    """
    sizes, per_round = tuple(network.sizes.tolist()), -(-updates // _ROUNDS)
    weights = jnp.asarray(network.weights)
    moments, decay = _ADAM.init(weights), min(_DECAY_IN_ALL / updates, 1.0)
    whitening = _whitening(seen.inputs)
    seen, unseen = (each._replace(inputs=each.inputs @ whitening) for each in (seen, unseen))
    # One shape for every training seed, so that they share one compilation.
    unseen = _rows(unseen, np.resize(generator.permutation(len(unseen.low)), 16 * _BATCH))
    history, losses, checkpoint = (
        list[Floats](),
        list[object](),
        Checkpoint(network.weights, seen.low, unseen.inputs, updates, rate),
    )
    weights, moments, history, losses, _ = checkpoint.resumed(weights, moments, history, losses, generator)
    for progress in np.arange(len(history), _ROUNDS) / _ROUNDS:
        checkpoint.keep(weights, moments, history, losses, generator)
        batches = _rows(seen, generator.integers(len(seen.low), size=(per_round, _BATCH)))
        slowing = float(np.cos(np.pi / 2 * progress) ** 2)
        weights, moments, *both = _train_round(sizes, weights, moments, batches, unseen, rate * slowing, decay)
        history.append(np.asarray(weights))
        losses.append(both)
        stop_if_interrupted()
    training, validation = np.array(losses).T
    curve = {
        "update": per_round * np.arange(1.0, _ROUNDS + 1),
        "training_loss": training,
        "validation_loss": validation,
    }
    best = history[np.argmin(validation)].copy()
    first_matrix, _ = split_layers(best, sizes)[0]
    first_matrix[:] = whitening @ first_matrix
    return network._replace(weights=best), curve


def _whitening(inputs: Floats) -> Floats:
    """The matrix that makes inputs uncorrelated while changing them least (ZCA; Bell and Sejnowski, 1997).

    Signals that rise and fall together differ only slightly, and weight decay would hide those differences.
    """
    variances, directions = np.linalg.eigh(inputs.T @ inputs / len(inputs))
    matrix: Floats = directions / np.sqrt(variances + _LEAST_VARIANCE) @ directions.T
    return matrix


def _rows(examples: Examples, rows: np.ndarray) -> Examples:
    return Examples(*(column[rows].astype(np.float32) for column in examples))


def interval_log_loss(
    logits: jax.Array, centres: jax.Array, log_widths: jax.Array, low: jax.Array, high: jax.Array
) -> jax.Array:
    """The negative log-probability that a mixture of logistic distributions falls between `low` and `high`."""
    upper, lower = ((end - centres) * jnp.exp(-log_widths) for end in (high, low))
    # sigmoid(a) - sigmoid(b) = sigmoid(a) sigmoid(-b) (1 - exp(b - a)), which stays exact far out in the tails.
    inside = jax.nn.log_sigmoid(upper) + jax.nn.log_sigmoid(-lower) + jnp.log(-jnp.expm1(lower - upper))
    return -jax.nn.logsumexp(jax.nn.log_softmax(logits) + inside)
