"""Single machine instructions that Numba has no name for. They work in compiled code only."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _instruction(signature: Any, emit: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
    def typed(_context: Any, _value: Any) -> Any:
        return signature, lambda _target, builder, _signature, arguments: emit(builder, arguments[0])

    return cast(Callable[[Any], Any], intrinsic(typed))


count_ones = _instruction(types.int64(types.uint64), lambda builder, word: builder.ctpop(word))
lowest_one = _instruction(types.int64(types.uint64), lambda builder, word: builder.cttz(word, ir.IntType(1)(0)))
float_bits = _instruction(types.uint32(types.float32), lambda builder, x: builder.bitcast(x, ir.IntType(32)))
