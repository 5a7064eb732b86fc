"""From the cells' summaries to their radios, their standing and their dates."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Array, Floats, Ints
from bandwise.phy.link import sinr_of_cqi_db
from bandwise.study.fleet.counters import Counters
from bandwise.study.fleet.headroom import Radios, headroom_of
from bandwise.study.fleet.history import YEAR_DAYS
from bandwise.study.fleet.model import LOSSES_DB, CapacityModel, Case
from bandwise.study.fleet.result import EXHAUSTED, FEW_ROWS, FORECAST, NOW, OUTAGES, UNEXPLAINED
from bandwise.study.fleet.summaries import Summary
from bandwise.study.fleet.targets import Targets

FULL_USE, HORIZON_YEARS = 0.95, 50
_LEAST_DAYS, _LEAST_HOURS = 4, 48
_OUTAGE_HOURS, _OUTAGE_SHARE = 6, 0.01
_MOST_ERRORS = np.array([0.12, 0.5])  # of PRB use and of UE throughput
_PLAIN_ERRORS, _OF_THE_CONSTANT = np.array([0.03, 0.25]), 0.85
_BEYOND_ANY_RADIO = 3.0
_USUAL_SPREAD_DB, _CQI_SPREAD_DB = 5.0, 3.0


class WhatIf(NamedTuple):
    """A change to every cell."""

    label: str
    case: Case = Case()
    least_prbs: int = 0


def forecast(
    model: CapacityModel,
    counters: Counters,
    cells: Summary,
    targets: Targets,
    growth: float | None,
    what_ifs: Mapping[str, WhatIf],
) -> dict[str, Array]:
    """The arrays of a `result.Fleet`, in the order of the cells' names. Times are days from the export's last."""
    radios, misfit = _radios(model, counters.prbs, cells)
    status = _status(cells, misfit, targets, counters.rows.rate_bps.shape[1] * counters.row_s / 3600)
    known = (status != FEW_ROWS) & (status != UNEXPLAINED) & np.isfinite(cells.fits[:, 0, 0])
    some, their_radios = Summary._make(each[known] for each in cells), Radios._make(each[known] for each in radios)
    full = (cells.busy_use[:, 0] >= FULL_USE) & (status != FEW_ROWS)

    def headroom(case: Case, least_prbs: int) -> Floats:
        found, asked = np.full((len(known), 3), np.nan), targets._replace(sla=targets.sla or bool(case.added))
        found[known] = headroom_of(model, some, their_radios, asked, case, np.maximum(their_radios.prbs, least_prbs))
        found[full, 1] *= 0  # demand that a full cell turned away is not in its counters
        return found

    today = headroom(Case(), 0)
    today[full] = np.minimum(today[full], 1)
    status = np.where(full | ((status == FORECAST) & (today[:, 0] < 1)), EXHAUSTED, status)
    rates = cells.growth if growth is None else np.full(today.shape, np.log1p(growth))
    arrays = {
        "headroom": today,
        "days": np.where((status == EXHAUSTED)[:, None] & full[:, None], NOW, _days(today, rates, status)),
    }
    for name, each in what_ifs.items():
        arrays[f"headroom.{name}"] = own = headroom(each.case, each.least_prbs)
        arrays[f"days.{name}"] = _days(own, rates, status)
    return arrays | {
        "status": status,
        "full": full,
        "growth": np.expm1(np.minimum(rates, 50)),
        "prbs": radios.prbs * known,
        "prbs_fitted": known & ~radios.stated,
        "loss_db": radios.loss_db,
        "capacity_bps": np.where(known, cells.fits[:, 0, 0], np.nan),
        **{name: getattr(cells, name)[:, 0] for name in ("busy_bps", "busy_use")},
        **{name: getattr(cells, name) for name in ("errors", "down_hours")},
        "places": counters.places,
    }


def _radios(model: CapacityModel, stated: Ints, cells: Summary) -> tuple[Radios, Floats]:
    """The width and loss that give each cell's capacity, and by what factor even those miss it.

    Of the usual widths it takes that whose loss is small, and agrees with the CQI.
    """
    template, survey = model.template, model.survey
    widths = np.where(stated[:, None] > 0, stated[:, None], template.usual_prbs)
    wanted, own = np.log(np.nan_to_num(cells.fits[:, :1, 0], nan=1.0) / widths), np.log(survey.prb_bps)
    losses_db = np.interp(-wanted, -np.minimum.accumulate(own), LOSSES_DB)
    misses = np.abs(wanted - np.interp(losses_db, LOSSES_DB, own))
    reported_db = sinr_of_cqi_db(cells.cqi, "64QAM" if template.lte else "256QAM")
    by_cqi_db = np.interp(-reported_db, -np.minimum.accumulate(survey.reported_db), LOSSES_DB)[:, None]
    costs = (
        (losses_db / _USUAL_SPREAD_DB) ** 2
        + np.nan_to_num((losses_db - by_cqi_db) / _CQI_SPREAD_DB) ** 2
        + 100 * misses
    )
    best = (
        np.arange(len(widths)),
        (costs - ((widths == template.cell.total_prbs) & (not template.plain))).argmin(axis=1),
    )
    return Radios(widths[best], losses_db[best], stated > 0), np.exp(misses[best])


def _status(cells: Summary, misfit: Floats, targets: Targets, span_hours: float) -> Ints:
    """The fit must predict the counter that it rests on, and beat a constant unless both are good."""
    counter = np.isnan(cells.errors[:, 0, 0, 0]).astype(int)
    own, _, constant = cells.errors[np.arange(len(counter)), counter, 0].T
    poor = (own > _MOST_ERRORS[counter]) | (own > np.maximum(_PLAIN_ERRORS[counter], _OF_THE_CONSTANT * constant))
    lacking = np.isnan(cells.fits[:, 0, 0]) | (np.isnan(cells.fits[:, 0, 2]) & bool(targets.throughput_bps))
    down = cells.down_hours >= max(_OUTAGE_HOURS, _OUTAGE_SHARE * span_hours)
    few = (cells.days < _LEAST_DAYS) | (cells.fitted_hours < _LEAST_HOURS) | lacking
    return np.select(
        [few & ~down, poor | (misfit > _BEYOND_ANY_RADIO), down], [FEW_ROWS, UNEXPLAINED, OUTAGES], FORECAST
    )


def _days(headroom: Floats, rates: Floats, status: Ints) -> Floats:
    """[cell, (mean, earliest, latest)]. Infinite beyond the horizon, and NaN where there is no confident date."""
    with np.errstate(divide="ignore", invalid="ignore"):
        years = np.log(headroom) / np.maximum(rates[:, [0, 2, 1]], 1e-300)
    days = np.where(
        headroom <= 1, NOW, np.where(years > HORIZON_YEARS, np.inf, np.ceil(YEAR_DAYS * years.clip(max=HORIZON_YEARS)))
    )
    return np.where(np.isin(status, (FORECAST, EXHAUSTED))[:, None], days, np.nan)
