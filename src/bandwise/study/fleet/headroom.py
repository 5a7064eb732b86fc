"""Each cell's headroom: the multiple of today's traffic at which it misses a target."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bandwise.core.arrays import Bools, Floats, Ints
from bandwise.study.fleet.fitting import Fit
from bandwise.study.fleet.model import LOADS, LOSSES_DB, SLA_EPISODES, CapacityModel, Case, Curves, Outlook
from bandwise.study.fleet.radios import Radio
from bandwise.study.fleet.summaries import GROUPS, LEVEL_EDGES, Summary
from bandwise.study.fleet.targets import SLA_VIOLATIONS, Targets

_BUSY_LOADS = np.concatenate([np.geomspace(LOADS[0], 0.1, 4, endpoint=False), np.linspace(0.1, 1.35, 36)])
"""At the last, 98% of the PRBs are in use, which is exhaustion under any target."""
_AT_ONCE, _MOST_ANCHORING = 500, 2.0
# Halves of 95% intervals.
_CURVE_DOUBT, _NEAR_DOUBT, _UNCHECKED_DOUBT = 0.04, 0.4, 0.5
_USUAL_DRIFT, _MOST_DRIFT = 0.2, 0.6
_DECIDING_EPISODES = 4 * SLA_EPISODES
_VIOLATIONS_DOUBT = 1.96 * (SLA_VIOLATIONS * (1 - SLA_VIOLATIONS) / _DECIDING_EPISODES) ** 0.5
_STATED_WIDTH_DOUBT_DB, _FITTED_WIDTH_DOUBT_DB = 1.5, 3.0  # counters do not show how weak the weakest UEs are


class Radios(NamedTuple):
    """Each is [cell]."""

    prbs: Ints
    loss_db: Floats
    stated: Bools
    """Whether the width is."""


def headroom_of(
    model: CapacityModel, cells: Summary, radios: Radios, targets: Targets, case: Case, prbs: Ints
) -> Floats:
    """[cell, (mean, low, high)], if the cells were run as in `case`, with so many `prbs`."""
    doubts_db = np.outer(
        np.where(radios.stated, _STATED_WIDTH_DOUBT_DB, _FITTED_WIDTH_DOUBT_DB), [0, 1, -1] if targets.sla else [0]
    )
    losses_db = np.clip(radios.loss_db[:, None] + doubts_db, LOSSES_DB[0], LOSSES_DB[-1])
    outlook = _interpolated(model, prbs, losses_db, case, targets.sla)
    parts: list[Floats] = [np.zeros((0, 3))]
    for first in range(0, len(prbs), _AT_ONCE):
        some = slice(first, first + _AT_ONCE)
        its_cells, its_outlook = (
            Summary._make(each[some] for each in cells),
            Outlook._make(each[some] for each in outlook),
        )
        parts.append(_headroom(model.usual, its_cells, its_outlook, targets, (prbs / radios.prbs)[some]))
    return np.concatenate(parts)


def _interpolated(model: CapacityModel, prbs: Ints, losses_db: Floats, case: Case, for_sla: bool) -> Outlook:
    """[cell, loss, load], from the two simulated radios on either side of each loss."""
    if case == Case() and not for_sla:
        return Outlook._make(
            np.broadcast_to(each, (*losses_db.shape, len(LOADS))) for each in (model.usual.prb_use, 1.0, 0.0)
        )
    places = np.interp(losses_db, LOSSES_DB, np.arange(len(LOSSES_DB)))
    sides = np.stack([np.floor(places), np.ceil(places)]).astype(np.int64) + len(LOSSES_DB) * prbs[:, None]
    keys, which = np.unique(sides, return_inverse=True)
    radios = [Radio(int(key) // len(LOSSES_DB), float(LOSSES_DB[key % len(LOSSES_DB)])) for key in keys]
    table = np.reshape(model.outlooks(radios, case, for_sla), (-1, len(Outlook._fields), len(LOADS)))
    # Violations multiply with each decibel.
    rarest = 0.2 / SLA_EPISODES
    table[:, -1] = special.logit(table[:, -1].clip(rarest, 1 - rarest))
    below, above = table[which]
    *others, logits = np.moveaxis(below + (above - below) * (places % 1)[..., None, None], 2, 0)
    return Outlook._make([*others, special.expit(logits)])


def _headroom(usual: Curves, cells: Summary, outlook: Outlook, targets: Targets, widening: Floats) -> Floats:
    fit = Fit._make(np.moveaxis(cells.fits, 2, 0)[..., None])  # each [cell, sample, 1]

    def offered(rate_bps: Floats) -> Floats:
        return np.asarray(np.interp(rate_bps / fit.capacity_bps, np.append(0, usual.carried), np.append(0, LOADS)))

    def when_busy(curves: Floats) -> Floats:
        return _at(curves[:, 0], np.broadcast_to(_BUSY_LOADS, (len(curves), 1, len(_BUSY_LOADS))))

    busy = np.maximum(offered(cells.busy_bps[..., None]), 1e-9)
    limits = np.full(busy.shape[:2], _BUSY_LOADS[-1])
    if targets.prb_use:
        use = when_busy(outlook.prb_use)
        # The curve starts from the use that was measured, so a cell is exhausted just when its counters say so.
        seen = np.interp((cells.busy_use[..., None] - fit.idle_use) / (1 - fit.idle_use), usual.prb_use, LOADS)
        anchor = np.nan_to_num(busy / seen, nan=1.0).clip(1 / _MOST_ANCHORING, _MOST_ANCHORING)[..., 0]
        limits = anchor * _limit(targets.prb_use - fit.idle_use - (1 - fit.idle_use) * use)
    if targets.throughput_bps:
        rates_bps = (
            fit.throughput_bps
            * np.interp(_BUSY_LOADS, LOADS, usual.throughput) ** fit.power
            * when_busy(outlook.throughput_gain)
        )
        limits = np.minimum(limits, _limit(rates_bps * widening[:, None, None] / targets.throughput_bps - 1))
    others = np.zeros((0, len(busy)))
    if targets.sla:
        loads = _BUSY_LOADS[:, None] * (offered(cells.levels_bps) / busy)[..., None, :]
        usual_radio, *other_radios = np.moveaxis(outlook.violations, 1, 0)
        violations = _at(usual_radio, loads) @ np.diff(LEVEL_EDGES)
        margins = [SLA_VIOLATIONS - _at(each, loads[:, 0]) @ np.diff(LEVEL_EDGES) for each in other_radios]
        margins += [SLA_VIOLATIONS + side * _VIOLATIONS_DOUBT - violations[:, 0] for side in (-1, 1)]
        others, limits = (
            np.minimum(_limit(np.array(margins)), limits[:, 0]),
            np.minimum(limits, _limit(SLA_VIOLATIONS - violations)),
        )
    times = widening[:, None] / busy[..., 0]
    return _with_interval(cells, limits * times, others * times[:, 0])


def _at(curves: Floats, loads: Floats) -> Floats:
    """Each cell's curve [cell, load] at its own loads [cell, ...]."""
    places = np.interp(loads.reshape(len(loads), -1), LOADS, np.arange(len(LOADS)))
    below = np.minimum(np.nan_to_num(places).astype(np.int64), len(LOADS) - 2)
    rises = np.take_along_axis(np.diff(curves), below, axis=1)
    return np.asarray(np.take_along_axis(curves, below, axis=1) + rises * (places - below)).reshape(loads.shape)


