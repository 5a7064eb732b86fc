"""`fleet`: its time and memory on large exports."""

import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.processes import command_cost
from benchmarks.timing import Figure

DAYS = 90


def write_export(path: Path, cells: int, days: int = DAYS) -> None:
    """Hourly rows, time by time, of cells that follow processor sharing. Their traffic grows by 30% a year."""
    generator = np.random.default_rng(cells)
    names = pl.Series([f"Site{number // 3:05}_Sector{number % 3 + 1}" for number in range(cells)])
    capacity_mbps, peak = generator.uniform(8, 60, cells), generator.uniform(0.1, 0.7, cells)
    with path.open("wb") as file:
        for day in range(days):
            hours = np.arange(24 * day, 24 * (day + 1))[:, None]
            shape = (0.55 - 0.45 * np.cos(np.pi * (hours - 4) / 12)) * 1.3 ** (hours / 8766)
            load = np.minimum(peak * shape * generator.lognormal(0, 0.12, (24, cells)), 0.97)
            use = np.minimum(0.03 + 0.97 * load * generator.lognormal(0, 0.08, load.shape), 1)
            columns = {
                "Start Time": (np.datetime64(datetime(2026, 1, 5), "us") + hours * np.timedelta64(1, "h")).repeat(
                    cells
                ),
                "LTE Cell Name": pl.concat([names] * 24),
                "DL Volume (GB)": (load * capacity_mbps * 0.45).round(3).ravel(),
                "DL PRB Utilization (%)": (100 * use).round(2).ravel(),
                "DL User Throughput (Mbps)": (capacity_mbps * (1.05 - use) * generator.lognormal(0, 0.2, use.shape))
                .round(2)
                .ravel(),
                "Average CQI": generator.normal(10, 0.7, load.size).round(2),
            }
            pl.DataFrame(columns).write_csv(file, include_header=not day, datetime_format="%F %T")


def measure(baseline_step_s: float) -> Iterator[Figure]:
    """The whole command on a CSV file, with its report and `fit.parquet`."""
    costs = {}
    for cells in (1000, 10_000):
        with tempfile.TemporaryDirectory() as folder:
            write_export(path := Path(folder, "export.csv"), cells)
            costs[cells] = cost = command_cost("fleet", path)
        yield Figure(f"{cells:,} cells by {DAYS} days", cost.seconds, "s")
    yield Figure(
        "a cell, counting both cores", 2 * cost.seconds / cells / baseline_step_s, "baseline steps", at_most=10
    )
    yield Figure("peak memory", cost.megabytes * 2**20 / 1e9, "GB", at_most=4)
    yield Figure("ten times the cells", cost.seconds / costs[1000].seconds, "times the time", at_most=11)
