"""A scenario's kind of link, as the slot loop needs it."""

import functools
from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Floats, Records
from bandwise.core.episodes import Split
from bandwise.phy.fading import TRACK_SAMPLES, deep_track_db, fading_track_db, subband_track_db
from bandwise.phy.link import short_block_losses_db
from bandwise.phy.mimo import layers_of
from bandwise.phy.nr import transport_block_table
from bandwise.problems.slicing.radios import NrCell
from bandwise.ran.link_adaptation import DEEP_BLER, steady_offsets_db
from bandwise.ran.nr_link import NrLink
from bandwise.ran.state import DYNAMIC


class SteadyLink(NamedTuple):
    """What all the episodes of a split share."""

    link: NrLink
    offsets_db: list[Floats]  # [slice]: where OLLA settles, at each of `link_adaptation.SINRS_DB`


def nr_link(cell: NrCell, slices: Records, branches: list[int], split: Split) -> SteadyLink:
    """`cell` is that of one direction, and `branches` has the diversity of each fading track."""
    deep = bool((slices["bler_target"] < DEEP_BLER).any())
    if cell.subband_count > 1:
        subband_db = subband_track_db(split, branches[0], cell.subband_count, round(cell.subband_cycles, 2))
        track_db = subband_db.mean(axis=1)[None]
    else:
        subband_db, track_db = np.zeros((TRACK_SAMPLES, 0), np.float32), _tracks(split, tuple(branches), deep)
    frame, layers, offsets_db = cell.frame, cell.spatial_layers, []
    for own in slices:
        oldest_cqi = float(own["track_speed"] * (cell.cqi_period_slots * frame.parts - 1))
        target = float(own["bler_target"])
        if cell.subband_count > 1:
            reported_db = subband_db[:, 0] if cell.subband_cqi else track_db[0]
            offsets_db.append(steady_offsets_db(reported_db, subband_db[:, 0], layers, oldest_cqi, target))
        else:
            link = cell.layers, cell.antennas, cell.mimo == "adaptive", branches[own["track"]]
            offsets_db.append(_offsets_db(*link, split, oldest_cqi if own["access"] == DYNAMIC else None, target))
    elements = frame.elements, frame.special_elements or frame.elements, *[frame.mini_elements] * (frame.parts > 1)
    sizes = _sizes(elements, cell.layers)
    short_db, no_log = short_block_losses_db(cell.short_block_loss_db), np.zeros(0, np.float32)
    return SteadyLink(NrLink(track_db, subband_db, no_log, sizes, *layers, short_db, float(cell.elements)), offsets_db)


@functools.lru_cache(24)
def _tracks(split: Split, branches: tuple[int, ...], deep: bool) -> Floats:
    return np.array([(deep_track_db if deep else fading_track_db)(split, each) for each in branches], np.float32)


@functools.lru_cache(8)
def _sizes(elements: tuple[int, ...], layers: int) -> Floats:
    return np.array([[transport_block_table(each, rank + 1) for rank in range(layers)] for each in elements])


@functools.lru_cache(256)
def _offsets_db(
    layers: int, antennas: int, adaptive: bool, branches: int, split: Split, oldest_cqi: float | None, target: float
) -> Floats:
    """With no `oldest_cqi`, the MCS knows nothing of the fading."""
    track_db = deep_track_db(split, branches) if target < DEEP_BLER else fading_track_db(split, branches)
    spatial = layers_of(layers, antennas, adaptive)
    return steady_offsets_db(track_db * (oldest_cqi is not None), track_db, spatial, oldest_cqi or 0.0, target)
