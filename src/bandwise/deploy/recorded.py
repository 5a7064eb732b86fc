"""A gNB's recorded log, as the reports that a controller would have had."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bandwise.core.errors import InputError, suggest
from bandwise.core.units import Kind, unit_factor
from bandwise.data.columns import Columns, choose_columns
from bandwise.data.formats import read_table
from bandwise.data.samples import read_times
from bandwise.data.selection import without_footer
from bandwise.data.table import Table
from bandwise.data.words import bare, plain, unit_in
from bandwise.deploy.measurements import PRB_PERCENT, PRBS_USED, RLC_DELAY, THROUGHPUT, VOLUME, log
from bandwise.problems.slicing.stacks import KBIT
from bandwise.traffic.files import LoadFile

# The second names are those of srsLTE's metrics files, as SCOPE and Colosseum write them.
_SUMMED_PRBS, _SUBFRAME_S = "sum_granted_prbs", 1e-3
_USUAL_NAMES = {
    THROUGHPUT: (THROUGHPUT, "tx_brate downlink"),
    PRBS_USED: (PRBS_USED, _SUMMED_PRBS),
    PRB_PERCENT: (PRB_PERCENT,),
    VOLUME: (VOLUME,),
    RLC_DELAY: (RLC_DELAY,),
    "user": ("user", "imsi", "ue", "ue_id"),
    "slice": ("slice", "slice_id"),
}
_MEASURES = (THROUGHPUT, VOLUME, PRBS_USED, PRB_PERCENT, RLC_DELAY)
_STAND_INS = {THROUGHPUT: VOLUME, PRBS_USED: PRB_PERCENT}
_JITTER = 0.25  # of the time between rows
_MOST_MISSING = 10_000


class Log(NamedTuple):
    """A table of measurements, and how to read it."""

    path: Path
    columns: Mapping[str, str] = {}
    """The column of a measurement, or of "time", "user" or "slice"."""
    time_unit: str | None = None
    time_format: str | None = None
    sheet: str | None = None
    slice_ids: Mapping[str, str] = {}
    """The slice that each value in that column stands for. Numbers count the slices in order by default."""


def recorded_reports(
    source: Log, step_s: float, delay_unit_s: float, slices: Sequence[str], mapped: bool
) -> Iterator[dict[str, Any] | None]:
    """One report by UE for each step of the log, and None for a step without rows. Times count from its start.

    If the log names no slices and its UEs are not `mapped` to any, its rows go to the first.
    """
    if source.time_unit is not None and unit_factor(source.time_unit, "time") is None:
        raise InputError(f'--time-unit is "{source.time_unit}". Give a unit of time, such as "s" or "ms".')
    table = read_table(source.path, sheet=source.sheet)
    found = _find_columns(table, source.columns)
    options, timing = _time_columns(table, source, found[THROUGHPUT if THROUGHPUT in found else VOLUME])
    frame = table.read([*found.values(), *(each for each in timing if each is not None)], skip_empty=True)
    frame, _ = without_footer(table, timing, frame)
    numbers = {key: table.numbers(found[key] + 1, frame) for key in _MEASURES if key in found}
    rows = pl.DataFrame(
        {"time": read_times(table, options, timing, frame).seconds.astype(np.float64)}
        | dict.fromkeys(_MEASURES, np.full(frame.height, np.nan))
        | numbers,
        nan_to_null=True,
    )
    for key in ("user", "slice"):
        cells = frame[str(found[key])].cast(pl.String).str.strip_chars() if key in found else pl.lit(None, pl.String)
        rows = rows.with_columns(cells.alias(key))
    rows = rows.drop_nulls("time").sort("time")
    if rows.is_empty():
        raise table.error("it has no rows with a time. Give --column time=COLUMN.")
    if rows.select("time", "user", "slice").n_unique() < 0.9 * rows.height:
        raise table.error("many rows share a time, and nothing tells their UEs apart. Give --column user=COLUMN.")
    read = {"time": timing.time or 0} | found
    log.warning("Reading %s.", ", ".join(f"{key} from {table.label(index)}" for key, index in read.items()))
    if "slice" in found:
        names = _slice_names(table, rows["slice"].drop_nulls().unique().sort().to_list(), source, slices, mapped)
        rows = rows.with_columns(pl.col("slice").replace(names))
    elif not mapped:
        log.warning('The log names no slices, so all its traffic counts as "%s". --user changes that.', slices[0])
        rows = rows.with_columns(slice=pl.lit(slices[0]))
    row_s = _row_step_s(rows) or step_s
    summed = PRBS_USED in found and plain(table.names[found[PRBS_USED]]) == plain(_SUMMED_PRBS)
    rows = rows.with_columns(
        pl.col(THROUGHPUT) * _scale(table, found.get(THROUGHPUT), "rate", KBIT),
        pl.col(VOLUME) * (_scale(table, found.get(VOLUME), "size", KBIT) * step_s / row_s),
        pl.col(RLC_DELAY) * _scale(table, found.get(RLC_DELAY), "time", delay_unit_s),
        pl.col(PRBS_USED) * (_SUBFRAME_S / row_s if summed else 1),
        pl.coalesce("user", "slice", pl.lit("")).alias("user"),
    )
    return _by_step(rows, max(step_s, row_s), _JITTER * row_s)


def _slice_names(table: Table, ids: list[str], source: Log, slices: Sequence[str], mapped: bool) -> dict[str, str]:
    for name in source.slice_ids.values():
        if name not in slices:
            raise InputError(f'--slice-id: there is no slice "{name}". {suggest(name, slices)}')
    orders = [{str(number): name for number, name in enumerate(slices, first)} for first in (0, 1)]
    by_name = {each: name for each in ids for name in slices if each.lower() == name.lower()}
    names = by_name | dict(source.slice_ids or next((each for each in orders if each.keys() >= {*ids}), {}))
    if (unknown := [each for each in ids if each not in names]) and not mapped:
        raise table.error(f'it has a slice "{unknown[0]}". Give --slice-id {unknown[0]}={slices[0]}, or another name.')
    if renamed := [f"{each} as {names[each]}" for each in ids if names.get(each, each) != each]:
        log.warning("Reading slice %s. --slice-id changes that.", ", ".join(renamed))
    return names


def _row_step_s(rows: pl.DataFrame) -> float:
    """The usual time between one UE's rows. UEs need not report at the same moments."""
    steps = rows.select(pl.col("time").diff().over("user", "slice")).filter(pl.col("time") > 0)
    return float(f"{steps.select(pl.col('time').quantile(0.5, 'lower')).item() or 0:.7g}")


