"""Functions read from tables, for draws made tens of thousands of times a step.

A table is indexed by the exponent and leading mantissa bits of a float, and interpolated with the rest. Its
knots are therefore as dense, relatively, at a chance of one in a billion as at one in two.
"""

from collections.abc import Callable

import numpy as np

from bandwise.compiled.bits import float_bits
from bandwise.compiled.jit import inline
from bandwise.core.arrays import Floats

_KNOTS_PER_OCTAVE = 128
_SHIFT = np.uint32(16)
_REST = np.uint32(2**16 - 1)
_ONE = np.uint32(127 << 23)
_CHANCE_BITS = 31


def _table(function: Callable[[Floats], Floats], octaves: int) -> Floats:
    """[knot, (value, slope)] for arguments from 1 to 2 ** octaves."""
    knots = np.arange(octaves * _KNOTS_PER_OCTAVE + 1)
    values = function(2.0 ** (knots // _KNOTS_PER_OCTAVE) * (1 + knots % _KNOTS_PER_OCTAVE / _KNOTS_PER_OCTAVE))
    return np.stack([values, np.diff(values, append=values[-1]) / 2**16], axis=1).astype(np.float32)


def quantile_table(exceeded_with: Callable[[Floats], Floats]) -> Floats:
    """The table for `draw`, from the value that a variable exceeds with each chance."""
    return _table(lambda knots: exceeded_with(knots / 2**_CHANCE_BITS), _CHANCE_BITS)


EXPONENTIAL = quantile_table(lambda chance: -np.log(chance))
_LOG2 = _table(np.log2, 1)


@inline
def draw(table: Floats, random_bits: np.uint64) -> np.float32:
    """A draw from the low 31 random bits. For the exponential law it is within 1e-5 of the exact one."""
    bits = float_bits(np.float32(np.int64(random_bits & np.uint64(2**_CHANCE_BITS - 1)) + 1)) - _ONE
    knot = bits >> _SHIFT
    value: np.float32 = table[knot, 0] + table[knot, 1] * np.float32(np.int32(bits & _REST))
    return value


@inline
def log2(x: np.float32) -> np.float32:
    """The binary logarithm of x >= 1, within 2e-5."""
    bits = float_bits(x) - _ONE
    knot = (bits >> _SHIFT) & np.uint32(_KNOTS_PER_OCTAVE - 1)
    whole = np.float32(np.int32(bits >> np.uint32(23)))
    value: np.float32 = whole + _LOG2[knot, 0] + _LOG2[knot, 1] * np.float32(np.int32(bits & _REST))
    return value
