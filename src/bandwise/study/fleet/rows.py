"""`fit.parquet`: every measured row beside its prediction."""

import functools
from pathlib import Path

import numpy as np
import polars as pl

from bandwise.core.arrays import Floats
from bandwise.core.files import replacing
from bandwise.study.fleet.counters import Counters
from bandwise.study.fleet.fitting import Fit
from bandwise.study.fleet.history import Calendar
from bandwise.study.fleet.model import Curves

FIT_FILE = "fit.parquet"
_ROWS_AT_ONCE = 500_000


def fit_rows(counters: Counters, calendar: Calendar, usual: Curves, checked: Floats, cells: slice) -> pl.DataFrame:
    """Predictions are from the volume alone, by the fit that left out the held-out days."""
    rate_bps, *measured = (
        each if each.size else np.full(counters.rows.rate_bps[cells].shape, np.nan)
        for each in counters.rows.take(cells)[:3]
    )
    predicted, present = Fit._make(checked[cells].T).predicted(usual, rate_bps), ~np.isnan(rate_bps)
    its_cell, its_row = present.nonzero()
    numbers = {
        "rate_bps": rate_bps,
        "prb_use": measured[0],
        "prb_use_predicted": predicted[0],
        "ue_throughput_bps": measured[1],
        "ue_throughput_predicted_bps": predicted[1],
    }
    return pl.DataFrame(
        {
            "cell": pl.Series(counters.names[cells], dtype=pl.String).gather(its_cell),
            "time": (calendar.times_s * 1e6).astype("datetime64[us]")[its_row],
            "held_out": calendar.held_out[its_row],
        }
        | {name: pl.Series(each[present].astype(np.float32), nan_to_null=True) for name, each in numbers.items()}
    )


def write_fit(folder: Path, counters: Counters, calendar: Calendar, usual: Curves, checked: Floats) -> None:
    """Part by part, since all the rows would double the memory."""
    size, rows_of = (
        max(_ROWS_AT_ONCE // len(calendar.exported), 1),
        functools.partial(fit_rows, counters, calendar, usual, checked),
    )
    parts = (rows_of(slice(first, first + size)) for first in range(0, len(checked), size))
    rows = pl.io.plugins.register_io_source(lambda *_: parts, schema=rows_of(slice(1)).schema)
    with replacing(folder / FIT_FILE) as file:
        rows.sink_parquet(file, compression="lz4")
