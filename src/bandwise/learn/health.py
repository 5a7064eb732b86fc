"""Noticing that training has gone wrong."""

import numpy as np

from bandwise.core.arrays import Floats
from bandwise.core.errors import DivergedError


def require_finite(weights: Floats, learner: str) -> None:
    """Stop before a broken model is evaluated or stored."""
    if not np.isfinite(weights).all():
        raise DivergedError(
            f"{learner} diverged: its weights are no longer numbers. Lower training.learning_rate, "
            "and check that rewards are finite."
        )
