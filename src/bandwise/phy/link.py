"""From SINR to CQI, MCS and the block error rate (BLER) of transport blocks.

An MCS has a threshold: the SINR at which Shannon's bound equals its efficiency, plus a gap. With x the SINR above that
threshold in dB, BLER = 1 / (1 + 9 exp(3.5 x)), which is 10% at x = 0. The gap and slope follow LDPC link simulations.
"""

from collections.abc import Callable

import numpy as np

from bandwise.compiled.jit import inline, part
from bandwise.compiled.tabulated import draw, quantile_table
from bandwise.core.arrays import Floats, Ints
from bandwise.phy.nr import CQI_EFFICIENCY, CQI_EFFICIENCY_64QAM, MCS, MCS_EFFICIENCY

_GAP_DB = 1.5
_GAP_DB_PER_BIT = 0.25
_LOGITS_PER_DB = 3.5
_MOST_RATE, _MCS_ORDERS = 0.95, np.array([order for order, _ in MCS])
_SHORT_BLOCK_BITS, LONG_BLOCK_BITS, _SIZE_STEP_BITS = 256, 2048, 32
# The inverse of the BLER curve: a draw from it is the x that one transport block needs to be decoded.
_EXCESS_SINR_NEEDED_DB = quantile_table(lambda chance: np.log((1 / chance - 1 + 1e-9) / 9) / _LOGITS_PER_DB)


@part
def threshold_db(efficiency: Floats) -> Floats:
    """The SINR at which a transport block of this spectral efficiency has a BLER of 10%."""
    needed: Floats = 10 * np.log10(2**efficiency - 1) + _GAP_DB + _GAP_DB_PER_BIT * efficiency
    return needed


MCS_THRESHOLD_DB = threshold_db(MCS_EFFICIENCY)
CQI_THRESHOLD_DB = threshold_db(CQI_EFFICIENCY)
COVERAGE_DB = float(MCS_THRESHOLD_DB[0])
"""A UE whose mean SINR is lower cannot use even the most robust MCS."""

_GRID_FLOOR_DB = -10.0
_GRID_PER_DB = 16
_GRID_DB = _GRID_FLOOR_DB + np.arange(40 * _GRID_PER_DB) / _GRID_PER_DB
_MCS_AT = np.maximum(np.searchsorted(MCS_THRESHOLD_DB, _GRID_DB, "right") - 1, 0).astype(np.uint8)
_CQI_AT = np.maximum(np.searchsorted(CQI_THRESHOLD_DB, _GRID_DB, "right"), 1).astype(np.uint8)
# The SINR that the gNB assumes for a CQI: the middle of the range in which that CQI is reported.
CQI_SINR_DB = np.concatenate([[np.nan], CQI_THRESHOLD_DB + np.diff(CQI_THRESHOLD_DB, append=30.0) / 2])


def sinr_of_cqi_db(cqi: Floats, table: str) -> Floats:
    """The SINR behind CQIs that were logged with the "64QAM" or the "256QAM" table. They may be averages."""
    lowest_db = threshold_db(CQI_EFFICIENCY_64QAM)
    ranges_db = np.diff(lowest_db, append=2 * lowest_db[-1] - lowest_db[-2])
    return np.interp(cqi, np.arange(1, 16), CQI_SINR_DB[1:] if table == "256QAM" else lowest_db + ranges_db / 2)


def short_block_losses_db(most_db: float) -> Floats:
    """The table for `short_block_db`. The loss is whole up to 256 bits, and then falls evenly with each doubling."""
    bits = _SIZE_STEP_BITS * np.arange(1, LONG_BLOCK_BITS // _SIZE_STEP_BITS + 2)
    return most_db * np.interp(np.log2(bits), np.log2([_SHORT_BLOCK_BITS, LONG_BLOCK_BITS]), [1, 0])


@inline
def short_block_db(losses_db: Floats, bits: float) -> float:
    """How much more SINR a transport block needs than a long one."""
    return float(losses_db[int(min(bits, LONG_BLOCK_BITS)) // _SIZE_STEP_BITS])


@inline
def erasure_db(mcs: int, share: float) -> float:
    """How much more SINR a transport block needs when the UE is told that a share of it is missing.

    The rest must carry all its bits. No SINR is enough once that takes a code rate over 0.95 (TS 38.214, 5.1.3).
    """
    efficiency = MCS_EFFICIENCY[mcs] / max(1 - share, 1e-6)
    if efficiency > _MOST_RATE * _MCS_ORDERS[mcs]:
        return 100.0
    return float(threshold_db(efficiency) - MCS_THRESHOLD_DB[mcs])


@inline
def _grid_point(sinr_db: float) -> int:
    return min(max(int((sinr_db - _GRID_FLOOR_DB) * _GRID_PER_DB), 0), len(_GRID_DB) - 1)


@inline
def cqi_at(sinr_db: float) -> int:
    """The highest CQI with a BLER of at most 10%, or 1 if there is none."""
    return int(_CQI_AT[_grid_point(sinr_db)])


@inline
def mcs_at(sinr_db: float) -> int:
    """The highest MCS with a BLER of at most 10%, or 0 if there is none."""
    return int(_MCS_AT[_grid_point(sinr_db)])


@inline
def decoding_fails(sinr_db: float, mcs: int, random_bits: np.uint64) -> bool:
    """Whether a transport block is lost."""
    return bool(sinr_db - MCS_THRESHOLD_DB[mcs] < draw(_EXCESS_SINR_NEEDED_DB, random_bits))


def bler_with_offset(measured_db: Floats, sent_db: Floats, weights: Ints | None = None) -> Callable[[Floats], Floats]:
    """Each link's mean BLER as a function of its OLLA offset. The SINRs [link, sample] are at report and at send."""

    def grid_points(sinr_db: Floats) -> Ints:
        return np.clip(((sinr_db - _GRID_FLOOR_DB) * _GRID_PER_DB).astype(np.int64), 0, len(_GRID_DB) - 1)

    cqis, sent_db = _CQI_AT[grid_points(measured_db)].astype(np.int64) - 1, sent_db.astype(np.float32)

    def bler(offsets_db: Floats) -> Floats:
        by_cqi = MCS_THRESHOLD_DB[_MCS_AT[grid_points(CQI_SINR_DB[1:] - offsets_db[:, None])]].astype(np.float32)
        logits = _LOGITS_PER_DB * (sent_db - np.take_along_axis(by_cqi, cqis, axis=1))
        means: Floats = np.average(1 / (1 + 9 * np.exp(np.clip(logits, -40, 40))), 1, weights)
        return means

    return bler
