"""What a gNB reports about each slice after a step: the last axis of a report array. NumPy only."""

import numpy as np

from bandwise.core.arrays import Floats, Ints

FIELDS = (
    "arrived",  # packets
    "arrived_bits",
    "needed",  # PRBs a slot that the arrived bits need, at each UE's CQI
    "served",  # packets
    "throughput_bits",
    "used",  # PRBs a slot
    "granted",  # PRBs: the controller's own last decision
    "delay",  # the mean of served packets, as a share of the deadline; NaN if there were none
    "failed",  # the share of settled packets that were dropped or too slow
    "missed",  # 1 if that share broke the slice's target
    "backlog_bits",
    "cqi",  # the mean over UEs
)
ARRIVED, ARRIVED_BITS, NEEDED, SERVED, THROUGHPUT_BITS, USED, GRANTED, DELAY, FAILED, MISSED, BACKLOG_BITS, CQI = range(
    len(FIELDS)
)

# What each choice of `control.observations` lets a flat learner, an environment or a user's policy see.
OBSERVED = {
    "full": (ARRIVED, NEEDED, THROUGHPUT_BITS, USED, GRANTED, DELAY, FAILED, BACKLOG_BITS, CQI),
    "standard": (THROUGHPUT_BITS, USED, GRANTED, DELAY),
    "arrived": (ARRIVED,),
    "delivered": (SERVED,),
}

_UNREPORTED = [ARRIVED, SERVED, FAILED, BACKLOG_BITS, CQI]


def from_standard(reports: Floats) -> Floats:
    """Reports rebuilt from throughput, PRBs used, delay and the controller's own grant, with nothing else read.

    What was sent stands in for what arrived, and a mean delay of half the deadline for a miss.
    """
    rebuilt = reports.copy()
    rebuilt[..., _UNREPORTED] = 0
    rebuilt[..., ARRIVED_BITS], rebuilt[..., NEEDED] = reports[..., THROUGHPUT_BITS], reports[..., USED]
    rebuilt[..., MISSED] = reports[..., DELAY] > 0.5
    return rebuilt


def smoothed(previous: Floats, reports: Floats, weight: float) -> Floats:
    """A running mean. A missing value leaves it as it was, and is never read as zero."""
    mixed = weight * previous + (1 - weight) * reports
    return np.where(np.isnan(reports), previous, np.where(np.isnan(previous), reports, mixed))


def observe(reports: Floats, scales: Floats, fields: Ints) -> Floats:
    """Flat observations [env, feature]. A missing delay is -1, apart from every real one."""
    scaled: Floats = np.fmax((reports / scales).take(fields, axis=-1), -1.0)
    return scaled.reshape(len(reports), -1).astype(np.float32)
