"""A sector's antenna (TR 38.901, clause 7.3), and its gain over the rays that leave it for a UE.

Angles are in degrees. Zeniths count from straight up, and azimuths anticlockwise.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy import special

from bandwise.compiled.draws import random_bits
from bandwise.compiled.jit import inline, kernel
from bandwise.core.arrays import Floats, Ints, Records, record_type
from bandwise.phy.pathloss import from_db

RAYS = 24
_PER_ZENITH_DEG, _PER_AZIMUTH_DEG = 2, 0.5  # points of a pattern
_AZIMUTHS = round(360 * _PER_AZIMUTH_DEG)
_COLUMNS, _COLUMN_SPACING = 8, 0.5
_BEAM_AZIMUTHS_DEG = (-56.25, -33.75, -11.25, 11.25, 33.75, 56.25)
_LOWER_BEAMS_DEG = 45.0

_CHANCES = (np.arange(1024) + 0.5) / 1024
_NORMAL = special.ndtri(_CHANCES)
_LAPLACE = -np.sign(_CHANCES - 0.5) * np.log(1 - 2 * np.abs(_CHANCES - 0.5)) / np.sqrt(2)

# The rays from one site to one UE.
DEPARTURE = record_type(
    zenith_deg=np.float64,  # of the direct ray
    azimuth_deg=np.float64,
    direct_share=np.float64,  # of the power; the rest is in scattered rays
    offset_deg=np.float64,  # of their mean zenith
    zenith_spread_deg=np.float64,
    azimuth_spread_deg=np.float64,
    key=np.int64,
)


class Antenna(NamedTuple):
    """A column of elements, steered to a tilt. With `beams`, it has 8 such columns and 12 beams (RP-180524)."""

    directional: bool
    rows: int
    row_spacing: float
    """In wavelengths."""
    tilt_deg: float
    beams: bool

    def gains(self, zenith_deg: Floats, azimuth_deg: Floats) -> Floats:
        """Linear gains [..., beam] toward some directions. The azimuth is from boresight, within 180 degrees."""
        zenith, azimuth = np.radians(zenith_deg)[..., None], np.radians(azimuth_deg)[..., None]
        tilts = np.radians(self.tilt_deg + (np.repeat([0, _LOWER_BEAMS_DEG], 6) if self.beams else np.zeros(1)))
        gains = _array_gain(self.rows, self.row_spacing * (np.cos(zenith) - np.cos(tilts))) * np.ones(azimuth.shape)
        if self.beams:
            steered = np.sin(tilts) * np.sin(np.radians(np.tile(_BEAM_AZIMUTHS_DEG, 2)))
            across = (np.sin(zenith) * np.sin(azimuth)).astype(np.float32) - steered.astype(np.float32)
            gains *= _array_gain(_COLUMNS, _COLUMN_SPACING * across)
        if self.directional:
            gains *= from_db(8 - np.minimum(12 * ((zenith_deg - 90) ** 2 + azimuth_deg**2) / 65**2, 30))[..., None]
        return gains


def _array_gain(elements: int, lag: Floats) -> Floats:
    """Of a line of elements, each `lag` wavelengths behind the last."""
    half_phase = np.pi * np.where(np.abs(lag - np.rint(lag)) < 1e-4, 1e-4, lag)
    return np.asarray(np.sin(elements * half_phase) ** 2 / (elements * np.sin(half_phase) ** 2))


@functools.lru_cache(8)
def _pattern(antenna: Antenna) -> Floats:
    """[zenith, azimuth, beam]."""
    zeniths_deg = np.arange(180 * _PER_ZENITH_DEG + 1) / _PER_ZENITH_DEG
    azimuths_deg = (np.arange(_AZIMUTHS) / _PER_AZIMUTH_DEG + 180) % 360 - 180
    return antenna.gains(zeniths_deg[:, None], azimuths_deg[None]).astype(np.float32)


def mean_gains(antenna: Antenna, departures: Records, bearings_deg: Floats) -> Floats:
    """Gains [(best beam, a random beam), link, sector], for departures [link] and bearings [link, sector]."""
    pattern, gains = _pattern(antenna), np.empty((2, *bearings_deg.shape), np.float32)
    sums, rays = np.empty(pattern.shape[2], np.float32), np.empty((RAYS + 1, 2), np.int64)
    _average(pattern, departures, np.rint(bearings_deg % 360 * _PER_AZIMUTH_DEG).astype(np.int64), rays, sums, gains)
    return gains


@kernel
def _average(pattern: Floats, departures: Records, bearings: Ints, rays: Ints, sums: Floats, gains: Floats) -> None:
    for link in range(len(departures)):
        each = departures[link]
        count = 1 + RAYS * (each.direct_share < 1)
        _aim(rays[0], each.zenith_deg, each.azimuth_deg)
        for ray in range(1, count):
            bits = np.int64(random_bits(each.key, ray) >> np.uint64(44))
            zenith_deg = each.zenith_deg + each.offset_deg + each.zenith_spread_deg * _LAPLACE[bits & 1023]
            _aim(rays[ray], zenith_deg, each.azimuth_deg + each.azimuth_spread_deg * _NORMAL[bits >> 10])
        for sector in range(bearings.shape[1]):
            _add_rays(pattern, rays, count, bearings[link, sector], each.direct_share, sums)
            best = np.float32(0)
            for beam in range(len(sums)):
                best = max(best, sums[beam])
            chosen = np.int64(random_bits(~each.key, sector) >> np.uint64(32)) * len(sums) >> 32
            gains[0, link, sector], gains[1, link, sector] = best, sums[chosen]


@inline
def _add_rays(pattern: Floats, rays: Ints, count: int, bearing: int, direct_share: float, sums: Floats) -> None:
    for beam in range(len(sums)):
        sums[beam] = 0
    for ray in range(count):
        turned, weight = rays[ray, 1] - bearing, np.float32((1 - direct_share) / RAYS if ray else direct_share)
        toward = pattern[rays[ray, 0], turned + _AZIMUTHS * (turned < 0)]
        for beam in range(len(sums)):
            sums[beam] += weight * toward[beam]


@inline
def _aim(ray: Ints, zenith_deg: float, azimuth_deg: float) -> None:
    """The nearest point of a pattern. A zenith beyond a pole is folded back."""
    turn = 360 * _PER_ZENITH_DEG
    zenith = int(abs(zenith_deg) * _PER_ZENITH_DEG + 0.5) % turn
    ray[0], ray[1] = min(zenith, turn - zenith), int((azimuth_deg + 3600) * _PER_AZIMUTH_DEG + 0.5) % _AZIMUTHS
