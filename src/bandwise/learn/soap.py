"""Adam in the eigenbasis of each layer's gradient statistics (SOAP; Vyas et al., 2024).

A scheduler's inputs are strongly correlated, which plain Adam cannot undo, and on layers this small the
rotation costs almost nothing.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

_MOMENTUM, _MEMORY = 0.9, 0.98
_STEPS_A_BASIS = 10


class _Layer(NamedTuple):
    statistics: tuple[jax.Array, jax.Array]  # [input, input] and [output, output]
    bases: tuple[jax.Array, jax.Array]
    momentum: jax.Array  # [input, output]
    variance: jax.Array  # [input, output], in the rotated basis


def _new_layer(matrix: jax.Array) -> _Layer:
    left, right = (jnp.eye(size) for size in matrix.shape)
    return _Layer((0 * left, 0 * right), (left, right), jnp.zeros_like(matrix), jnp.zeros_like(matrix))


def _step_layer(gradient: jax.Array, layer: _Layer, count: jax.Array) -> tuple[jax.Array, _Layer]:
    old_left, old_right = layer.bases
    statistics = (
        _MEMORY * layer.statistics[0] + gradient @ gradient.T,
        _MEMORY * layer.statistics[1] + gradient.T @ gradient,
    )
    momentum = _MOMENTUM * layer.momentum + (1 - _MOMENTUM) * gradient
    variance = _MEMORY * layer.variance + (1 - _MEMORY) * (old_left.T @ gradient @ old_right) ** 2
    rotated = old_left.T @ momentum @ old_right / (1 - _MOMENTUM**count)
    # A change of basis can leave a stale variance near zero, so the step is capped.
    direction = jnp.clip(rotated / (jnp.sqrt(variance / (1 - _MEMORY**count)) + 1e-12), -1, 1)
    bases = jax.lax.cond(
        count % _STEPS_A_BASIS == 1,
        lambda: tuple(jnp.linalg.eigh(each)[1] for each in statistics),
        lambda: layer.bases,
    )
    return old_left @ direction @ old_right.T, _Layer(statistics, bases, momentum, variance)


def scale_by_soap() -> optax.GradientTransformation:
    """A transformation of a list of matrices."""

    def init(matrices: list[jax.Array]) -> Any:
        return [_new_layer(matrix) for matrix in matrices], jnp.zeros((), jnp.int32)

    def update(gradients: list[jax.Array], state: Any, params: Any = None) -> Any:
        layers, count = state
        stepped = [_step_layer(gradient, layer, count + 1) for gradient, layer in zip(gradients, layers, strict=True)]
        return [direction for direction, _ in stepped], ([layer for _, layer in stepped], count + 1)

    return optax.GradientTransformation(init, update)
