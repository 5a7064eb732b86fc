"""The floors that a scenario states: a share of the cell, or the PRBs that carry a guaranteed rate."""

import math

import numpy as np

from bandwise.core.arrays import Floats
from bandwise.core.episodes import Episode
from bandwise.phy.fading import fading_track_db
from bandwise.phy.link import COVERAGE_DB, MCS_THRESHOLD_DB, sinr_of_cqi_db
from bandwise.phy.nr import MCS_EFFICIENCY
from bandwise.phy.pathloss import from_db, to_db
from bandwise.problems.slicing.radios import NrCell, PaperCell
from bandwise.traffic.channel import ChannelLog

_DROPS = 400
_FADES = 16
_SURE = 0.95


def layer_sinr_db(cell: NrCell | PaperCell, log: ChannelLog, values: Floats) -> Floats:
    """Each layer's SINR, from some values of a channel log."""
    sinr_db = sinr_of_cqi_db(values) if log.quantity == "cqi" else values
    return (sinr_db - to_db(getattr(cell, "layers", 1))).astype(np.float32)


def prbs_for_rate(cell: NrCell | PaperCell, log: ChannelLog | None, ues: int, rate_bps: float, bler: float) -> int:
    """The PRBs a slot that carry a rate, shared equally by the UEs in coverage, in 95 of 100 drops of those UEs."""
    generator, shape = Episode(0, "train", 0).generator("guaranteed rate"), (_DROPS, min(ues, 50))
    if log:
        sinr_db = generator.choice(layer_sinr_db(cell, log, log.loops().training), shape)
    else:
        sinr_db = cell.mean_sinr_db(math.prod(shape), generator).reshape(shape)
    if isinstance(cell, PaperCell):
        faded = from_db(sinr_db)[..., None] * -np.log((np.arange(_FADES) + 0.5) / _FADES)
        prb_bps, covered = cell.rate_gain * cell.block_hz * np.log2(1 + faded).mean(axis=-1), np.ones(shape, bool)
    else:
        fades_db = np.quantile(fading_track_db("train", cell.diversity), (np.arange(_FADES) + 0.5) / _FADES)
        # About where OLLA settles: a decibel for a stale CQI, and more for each tenfold step of the target under 10%.
        margin_db = 1.0 + 1.2 * max(math.log10(0.1 / bler), 0.0)
        mcs = np.searchsorted(MCS_THRESHOLD_DB, sinr_db[..., None] + fades_db - margin_db, "right") - 1
        efficiency = 1 / (1 / MCS_EFFICIENCY[np.maximum(mcs, 0)]).mean(axis=-1)
        slots_per_s = cell.pattern.count("D") / len(cell.pattern) / cell.slot_s
        prb_bps, covered = efficiency * (1 - bler) * cell.elements * cell.layers * slots_per_s, sinr_db >= COVERAGE_DB
    prbs = rate_bps * (covered / prb_bps).sum(axis=1) / np.maximum(covered.sum(axis=1), 1)
    return max(math.ceil(np.quantile(prbs, _SURE)), 1)
