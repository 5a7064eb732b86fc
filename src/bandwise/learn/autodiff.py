"""Gradients and Adam from JAX, for policies that are not one plain stack of layers."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import optax

from bandwise.core.arrays import Floats

_ADAM = optax.scale_by_adam()
_adam_update = jax.jit(_ADAM.update)


def gradient_of(objective: Callable[[Any, Any, Any], Any]) -> Callable[[Floats, Floats, Floats], Floats]:
    """The gradient in the weights of `objective(weights, inputs, output_gradients)`, which JAX must trace."""
    compiled = jax.jit(jax.grad(objective))
    return lambda weights, inputs, output_gradients: np.asarray(compiled(weights, inputs, output_gradients))


class Adam:
    """Turns gradients into directions of about unit size."""

    def __init__(self, weights: Floats) -> None:
        self._state = _ADAM.init(weights)

    def __call__(self, gradient: Floats) -> Floats:
        direction, self._state = _adam_update(gradient, self._state)
        return np.asarray(direction)
