"""Counter-based random draws for compiled code: each is a pure function of a key and an index.

The mixer is SplitMix64 (Steele, Lea and Flood, OOPSLA 2014). Keys are signed 64-bit integers: get one from
`Episode.key`, and `fork` it for each user or cell.
"""

import math

import numpy as np

from bandwise.compiled.jit import inline

_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_FIRST = np.uint64(0xBF58476D1CE4E5B9)
_SECOND = np.uint64(0x94D049BB133111EB)


@inline
def random_bits(key: int, index: int) -> np.uint64:
    """Output number `index` of the SplitMix64 sequence seeded with `key`."""
    z = np.uint64(key) + np.uint64(index + 1) * _GAMMA
    z = (z ^ (z >> np.uint64(30))) * _FIRST
    z = (z ^ (z >> np.uint64(27))) * _SECOND
    return z ^ (z >> np.uint64(31))


@inline
def fork(key: int, entity: int) -> int:
    """The key of one entity's own stream."""
    return np.int64(random_bits(key, entity))  # type: ignore[return-value]


@inline
def uniform(key: int, index: int) -> float:
    """A draw strictly between 0 and 1."""
    return (float(np.int64(random_bits(key, index) >> np.uint64(12))) + 0.5) * 2.0**-52


@inline
def below(key: int, index: int, count: int) -> int:
    """A whole number from 0 to `count` - 1."""
    return int(uniform(key, index) * count)


@inline
def exponential(key: int, index: int) -> float:
    """An exponential draw with mean 1, which is also a Rayleigh channel's power gain."""
    return -math.log(uniform(key, index))
