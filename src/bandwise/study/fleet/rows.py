"""Measured rows beside their predictions: all of them for `fit.parquet`, and some for the page."""

import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from bandwise.core.arrays import Array, Floats
from bandwise.core.files import replacing
from bandwise.core.units import DAY_S
from bandwise.study.fleet.counters import Counters
from bandwise.study.fleet.fitting import Fit
from bandwise.study.fleet.history import Calendar
from bandwise.study.fleet.model import Curves
from bandwise.study.fleet.result import FORECAST

FIT_FILE = "fit.parquet"
WEEKS_A_CHART = 4
_ROWS_AT_ONCE, _MOST_WEEKS, _MOST_POINTS = 500_000, 12, 3000


def fit_rows(counters: Counters, calendar: Calendar, usual: Curves, checked: Floats, cells: slice) -> pl.DataFrame:
    """Predictions are from the volume alone, by the fit that left out the held-out days."""
    rate_bps, *measured = counters.rows.take(cells).filled()[:3]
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


def shown_rows(
    counters: Counters, calendar: Calendar, usual: Curves, checked: Floats, ranked: Mapping[str, Array]
) -> dict[str, Array]:
    """Bad cells' weeks and some held-out rows, each as [(measured, predicted), counter, ...]."""

    def pairs(cells: Array, rows: Array) -> Floats:
        rate_bps, *measured = (each[cells[:, None], rows] for each in counters.rows.filled()[:3])
        return np.array([measured, Fit._make(checked[cells].T).predicted(usual, rate_bps)], np.float32)

    generator, held_out = np.random.default_rng(0), np.flatnonzero(calendar.held_out)
    week = np.arange(len(calendar.exported))[-round(7 * DAY_S / calendar.row_s) :]
    drawn = generator.choice(
        len(checked) * len(held_out), min(_MOST_POINTS, len(checked) * len(held_out)), replace=False
    )
    its_cell, its_row = np.divmod(drawn, max(len(held_out), 1))
    bad = np.flatnonzero(
        (ranked["status"] <= FORECAST) & ((ranked["days"][:, 0] <= 365) | (np.arange(len(checked)) < WEEKS_A_CHART))
    )[:_MOST_WEEKS]
    return {
        "bad": bad,
        "weeks": pairs(ranked["order"][bad], week),
        "times_s": calendar.times_s[week],
        "points": pairs(its_cell, held_out[its_row, None])[..., 0],
    }
