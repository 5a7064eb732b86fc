"""Adam in the eigenbasis of each layer's gradient statistics (SOAP; Vyas et al., 2024).

A scheduler's inputs are strongly correlated, which plain Adam cannot undo. This is in NumPy because its
matrices are tiny: JAX takes longer to compile it than a whole training takes to run it.
"""

from collections.abc import Sequence

import numpy as np

from bandwise.core.arrays import Floats

_MOMENTUM, _MEMORY = 0.9, 0.98
_STEPS_A_BASIS = 5


class _Layer:
    """One layer's matrix, with its bias as a last row."""

    def __init__(self, inputs: int, outputs: int) -> None:
        self._left, self._right = np.eye(inputs + 1), np.eye(outputs)
        self._left_statistics, self._right_statistics = 0 * self._left, 0 * self._right
        self._momentum, self._variance = np.zeros((2, inputs + 1, outputs))

    def direction(self, gradient: Floats, count: int) -> Floats:
        gradient = gradient.reshape(self._momentum.shape)
        self._left_statistics = _MEMORY * self._left_statistics + gradient @ gradient.T
        self._right_statistics = _MEMORY * self._right_statistics + gradient.T @ gradient
        self._momentum += (1 - _MOMENTUM) * (gradient - self._momentum)
        self._variance += (1 - _MEMORY) * ((self._left.T @ gradient @ self._right) ** 2 - self._variance)
        mean = self._left.T @ self._momentum @ self._right / (1 - _MOMENTUM**count)
        # A change of basis can leave a stale variance near zero, so the step is capped.
        rotated = (mean / (np.sqrt(self._variance / (1 - _MEMORY**count)) + 1e-12)).clip(-1, 1)
        direction: Floats = (self._left @ rotated @ self._right.T).ravel()
        if count % _STEPS_A_BASIS == 1:
            # One step of subspace iteration. A full eigendecomposition would wake OpenBLAS's spinning threads.
            self._left = np.linalg.qr(self._left_statistics @ self._left).Q
            self._right = np.linalg.qr(self._right_statistics @ self._right).Q
        return direction


class Soap:
    """Turns the gradients of dense layers, laid end to end as in a `Network`, into directions of about unit size."""

    def __init__(self, layers: Sequence[tuple[int, int]]) -> None:
        self._layers = [_Layer(inputs, outputs) for inputs, outputs in layers]
        self._cuts = np.cumsum([(inputs + 1) * outputs for inputs, outputs in layers])[:-1]
        self._count = 0

    def __call__(self, gradient: Floats) -> Floats:
        self._count += 1
        parts = zip(self._layers, np.split(np.asarray(gradient, np.float64), self._cuts), strict=True)
        return np.concatenate([layer.direction(part, self._count) for layer, part in parts], dtype=np.float32)
