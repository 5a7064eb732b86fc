"""A trained policy as plain data, from which `bandwise export` writes ONNX files and their description."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bandwise.contract.network import Network, split_layers
from bandwise.core.arrays import Array
from bandwise.core.episodes import Episode


@dataclass(frozen=True, eq=False)
class Port:
    """An input or output of a graph."""

    name: str
    dtype: str
    """NumPy's name for it, such as "float32"."""
    shape: tuple[int | str, ...]
    """An axis that is given by name may have any length."""
    meaning: str
    units: Mapping[str, str] = field(default_factory=dict)
    """The name of each place on the last axis, with its unit."""


@dataclass(frozen=True, eq=False)
class Operation:
    """One operator of ONNX's operator set 17."""

    operator: str
    inputs: tuple[Value, ...]
    attributes: Mapping[str, Any]


type Value = Port | Operation | Array
"""An input, something computed from inputs, or a constant."""


@dataclass(frozen=True)
class Export:
    """All that a problem says about deploying one model."""

    graphs: Mapping[str, Mapping[Port, Value]]
    """By the stem of each ONNX file: its outputs, and how each is computed."""
    usage: str
    """How to get from the graphs to an action, in a few sentences."""
    fallback: str
    """The name of the rule to use when the inputs cannot be trusted."""
    record: Callable[[Sequence[Episode]], Mapping[str, Array]]
    """Plays the start of some episodes, and returns the inputs that the policy met, by name and one row each."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """JSON values that the code around the graphs needs."""


def units_of(names: Sequence[str], by_word: Mapping[str, str]) -> dict[str, str]:
    """`Port.units`, where a name's unit is that of the first word in `by_word` that it holds."""
    return {name: next((unit for word, unit in by_word.items() if word in name), "") for name in names}


def apply(operator: str, *inputs: Value, **attributes: Any) -> Operation:
    """An operator by its ONNX name. A type, as in `Cast`'s `to`, is given as a NumPy dtype."""
    return Operation(operator, inputs, attributes)


def whole(*numbers: int) -> Array:
    """Axes, sizes or padding, as ONNX wants them."""
    return np.array(numbers, np.int64)


def through(network: Network, inputs: Value) -> Value:
    """A network's outputs [..., output] for float32 `inputs` [..., input]."""
    return through_layers(split_layers(network.weights, network.sizes.tolist()), inputs)


def through_layers(layers: Sequence[tuple[Value, Value]], inputs: Value) -> Value:
    """Each layer's matrix and bias in turn, with a ReLU between layers."""
    for depth, (matrix, bias) in enumerate(layers):
        inputs = apply("Add", apply("MatMul", apply("Relu", inputs) if depth else inputs, matrix), bias)
    return inputs


def first_best(scores: Value, mask: Value | None = None) -> Value:
    """The place of the first of the highest `scores` [row, option] that `mask` allows."""
    allowed = scores if mask is None else apply("Where", mask, scores, np.array(-np.inf, np.float32))
    return apply("ArgMax", allowed, axis=1, keepdims=0)
