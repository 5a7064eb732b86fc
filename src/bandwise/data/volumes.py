"""Volumes that each cover their own interval, spread over rows of equal length so that no traffic is lost or added."""

from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Bools, Floats, Ints
from bandwise.core.words import counted
from bandwise.data.columns import Columns
from bandwise.data.options import ReadOptions
from bandwise.data.rates import is_rate, is_volume
from bandwise.data.samples import Samples
from bandwise.data.table import Table
from bandwise.data.words import option, spoken, words_of

MOST_SPREAD_ROWS = 20_000_000
_OUTAGE = 4  # a step this many times longer than those around it is a stop in the logging
_SLIVER = 1e-6  # of a row


class Intervals(NamedTuple):
    """Stretches of time that do not overlap, from 0, each with its load."""

    starts_s: Floats
    ends_s: Floats
    values: Floats
    """The volume that a row of the usual length would have had. NaN where it is unknown."""

    def in_rows(self, table: Table, row_s: float) -> tuple[Ints, Floats]:
        """The number of each row that the known intervals reach, and its mean value, weighted by time."""
        known = ~np.isnan(self.values)
        starts, ends, values = self.starts_s[known] / row_s, self.ends_s[known] / row_s, self.values[known]
        first = np.floor(starts + _SLIVER).astype(np.int64)
        counts = (np.ceil(ends - _SLIVER).astype(np.int64) - first).clip(1)
        if counts.sum() - 2 * len(counts) > MOST_SPREAD_ROWS:
            raise table.error(
                f"its longer intervals fill over {MOST_SPREAD_ROWS:,} rows of {spoken(row_s)}, which is the limit. "
                "Export it with one step."
            )
        owner = np.repeat(np.arange(len(first)), counts)
        rows = np.arange(len(owner)) + (first + counts - np.cumsum(counts))[owner]
        weights = (np.minimum(ends[owner], rows + 1) - np.maximum(starts[owner], rows)).clip(_SLIVER)
        places = np.flatnonzero(np.diff(rows, prepend=-1))
        return rows[places], np.add.reduceat(values[owner] * weights, places) / np.add.reduceat(weights, places)


def marks_ends(table: Table, columns: Columns) -> bool:
    """Whether the name of the time column says that it holds the end of each row's interval."""
    return bool({"end", "stop", "endtime", "stoptime"} & _time_words(table, columns))


def counter_rises(times_s: Floats, totals: Floats, row_s: float, notes: list[str]) -> Intervals:
    """What a running total gained from each reading to the next."""
    rises, steps_s = np.diff(totals), np.diff(times_s)
    if resets := int(np.count_nonzero(rises < 0)):
        notes.append(f"The counter falls back at {counted(resets, 'row')}, whose load is unknown.")
    # The mean over an outage would look like a flat load with no busy hour.
    unknown = (rises < 0) | _outages(steps_s, row_s)
    return Intervals(times_s[:-1], times_s[1:], np.where(unknown, np.nan, rises) * row_s / steps_s)


def own_intervals(
    source: ReadOptions, samples: Samples, times_s: Floats, values: Floats, row_s: float, notes: list[str]
) -> Intervals | None:
    """The interval of each volume in a file with uneven steps. `None` for rates, and if rows were only skipped."""
    steps_s, unit = np.diff(times_s), samples.unit
    odd = np.abs(steps_s / row_s - 1) > 0.2
    # If rows are only skipped, the others keep their usual length. If the step drifts or changes, they do not.
    changes = np.convolve(odd & (np.diff(steps_s, prepend=0) == 0), np.ones(6), "same").max() > 5
    wanders = np.mean(np.abs(steps_s / row_s - np.rint(steps_s / row_s).clip(1)) > 0.2) > 0.1
    if not (changes or wanders or source.gap is not None) or is_rate(unit or ""):
        return None
    if unit is None:
        raise samples.table.error(
            f"its rows are unevenly spaced, so it matters whether {samples.value_label} is a "
            f'rate or a volume. Give {option("unit")}, such as "Mbit/s" or "MB".'
        )
    if not is_volume(unit):
        return None
    notes.append("Each volume is spread over its own interval.")
    # An interval column says exactly. Otherwise a step may be an outage, which no row covers.
    lengths_s = steps_s if source.gap is not None else np.where(_outages(steps_s, row_s), row_s, steps_s)
    if source.gap is None and {"start", "begin", "starttime", "begintime"} & _time_words(
        samples.table, samples.columns
    ):
        lengths_s = np.append(lengths_s, lengths_s[-1])
        return Intervals(times_s, times_s + lengths_s, values * row_s / lengths_s)
    # A program that polls at uneven times writes what it has counted since the poll before.
    lengths_s = np.append(lengths_s[0], lengths_s)
    ends_s = times_s + lengths_s[0]
    return Intervals(ends_s - lengths_s, ends_s, values * row_s / lengths_s)


def _outages(steps_s: Floats, row_s: float) -> Bools:
    padded_s = np.pad(steps_s, 1, constant_values=row_s)
    return np.asarray(steps_s > _OUTAGE * np.maximum(padded_s[:-2], padded_s[2:]).clip(row_s))


def _time_words(table: Table, columns: Columns) -> set[str]:
    time = columns.time
    return set() if time is None else set(words_of(table.names[time]))
