"""An episode as a short window of the scenario's clock, and the load and channel quality in it."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Floats, Ints
from bandwise.core.episodes import Episode
from bandwise.core.settings import Settings
from bandwise.core.units import DAY_S, format_quantity
from bandwise.traffic.channel import ChannelLog
from bandwise.traffic.clock import GENERATED_ROW_S, Placed, clock_of, longest, overlap_s
from bandwise.traffic.holdout import LEAST_CALENDAR_PERIODS, Holdout, block_count, span_of
from bandwise.traffic.profiles import GeneratedProfile, MeasuredProfile, Profile
from bandwise.traffic.sampling import group_count, tested_place, training_place

_FLAT = 0.1  # busyness that varies less than this, relatively, is not worth favouring
_SHORT_S = LEAST_CALENDAR_PERIODS * DAY_S


class Load(NamedTuple):
    """One slice's or operator's traffic."""

    name: str
    profile: Profile | None
    mean_bps: float


class Timetable:
    """A scenario's clock, and the window of it that each episode simulates.

    A channel log is on the clock if it spans a day, or was measured together with the profiles. Any other is a loop.
    """

    def __init__(
        self,
        scenario: Settings,
        step_s: float,
        tests: int,
        loads: Sequence[Load],
        logs: Sequence[ChannelLog | None] = (),
    ) -> None:
        self.loads, self._tests = loads, tests
        profiles = [load.profile for load in loads if load.profile]
        measured = {at: load.profile for at, load in enumerate(loads) if isinstance(load.profile, MeasuredProfile)}
        timed = {at: log for at, log in enumerate(logs) if log and _keeps_time(log, list(measured.values()))}
        self._files: list[MeasuredProfile | ChannelLog] = [*measured.values(), *timed.values()]
        curves = [file.read() for file in self._files]
        self._holdout: Holdout = self._files[longest(curves)].holdout if curves else "interleaved"
        daily = any(isinstance(each, GeneratedProfile) and each.shape != "flat" for each in profiles)
        self.clock = clock_of(curves, self._holdout, daily)
        self.profiles = dict(zip(measured, self.clock.curves, strict=False))
        self.logs = dict(zip(timed, self.clock.curves[len(measured) :], strict=True))
        self.means = {at: profile.training_mean() for at, profile in measured.items()}
        self.timed = bool(profiles or timed)
        """Whether the time of day matters at all."""
        paces_s = [each.row_s / each.steps_per_row for each in profiles if each.steps_per_row]
        self.step_s = min(paces_s, default=step_s)
        """How far the clock moves in a step."""
        self._speed = self.step_s / step_s
        self._periods = {split: block_count(scenario, split) for split in ("test", "train", "tune")}
        self._held_out = len(self.clock.segments.spans_s()[1]) if self._files else 0
        self._ranks: dict[tuple[bool, int, int], _Ranks] = {}

    def window(self, episode: Episode, steps: int, favour_busy: bool = False) -> Window:
        """Where an episode lies. A test always favours the busy hours; other episodes do on request."""
        count, testing = self._periods[episode.split], episode.split == "test"
        block = None if count is None else episode.number % count
        if not self.timed:
            return Window(self, episode, np.zeros(1, np.int64), 0.0, 1.0, block)
        groups = group_count(min(count, self._held_out), self._tests) if testing and count and self._files else 1
        key = testing, groups, max(round(steps * self.step_s / self.clock.segments.length_s), 1)
        ranks = self._ranks.get(key) or self._ranks.setdefault(key, self._rank(*key))
        if testing:
            group, place, weight = tested_place(episode, self._tests, groups, ranks.peaked)
            episodes = len(range(group, self._tests, groups))
            weight *= len(ranks.segments[group]) / sum(map(len, ranks.segments)) * self._tests / episodes
            block = group if self._files else block
        else:
            group, (place, weight) = 0, training_place(episode, favour_busy and ranks.peaked)
        rank, within = divmod(place * len(ranks.segments[group]), 1)
        # Where a step is a whole row or more, it should not begin in the middle of one.
        within *= self._speed <= 1 and self.step_s < self.clock.segments.length_s
        start = ranks.busiest[group][min(int(rank), len(ranks.segments[group]) - 1)] + within
        return Window(self, episode, ranks.segments[group], float(start), weight, block)

    def _rank(self, testing: bool, groups: int, window_segments: int) -> _Ranks:
        segments = self.clock.segments
        side = np.flatnonzero(segments.held_out == testing) if self._files else np.arange(len(segments.periods))
        group_of = np.unique(segments.periods[side], return_inverse=True)[1] % groups
        members = [side[group_of == group] for group in range(groups)]
        busyness = [_running_mean(self._busyness[each], window_segments) for each in members]
        everywhere = np.concatenate(busyness)
        peaked = bool(np.ptp(everywhere) > _FLAT * everywhere.mean())
        return _Ranks(members, [np.argsort(-each, kind="stable") for each in busyness], peaked)

    @functools.cached_property
    def _busyness(self) -> Floats:
        """For each segment, the sum of the squared relative loads, so that a peak of any one load counts."""
        starts_s = self.clock.segments.starts_s
        busyness = np.zeros(len(starts_s))
        for at, (_, profile, _) in enumerate(self.loads):
            if isinstance(profile, GeneratedProfile):
                scales = profile.usual_scales(self.clock.origin_s + starts_s)
            else:
                scales = self.clock.segment_means(self.profiles[at]) / self.means[at] if profile else np.zeros(1)
            busyness += scales**2
        return busyness

    def notes(self) -> list[str]:
        """What a reader of the results must know about the clock."""
        notes = [
            f"{name} has a mean rate of {mean_bps / 1e6:.3g} Mbit/s, "
            + (
                f"as in {own.file.name}."
                if math.isclose(mean_bps, file_bps)
                else f"as the scenario says. {own.file.name} itself has {file_bps / 1e6:.3g}."
            )
            for name, own, mean_bps in self.loads
            if isinstance(own, MeasuredProfile) and (file_bps := own.mean_rate_bps())
        ]
        if not math.isclose(self._speed, 1):
            notes.append(
                f"steps_per_row makes the clock run at {self._speed:.3g} times real time, so demand does not move as "
                f"in life. A step covers {format_quantity(self.step_s, 'time')} of every profile."
            )
        for file, placed in zip(self._files, self.clock.curves, strict=True):
            if placed.borrowed > 0.001:
                notes.append(
                    f"{file.file.name} has no rows for {placed.borrowed:.1%} of the simulated time. Its rows from the "
                    "same time of another week or day are used instead or, if there are none, its other rows."
                )
            if file.holdout != self._holdout:
                notes.append(f"{file.file.name} is held out as the longest file is, since they share one clock.")
        segments = self.clock.segments
        if self._files and max(len(each.curve.values) * each.curve.row_s for each in self.clock.curves) < _SHORT_S:
            shared = any(
                each.curve.row_s > segments.length_s * np.bincount(segments.periods).max() for each in self.clock.curves
            )
            notes.append(
                "The measured traffic covers under six days, so the test uses parts of the same days as training"
                f"{', and of the same rows' * shared}. The intervals do not allow for other days."
            )
        return notes


class _Ranks(NamedTuple):
    segments: list[Ints]  # of each group, in order of time
    busiest: list[Ints]  # places among those, from the busiest window down
    peaked: bool


def _keeps_time(log: ChannelLog, profiles: Sequence[MeasuredProfile]) -> bool:
    curve, loads = log.read(), [each.read() for each in profiles]
    return span_of(curve) >= DAY_S or any(overlap_s(curve, load) >= span_of(load) / 2 for load in loads)


def _running_mean(values: Floats, count: int) -> Floats:
    """The mean of the `count` values from each one on, wrapping around at the end."""
    if count == 1 or count >= len(values):
        return values if count == 1 else np.full(len(values), values.mean())
    sums = np.cumsum(np.concatenate([[0.0], values, values[: count - 1]]))
    means: Floats = (sums[count:] - sums[:-count]) / count
    return means


class Window(NamedTuple):
    """One episode's time. It runs through the segments of its split, and wraps around after the last."""

    timetable: Timetable
    episode: Episode
    segments: Ints
    start: float
    """Its place among `segments`."""
    weight: float
    """The share of time that it represents, relative to the average episode."""
    block: int | None

    def _at(self, steps: Floats) -> tuple[Ints, Floats]:
        """The segment and the clock's time, some steps after the start."""
        all_segments = self.timetable.clock.segments
        whole, part = np.divmod(self.start + steps * (self.timetable.step_s / all_segments.length_s) + 1e-9, 1)
        segments = self.segments[whole.astype(np.int64) % len(self.segments)]
        return segments, all_segments.starts_s[segments] + part * all_segments.length_s

    def times_of_day_s(self, steps: Floats) -> Floats:
        """Seconds since midnight, some steps after the start."""
        times_s: Floats = (self.timetable.clock.origin_s + self._at(steps)[1]) % DAY_S
        return times_s

    def means(self, placed: Placed, steps: Floats, length: float) -> Floats:
        """A curve's mean over `length` steps from each of `steps` on."""
        segments, starts_s = self._at(steps)
        ends_s = np.minimum(starts_s + length * self.timetable.step_s, self.timetable.clock.period_ends_s[segments])
        return placed.means(segments, starts_s, ends_s)

    def scales(self, load: int, first: int, steps: int, stream: str, pieces: int = 1) -> Floats:
        """What multiplies a load's mean rate in each of `pieces` parts of each step, from step `first` on."""
        profile = self.timetable.loads[load].profile
        if profile is None:
            return np.ones(steps * pieces)
        times = first + np.arange(steps * pieces) / pieces
        if isinstance(profile, GeneratedProfile):
            times_s = self.times_of_day_s(times)
            rows = (times - first) * self.timetable.step_s + times_s[0]
            return profile.scales(self.episode, times_s, (rows // GENERATED_ROW_S).astype(int), stream)
        return self.means(self.timetable.profiles[load], times, 1 / pieces) / self.timetable.means[load]