def _find_columns(table: Table, columns: Mapping[str, str]) -> dict[str, int]:
    known = ["time", *_USUAL_NAMES]
    for key in columns:
        if key not in known:
            raise InputError(f'--column: "{key}" is not something that a report holds. {suggest(key, known)}')
    headings, found = list(map(bare, table.names)), {}
    for key, names in _USUAL_NAMES.items():
        places = [headings.index(plain(name)) for name in names if plain(name) in headings]
        if key in columns or places:
            found[key] = table.index(columns[key]) if key in columns else places[0]
    if PRBS_USED in found and (
        headings[found[PRBS_USED]] == plain(PRB_PERCENT) or "%" in table.names[found[PRBS_USED]]
    ):
        found[PRB_PERCENT] = found.pop(PRBS_USED)
    for key, other in _STAND_INS.items():
        if key not in found and other not in found:
            raise table.error(f"no column is plainly {key}. Give --column {key}=COLUMN.")
    return found


def _time_columns(table: Table, source: Log, value: int) -> tuple[LoadFile, Columns]:
    """As the importer would find them for a load in the column `value`."""
    time, unit, spelling = source.columns.get("time"), source.time_unit, source.time_format
    options = LoadFile(file=table.path, time=time, value=value + 1, time_unit=unit, time_format=spelling)
    try:
        return options, choose_columns(table, options)
    except InputError:
        if time is not None:
            raise
        raise table.error("no column is plainly the time. Give --column time=COLUMN.") from None


def _scale(table: Table, index: int | None, kind: Kind, standard: float) -> float:
    """From the unit that a column states, if it states one, to the standard's."""
    unit = None if index is None else unit_in(f"{table.names[index]} [{table.units.get(index, '')}]", kind)
    return float(unit_factor(unit, kind) or 0) / standard if unit else 1.0


def _by_step(rows: pl.DataFrame, step_s: float, early_s: float) -> Iterator[dict[str, Any] | None]:
    number = ((pl.col("time") - pl.col("time").min() + early_s) / step_s).floor().cast(pl.Int64)
    means = rows.group_by(number.alias("step"), "user", "slice").agg(pl.col(_MEASURES).mean()).sort(pl.nth(0, 1, 2))
    expected = 0
    for step, users in itertools.groupby(means.iter_rows(named=True), lambda row: row["step"]):
        yield from [None] * min(step - expected, _MOST_MISSING)
        by_ue: dict[str, Any] = {}
        for row in users:  # one UE may have traffic in several slices
            by_ue[f"{row['user']}/{row['slice']}" if row["user"] in by_ue else row["user"]] = row
        yield {"time": round(step * step_s, 6), "users": by_ue}
        expected = step + 1
