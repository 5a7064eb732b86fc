"""Dates and times of day as seconds. Polars reads ISO 8601 and any format the user gives; dateutil reads the rest."""

import re
from datetime import UTC, datetime

import numpy as np
import polars as pl

from bandwise.core.arrays import Ints
from bandwise.data.numbers import CellError, refuse
from bandwise.data.words import option, quoted

ELAPSED = r"^([0-9]+):([0-9]{2})(?::([0-9]{2}))?(?:[.,]([0-9]+))?$"
_ISO = r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d(?:(:\d\d)(\.\d+)?(Z|([-+]\d\d:?\d\d))?)?"
_MINUTES = r"(?:^|[ _T])([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}(?:[.,:][0-9]+)?))?($|[^\d.:])"
_UNREADABLE = f'is not a date or time. Fix it, or give {option("time_format")}, such as "%d/%m/%Y %H:%M".'


def parse_dates(cells: pl.Series, time_format: str | None) -> pl.Series:
    """Microseconds since 1970, null where the cell is. Times with no zone are taken as they stand."""
    if time_format:
        return _formatted(cells, time_format)
    if iso := re.fullmatch(_ISO, max(cells.head(100).drop_nulls(), key=len, default="")):
        # Polars is seven times as fast when it is told the format.
        pattern = (
            f"%Y-%m-%d{iso[1]}%H:%M{':%S' * bool(iso[2])}{'%.f' * bool(iso[3])}{'%#z' if iso[5] else iso[4] or ''}"
        )
        dates = cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
        if dates.null_count() == cells.null_count():
            return dates.to_physical()
    return _spelt(cells)


def parse_elapsed_s(cells: pl.Series) -> pl.Series:
    """Seconds from "H:MM", "H:MM:SS.f" or "M:SS.f". Hours may pass 24."""
    parts = cells.str.extract_groups(ELAPSED).struct.unnest()
    refuse(parts["1"].is_null() & cells.is_not_null(), _UNREADABLE)
    first, second, third = (pl.col(group).cast(pl.Float64) for group in "123")
    fraction = ("0." + pl.col("4")).cast(pl.Float64)
    whole = first * 3600 + second * 60 + third.fill_null(0)
    seconds = pl.when(third.is_null() & fraction.is_not_null()).then(whole / 60).otherwise(whole)
    return parts.select(seconds + fraction.fill_null(0)).to_series()


def _formatted(cells: pl.Series, time_format: str) -> pl.Series:
    # Python writes a fraction of a second as ".%f", and Polars as "%.f". Only its "%#z" takes a "Z".
    pattern = re.sub(r"[.,:]%f", "%.f", time_format).replace("%z", "%#z")
    if match := re.search(r"([,:])%f", time_format):
        cells = cells.str.replace(rf"(\d\d:\d\d:\d\d){match[1]}", "${1}.")
    if not re.search(r"%-?[YyFDsx+c]", pattern):
        dated = re.search(r"%-?[dej]", pattern)
        pattern, cells = (f"%Y {pattern}", "2000 " + cells) if dated else (f"%F {pattern}", "2000-01-01 " + cells)
    if re.search(r"%-?[HI]", pattern) and "%M" not in pattern:
        pattern, cells = f"{pattern} %M", cells + " 00"
    misfit = f"does not fit {option('time_format')}, which is {quoted(time_format)}."
    try:
        dates = cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
    except pl.exceptions.PolarsError:
        raise CellError(0, misfit) from None
    refuse(dates.is_null() & cells.is_not_null(), misfit)
    return dates.to_physical()


def _spelt(cells: pl.Series) -> pl.Series:
    """Dates in any format. Minutes and seconds are parsed apart, so dateutil runs once for each hour, not each row."""
    # Counter exports label a row with its period, "10:00-10:15", whose end dateutil would take for a time zone.
    cells = cells.str.replace(r"((?:^| )\d{1,2}:\d\d) ?[-\u2013~] ?\d{1,2}:\d\d$", "${1}")
    if ":" not in str(cells.first(ignore_nulls=True)):
        # G-NetTrack, the usual drive-test app, writes "2019.12.16_12.27.05".
        cells = cells.str.replace(r"(\d[ _T]\d\d?)\.(\d\d)", "${1}:${2}").str.replace(r"(:\d\d)\.", "${1}:")
    clock = cells.str.extract_groups(_MINUTES).struct.unnest()
    seconds = clock["3"].str.replace("[,:]", ".").cast(pl.Float64).fill_null(0)
    minutes = clock["2"].cast(pl.Float64).fill_null(0)
    refuse((minutes > 59) | (seconds >= 61), _UNREADABLE)
    # dateutil knows neither the 24:00 that ends a day's last period, nor Windows' long names for time zones.
    hours = cells.str.replace(_MINUTES, " ${1}:00${4}").str.replace(" 24:00", " 23:00", literal=True)
    hours = hours.str.replace(r"(:00) [A-Z][A-Za-z. ]+ Time$", "${1}")
    minutes += 60 * (clock["1"] == "24").cast(pl.Float64).fill_null(0)
    spellings = hours.drop_nulls().unique(maintain_order=True)
    starts_s = _read_spellings(spellings.to_list(), hours)
    start_us = hours.replace_strict(spellings, pl.Series(starts_s * 1_000_000), return_dtype=pl.Int64)
    return start_us + ((minutes * 60 + seconds) * 1e6).round().cast(pl.Int64)


def _read_spellings(spellings: list[str], cells: pl.Series) -> Ints:
    from dateutil import parser

    def row_of(spelling: str) -> int:
        return int((cells == spelling).arg_true()[0])

    def read(spelling: str, order: parser.parserinfo) -> datetime:
        try:
            if not re.search(r"\d\D.*\d|\d{8}", spelling):
                raise ValueError("a lone number or word is no date")
            date = parser.parse(spelling, order, default=datetime(2000, 1, 1), tzinfos=lambda _, offset: offset or 0)
            return date.replace(tzinfo=date.tzinfo or UTC).astimezone(UTC)
        except ValueError, OverflowError:
            raise CellError(row_of(spelling), _UNREADABLE) from None

    def read_all(**order: bool) -> Ints:
        reader = parser.parserinfo(**order)
        return np.array([read(spelling, reader).timestamp() for spelling in spellings], np.int64)

    # dateutil parses each date alone, so it would mix 01/02 and 13/02. The whole column must share one order.
    numeric = [
        re.search(r"(?<![\d:])(\d\d?)([-/.])(\d\d?)(?:\2(\d+))?", re.sub(r"\d{4}[-/.]\S+", "", s)) for s in spellings
    ]
    dates = [match for match in numeric if match]
    if not dates:
        return read_all()
    day_first, month_first = (any(int(match[group]) > 12 for match in dates) for group in (1, 3))
    dotted = dates[0][2] == "." and not month_first  # no country that writes full stops puts the month first
    starts_s = read_all(dayfirst=day_first or dotted)
    unsettled = not (day_first or month_first or dotted) and len({match[0] for match in dates}) > 1
    year_may_lead = len(dates[0][4] or "") == 2 and np.ptp(read_all(yearfirst=True)) < np.ptp(starts_s)
    if unsettled or year_may_lead or (day_first and month_first):
        mark = dates[0][2]
        raise CellError(
            row_of(dates[0].string) if dates[0].string in spellings else 0,
            f"could have its day, month and year in more than one order. Give {option('time_format')}, "
            f'such as "%d{mark}%m{mark}%Y %H:%M" or "%m{mark}%d{mark}%Y %H:%M".',
        )
    return starts_s
