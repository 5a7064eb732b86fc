"""What a file's times and values mean for traffic."""

import numpy as np

from bandwise.traffic.files import TraceFile
from bandwise.traffic.importer.samples import Samples
from bandwise.traffic.series import Curve, Packets


def interpret(source: TraceFile, samples: Samples) -> Curve | Packets:
    """Packets, or a curve in rows of equal length."""
    if source.kind == "packets":
        return Packets(samples.times_s, samples.values * 8)
    return Curve(samples.times_s, samples.values, float(np.median(np.diff(samples.times_s))))
