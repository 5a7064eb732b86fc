"""A file's times and values, as written: selected and put in order, but not yet resampled."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from bandwise.core.arrays import Floats, Ints
from bandwise.core.units import DAY_S, unit_factor
from bandwise.core.words import counted
from bandwise.data.clock import Clock, read_clock
from bandwise.data.columns import Columns, choose_columns
from bandwise.data.directions import direction_question, find_directions
from bandwise.data.formats import read_table
from bandwise.data.mixtures import describe_mixture
from bandwise.data.numbers import CellError, Numbers, parse_numbers, reads_as_decimals, refuse
from bandwise.data.options import LINEAR, ChannelQuantity, ReadOptions, quantity_named
from bandwise.data.rates import traffic_unit_in
from bandwise.data.selection import matches, without_footer
from bandwise.data.table import LINE, Table
from bandwise.data.words import option, spoken, unit_in, words_of

MOST_SPAN_S = 30 * 365 * DAY_S
MOST_VALUE = 1e30
_MAHIMAHI_ENDINGS = {".down", ".up"}  # its traces are bare times in ms
_UNAVAILABLE = "2147483647"  # what Android, and so most drive-test apps, log when there is no measurement


@dataclass(frozen=True)
class Samples:
    """The rows that `where` keeps, in order of time."""

    table: Table
    columns: Columns
    times_s: Floats  # [row], rising from 0
    values: Floats  # [row], in `unit`; NaN where missing
    missing: int
    unit: str | None
    start_s: float
    """The first row's time on the file's own clock."""
    dated: bool
    """Whether that is a Unix time."""
    time_reading: str
    mixture: str | None
    """Why the rows are still several series or directions after `where`, if they are."""
    notes: tuple[str, ...]

    @property
    def value_label(self) -> str:
        """The column of values, as messages name it."""
        return "one size for all" if self.columns.value is None else self.table.label(self.columns.value)

    @property
    def quantity(self) -> ChannelQuantity | None:
        """What the values measure of a channel, if their column's name or their unit says."""
        return quantity_named(self.value_name) or quantity_named(self.unit or "")

    @property
    def value_name(self) -> str:
        """The name of that column, if it has one."""
        return "" if self.columns.value is None else self.table.names[self.columns.value]


def read_samples(source: ReadOptions) -> Samples:
    """Read a file as a table says. Anything that could be misread raises `InputError`."""
    table = read_table(source.file, source.separator, source.sheet)
    columns = choose_columns(table, source)
    if table.holding and columns.value is not None:
        table = table.holding(columns.value)
        columns = choose_columns(table, source.model_copy(update={"value": columns.value + 1}))
    directions = find_directions(table, source, {*columns})
    rows, clock, notes = _chosen_rows(table, source, columns, directions.columns)
    if columns.value is None:
        numbers = Numbers(pl.repeat((source.packet_bits or 0) / 8, rows.height, dtype=pl.Float64, eager=True), "B")
    else:
        numbers = read_values(table, source, columns.value, rows)

    times_s, values, lines = clock.seconds, numbers.values.to_numpy(), rows[LINE].to_numpy()
    if not (times_s[1:] >= times_s[:-1]).all() or np.isnan(times_s[:1]).any():
        order = _order_in_time(table, times_s, values, lines, notes)
        times_s, values, lines = times_s[order], values[order], lines[order]
    missing = int(np.count_nonzero(np.isnan(values))) if numbers.values.has_nulls() else 0
    if missing == len(values):
        empty = table.label(columns.value if columns.value is not None else columns.time or 0)
        raise table.error(f"{empty} has no values. Check {option('value')} and the export.")
    if times_s[-1] - times_s[0] > MOST_SPAN_S:
        raise table.error(
            f"the times span {spoken(times_s[-1] - times_s[0])}, from this row to line {lines[-1]}, and the limit is "
            f"30 years. Check those two, {option('time_unit')} and {option('time_format')}.",
            lines[0],
        )
    if source.kind == "packets":
        mixture = direction_question(table, directions, rows, numbers.values, numbers.unit or "B")
        if mixture or source.combine:
            notes.append("All directions are counted together.")
    else:
        mixture = describe_mixture(table, source, columns, lines, times_s)
        if mixture and not source.where:
            raise table.error(mixture)
    decimals = columns.value is not None and reads_as_decimals(table.head[columns.value], table.separator)
    if decimals and not source.decimal and np.nanmax(values) < 1000:
        notes.append(f"Every value has three decimals. If those are thousands, give {option('decimal')}.")
    return Samples(
        table=table,
        columns=columns,
        times_s=times_s - times_s[0] if times_s[0] else times_s,
        values=values,
        missing=missing,
        unit=numbers.unit,
        start_s=0.0 if source.step_s or source.gap is not None else float((clock.origin_s or 0) + times_s[0]),
        dated=clock.origin_s is not None,
        time_reading=clock.reading,
        mixture=mixture,
        notes=(*table.notes, *notes),
    )


def _chosen_rows(
    table: Table, source: ReadOptions, columns: Columns, extra: list[int]
) -> tuple[pl.DataFrame, Clock, list[str]]:
    """The rows that `where` keeps, their times, and notes on what else was left out. `extra` are more columns."""
    wanted = table.conditions(source.where)
    used = [*extra, *(index for index in columns if index is not None)]
    needed = [*wanted, *used]
    if columns.time is None:
        needed.append(0)  # where a row of totals has its label
    numeric = [index for index in (columns.value, None if source.time_format else columns.time) if index is not None]
    rows = table.read(needed, numeric=() if source.decimal else numeric, skip_empty=columns.time is None)
    rows, notes = without_footer(table, columns, rows)
    if source.gap is None:
        if wanted:
            rows = rows.select(LINE, *dict.fromkeys(map(str, used))).filter(matches(table, rows, wanted))
        clock = read_times(table, source, columns, rows)
    else:
        # An interval counts from the row before in the file, whether or not `where` keeps that row.
        clock = _read_intervals(table, source, columns, rows)
        if wanted:
            kept = matches(table, rows, wanted)
            rows, clock = rows.filter(kept), clock._replace(seconds=clock.seconds[kept.to_numpy()])
    return rows, clock, notes


