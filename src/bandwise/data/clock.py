"""What a column of times or intervals means in seconds."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from bandwise.core.arrays import Floats
from bandwise.core.units import DAY_S, unit_factor
from bandwise.data.dates import ELAPSED, parse_dates, parse_elapsed_s
from bandwise.data.numbers import CellError, Numbers, parse_numbers, refuse
from bandwise.data.options import ReadOptions
from bandwise.data.words import MISSING, option, unit_in, words_of

UNIX_RANGE_S = (6.3e8, 4.1e9)  # 1990 to 2099
_UNIX_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_SERIAL_RANGE = (32_874, 73_050)  # the same years in a spreadsheet's days
_SERIAL_OF_1970 = 25_569
_NUMBER = r"[-+]?[\d,]*\.?\d*([eE][-+]?\d+)?\s*([mun]?s|min|h)?|\d{1,3}(\.\d{3})+,\d+"
TIMES_OF_DAY, HOURS_AND_MINUTES = "times of day", "hours, minutes and seconds"
COMPACT_DATE = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d\d){0,3}"


class Clock(NamedTuple):
    """A column of times."""

    seconds: Floats
    """[row], from `origin_s`. NaN where there is none."""
    origin_s: float | None
    """The Unix time of second 0, if the times are dates."""
    reading: str
    """How the cells were understood."""


def read_clock(cells: pl.Series, name: str, source: ReadOptions, separator: str | None) -> Clock:
    """The times in a column. Its `name` may state their unit."""
    if cells.dtype in (pl.Datetime, pl.Date):
        return _from_dates(cells.dt.epoch("us"), "dates")
    if cells.dtype in (pl.Duration, pl.Time):
        seconds = cells.cast(pl.Duration("ns")).to_physical().to_numpy() / 1e9
        if cells.dtype == pl.Time:
            return Clock(_past_midnight(seconds), None, TIMES_OF_DAY)
        return Clock(seconds, None, "elapsed time")
    if not cells.dtype.is_numeric() and cells.dtype != pl.String:
        raise CellError(0, f"is not a time. Choose another column as {option('time')}.")
    sample = [
        cell for cell in cells.head(100).drop_nulls().cast(pl.String).str.strip_chars() if cell.lower() not in MISSING
    ]
    time_format = source.time_format
    if not time_format and not source.time_unit and sample and all(re.fullmatch(COMPACT_DATE, cell) for cell in sample):
        time_format = "%Y%m%d%H%M%S"[: len(sample[0]) - 2]
    if not time_format and (not sample or re.fullmatch(_NUMBER, sample[0])):
        numbers = (
            Numbers(cells.cast(pl.Int64))
            if cells.dtype.is_integer()
            else parse_numbers(cells, separator, source.decimal)
        )
        return _from_numbers(numbers.values, f"{name} [{numbers.unit}]" if numbers.unit else name, source)
    text = cells.cast(pl.String)
    try:
        return _from_text(text, time_format, sample)
    except CellError:
        # Padding and marks for missing times are rare, and costly to look for in every row.
        text = text.str.strip_chars(' \t"')
        return _from_text(text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None), time_format, sample)


def _from_text(text: pl.Series, time_format: str | None, sample: list[str]) -> Clock:
    if not time_format and re.match(ELAPSED, sample[0]):
        return Clock(_past_midnight(parse_elapsed_s(text).to_numpy()), None, HOURS_AND_MINUTES)
    unix_us = parse_dates(text, time_format)
    undated = time_format and not re.search(r"%-?[YyFDsx+cdej]", time_format)
    if undated or (sample and re.match(r"\d\d?:\d\d\S*( ?[AaPp][Mm])?( ?- ?\S+)?$", sample[0])):
        return Clock(_past_midnight(unix_us.to_numpy() % (DAY_S * 1e6) / 1e6), None, TIMES_OF_DAY)
    return _from_dates(unix_us, "dates")


def _from_dates(unix_us: pl.Series, reading: str) -> Clock:
    origin_us = int(unix_us.drop_nulls().head(1).sum())
    return Clock((unix_us - origin_us).to_numpy() / 1e6, origin_us / 1e6, reading)


def _past_midnight(seconds: Floats) -> Floats:
    """Add a day to the times of day wherever they jump back by more than 12 hours."""
    known = np.flatnonzero(~np.isnan(seconds))
    steps_s = np.diff(seconds[known], prepend=seconds[known[:1]])
    newest_first = np.sign(steps_s[np.abs(steps_s) <= DAY_S / 2]).sum() < 0
    direction = -1 if newest_first else 1
    unrolled = seconds.copy()
    if np.nanmax(seconds, initial=0) <= DAY_S:
        days = direction * np.cumsum(direction * steps_s < -DAY_S / 2)
        unrolled[known] += DAY_S * (days - days.min(initial=0))
    return unrolled


def _from_numbers(numbers: pl.Series, name: str, source: ReadOptions) -> Clock:
    values = numbers.to_numpy()
    some = values[:: len(values) // 10_000 + 1]
    some = some[~np.isnan(some)]
    if not len(some):
        return Clock(values, None, "no times")
    typical = float(np.median(some))
    unix = next((unit for unit, size in _UNIX_UNITS.items() if _within(typical * size, UNIX_RANGE_S)), None)
    unix = None if source.gap is not None else unix
    unit = source.time_unit or _unit(numbers, some, name, unix)
    size_s = float(unit_factor(unit, "time") or 0)
    if size_s == DAY_S and _within(typical, _SERIAL_RANGE):
        # A spreadsheet's days carry rounding errors of microseconds, or far more once written as text.
        seconds = (values - _SERIAL_OF_1970) * DAY_S
        step_s = np.abs(np.diff(seconds[:1000]))
        return Clock(np.round(seconds, 0 if np.nanmedian(step_s) > 5 else 3), 0.0, "spreadsheet dates")
    if unix and size_s == _UNIX_UNITS[unix]:
        # Float64 holds a Unix time to a quarter of a microsecond, so rounding restores what was written.
        seconds = (values - some[0]) / round(1 / size_s)
        seconds = seconds if values.dtype.kind == "i" else seconds.round(6)
        return Clock(seconds, some[0] * size_s, f"Unix time in {unit}")
    return Clock(values if size_s == 1 and values.dtype.kind == "f" else values * size_s, None, f"in {unit}")


def _unit(numbers: pl.Series, some: Floats, name: str, unix: str | None) -> str:
    """The unit that a column's size or name shows. Fractions with neither are seconds, as Wireshark writes them."""
    named = unit_in(name, "time")
    ask = f'Give {option("time_unit")}, such as "s" or "ms"'
    if unix and named and unit_factor(named, "time") != unit_factor(unix, "time"):
        refuse(numbers.is_not_null(), f"looks like Unix time in {unix}, but the column's name says {named}. {ask}.")
    if unit := unix or named:
        return unit
    if _within(float(some.min()), _SERIAL_RANGE) and _within(float(some.max()), _SERIAL_RANGE):
        # Ten minutes is 0.00694444 days, which no one would choose as a step in seconds.
        step = abs(float(some[-1] - some[-2])) if len(some) > 1 else 0.0
        in_minutes = abs(step * 1440 - round(step * 1440)) < 1e-3 and abs(step * 1e4 - round(step * 1e4)) > 0.01
        if in_minutes or {"date", "datetime"} & set(words_of(name)):
            return "d"
        refuse(numbers.is_not_null(), f'could be seconds or a spreadsheet\'s date. {ask}, or "d" for such dates.')
    if (some == np.round(some)).all():
        refuse(numbers.is_not_null(), f"is a whole number with no unit. {ask}.")
    return "s"


def _within(value: float, limits: tuple[float, float]) -> bool:
    return limits[0] <= value <= limits[1]
