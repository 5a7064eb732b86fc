"""The one clock of a scenario, on which every measured curve is placed at its own timestamps.

The longest curve sets the clock's span and its periods. Where another has no row, it takes one from the same time of
another week or day.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Bools, Floats, Ints
from bandwise.core.units import DAY_S
from bandwise.data.series import Curve
from bandwise.traffic.holdout import MOST_SEGMENTS, WEEK_S, Holdout, Segments, covers, cut, rows_at, span_of

GENERATED_ROW_S = 600.0
_EARLIEST_DATE_S = 1e8  # a curve that starts before 1973 has elapsed times or times of day, not dates


class Placed(NamedTuple):
    """A curve on the clock."""

    curve: Curve
    shifts_s: Floats  # [segment]: added to the clock's time, it gives the curve's own
    sums: Floats  # [row]: of the values before each row
    borrowed: float = 0.0
    """The share of the clock at which it uses a row from another time."""

    def means(self, segments: Ints, starts_s: Floats, ends_s: Floats) -> Floats:
        """The mean of the rows between each start and end on the clock."""
        curve, shifts_s = self.curve, self.shifts_s[segments]
        times_s = np.stack([starts_s + shifts_s, ends_s + shifts_s - 2e-6 * curve.row_s])
        rows = rows_at(curve, times_s)
        values = curve.values[rows]
        first: Floats = values[0]
        if (rows[0] >= rows[1]).all():
            return first
        passed = np.clip((times_s - curve.times_s[rows]) / curve.row_s, 0, 1)
        sums, places = self.sums[rows] + passed * values, rows + passed
        lengths = places[1] - places[0]
        several = (rows[0] < rows[1]) & (lengths > 1e-4)
        return np.where(several, (sums[1] - sums[0]) / np.where(several, lengths, 1), first)


class Clock(NamedTuple):
    """The time that a scenario's episodes are taken from."""

    origin_s: float
    """Where its time 0 lies: a Unix time, or seconds since a midnight."""
    segments: Segments
    period_ends_s: Floats  # [segment]: no step reads past the end of its period
    curves: list[Placed]

    def segment_means(self, placed: Placed) -> Floats:
        """A curve's mean in each segment."""
        starts_s = self.segments.starts_s
        return placed.means(np.arange(len(starts_s)), starts_s, starts_s + self.segments.length_s)


def longest(curves: Sequence[Curve]) -> int:
    """The place of the curve that sets the clock. Spans that differ by less than a row count as equal."""
    most_s = max(len(curve.values) * curve.row_s for curve in curves)
    return next(at for at, curve in enumerate(curves) if (len(curve.values) + 1) * curve.row_s > most_s)


def is_dated(curve: Curve) -> bool:
    """Whether a curve's times are dates."""
    return curve.start_s > _EARLIEST_DATE_S


def overlap_s(curve: Curve, other: Curve) -> float:
    """How long two curves' spans overlap. It is negative if they do not."""
    return min(each.start_s + span_of(each) for each in (curve, other)) - max(curve.start_s, other.start_s)


def clock_of(curves: Sequence[Curve], holdout: Holdout, whole_day: bool = False) -> Clock:
    """The clock of some curves, or of a generated day if there is none.

    With `whole_day`, a curve shorter than a day repeats until the clock covers one.
    """
    if not curves:
        starts_s = np.arange(0, DAY_S, GENERATED_ROW_S)
        day = Segments(starts_s, GENERATED_ROW_S, np.zeros(len(starts_s), np.int64), np.zeros(len(starts_s), bool))
        return Clock(0.0, day, np.full(len(starts_s), np.inf), [])
    main = curves[longest(curves)]
    copies = min(math.ceil(DAY_S / span_of(main)), round(DAY_S / GENERATED_ROW_S)) if whole_day else 1
    finest_s = min(*(curve.row_s for curve in curves), GENERATED_ROW_S if whole_day else math.inf)
    own = cut(main, holdout, finest_s, MOST_SEGMENTS // copies)
    lasts = np.searchsorted(own.periods, own.periods, "right") - 1
    offsets_s = np.repeat(np.arange(copies) * DAY_S / copies, len(own.periods))
    starts_s, ends_s = (
        np.tile(each, copies) + offsets_s for each in (own.starts_s, own.starts_s[lasts] + own.length_s)
    )
    segments = Segments(starts_s, own.length_s, np.tile(own.periods, copies), np.tile(own.held_out, copies))
    placed = []
    for curve in curves:
        shifts_s, borrowed = (np.zeros(len(lasts)), 0.0) if curve is main else _shifts_s(curve, main, own, holdout)
        sums = np.cumsum(curve.values, dtype=np.float64) - curve.values
        placed.append(Placed(curve, np.tile(shifts_s, copies) - offsets_s, sums, borrowed))
    return Clock(main.start_s, segments, ends_s, placed)


def _shifts_s(curve: Curve, main: Curve, segments: Segments, holdout: Holdout) -> tuple[Floats, float]:
    """The shift from each of `main`'s segments to a time at which `curve` has a row, and the share borrowed."""
    shift_s, moved = main.start_s - curve.start_s, overlap_s(curve, main) < span_of(curve) / 2
    weekly = is_dated(curve) and is_dated(main) and span_of(curve) >= WEEK_S
    if moved:
        # It was measured at another time, so it moves by whole weeks or days to the middle of the clock.
        cycle_s = WEEK_S if weekly else DAY_S
        shift_s += cycle_s * round(((span_of(curve) - span_of(main)) / 2 - shift_s) / cycle_s)
    middles_s = segments.starts_s + segments.length_s / 2
    shifts_s = np.full(len(middles_s), shift_s)
    present = covers(curve, middles_s + shift_s)
    missing, everywhere = ~present, np.zeros(len(present), bool)
    # A row is borrowed from the same side of the hold-out wherever one can be.
    for cycle_s, sides in ((WEEK_S, segments.held_out), (DAY_S, segments.held_out), (DAY_S, everywhere)):
        turns, within_s = np.divmod(middles_s, cycle_s)
        takers, givers = _matched(2 * (within_s // segments.length_s) + sides, missing, present, turns.astype(np.int64))
        shifts_s[takers] += (turns[givers] - turns[takers]) * cycle_s
        missing[takers] = False
    own = cut(curve, holdout, segments.length_s)
    for side in (False, True):
        # No day has a row at these times, so the curve's own rows are repeated in a loop.
        takers, starts_s = np.flatnonzero(missing & (segments.held_out == side)), own.starts_s[own.held_out == side]
        places = (np.arange(len(takers)) * segments.length_s / own.length_s + 1e-6).astype(np.int64)
        shifts_s[takers] = starts_s[places % len(starts_s)] - segments.starts_s[takers]
    return shifts_s, 1.0 if moved and is_dated(curve) and is_dated(main) else float(np.mean(~present))


def _matched(keys: Floats, missing: Bools, present: Bools, turns: Ints) -> tuple[Ints, Ints]:
    """Pair each missing segment with a present one that has the same key, if any. Several are used in turn."""
    givers = np.flatnonzero(present)
    givers = givers[np.argsort(keys[givers], kind="stable")]
    firsts, stops = (np.searchsorted(keys[givers], keys, side) for side in ("left", "right"))
    takers = np.flatnonzero(missing & (stops > firsts))
    return takers, givers[firsts[takers] + turns[takers] % (stops - firsts)[takers]]
