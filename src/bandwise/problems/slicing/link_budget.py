"""From a UE's mean SINR to what its receiver makes of it, without simulating any slot."""

import math
from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Floats
from bandwise.phy.fading import fading_track_db, frequency_branches, mean_fade_db
from bandwise.phy.link import COVERAGE_DB, MCS_THRESHOLD_DB, sinr_of_cqi_db
from bandwise.phy.nr import MCS_EFFICIENCY
from bandwise.phy.pathloss import from_db, to_db
from bandwise.problems.slicing.radios import NrCell, PaperCell
from bandwise.problems.slicing.timing import Timing
from bandwise.traffic.channel import ChannelLog

_FADE_CHANCES = (np.arange(16) + 0.5) / 16
_USUAL_EFFICIENCY, _BUNDLE_PRBS = 3.0, 2
_BRANCHES = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32])


class Reception(NamedTuple):
    """How one slice's links fade, and what their receivers gain."""

    branches: int
    """Of the band or, with sub-bands, of each."""
    gain_db: float
    coverage_db: float
    """The least mean SINR at which the most robust MCS works."""


def reception_of(cell: NrCell, log: ChannelLog | None, packet_bits: float) -> Reception:
    """The UE's antennas are combined. Across frequency a transport block gets only the mean of the fades in dB.

    On a wideband link a grant is spread over the band in pairs of PRBs, so a small packet meets few of its branches.
    A log was measured behind the receiver, which therefore adds nothing to it.
    """
    antennas, gain_db = cell.antennas, -cell.implementation_loss_db
    across = frequency_branches(cell.subband_cycles)
    if cell.subband_count == 1:
        pairs = max(packet_bits / (_USUAL_EFFICIENCY * cell.elements * _BUNDLE_PRBS), 1)
        across = 1 / (1 / pairs + (1 - 1 / pairs) / across)
    branches = cell.diversity or int(_BRANCHES[np.abs(np.log(_BRANCHES / (antennas * across))).argmin()])
    if not log:
        gain_db += float(to_db(antennas)) * (cell.mimo == "adaptive")
        gain_db += 0.0 if cell.diversity else mean_fade_db(antennas) - mean_fade_db(branches)
    split_db = float(to_db(cell.layers)) * (cell.mimo == "fixed")
    return Reception(branches, gain_db, COVERAGE_DB - gain_db + split_db)


def logged_sinr_db(log: ChannelLog, values: Floats) -> Floats:
    """The SINR behind some values of a channel log."""
    return (sinr_of_cqi_db(values, log.cqi_table) if log.quantity == "cqi" else values).astype(np.float32)


def prb_rate_bps(cell: NrCell, reception: Reception, timing: Timing, sinr_db: Floats) -> Floats:
    """About what one PRB in every slot carries to a UE of each mean SINR. It is endless for one out of coverage."""
    bler, repetitions = timing.bler_target, timing.slice.repetitions
    faded_db = (
        sinr_db[..., None]
        + to_db(repetitions)
        + reception.gain_db
        + np.quantile(fading_track_db("train", reception.branches), _FADE_CHANCES)
    )
    ranks = cell.spatial_layers.chosen(faded_db)
    # About where OLLA settles: a decibel for a stale CQI, and more for each tenfold step of the target under 10%.
    margin_db = 1.0 + 1.2 * max(math.log10(0.1 / bler), 0.0)
    mcs = np.searchsorted(MCS_THRESHOLD_DB, cell.spatial_layers.each_db(ranks, faded_db) - margin_db, "right") - 1
    efficiency = 1 / (1 / (ranks * MCS_EFFICIENCY[np.maximum(mcs, 0)])).mean(axis=-1)
    rate_bps = efficiency * (1 - bler) * timing.frame.mean_elements / (cell.tti_s * repetitions)
    return np.where(sinr_db >= reception.coverage_db, rate_bps, np.inf)


def shannon_prb_rate_bps(cell: PaperCell, sinr_db: Floats) -> Floats:
    """The same in the paper's cell."""
    faded = from_db(sinr_db)[..., None] * -np.log(_FADE_CHANCES)
    return np.asarray(cell.rate_gain * cell.block_hz * np.log2(1 + faded).mean(axis=-1))
