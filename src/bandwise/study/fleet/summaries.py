"""All that the forecast needs of some cells' rows. This is the work that is spread over cores or a cluster."""

from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Array, Bools, Floats, Ints
from bandwise.data.busy_hour import HOUR_S
from bandwise.study.cluster import require_version
from bandwise.study.fleet.counters import Rows
from bandwise.study.fleet.fitting import Fit, Measured, fit_cells, median_of, straight_line
from bandwise.study.fleet.history import RECENT_DAYS, Calendar, busy_hours, down_rows, fitted_growth, mean_of
from bandwise.study.fleet.model import Curves

GROUPS = 6
"""Of days. Each is left out in turn, for the intervals. Seven would leave out one day of the week."""
LEVEL_EDGES = 1 - np.linspace(1, 0, 21) ** 2
"""Quantiles of a cell's recent rates, closer together among the busiest."""


class Summary(NamedTuple):
    """Each is [cell, ...]. A sample is all the days, or all but one of the `GROUPS`."""

    fits: Floats  # [cell, sample, field of `Fit`]
    busy_bps: Floats  # [cell, sample]: the mean of the recent days' busiest hours
    busy_use: Floats  # [cell, sample]: the PRB use in those hours
    levels_bps: Floats  # [cell, sample, level]: the mean rate between each two `LEVEL_EDGES`
    checked: Floats  # [cell, field of `Fit`], without the held-out days
    errors: Floats  # [cell, (PRB use, UE throughput), test, predictor]
    drift: Floats  # of log capacity, for each e-fold of traffic beyond the rows that it is fitted on
    cqi: Floats
    days: Ints  # that are nearly whole
    fitted_hours: Floats
    down_hours: Floats
    growth: Floats  # see `history.fitted_growth`


class Job(NamedTuple):
    """Some cells, and all that a worker needs for them."""

    rows: Rows
    stated_bps: Floats
    calendar: Calendar
    usual: Curves
    version: str


def summarise(job: Job) -> dict[str, Array]:
    """The fields of a `Summary`."""
    require_version(job.version)
    # Whatever a cell has too few rows for becomes NaN.
    with np.errstate(all="ignore"):
        return _summary(job)._asdict()


def _summary(job: Job) -> Summary:
    rows, stated_bps, calendar, usual, _ = job
    rate_bps, prb_use, throughput_bps, cqi = (each.astype(np.float64) for each in rows.filled()[:4])
    down = down_rows(calendar, rate_bps, rows.availability)
    measured, up = Measured(rate_bps, prb_use, throughput_bps), ~down & (rate_bps >= 0)
    busy_bps, busy_use = busy_hours(calendar, rate_bps, down, prb_use)
    whole, groups = fit_cells(usual, measured, up, stated_bps), np.arange(calendar.day_count) % GROUPS
    recent = np.arange(calendar.day_count) >= calendar.day_count - RECENT_DAYS
    samples = [groups != each for each in range(-1, GROUPS)]
    fits = [whole, *(fit_cells(usual, measured, up & each[calendar.days], stated_bps, whole) for each in samples[1:])]
    # A row that is absent without an outage was asleep.
    lately_bps = np.where(
        down | ~calendar.exported | ~np.maximum.accumulate(up, axis=1), np.nan, np.nan_to_num(rate_bps)
    )
    threshold_bps = median_of(np.where(up & (rate_bps > 0), rate_bps, np.nan), 2 / 3)
    tests = up & calendar.held_out, up & (rate_bps > threshold_bps[:, None])
    checked, harder = (fit_cells(usual, measured, up & ~each, stated_bps) for each in tests)
    today_bps, today_use = (
        np.transpose([mean_of(own, recent & each) for each in samples]) for own in (busy_bps, busy_use)
    )
    beyond = np.log(today_bps[:, 0] / threshold_bps).clip(0.2)
    return Summary(
        fits=np.transpose(fits, (2, 0, 1)),
        busy_bps=today_bps,
        busy_use=today_use,
        levels_bps=np.stack([_levels(lately_bps[:, (recent & each)[calendar.days]]) for each in samples], axis=1),
        checked=np.transpose(checked),
        errors=np.transpose(
            [_errors(usual, measured, *each, up) for each in zip((checked, harder), tests, strict=True)], (3, 1, 0, 2)
        ),
        drift=np.abs(np.log(harder.capacity_bps / whole.capacity_bps)) / beyond,
        cqi=mean_of(np.where(up & (cqi > 0), cqi, np.nan), np.nan_to_num(rate_bps)),
        days=(busy_bps[:, recent] > 0).sum(axis=1),
        fitted_hours=(up & (rate_bps > 0)).sum(axis=1) * calendar.row_s / HOUR_S,
        down_hours=down.sum(axis=1) * calendar.row_s / HOUR_S,
        growth=fitted_growth(busy_bps),
    )


def _levels(rates_bps: Floats) -> Floats:
    """From the running total of the sorted rates, which is read between rows."""
    counts = (~np.isnan(rates_bps)).sum(axis=1, keepdims=True)
    totals = np.pad(np.nancumsum(np.sort(rates_bps, axis=1), axis=1), ((0, 0), (1, 0)))
    edges = counts * LEVEL_EDGES
    below, above = (np.take_along_axis(totals, each(edges).astype(int), axis=1) for each in (np.floor, np.ceil))
    return np.asarray(np.diff(below + (above - below) * (edges % 1)) / np.diff(edges))


def _errors(usual: Curves, measured: Measured, fit: Fit, tested: Bools, up: Bools) -> list[list[Floats]]:
    """[counter, predictor]: the mean error in PRB use, and the median one in UE throughput as a share of it."""
    rate_bps, use, throughput_bps = measured
    own_use, own_bps = fit.predicted(usual, rate_bps)

    def rivals(values: Floats) -> list[Floats]:
        return [
            straight_line(rate_bps, values, up & ~tested),
            median_of(np.where(up & ~tested, values, np.nan))[:, None],
        ]

    return [
        [mean_of(np.abs(each.clip(0, 1) - use), tested) for each in (own_use, *rivals(use))],
        [
            median_of(np.where(tested, np.abs(each.clip(0) / throughput_bps - 1), np.nan))
            for each in (own_bps, *rivals(throughput_bps))
        ],
    ]
