"""Importing a long trace, against Polars alone reading the same file."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bandwise.study.tracing.trace import trace
from benchmarks.timing import Figure, cpu_seconds

ROWS = 10_000_000
DATES = "%Y-%m-%d %H:%M:%S"


def _files(rows: int) -> Iterator[tuple[str, pl.DataFrame, dict[str, Any]]]:
    random = np.random.default_rng(0)
    times_ms = 1_700_000_000_000 + 1000 * np.arange(rows)
    load = pl.DataFrame({"time": times_ms, "load": random.gamma(4, 50, rows).round(4)})
    yield "load, Unix times", load, {}
    yield "load, ISO dates", load.with_columns(pl.col("time").cast(pl.Datetime("ms"))), {}
    packets = {
        "Time": random.exponential(1e-3, rows).cumsum().round(6),
        "Source": pl.Series(["10.0.0.1", "10.0.0.2"]).gather(random.integers(0, 2, rows)),
        "Length": random.integers(60, 1500, rows),
    }
    yield "packets, one direction", pl.DataFrame(packets), {"kind": "packets", "where": {"Source": "10.0.0.1"}}


def _polars_alone(path: Path) -> pl.DataFrame:
    """Polars at its fastest: dates are parsed with their format given, not found."""
    frame = pl.read_csv(path)
    if frame.dtypes[0] == pl.String:
        return frame.with_columns(pl.nth(0).str.to_datetime(DATES, cache=False))
    return frame


def _seconds(path: Path, rows: int) -> Iterator[tuple[str, float, float]]:
    for name, frame, options in _files(rows):
        frame.write_csv(path, datetime_format=DATES)
        bare_s = cpu_seconds(lambda: _polars_alone(path), repeats=1)
        yield name, cpu_seconds(lambda options=options: trace(path, **options), repeats=1), bare_s


def measure(baseline_step_s: float) -> Iterator[Figure]:
    """Ten million rows of each kind of file, and a tenth of that."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trace.csv"
        tenth_s = {name: (ours_s, bare_s) for name, ours_s, bare_s in _seconds(path, ROWS // 10)}
        for name, ours_s, bare_s in _seconds(path, ROWS):
            yield Figure(f"{name}: ten million rows", ours_s, "CPU s")
            yield Figure(f"{name}: against Polars alone", ours_s / bare_s, "x", at_most=2)
            yield Figure(f"{name}: ten times the rows", ours_s / tenth_s[name][0], "x", at_most=12)
            yield Figure(f"{name}: ten times the rows, Polars alone", bare_s / tenth_s[name][1], "x")
