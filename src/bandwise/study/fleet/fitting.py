"""Each cell's place on the usual curves, from its own counters. All functions take many cells at once."""

from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Bools, Floats
from bandwise.study.fleet.history import mean_of
from bandwise.study.fleet.model import Curves

_ROUNDS, _WARM_ROUNDS = 10, 3
_OUTLYING = 0.02  # an error in PRB use beyond this counts by its size, and not by its square
_USUAL_IDLE_USE, _MOST_IDLE_USE, _IDLE_PRIOR = 0.03, 0.4, 0.05
_POWER_PRIOR, _POWERS = 1.0, (0.1, 2.0)
_BUSIEST_LOADS = np.geomspace(0.03, 1.3, 28)


class Fit(NamedTuple):
    """Each is [..., cell]."""

    capacity_bps: Floats
    idle_use: Floats
    """The share of PRBs that signalling takes without any traffic."""
    throughput_bps: Floats
    power: Floats
    """A UE's throughput is `throughput_bps` times the usual curve to this power."""

    def predicted(self, usual: Curves, rate_bps: Floats) -> tuple[Floats, Floats]:
        """PRB use and UE throughput [cell, row]."""
        carried = rate_bps / self.capacity_bps[:, None]
        return (
            self.idle_use[:, None] + (1 - self.idle_use[:, None]) * _use(usual, carried),
            self.throughput_bps[:, None] * np.exp(self.power[:, None] * _log_throughput(usual, carried)),
        )


class Measured(NamedTuple):
    """Each is [cell, row], and NaN where it is not known."""

    rate_bps: Floats
    prb_use: Floats
    throughput_bps: Floats


def fit_cells(usual: Curves, measured: Measured, rows: Bools, stated_bps: Floats, start: Fit | None = None) -> Fit:
    """On some `rows`. Capacity comes from PRB use, or else from UE throughput, or else is `stated_bps` [cell]."""
    rate_bps = np.where(rows, measured.rate_bps, np.nan)
    capacity_bps, idle_use = _by_use(usual, rate_bps, measured.prb_use, start)
    logs = np.log(measured.throughput_bps) + 0 * rate_bps
    if (lacking := np.isnan(capacity_bps)).any():
        found_bps = _by_throughput(usual, rate_bps[lacking], logs[lacking])
        capacity_bps[lacking], idle_use[lacking] = (
            np.where(np.isnan(found_bps), stated_bps[lacking], found_bps),
            _USUAL_IDLE_USE,
        )
    shape = _log_throughput(usual, rate_bps / capacity_bps[:, None]) + 0 * logs
    apart = shape - mean_of(shape)[:, None]
    power = (np.nansum(apart * logs, axis=1) + _POWER_PRIOR) / (np.nansum(apart**2, axis=1) + _POWER_PRIOR)
    power = np.where(lacking, 1.0, power.clip(*_POWERS))
    return Fit(capacity_bps, idle_use, np.exp(median_of(logs - power[:, None] * shape)), power)


def straight_line(x: Floats, y: Floats, rows: Bools) -> Floats:
    """Least squares on some rows, and its value at all."""
    own_x, own_y = (np.where(rows, each, np.nan) + 0 * (x + y) for each in (x, y))
    middle_x, middle_y = mean_of(own_x)[:, None], mean_of(own_y)[:, None]
    slope = mean_of((own_x - middle_x) * (own_y - middle_y)) / (mean_of((own_x - middle_x) ** 2) + 1e-30)
    return np.asarray(middle_y + slope[:, None] * (x - middle_x))


def median_of(values: Floats, share: float = 0.5) -> Floats:
    """Or another quantile, of each cell's known values. `np.nanmedian` is several times as slow."""
    places = share * np.maximum((~np.isnan(values)).sum(axis=1, keepdims=True) - 1, 0)
    around = np.hstack([np.floor(places), np.ceil(places)]).astype(int)
    return np.asarray(np.take_along_axis(np.sort(values, axis=1), around, axis=1).mean(axis=1))


def _use(usual: Curves, carried: Floats) -> Floats:
    return np.asarray(np.interp(carried, np.append(0, usual.carried), np.append(0, usual.prb_use)))


def _log_throughput(usual: Curves, carried: Floats) -> Floats:
    return np.asarray(np.interp(carried, usual.carried, np.log(usual.throughput)))


def _by_use(usual: Curves, rate_bps: Floats, prb_use: Floats, start: Fit | None) -> tuple[Floats, Floats]:
    """Gauss and Newton's method with reweighting. Busy rows count more, since the forecast starts from them."""
    known = ~np.isnan(rate_bps + prb_use)
    rate_bps, prb_use, count = np.where(known, rate_bps, 0.0), np.where(known, prb_use, 0.0), known.sum(axis=1)
    total_bps = np.where(rate_bps.any(axis=1), rate_bps.sum(axis=1), np.nan)
    importance = known * (0.3 + np.minimum(rate_bps * (count / total_bps)[:, None], 3))
    capacity_bps = start.capacity_bps if start else total_bps / (prb_use.sum(axis=1) + 1e-6)
    idle = start.idle_use if start else np.full(len(count), _USUAL_IDLE_USE)
    for _ in range(_WARM_ROUNDS if start else _ROUNDS):
        carried = rate_bps / (capacity_bps + 0 * total_bps)[:, None]
        use = _use(usual, carried)
        by_capacity, by_idle = (1 - idle[:, None]) * (_use(usual, 0.99 * carried) - use) / 0.01, 1 - use
        errors = prb_use - use - idle[:, None] * by_idle
        weights = importance / np.sqrt(1 + (errors / _OUTLYING) ** 2)
        one, two = weights * by_capacity, weights * by_idle
        a, b = np.vecdot(one, by_capacity) + 1e-9, np.vecdot(one, by_idle)
        c = np.vecdot(two, by_idle) + _IDLE_PRIOR
        first, second = np.vecdot(one, errors), np.vecdot(two, errors) + _IDLE_PRIOR * (_USUAL_IDLE_USE - idle)
        moved = np.clip(idle + (a * second - b * first) / (a * c - b**2), 0, _MOST_IDLE_USE) - idle
        capacity_bps, idle = capacity_bps * np.exp(np.clip((first - b * moved) / a, -0.7, 0.7)), idle + moved
    return capacity_bps, idle


def _by_throughput(usual: Curves, rate_bps: Floats, logs: Floats) -> Floats:
    """The capacity under which the usual curve falls as the cell's throughput does."""
    options_bps, errors = np.fmax.reduce(rate_bps, axis=1)[:, None] / _BUSIEST_LOADS, []
    if np.isnan(logs).all():
        return np.full(len(logs), np.nan)
    for each_bps in options_bps.T:
        residuals = logs - _log_throughput(usual, rate_bps / each_bps[:, None])
        errors.append(mean_of(np.abs(residuals - mean_of(residuals)[:, None])))
    return np.asarray(options_bps[np.arange(len(logs)), np.argmin(errors, axis=0)] + 0 * errors[0])
