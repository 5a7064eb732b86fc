"""A file's times and values."""

from typing import NamedTuple

import numpy as np
import polars as pl

from bandwise.core.arrays import Floats
from bandwise.traffic.files import TraceFile


class Samples(NamedTuple):
    """The chosen rows."""

    times_s: Floats
    values: Floats


def read_samples(source: TraceFile) -> Samples:
    """The rows that `where` keeps, in order of time."""
    frame = pl.read_csv(source.file, try_parse_dates=True, infer_schema_length=None)
    for name, wanted in source.where.items():
        frame = frame.filter(pl.col(name).cast(pl.String) == str(wanted))
    time = frame[str(source.time)]
    times_s = (time.dt.epoch("us") / 1e6 if time.dtype.is_temporal() else time.cast(pl.Float64)).to_numpy()
    order = np.argsort(times_s, kind="stable")
    return Samples(times_s[order] - times_s.min(), frame[str(source.value)].cast(pl.Float64).to_numpy()[order])
