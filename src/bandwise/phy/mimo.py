"""Spatial layers: the SINR of each under an MMSE receiver, and the rank that carries most.

Both are tables over the SINR that a single layer would have, after combining the UE's antennas.
"""

import functools
from typing import NamedTuple

import numpy as np

from bandwise.compiled.jit import inline
from bandwise.core.arrays import Floats, Ints
from bandwise.core.episodes import Episode
from bandwise.phy.link import MCS_THRESHOLD_DB
from bandwise.phy.nr import MCS_EFFICIENCY
from bandwise.phy.pathloss import from_db, to_db

_LOWEST_DB = -20.0
GRID_DB = _LOWEST_DB + np.arange(91.0)
_MATRICES = 2000
_MARGIN_DB, _LEAST_GAIN = 2.0, 1.1


class Layers(NamedTuple):
    """Tables over `GRID_DB`."""

    sinr_db: Floats  # [rank - 1, point]
    ranks: Ints  # [point]

    def chosen(self, single_db: Floats) -> Ints:
        """The rank at each SINR of a single layer."""
        return np.asarray(self.ranks[np.clip(single_db - _LOWEST_DB, 0, len(GRID_DB) - 1).astype(np.int64)])

    def each_db(self, ranks: Ints, single_db: Floats) -> Floats:
        """The SINR of each layer."""
        if len(self.sinr_db) == 1:
            return single_db
        return np.asarray(np.choose(ranks - 1, [np.interp(single_db, GRID_DB, row) for row in self.sinr_db]))


def layers_of(most: int, antennas: int, adaptive: bool) -> Layers:
    """The tables of either kind."""
    return adaptive_layers(most, antennas) if adaptive else fixed_layers(most)


@functools.lru_cache(16)
def adaptive_layers(most: int, antennas: int) -> Layers:
    """Independent Rayleigh paths from each layer to each antenna, with the power split and no precoding gain.

    A rank's SINR is that of a steady channel with the same mean capacity a layer. Another layer must carry a tenth
    more, with 2 dB in hand for a stale report.
    """
    generator, swept = Episode(0, "train", 0).generator("mimo"), from_db(np.arange(-30.0, 80.0, 3.0))
    rows = [_effective_db(rank, antennas, swept, generator) for rank in range(1, most + 1)] if most > 1 else []
    sinr_db = np.array([GRID_DB, *(np.interp(GRID_DB, rows[0], row) for row in rows[1:])])
    ranks = np.arange(1, most + 1)[:, None]
    carried = ranks * np.interp(sinr_db - _MARGIN_DB, MCS_THRESHOLD_DB, MCS_EFFICIENCY, left=0) / _LEAST_GAIN**ranks
    rising = np.minimum.accumulate(carried.argmax(axis=0)[::-1])[::-1] + 1
    return Layers(sinr_db.astype(np.float32), rising.astype(np.uint8))


def fixed_layers(rank: int) -> Layers:
    """Always this rank, on ideal layers that only share the power."""
    sinr_db = GRID_DB - to_db(np.arange(1.0, rank + 1))[:, None]
    return Layers(sinr_db.astype(np.float32), np.full(len(GRID_DB), rank, np.uint8))


def _effective_db(rank: int, antennas: int, snrs: Floats, generator: np.random.Generator) -> Floats:
    channels = generator.normal(0, 0.5**0.5, (_MATRICES, antennas, rank, 2)) @ np.array([1, 1j])
    values, vectors = np.linalg.eigh(channels.conj().swapaxes(1, 2) @ channels)
    # A layer's mean square error is the diagonal of (I + snr / rank x H'H)^-1, and its SINR is 1 / that - 1.
    errors = np.abs(vectors) ** 2 @ (1 / (1 + values[..., None] * snrs / rank))
    return to_db(np.expm1(-np.log(errors).mean(axis=(0, 1))))


@inline
def rank_at(ranks: Ints, single_db: float) -> int:
    """`Layers.chosen`, for compiled code."""
    return int(ranks[min(max(int(single_db - _LOWEST_DB), 0), len(GRID_DB) - 1)])


@inline
def layer_db(table_db: Floats, rank: int, single_db: float) -> float:
    """`Layers.each_db`, for compiled code."""
    if rank == 1:
        return single_db
    point = min(max(int(single_db - _LOWEST_DB), 0), len(GRID_DB) - 2)
    low, high = table_db[rank - 1, point], table_db[rank - 1, point + 1]
    return float(low + (high - low) * (single_db - _LOWEST_DB - point))
