"""From a controller's shares to the three ratios of an RRMPolicyRatio. NumPy only."""

import numpy as np

from bandwise.core.arrays import Ints


def quota_ratios(minimums: Ints, dedicated: float, headroom: int, caps: Ints) -> Ints:
    """Whole percent [(dedicated, minimum, maximum), slice]. The simulator and the exported controller share it."""
    return np.array([minimums * dedicated + 1e-9, minimums, np.clip(caps, minimums, minimums + headroom)], np.int64)


def moved(previous: Ints, wanted: Ints, most: int) -> Ints:
    """Shares [..., slice] on the way to those wanted, none by over `most`. Rounded down, they keep floors and sum."""
    change = wanted - previous
    return np.asarray(previous + change * most // np.maximum(np.abs(change).max(axis=-1, keepdims=True), most))
