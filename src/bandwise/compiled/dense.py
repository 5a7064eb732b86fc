"""One dense layer in SIMD instructions. All arrays are contiguous float32, and the caller's own."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bandwise.compiled.jit import inline, vectorised
from bandwise.core.arrays import Floats

_LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), _LANES)
_TILE = 3 * _LANES


def _emit_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Three vectors of outputs, held in registers while every input is added in.

    LLVM will not do this unaided for sizes known only at run time, and its loops are several times slower on
    layers this narrow. A vector that would pass the layer's end is moved back, to repeat a few outputs.
    """
    weights, source, target = (
        context.make_array(signature.args[i])(context, builder, arguments[i]).data for i in range(3)
    )
    start, inputs, outputs, first, rectify = arguments[3:]

    def vector_at(array: Any, index: Any) -> Any:
        return builder.bitcast(builder.gep(array, [index]), _VECTOR.as_pointer())

    def weights_at(row: Any, column: Any) -> Any:
        return builder.load(
            vector_at(weights, builder.add(builder.add(start, builder.mul(row, outputs)), column)), align=4
        )

    last = builder.sub(outputs, outputs.type(_LANES))
    wanted = [builder.add(first, first.type(offset)) for offset in range(0, _TILE, _LANES)]
    columns = [builder.select(builder.icmp_signed("<", column, last), column, last) for column in wanted]
    sums = [cgutils.alloca_once_value(builder, weights_at(inputs, column)) for column in columns]
    multiply_add = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{_LANES}f32"
    )
    with cgutils.for_range(builder, inputs) as loop:
        value = builder.insert_element(
            _VECTOR(None), builder.load(builder.gep(source, [loop.index])), ir.IntType(32)(0)
        )
        spread = builder.shuffle_vector(value, value, ir.VectorType(ir.IntType(32), _LANES)(None))
        for total, column in zip(sums, columns, strict=True):
            builder.store(
                builder.call(multiply_add, [spread, weights_at(loop.index, column), builder.load(total)]), total
            )
    for total, column in zip(sums, columns, strict=True):
        linear = builder.load(total)
        rectified = builder.select(builder.fcmp_ordered(">", linear, _VECTOR(None)), linear, _VECTOR(None))
        builder.store(builder.select(rectify, rectified, linear), vector_at(target, column), align=4)
    return context.get_dummy_value()


def _type_tile(
    _context: Any,
    weights: Any,
    source: Any,
    target: Any,
    start: Any,
    inputs: Any,
    outputs: Any,
    first: Any,
    rectify: Any,
) -> Any:
    if all(array.dtype == types.float32 and array.layout == "C" for array in (weights, source, target)):
        return types.void(weights, source, target, *[types.int64] * 4, types.boolean), _emit_tile
    return None


_tile = cast(Callable[..., None], intrinsic(_type_tile))


@vectorised
def _dot(weights: Floats, source: Floats, inputs: int) -> np.float32:
    total = weights[inputs]
    for row in range(inputs):
        total += weights[row] * source[row]
    return total  # type: ignore[no-any-return]


@inline
def dense(weights: Floats, start: int, inputs: int, outputs: int, source: Floats, target: Floats, rectify: bool) -> int:
    """Apply the layer at `weights[start:]` to `source[:inputs]`, filling `target[:outputs]`, which is another array.

    Returns where the next layer starts.
    """
    end = start + (inputs + 1) * outputs
    if end > len(weights) or inputs > len(source) or outputs > len(target):
        raise IndexError("A layer is larger than its weights or its scratch space.")
    if outputs >= _LANES:
        for first in range(0, outputs, _TILE):
            _tile(weights, source, target, start, inputs, outputs, first, rectify)
        return end
    for column in range(outputs):
        if outputs == 1:
            total = _dot(weights[start:], source, inputs)
        else:
            total = weights[end - outputs + column]
            for row in range(inputs):
                total += weights[start + row * outputs + column] * source[row]
        target[column] = 0 if rectify and total < 0 else total
    return end