def _limit(margins: Floats) -> Floats:
    """The highest of `_BUSY_LOADS`, or between two, at which a margin [..., load] is not negative; or else 0."""
    last = len(_BUSY_LOADS) - 1
    kept = last - (margins[..., ::-1] >= 0).argmax(axis=-1, keepdims=True)
    before, after = (np.take_along_axis(margins, each, axis=-1)[..., 0] for each in (kept, np.minimum(kept + 1, last)))
    along = before / np.maximum(before - after, 1e-300) * (after < 0)
    return np.where(before < 0, 0.0, np.interp(kept[..., 0] + along, np.arange(last + 1), _BUSY_LOADS)) + 0 * before


def _with_interval(cells: Summary, samples: Floats, others: Floats) -> Floats:
    """`samples` [cell, sample] are for the jackknife. `others` [end, cell] are at the ends of the model's doubts."""
    mean, logs = samples[:, 0], np.log(np.maximum(samples, 1e-3))
    jackknife = special.stdtrit(GROUPS - 1, 0.975) * np.sqrt((GROUPS - 1) * logs[:, 1:].var(axis=1))
    drift = np.minimum(np.hypot(_USUAL_DRIFT, 1.5 * np.nan_to_num(cells.drift)), _MOST_DRIFT)
    unchecked = np.isnan(cells.errors[:, 0, 0, 0])
    doubt = np.hypot(jackknife, drift * np.maximum(logs[:, 0], 0))
    # However a lightly loaded cell's curve goes on, it is far from its target today.
    doubts = np.array([np.minimum(doubt, np.maximum(_MOST_DRIFT * logs[:, 0], _NEAR_DOUBT)), doubt])
    gaps = np.multiply.outer([-1, 1], np.log(np.maximum(others, 1e-3)) - logs[:, 0]).clip(0)
    below, above = np.sqrt(doubts**2 + np.where(unchecked, _UNCHECKED_DOUBT, _CURVE_DOUBT) ** 2 + (gaps**2).sum(axis=1))
    highest = np.where(mean > 0, mean * np.exp(np.minimum(above, 10)), np.vstack([samples.T, others]).max(axis=0))
    return np.column_stack([mean, mean * np.exp(-below) * (others > 0).all(axis=0), highest])
