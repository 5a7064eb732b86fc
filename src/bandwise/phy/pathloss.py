"""Large-scale propagation to outdoor UEs, from 3GPP TR 38.901 Tables 7.4.1-1 and 7.4.2-1.

Distances are along the ground and may be arrays of any shape. The formulas hold from 10 m to 5 km, from 0.5 to
100 GHz, and, as written here, for UEs below 13 m.
"""

from typing import Literal, NamedTuple

import numpy as np

from bandwise.core.arrays import Floats

LIGHT_MPS = 3e8
THERMAL_NOISE_DBM_PER_HZ = -174.0
_ENVIRONMENT_HEIGHT_M = 1.0
_ALWAYS_IN_SIGHT_M = 18.0

Environment = Literal["urban-macro", "urban-micro"]


class _Law(NamedTuple):
    """Loss in dB at 1 m and 1 GHz, and its rise for each tenfold distance and frequency."""

    intercept_db: float
    distance_db: float
    frequency_db: float
    shadowing_db: float


class _Table(NamedTuple):
    los: _Law
    nlos: _Law
    breakpoint_db: float
    ue_height_db_per_m: float
    sight_decay_m: float


_TABLES: dict[Environment, _Table] = {
    "urban-macro": _Table(_Law(28.0, 22.0, 20.0, 4.0), _Law(13.54, 39.08, 20.0, 6.0), 9.0, 0.6, 63.0),
    "urban-micro": _Table(_Law(32.4, 21.0, 20.0, 4.0), _Law(22.4, 35.3, 21.3, 7.82), 9.5, 0.3, 36.0),
}


def from_db(db: Floats | float) -> Floats:
    """A power ratio from decibels, or milliwatts from dBm."""
    linear: Floats = 10.0 ** (np.asarray(db) / 10)
    return linear


def to_db(ratio: Floats | float) -> Floats:
    """Decibels from a power ratio, or dBm from milliwatts."""
    db: Floats = 10 * np.log10(np.asarray(ratio))
    return db


def noise_dbm(bandwidth_hz: float, noise_figure_db: float) -> float:
    """Thermal noise at room temperature, as a receiver sees it."""
    return THERMAL_NOISE_DBM_PER_HZ + float(to_db(bandwidth_hz)) + noise_figure_db


class PathLoss(NamedTuple):
    """One environment at one carrier. The standard's antenna heights are 25 m (UMa) and 10 m (UMi)."""

    environment: Environment
    carrier_hz: float
    site_height_m: float
    ue_height_m: float = 1.5

    @property
    def breakpoint_m(self) -> float:
        """Where line-of-sight loss steepens to 40 dB a decade (note 1 of Table 7.4.1-1)."""
        heights = (self.site_height_m - _ENVIRONMENT_HEIGHT_M) * (self.ue_height_m - _ENVIRONMENT_HEIGHT_M)
        return 4 * heights * self.carrier_hz / LIGHT_MPS

    @property
    def los_shadowing_db(self) -> float:
        """The standard deviation of shadowing with line of sight."""
        return _TABLES[self.environment].los.shadowing_db

    @property
    def nlos_shadowing_db(self) -> float:
        """The standard deviation of shadowing without line of sight."""
        return _TABLES[self.environment].nlos.shadowing_db

    def los_db(self, ground_m: Floats) -> Floats:
        """Median loss with line of sight."""
        table = _TABLES[self.environment]
        corner_m2 = self.breakpoint_m**2 + (self.site_height_m - self.ue_height_m) ** 2
        far = self._loss_db(table.los._replace(distance_db=40.0), ground_m) - table.breakpoint_db * np.log10(corner_m2)
        return np.where(ground_m <= self.breakpoint_m, self._loss_db(table.los, ground_m), far)

    def nlos_db(self, ground_m: Floats) -> Floats:
        """Median loss without line of sight, which is never less than with it."""
        table = _TABLES[self.environment]
        blocked = self._loss_db(table.nlos, ground_m) - table.ue_height_db_per_m * (self.ue_height_m - 1.5)
        loss: Floats = np.maximum(self.los_db(ground_m), blocked)
        return loss

    def los_probability(self, ground_m: Floats) -> Floats:
        """The chance of line of sight."""
        near = _ALWAYS_IN_SIGHT_M / np.maximum(ground_m, _ALWAYS_IN_SIGHT_M)
        chance: Floats = near + np.exp(-ground_m / _TABLES[self.environment].sight_decay_m) * (1 - near)
        return chance

    def draw_db(self, ground_m: Floats, generator: np.random.Generator) -> Floats:
        """Loss on independent links, each with its own line-of-sight state and log-normal shadowing."""
        in_sight = generator.random(np.shape(ground_m)) < self.los_probability(ground_m)
        median_db = np.where(in_sight, self.los_db(ground_m), self.nlos_db(ground_m))
        return generator.normal(median_db, np.where(in_sight, self.los_shadowing_db, self.nlos_shadowing_db))

    def _loss_db(self, law: _Law, ground_m: Floats) -> Floats:
        direct_m = np.hypot(ground_m, self.site_height_m - self.ue_height_m)
        at_one_metre_db = law.intercept_db + law.frequency_db * np.log10(self.carrier_hz / 1e9)
        loss: Floats = at_one_metre_db + law.distance_db * np.log10(direct_m)
        return loss
