"""A file of many series, read once into arrays [series, time]."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from bandwise.core.arrays import Bools, Floats, Ints
from bandwise.core.words import counted
from bandwise.data.columns import Columns
from bandwise.data.meaning import usual_step_s
from bandwise.data.numbers import Numbers
from bandwise.data.options import ReadOptions
from bandwise.data.samples import read_times, read_values
from bandwise.data.selection import matches, without_footer
from bandwise.data.table import LINE, MOST_ROWS, Table
from bandwise.data.volumes import marks_ends
from bandwise.data.words import MISSING, MOST_NAME_LETTERS, option, spoken

MOST_SERIES = 200_000
_CODE = "code"
_CLOCK_CHANGES = 0.01  # of the rows. When summer time ends, an hour comes twice.


class Grid(NamedTuple):
    """Series on one clock of equal rows."""

    names: list[str]
    start_s: float
    """The Unix time at which the first row begins."""
    row_s: float
    values: Mapping[int, Floats]
    """By column: float32 [series, row], and NaN where the file has nothing."""
    units: Mapping[int, str | None]
    """What each column's cells or name say."""
    notes: list[str]


def read_grid(
    table: Table, source: ReadOptions, columns: Columns, keys: Sequence[int], others: Mapping[int, bool]
) -> Grid:
    """The column of values and the `others`, each of which may be negative or not. `keys` name a row's series."""
    assert columns.value is not None
    clock, numeric = [each for each in columns[1:] if each is not None], {columns.value: False, **others}
    wanted = table.conditions(source.where)
    typed = [] if source.decimal or source.missing else [each for each in numeric if each not in wanted]
    rows = table.read([*keys, *clock, *numeric, *wanted], numeric=typed, compact=True)
    rows, notes = without_footer(table, columns, rows)
    rows = rows.filter(matches(table, rows, wanted)) if wanted else rows
    names, series = _series_of(rows, keys)
    start_s, row_s, places = _places_of(table, source, columns, rows, clock, series)
    if not (placed := (series >= 0) & (places >= 0)).all():
        rows, series, places = _without_strays(table, rows, columns, placed, notes), series[placed], places[placed]
    shape = len(names), int(places.max()) + 1
    if len(names) > MOST_SERIES or shape[0] * shape[1] > MOST_ROWS:
        raise table.error(
            f"it has {counted(len(names), 'cell')} over {spoken(shape[1] * row_s)} in rows of {spoken(row_s)}. "
            f"The limits are {MOST_SERIES:,} cells and {MOST_ROWS:,} rows in all. "
            f"Check {option('cell')}, and the first and last dates."
        )
    places += series * np.int32(shape[1])
    values, units = {}, {}
    for index, signed in numeric.items():
        own = source if index == columns.value else source.model_copy(update={"unit": None})
        column, units[index] = _numbers_of(table, own, index, rows, signed)
        flat = np.full(shape[0] * shape[1], np.nan, np.float32)
        flat[places] = each = column.cast(pl.Float32).to_numpy()
        if index == columns.value:
            _check_repeats(table, rows, (flat[places] != each) & ~np.isnan(each), notes)
        values[index], rows = flat.reshape(shape), rows.drop(str(index)) if index not in (*keys, *clock) else rows
    return Grid(names, start_s - row_s * marks_ends(table, columns), row_s, values, units, [*table.notes, *notes])


def _distinct(rows: pl.DataFrame, columns: Sequence[int]) -> tuple[pl.DataFrame, Ints]:
    """The first row with each set of values in some columns, and each row's place among those."""
    names = list(map(str, dict.fromkeys(columns)))
    firsts = rows.lazy().group_by(names).agg(pl.min(LINE)).sort(LINE).collect(engine="streaming")
    codes = firsts.lazy().drop(LINE).with_row_index(_CODE)
    found = rows.lazy().select(names).join(codes, names, "left", nulls_equal=True, maintain_order="left")
    return firsts.cast({pl.Categorical: pl.String}), found.select(_CODE).collect(engine="streaming")[_CODE].to_numpy()


def _series_of(rows: pl.DataFrame, keys: Sequence[int]) -> tuple[list[str], Ints]:
    """The names in order, and each row's place among them, or -1. Names that differ only in letter case are one."""
    firsts, codes = _distinct(rows, keys)
    texts = (pl.col(str(each)).cast(pl.String).str.strip_chars(' \t"').str.head(MOST_NAME_LETTERS) for each in keys)
    spelt = firsts.select(pl.concat_str(texts, separator="/").fill_null("")).to_series().to_list()
    names = {each.lower(): each for each in reversed(spelt) if each.lower() not in MISSING}
    places = {key: place for place, key in enumerate(sorted(names))}
    return [names[key] for key in places], np.array([places.get(each.lower(), -1) for each in spelt], np.int32)[codes]


def _places_of(
    table: Table, source: ReadOptions, columns: Columns, rows: pl.DataFrame, clock: Sequence[int], series: Ints
) -> tuple[float, float, Ints]:
    """The first time, the usual step of the fullest series, and each row's number of steps from the first, or -1."""
    firsts, codes = _distinct(rows, clock)
    seconds, origin_s, _ = read_times(table, source, columns, firsts)
    if origin_s is None:
        raise table.error(f"{table.label(clock[0])} has no dates. Give the column that has them as {option('time')}.")
    own_s = np.sort(seconds[codes[series == np.bincount(series + 1, minlength=2)[1:].argmax()]])
    if not (row_s := 60.0 * round(usual_step_s(own_s[~np.isnan(own_s)]) / 60)):
        raise table.error(f"no cell has rows that are minutes apart. Check {option('time')} and {option('cell')}.")
    places = np.nan_to_num(np.rint((seconds - np.nanmin(seconds)) / row_s), nan=-1).clip(max=MOST_ROWS)
    return origin_s + float(np.nanmin(seconds)), row_s, places.astype(np.int32)[codes]


def _without_strays(
    table: Table, rows: pl.DataFrame, columns: Columns, placed: Bools, notes: list[str]
) -> pl.DataFrame:
    """Empty rows go without a word."""
    strays = rows.filter(~placed).filter(pl.col(str(columns.value)).cast(pl.String).str.strip_chars() != "")
    if strays.height > max(1, 0.02 * rows.height) or not placed.any():
        advice = f"Check {option('cell')} and {option('time')}."
        raise table.error(f"{counted(strays.height, 'row')} have no cell or no time. {advice}", strays[LINE].first())  # type: ignore[arg-type]
    notes += [f"Left out {counted(strays.height, 'row')} with no cell or no time."] * bool(strays.height)
    return rows.filter(placed)


def _numbers_of(table: Table, source: ReadOptions, index: int, rows: pl.DataFrame, signed: bool) -> Numbers:
    """Texts are parsed once each, however many rows hold them."""
    if rows[str(index)].dtype != pl.Categorical:
        return read_values(table, source, index, rows, signed)
    firsts, codes = _distinct(rows, [index])
    values, unit = read_values(table, source, index, firsts, signed)
    return Numbers(values.cast(pl.Float32).gather(codes), unit)


def _check_repeats(table: Table, rows: pl.DataFrame, overwritten: Bools, notes: list[str]) -> None:
    count = int(overwritten.sum())
    if count > _CLOCK_CHANGES * rows.height:
        raise table.error(
            f"{counted(count, 'row')} have the cell and the time of another, but other values. If two columns name a "
            f"cell, such as a site and a number, give {option('cell')} for each. Or give {option('where')}.",
            rows[LINE][int(overwritten.argmax())],
        )
    notes += [f"Left out {counted(count, 'row')} whose cell and time come again further down."] * bool(count)
