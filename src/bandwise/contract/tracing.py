"""A formula that was written for numbers, turned into ONNX operators by running it on symbols."""

from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from bandwise.contract.export import Value, apply

_OPERATORS = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.fmax: "Max",
    np.fmin: "Min",
    np.exp: "Exp",
}
_COMPARISONS = {np.less: "Less", np.greater: "Greater", np.greater_equal: "GreaterOrEqual"}


class Symbol(NDArrayOperatorsMixin):
    """A float64 value of a graph. A comparison gives 0 or 1."""

    def __init__(self, value: Value) -> None:
        self.value = value

    def __array_ufunc__(self, function: np.ufunc, _method: str, *operands: Any) -> Symbol:
        values = map(value_of, operands)
        if function in _COMPARISONS:
            return Symbol(apply("Cast", apply(_COMPARISONS[function], *values), to=np.dtype(np.float64)))
        return Symbol(apply(_OPERATORS[function], *values))


def value_of(operand: Symbol | float) -> Value:
    """A symbol's value, or a constant."""
    return operand.value if isinstance(operand, Symbol) else np.array(operand, np.float64)
