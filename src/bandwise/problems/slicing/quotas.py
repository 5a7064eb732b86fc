"""From a controller's shares to the three ratios of an RRMPolicyRatio. NumPy only."""

import numpy as np

from bandwise.core.arrays import Ints


def quota_ratios(minimums: Ints, dedicated: float, headroom: int, caps: Ints) -> Ints:
    """Whole percent [(dedicated, minimum, maximum), slice]. The simulator and the exported controller share it."""
    return np.array([minimums * dedicated + 1e-9, minimums, np.clip(caps, minimums, minimums + headroom)], np.int64)
