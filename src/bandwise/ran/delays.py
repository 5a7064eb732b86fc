"""Histograms of delay in whole slots: exact up to 512 slots, and beyond that within 1.6%."""

import numpy as np

from bandwise.compiled.jit import inline
from bandwise.core.arrays import Floats

_EXACT_BINS, _BINS_PER_OCTAVE = 512, 64
DELAY_BINS = _EXACT_BINS + 24 * _BINS_PER_OCTAVE


def _bin_ends() -> Floats:
    octave, place = np.divmod(np.arange(DELAY_BINS - _EXACT_BINS), _BINS_PER_OCTAVE)
    coarse = (_BINS_PER_OCTAVE + place + 1) * (_EXACT_BINS // _BINS_PER_OCTAVE) * 2.0**octave - 1
    return np.concatenate([np.arange(_EXACT_BINS), coarse])


BIN_ENDS = _bin_ends()
"""The longest delay in each bin."""


@inline
def delay_bin(delay: int) -> int:
    """The bin that a delay falls in."""
    if delay < _EXACT_BINS:
        return delay
    octaves, delay = 0, delay // (_EXACT_BINS // _BINS_PER_OCTAVE)
    while delay >= 2 * _BINS_PER_OCTAVE:
        octaves, delay = octaves + 1, delay // 2
    return min(_EXACT_BINS + (octaves - 1) * _BINS_PER_OCTAVE + delay, DELAY_BINS - 1)
