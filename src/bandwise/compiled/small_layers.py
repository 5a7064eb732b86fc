"""Layers on a tuple of inputs, which stay in registers. As loops, LLVM neither unrolls nor vectorises them."""

from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bandwise.core.arrays import Floats
from bandwise.core.residual import UNITS

_VECTOR = ir.VectorType(ir.FloatType(), UNITS)
_FAST = ("reassoc", "contract", "nsz")


def _inputs_and_weights(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[list[Any], Any]:
    inputs = [
        context.cast(builder, builder.extract_value(arguments[0], number), kind, types.float32)
        for number, kind in enumerate(signature.args[0])
    ]
    return inputs, context.make_array(signature.args[1])(context, builder, arguments[1]).data


def _emit_weighted(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (inputs, weights), start, total = (
        _inputs_and_weights(context, builder, signature, arguments),
        arguments[2],
        ir.FloatType()(0),
    )
    for number, value in enumerate(inputs):
        weight = builder.load(builder.gep(weights, [builder.add(start, start.type(number))]))
        total = builder.fadd(total, builder.fmul(value, weight, flags=_FAST), flags=_FAST)
    return total


def _emit_hidden(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (inputs, weights), zero = _inputs_and_weights(context, builder, signature, arguments), _VECTOR(None)
    hidden_at, outputs_at = arguments[2:]

    def row(start: Any, number: int) -> Any:
        place = builder.gep(weights, [builder.add(start, start.type(number * UNITS))])
        return builder.load(builder.bitcast(place, _VECTOR.as_pointer()), align=4)

    sums = [zero] * 3  # apart, so that one need not wait for another
    for number, value in enumerate(inputs):
        first = builder.insert_element(zero, value, ir.IntType(32)(0))
        spread = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), UNITS)(None))
        sums[number % 3] = builder.fadd(
            sums[number % 3], builder.fmul(spread, row(hidden_at, number), flags=_FAST), flags=_FAST
        )
    levels = builder.fadd(builder.fadd(sums[0], sums[1]), sums[2])
    terms = builder.fmul(builder.select(builder.fcmp_ordered(">", levels, zero), levels, zero), row(outputs_at, 0))
    total = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR]),
        f"llvm.vector.reduce.fadd.v{UNITS}f32",
    )
    return builder.call(total, [ir.FloatType()(0), terms], fastmath=_FAST)


def _type_weighted(_context: Any, inputs: Any, weights: Any, _start: Any) -> Any:
    return types.float32(inputs, weights, types.int64), _emit_weighted


def _type_hidden(_context: Any, inputs: Any, weights: Any, _hidden_at: Any, _outputs_at: Any) -> Any:
    return types.float32(inputs, weights, types.int64, types.int64), _emit_hidden


if TYPE_CHECKING:

    def weighted_sum(inputs: tuple[float, ...], weights: Floats, start: int) -> float:
        """With the float32 weights from `start` on."""

    def hidden_sum(inputs: tuple[float, ...], weights: Floats, hidden_at: int, outputs_at: int) -> float:
        """The weighted sum of the rectified units. Their weights [input, unit] and [unit] start at those places."""

else:
    weighted_sum, hidden_sum = intrinsic(_type_weighted), intrinsic(_type_hidden)
