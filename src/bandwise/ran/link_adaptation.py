"""From a UE's CQI to its MCS, through the offset of outer-loop link adaptation (OLLA)."""

import math

import numpy as np

from bandwise.compiled.jit import part
from bandwise.core.arrays import Floats, Record
from bandwise.phy.link import bler_with_offset, mcs_at
from bandwise.phy.mimo import Layers

_LEAST_DB, _MOST_DB, _MOST_DEEP_DB = -4.0, 12.0, 36.0
DEEP_BLER = 1e-4
"""A target under this needs the far tail of the fading."""
SINRS_DB = np.concatenate([np.arange(-6.0, 36.0, 2.0), np.arange(36.0, 70.0, 4.0)])
_LEAST_BLER, _MOST_BLER = 1e-7, 0.1
_MOST_CHOSEN_BLER = 0.5
_DB_PER_ODDS_OCTAVE = 0.5  # about what the steady offset gains when the odds of a failure halve
_SAMPLES = 4096
_HALVINGS = 7


@part
def choose_mcs(ue: Record, reported_db: float) -> int:
    """The MCS for a new transport block, from the SINR that its CQI stands for."""
    return mcs_at(reported_db - ue.olla_db - ue.margin_db)


@part
def aim_at(ue: Record, own: Record, target: float) -> None:
    """Give a UE a BLER target other than its slice's. The margin is a guess, whose mean error OLLA takes out."""
    target = min(max(target, _LEAST_BLER), _MOST_CHOSEN_BLER)
    ue.bler_odds = target * (1 - own.bler_target) / ((1 - target) * own.bler_target)
    ue.margin_db = -_DB_PER_ODDS_OCTAVE * math.log2(ue.bler_odds)


@part
def adapt_offset(ue: Record, own: Record, failed: bool) -> None:
    """Move the offset after a first transmission. The steps balance when the BLER is at its target."""
    step_db = 0.5 if failed else -0.5 * ue.bler_odds * own.bler_target / (1 - own.bler_target)
    ue.olla_db = min(max(ue.olla_db + step_db, _LEAST_DB), own.most_olla_db)


def most_offset_db(target: float) -> float:
    """The limit of the offset."""
    return _MOST_DEEP_DB if target < DEEP_BLER else _MOST_DB


def bler_target(allowed_loss: float, transmissions: float) -> float:
    """The BLER at which decoding errors take a tenth of the allowed loss, if each transmission failed as often.

    `transmissions` may be fractional, so the target rises smoothly with the deadline.
    """
    return min(math.pow(max(allowed_loss / 10, _LEAST_BLER), 1 / transmissions), _MOST_BLER)


def steady_offsets_db(
    reported_db: Floats, track_db: Floats, layers: Layers, oldest_cqi: float, target: float
) -> Floats:
    """The offset at which the BLER meets its target, at each mean SINR in `SINRS_DB`.

    At a target of 0.1% the loop takes tens of seconds to get there, which is longer than an episode. A CQI is up to
    `oldest_cqi` samples old when it is used. It is measured on the fading track `reported_db`.
    """
    count = len(track_db) // 2 if target < DEEP_BLER else _SAMPLES
    measured, weights = np.arange(count) * (len(track_db) // count), None
    sent = measured + oldest_cqi * (np.arange(count) % 16) / 15
    before_db, after_db = reported_db[measured], np.interp(sent % len(track_db), np.arange(len(track_db)), track_db)
    if target < DEEP_BLER:
        # The steepest falls all count, and ever fewer of the milder ones.
        kept = np.unique(np.geomspace(1, count, _SAMPLES).astype(np.int64))
        chosen, weights = np.argsort(after_db - before_db)[kept - 1], np.diff(kept, prepend=0)
        before_db, after_db = before_db[chosen], after_db[chosen]
    measured_db, sent_db = SINRS_DB[:, None] + before_db, SINRS_DB[:, None] + after_db
    ranks = layers.chosen(measured_db)
    bler = bler_with_offset(layers.each_db(ranks, measured_db), layers.each_db(ranks, sent_db), weights)
    low, high = np.full(len(SINRS_DB), _LEAST_DB), np.full(len(SINRS_DB), most_offset_db(target))
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = np.where(bler(middle) > target, (middle, high), (low, middle))
    return high
