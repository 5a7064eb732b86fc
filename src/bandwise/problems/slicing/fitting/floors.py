"""What each slice needs behind a wall of its own, from a few labelled steps. That is its floor if it states none."""

import dataclasses
import math

import numpy as np

from bandwise.contract.actions import Shares
from bandwise.core.arrays import Array, Floats, Ints
from bandwise.problems.slicing.control.protection import floor_shares
from bandwise.problems.slicing.control.signals import NEED
from bandwise.problems.slicing.fitting.lines import ENDLESS, Needs
from bandwise.problems.slicing.scenario import SlicingScenario

_LEVELS = np.linspace(0.99, 0.5, 50)
_FOUND_SHARE = 0.75  # of what the stated floors leave; the rest is for the policies to give out
_RANGE_MARGIN = 1.1


def found_floors(scenario: SlicingScenario, known: Needs | None) -> Ints:
    """Floors in PRBs: the walls behind which each slice passes 99% of its steps, or as many as all of them can."""
    shares, share_prbs = scenario.shares, scenario.share_prbs
    stated = share_prbs[shares.least]
    if known is None:
        return stated
    found = [not each.has_floor and each.judged for each in scenario.slices.values()]
    quantiles = [_quantiles(prbs, known.weights, _LEVELS) for prbs in known.prbs.T]
    walls = np.where(found, np.transpose(quantiles), stated)
    floors = stated.copy()
    for pool in shares.every_pool:
        floors[pool] = _highest_that_fit(walls[:, pool], shares.of_pool(pool), share_prbs)
    return floors


def _highest_that_fit(walls: Array, shares: Shares, share_prbs: Ints) -> Ints:
    room = shares.least.sum() + math.ceil(_FOUND_SHARE * (shares.total - shares.least.sum()))
    shares = dataclasses.replace(shares, total=int(room))
    fitting = np.clip(np.searchsorted(share_prbs, walls), shares.least, shares.most).sum(axis=1) <= shares.total
    floors: Ints = share_prbs[floor_shares(walls[fitting.argmax() if fitting.any() else -1], shares, share_prbs)]
    return floors


def _quantiles(values: Array, weights: Floats, levels: Floats) -> Floats:
    """Steps that no wall would save do not count."""
    saved = values < ENDLESS
    if not saved.any():
        return np.zeros(len(levels))
    return np.asarray(np.quantile(values[saved], levels, weights=weights[saved], method="inverted_cdf"))


def limits_for(known: Needs, floors: Ints) -> dict[str, Array]:
    """The arrays of `control.protection.Protected`. The line covers 99% of the labels."""
    needs, enough = known.signals[..., NEED], np.zeros((2, len(floors)))
    for number, (need, prbs) in enumerate(zip(needs.T, known.prbs.T, strict=True)):
        saved = prbs < ENDLESS
        line = np.linalg.lstsq(np.column_stack([np.ones(saved.sum()), need[saved]]), prbs[saved])[0]
        line = np.maximum(line, [1.0, 0.0])
        ratios = np.where(saved, prbs / (line[0] + line[1] * need), ENDLESS)
        enough[:, number] = line * _quantiles(ratios, known.weights, _LEVELS[:1])
    busy, highest = np.quantile(needs, 0.9, axis=0) + 0.1, _RANGE_MARGIN * needs.max(axis=0) + 0.5
    return {"floors": floors, "enough": enough, "busy_need": busy, "highest_need": highest}
