"""A weighted sum of a few inputs, plus one hidden layer. With that layer's outputs at 0, it is a plain formula."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Floats

OUTPUTS, UNITS = 2, 16
_INPUTS_A_UNIT = 3


def weight_count(inputs: int) -> int:
    """The length of `Residual`'s vector."""
    return OUTPUTS * inputs + inputs * UNITS + OUTPUTS * UNITS


class Residual(NamedTuple):
    """Views of one vector of weights. The last input is always 1."""

    direct: Floats  # [output, input]
    hidden: Floats  # [input, unit]
    outputs: Floats  # [output, unit]

    @staticmethod
    def of(weights: Floats) -> Residual:
        """Its parts."""
        inputs = (len(weights) - OUTPUTS * UNITS) // (OUTPUTS + UNITS)
        middle, end = OUTPUTS * inputs, (OUTPUTS + UNITS) * inputs
        return Residual(
            weights[:middle].reshape(OUTPUTS, -1),
            weights[middle:end].reshape(-1, UNITS),
            weights[end:].reshape(-1, UNITS),
        )

    def scores(self, inputs: Floats) -> Floats:
        """[..., output] for `inputs` [..., input]."""
        return np.asarray(inputs @ self.direct.T + np.maximum(inputs @ self.hidden, 0) @ self.outputs.T)


def formula_weights(names: Sequence[str], *sums: Mapping[str, float]) -> Floats:
    """The vector of a formula, from each output's weights by the input's name."""
    weights = np.zeros(weight_count(len(names)), np.float32)
    for row, terms in zip(Residual.of(weights).direct, sums, strict=True):
        row[[names.index(name) for name in terms]] = list(terms.values())
    return weights


def with_random_units(weights: Floats, generator: np.random.Generator) -> Floats:
    """The same formula, with hidden units that wait to be used. Each bends at a random point, along a few inputs."""
    weights = weights.copy()
    for unit in Residual.of(weights).hidden.T:
        chosen = generator.choice(len(unit) - 1, _INPUTS_A_UNIT, replace=False)
        unit[chosen] = 1.5 * generator.standard_normal(_INPUTS_A_UNIT)
        unit[-1] = -unit[chosen] @ generator.uniform(0, 0.8, _INPUTS_A_UNIT)
    return weights
