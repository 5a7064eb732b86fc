"""One cell of a fleet as a scenario for `run` and `plan`."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import tomli_w

from bandwise.core.errors import InputError, suggest
from bandwise.core.files import write_atomically
from bandwise.core.units import format_quantity
from bandwise.data.words import quoted
from bandwise.evaluate.folder import read_arrays, read_manifest
from bandwise.problems.loading import stored_scenario
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.study.fleet.model import Survey
from bandwise.study.fleet.radios import Radio, Template
from bandwise.study.fleet.result import STATUSES, Fleet
from bandwise.study.fleet.rows import FIT_FILE

_LEAST_THROUGHPUT_BPS = 1e6
_HEADER = """# One cell of a fleet, with the radio that was fitted to its counters and its own measured load.
# Its PRB use leaves out the signalling that the counters include.
"""


def place_of(names: list[str], cell: str) -> int:
    """A cell's, by its name in any letter case."""
    folded = [each.lower() for each in names]
    if cell.strip().lower() not in folded:
        raise InputError(f"There is no cell {quoted(cell)}. {suggest(cell, names[:2000])}")
    return folded.index(cell.strip().lower())


def write_scenario(fleet: Fleet, cell: str) -> Path:
    """See `Fleet.write_scenario`."""
    place, arrays = place_of(fleet.names, cell), fleet.arrays
    name, radio = fleet.names[place], Radio(int(arrays["prbs"][place]), round(float(arrays["loss_db"][place]), 2))
    if not radio.prbs:
        raise InputError(
            f"{quoted(name)} has no fitted radio: {STATUSES[arrays['status'][place]]}. Choose another cell."
        )
    if not (fleet.folder / FIT_FILE).is_file():
        raise InputError(f"{fleet.folder / FIT_FILE} is missing. Repeat the command with --out {fleet.folder}.")
    request, survey = (
        read_manifest(fleet.folder)["request"],
        Survey(**read_arrays(fleet.folder / "model" / "survey.npz")),
    )
    scenario = stored_scenario(request["scenario"])
    assert isinstance(scenario, SlicingScenario)
    load = pl.scan_parquet(fleet.folder / FIT_FILE, glob=False).filter(cell=name).select("time", "rate_bps").collect()
    mean_bps = float(load["rate_bps"].to_numpy().mean(dtype=np.float64))
    template = Template(scenario, request["lte"], request["plain"])
    table = template.at(radio, survey.offered_bps(radio, mean_bps), float(arrays["capacity_bps"][place])).as_table()
    # Two names may differ only in signs that a file's name cannot hold.
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:60]
    stem = plain if plain == name else f"{plain}-{place + 1}".lstrip("-")
    for each in table["slices"].values():
        each["profile"] = {"file": f"{stem}.csv", "time": "time", "value": "load", "mean": 1.0}
        if template.plain:
            each["min_rate"] = format_quantity(request["throughput_bps"] or _LEAST_THROUGHPUT_BPS, "rate")
            each["target"] = 0.9
    path = fleet.folder / "cells" / f"{stem}.toml"
    write_atomically(
        path.with_name(f"{stem}.csv"),
        load.select("time", load=pl.col("rate_bps") / mean_bps).write_csv(datetime_format="%F %T"),
    )
    write_atomically(path, _HEADER + tomli_w.dumps(table))
    return path
