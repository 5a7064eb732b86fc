"""What cells' volumes say by themselves: outages, busy hours and growth."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import special

from bandwise.core.arrays import Bools, Floats, Ints
from bandwise.core.units import DAY_S
from bandwise.data.busy_hour import HOUR_S

HOURS, RECENT_DAYS, LEAST_WEEKS, YEAR_DAYS = 24, 14, 8, 365.25
_AVAILABLE = 0.9
# Many cells sleep to save energy. A silence is an outage once it covers a few hours that are usually half the busiest.
_BUSY_SHARE, _SILENT_HOURS = 0.5, 3
_WHOLE_DAY_HOURS = 18


class Calendar(NamedTuple):
    """The rows of an export. Its days are counted back from its end, so that the last is whole."""

    start_s: float
    row_s: float
    exported: Bools
    """[row]: whether any cell has a value. If none has, the export has a hole, and no cell was down."""

    @property
    def day_count(self) -> int:
        """With any part of a day at the start."""
        return int(-(-len(self.exported) * self.row_s // DAY_S))

    @property
    def days(self) -> Ints:
        """[row]: its day, from 0."""
        return self.day_count - 1 - np.arange(len(self.exported))[::-1] // round(DAY_S / self.row_s)

    @property
    def times_s(self) -> Floats:
        """[row]: when it begins."""
        return self.start_s + self.row_s * np.arange(len(self.exported))

    @property
    def held_out(self) -> Bools:
        """[row]: every third date."""
        return np.asarray((self.times_s // DAY_S - self.start_s // DAY_S) % 3 == 2)

    def by_hour(self, values: Floats) -> Floats:
        """Means [cell, day, hour] of values [cell, row]."""
        lead = round(self.day_count * DAY_S / self.row_s) - values.shape[1]
        whole = np.pad(values, ((0, 0), (lead, 0)), constant_values=np.nan)
        return mean_of(whole.reshape(len(values), -1, HOURS, round(HOUR_S / self.row_s)))


def mean_of(values: Floats, weights: Floats | Bools | float = 1.0) -> Floats:
    """Along the last axis, without the NaNs; and NaN where there is nothing else."""
    weights = np.where(np.isnan(values), 0.0, weights)
    with np.errstate(invalid="ignore"):
        return np.asarray((np.nan_to_num(values) * weights).sum(axis=-1) / weights.sum(axis=-1))


def down_rows(calendar: Calendar, rate_bps: Floats, availability: Floats) -> Bools:
    """Where a cell says that it was unavailable, or was silent through hours in which it is usually busy."""
    hourly_bps, begun = calendar.by_hour(rate_bps), np.maximum.accumulate(rate_bps > 0, axis=1)
    known = np.sort(np.nan_to_num(hourly_bps, nan=-1.0), axis=1)
    from_the_top = (known >= 0).sum(axis=1, keepdims=True) // 4
    usual_bps = np.take_along_axis(known, calendar.day_count - 1 - from_the_top, axis=1)[:, 0]
    hours = HOURS - 1 - (np.arange(rate_bps.shape[1])[::-1] * calendar.row_s // HOUR_S).astype(int) % HOURS
    busy = (usual_bps > _BUSY_SHARE * usual_bps.max(axis=1, keepdims=True))[:, hours]
    silent = ~(rate_bps > 0) & begun & calendar.exported
    silences = np.cumsum(~silent)  # a cell's first row is never silent, so none runs on into the next cell
    missed_hours = np.bincount(silences, (silent & busy).ravel()) * calendar.row_s / HOUR_S
    down = silent & (missed_hours[silences] >= _SILENT_HOURS).reshape(silent.shape)
    return np.asarray(down | (availability < _AVAILABLE) if availability.size else down)


def busy_hours(calendar: Calendar, rate_bps: Floats, down: Bools, *others: Floats) -> list[Floats]:
    """The rate and the other counters [cell, day] in each day's busiest hour. NaN for a day that is far from whole."""
    hourly_bps = calendar.by_hour(np.where(down, np.nan, rate_bps))
    running = np.where(calendar.exported & ~down & np.maximum.accumulate(rate_bps >= 0, axis=1), 1.0, np.nan)
    whole = (np.nansum(calendar.by_hour(running), axis=2) >= _WHOLE_DAY_HOURS) & (hourly_bps >= 0).any(axis=2)
    busiest = np.nan_to_num(hourly_bps, nan=-1.0).argmax(axis=2, keepdims=True)
    columns = hourly_bps, *map(calendar.by_hour, others)
    return [np.where(whole, np.take_along_axis(each, busiest, axis=2)[..., 0], np.nan) for each in columns]


def fitted_growth(busy_bps: Floats) -> Floats:
    """[cell, (mean, low, high)]: the logarithm of a year's growth, from a line through the weeks' busy hours."""
    weeks = busy_bps.shape[1] // 7
    with warnings.catch_warnings(action="ignore"):  # a cell with too few weeks gets NaN
        by_week = busy_bps[:, busy_bps.shape[1] - 7 * weeks :].reshape(len(busy_bps), weeks, 7)
        logs = np.log(np.where((by_week > 0).sum(axis=2) >= 5, mean_of(by_week), np.nan))
        years, count = 7 * np.arange(weeks) / YEAR_DAYS + 0 * logs, np.isfinite(logs).sum(axis=1)
        years, logs = years - mean_of(years)[:, None], logs - mean_of(logs)[:, None]
        slope = np.where(count >= LEAST_WEEKS, mean_of(years * logs) / mean_of(years**2), np.nan)
        variance = mean_of((logs - slope[:, None] * years) ** 2) / ((count - 2) * mean_of(years**2))
        return np.asarray(slope[:, None] + np.outer(special.stdtrit(count - 2, 0.975) * np.sqrt(variance), [0, -1, 1]))
