"""Cutting a measured trace into periods, and holding out a third of them for testing.

Periods are weeks if the trace has six, else days if it has six. A shorter curve is cut so finely that the test has a
part of every hour of the day. A period consists of segments: the curve's rows, or equal parts or runs of them.
"""

import math
from collections.abc import Sequence
from itertools import compress
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from bandwise.core.arrays import Bools, Floats, Ints
from bandwise.core.episodes import Episode, Split
from bandwise.core.settings import Settings
from bandwise.core.units import DAY_S
from bandwise.data.series import Curve

Third = Literal[1, 2, 3]
Holdout = Annotated[
    Literal["interleaved", "last", 1, 2, 3] | tuple[Third, Third],
    Field(description='Test on every third period from period 1, 2 or 3 ("interleaved"), or on the "last" third.'),
]
THIRDS: tuple[Third, ...] = (1, 2, 3)

WEEK_S = 7 * DAY_S
LEAST_CALENDAR_PERIODS = 6
PARTS = 9
MOST_SEGMENTS = 100_000
_THIRD_OF_AN_HOUR_S = 1200.0


class Segments(NamedTuple):
    """A curve's time in segments of one length, each for training or held out. Gaps are left out."""

    starts_s: Floats  # [segment], rising, from the curve's first row
    length_s: float
    periods: Ints  # [segment], the number of its period, rising from 0
    held_out: Bools  # [segment]

    def spans_s(self) -> tuple[list[tuple[float, float]], list[tuple[float, float]]]:
        """The start and end of each training period, and of each held-out one."""
        firsts = np.flatnonzero(np.diff(self.periods, prepend=-1))
        ends_s = self.starts_s[np.append(firsts[1:], len(self.periods)) - 1] + self.length_s
        return _parted(list(zip(self.starts_s[firsts].tolist(), ends_s.tolist(), strict=True)), self.held_out[firsts])


def calendar_edges_s(span_s: float, period_s: float) -> Floats | None:
    """Where whole weeks or days start, then the end. A remainder under half a period joins the one before."""
    if span_s < LEAST_CALENDAR_PERIODS * period_s:
        return None
    return np.append(np.arange(int(span_s / period_s + 0.5)) * period_s, span_s)


def edges_s(span_s: float) -> Floats:
    """The start of each period of a packet trace this long, then the end. Under six days, periods are ninths."""
    for period_s in (WEEK_S, DAY_S):
        if (edges := calendar_edges_s(span_s, period_s)) is not None:
            return edges
    return np.linspace(0.0, span_s, PARTS + 1)


def thirds_held_out(holdout: Holdout) -> tuple[int, ...]:
    """Which of the three interleaved thirds are held out. With "last", none of them is held out whole."""
    if isinstance(holdout, str):
        return (3,) if holdout == "interleaved" else ()
    return (holdout,) if isinstance(holdout, int) else tuple(sorted(holdout))


def _held_out(places: Ints, holdout: Holdout) -> Bools:
    """Whether each period is held out. Its place modulo 3 says which third it is in."""
    if holdout == "last":
        return np.arange(len(places)) >= len(places) - len(places) // 3
    return np.isin(places % 3 + 1, thirds_held_out(holdout))


def _parted[T](periods: Sequence[T], held_out: Bools) -> tuple[list[T], list[T]]:
    return list(compress(periods, ~held_out)), list(compress(periods, held_out))


def hold_out[T](periods: Sequence[T], holdout: Holdout) -> tuple[list[T], list[T]]:
    """The training periods and the held-out ones: every third, or the last third."""
    return _parted(periods, _held_out(np.arange(len(periods)), holdout))


def span_of(curve: Curve) -> float:
    """Seconds from the start of the first row to the end of the last."""
    return float(curve.times_s[-1]) + curve.row_s


def rows_at(curve: Curve, times_s: Floats) -> Ints:
    """The last row that starts at or before each time; the first row for earlier times."""
    rows: Ints = np.maximum(np.searchsorted(curve.times_s, times_s + 1e-6 * curve.row_s, "right") - 1, 0)
    return rows


def covers(curve: Curve, times_s: Floats) -> Bools:
    """Whether a row was measured at each time. Rows that are evenly spaced may still jitter by a fifth."""
    since_s = times_s - curve.times_s[rows_at(curve, times_s)]
    covered: Bools = (since_s >= 0) & (since_s < 1.25 * curve.row_s) & (times_s < span_of(curve))
    return covered


def cut(curve: Curve, holdout: Holdout, finest_s: float = math.inf, most: int = MOST_SEGMENTS) -> Segments:
    """A curve's time in up to about `most` segments: its rows, or parts of them as short as `finest_s`."""
    span_s, row_s = span_of(curve), curve.row_s
    measured_s = len(curve.values) * row_s
    if PARTS * _THIRD_OF_AN_HOUR_S < measured_s < 3 * DAY_S:
        # An hour of the day that was measured only once or twice cannot be kept for the test alone.
        finest_s = min(finest_s, _THIRD_OF_AN_HOUR_S)
    parts = min(max(math.ceil(row_s / finest_s - 1e-9), 1), max(most // len(curve.values), 1))
    stride = -(-len(curve.values) // most)
    starts_s = (curve.times_s[::stride, None] + np.arange(parts) * (row_s / parts)).ravel()
    length_s = row_s * stride / parts
    periods, places = _periods(starts_s, length_s, span_s)
    return Segments(starts_s, length_s, periods, _held_out(places, holdout)[periods])


def _periods(starts_s: Floats, length_s: float, span_s: float) -> tuple[Ints, Ints]:
    """Each segment's period, and each period's place. Weeks and days that lie wholly inside a gap do not count."""
    middles_s = starts_s + min(length_s, DAY_S) / 2
    for period_s in (WEEK_S, DAY_S):
        if (edges := calendar_edges_s(span_s, period_s)) is not None:
            found, periods = np.unique(np.searchsorted(edges[:-1], middles_s), return_inverse=True)
            if len(found) >= LEAST_CALENDAR_PERIODS:
                return periods, np.arange(len(found))
    if len(starts_s) * length_s > PARTS * _THIRD_OF_AN_HOUR_S and length_s <= DAY_S / 3:
        period_s = length_s * max(int(_THIRD_OF_AN_HOUR_S / length_s + 1e-9), 1)
        day, within_s = np.divmod(middles_s, DAY_S)
        _, firsts, periods = np.unique(day * DAY_S + within_s // period_s, return_index=True, return_inverse=True)
        # Each day starts one place further on, so that three days hold out each time of day once.
        places = (within_s[firsts] // period_s + np.unique(day[firsts], return_inverse=True)[1]).astype(np.int64)
        if len(np.unique(places % 3)) == 3:
            return periods, places
    count = min(PARTS, len(starts_s))
    return ((np.arange(len(starts_s)) + 1) * count - 1) // len(starts_s), np.arange(count)


def block_count(scenario: Settings, split: Split) -> int | None:
    """The fewest periods that any measured file has for a split, or `None` if there is no such file."""
    counts = [table.block_count(split) for _, table in scenario.tables() if hasattr(table, "block_count")]
    return min(counts, default=None)


def block_of(scenario: Settings, episode: Episode) -> int | None:
    """`Outcome.block`: the period of a looped trace that an episode uses, or `None` with no measured data."""
    count = block_count(scenario, episode.split)
    return None if count is None else episode.number % count
