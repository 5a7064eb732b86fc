"""Ways to deal whole blocks among claimants, who are the entries `start` to `stop` of each array."""

import math

import numpy as np

from bandwise.compiled.jit import inline
from bandwise.core.arrays import Floats, Ints

ROUND_ROBIN, PROPORTIONAL_FAIR, EARLIEST_DEADLINE = range(3)
SCHEDULERS = {
    "round-robin": ROUND_ROBIN,
    "proportional-fair": PROPORTIONAL_FAIR,
    "earliest-deadline": EARLIEST_DEADLINE,
}

_FORGETTING = 0.01  # proportional fair averages over about 100 slots


@inline
def deal_equally(wants: Ints, grants: Ints, start: int, stop: int, blocks: int, turn: int) -> int:
    """Equal shares, none above its want. The remainder goes round from entry `turn`; returns where it stopped."""
    level, hungry = 0, 0
    while True:
        left, unfilled = blocks, 0
        for entry in range(start, stop):
            filled = wants[entry] <= level
            left -= wants[entry] if filled else 0
            unfilled += 0 if filled else 1
        if unfilled == 0 or unfilled == hungry:
            break
        level, hungry = left // unfilled, unfilled
    spare, last = left - level * unfilled, -1
    for step in range(stop - start):
        entry = turn + step if turn + step < stop else turn + step - (stop - start)
        extra = spare > 0 and wants[entry] > level
        grants[entry] = min(wants[entry], level + extra)
        spare -= extra
        last = entry if extra else last
    return last


@inline
def take_most_urgent(keys: Floats, start: int, stop: int) -> int:
    """The entry with the least key, which is then struck out; -1 if every key is infinite."""
    best, least = -1, np.inf
    for entry in range(start, stop):
        if keys[entry] < least:
            best, least = entry, keys[entry]
    if best >= 0:
        keys[best] = np.inf
    return best


@inline
def after_service(log_average: float, bits: float, slot: int) -> float:
    """A user's log average rate once it is served `bits`.

    All averages fade alike, so the fading is kept out of them: only a user who is served needs an update.
    """
    faded = _FORGETTING * slot
    return math.log(math.exp(log_average - faded) + _FORGETTING * bits + 1e-9) + faded
