"""Choosing among the first few values of a scratch array."""

from bandwise.compiled.jit import part
from bandwise.core.arrays import Floats


@part
def argmax(values: Floats, count: int) -> int:
    """The index of the highest of the first `count` values. In a tie, the lowest index."""
    best, highest = 0, values[0]
    for option in range(count):
        if values[option] > highest:
            best, highest = option, values[option]
    return best
