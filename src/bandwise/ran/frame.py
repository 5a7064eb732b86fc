"""The TDD pattern, and what it makes of each slot."""

import numpy as np

from bandwise.core.arrays import Ints

SYMBOLS_PER_SLOT = 14


def downlink_symbols(pattern: str) -> Ints:
    """The symbols that carry downlink data in each slot of a pattern such as "DDDSU"."""
    return np.array([SYMBOLS_PER_SLOT * (kind == "D") for kind in pattern], np.int64)