def _order_in_time(table: Table, times_s: Floats, values: Floats, lines: Ints, notes: list[str]) -> Ints:
    """The rows that have a time, earliest first."""
    timed = ~np.isnan(times_s)
    if untimed := int(np.count_nonzero(~timed & ~np.isnan(values))):
        if untimed > max(1, 0.02 * len(values)):
            line = lines[~timed & ~np.isnan(values)][0]
            raise table.error(f"{counted(untimed, 'row')} have no time. Check {option('time')}.", line)
        notes.append(f"Left out {counted(untimed, 'row')} with a value but no time.")
    return np.argsort(times_s, kind="stable")[: np.count_nonzero(timed)]


def read_times(table: Table, source: ReadOptions, columns: Columns, rows: pl.DataFrame) -> Clock:
    """The times of some rows, which may be in two or three columns."""
    if columns.time is None:
        step_s = source.step_s or 0.0
        return Clock(np.arange(rows.height) * step_s, None, f"one row every {spoken(step_s)}")
    cells = rows[str(columns.time)]
    try:
        if columns.time_of_day is None:
            name = f"{table.names[columns.time]} [{table.units.get(columns.time, '')}]".removesuffix(" []")
            if source.packet_bits and table.names == [""] and _MAHIMAHI_ENDINGS & {*table.path.suffixes}:
                name = "[ms]"
            return read_clock(cells, name, source, table.separator)
        dates = cells.cast(pl.String).str.strip_chars().str.replace(r" 00:00:00(\.0+)?$", "")
        times = rows[str(columns.time_of_day)].cast(pl.String).str.strip_chars()
        if columns.minute is None:
            times = times.str.replace(r"^(\d\d?)$", "${1}:00")
        else:
            times = times + ":" + rows[str(columns.minute)].cast(pl.String).str.strip_chars().str.zfill(2)
        rows = rows.with_columns((dates + " " + times).alias(cells.name))
        return read_clock(rows[cells.name], "", source, table.separator)
    except CellError as error:
        raise table.cell_error(rows, columns.time, error) from None


def _read_intervals(table: Table, source: ReadOptions, columns: Columns, rows: pl.DataFrame) -> Clock:
    assert columns.time is not None
    gaps_s = read_times(table, source, columns, rows)
    cells = rows[str(columns.time if columns.value is None else columns.value)]
    seconds, no_value = gaps_s.seconds.copy(), cells.cast(pl.String).str.strip_chars().fill_null("")
    empty = np.isnan(seconds) & (no_value == "").to_numpy()
    seconds[empty] = 0
    seconds[np.argmin(empty)] = 0
    try:
        refuse(pl.Series(~(seconds >= 0)), "is not an interval of zero or more, so the later times are unknown.")
        refuse(pl.Series([gaps_s.origin_s is not None]), f"is a date. Give the column as {option('time')}.")
    except CellError as error:
        raise table.cell_error(rows, columns.time, error) from None
    return Clock(np.where(empty, np.nan, np.cumsum(seconds)), None, f"intervals {gaps_s.reading}")


def read_values(table: Table, source: ReadOptions, index: int, rows: pl.DataFrame, signed: bool = False) -> Numbers:
    """A column's values in some rows, and their unit."""
    cells = rows[str(index)]
    marks = [str(mark).strip() for mark in source.missing] + [_UNAVAILABLE] * (source.kind == "channel")
    stated = source.unit or _stated_unit(table, source, index)
    # Bytes and bits are whole, and no CQI or SNR reaches a thousand.
    whole = unit_factor(stated or ("B" if source.kind == "packets" else ""), "size") in (1, 8)
    thousands = False if source.kind == "channel" else whole or None
    try:
        if source.missing and cells.dtype == pl.String:
            cells = cells.set(cells.str.strip_chars().is_in(marks).fill_null(False), None)
        values, unit = parse_numbers(cells, table.separator, source.decimal, thousands=thousands)
        if marks:
            sentinels = pl.Series(marks).cast(pl.Float64, strict=False).drop_nulls().to_list()
            values = values.set(values.is_in(sentinels).fill_null(False), None)
        least, most = values.min(), values.max()
        if isinstance(least, float) and isinstance(most, float):
            fix = f"If it stands for no measurement, list it in {option('missing')}."
            if least < 0 and source.kind != "channel" and not signed:
                refuse(values < 0, f"is negative, which traffic cannot be. {fix}")
            if max(most, -least) > MOST_VALUE:
                refuse(values.abs() > MOST_VALUE, f"is too large to be a measurement. {fix}")
    except CellError as error:
        raise table.cell_error(rows, index, error) from None
    return Numbers(values, source.unit or unit or stated)


def _stated_unit(table: Table, source: ReadOptions, index: int) -> str | None:
    name = f"{table.names[index]} [{table.units[index]}]" if table.units.get(index) else table.names[index]
    if source.kind == "channel":
        if {"lin", LINEAR} & set(words_of(name)):
            return LINEAR
        return "dB" if name.endswith("dB") else unit_in(name, "gain") or unit_in(name, "power")
    return traffic_unit_in(name)
