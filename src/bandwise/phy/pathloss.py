"""Path loss and line of sight, from 3GPP TR 38.901 Tables 7.4.1-1 and 7.4.2-1.

Distances are along the ground and may be arrays of any shape. The formulas hold from 10 m to 5 km, and from 0.5 to
100 GHz (rural: 30 GHz). In a factory they hold from 1 to 600 m.
"""

from typing import Literal, NamedTuple

import numpy as np

from bandwise.core.arrays import Bools, Floats

LIGHT_MPS = 3e8
THERMAL_NOISE_DBM_PER_HZ = -174.0
_TALL_UE_M = 13.0
_RURAL_BUILDING_M, _RURAL_STREET_M = 5.0, 20.0
_ALWAYS_IN_SIGHT_M = 18.0

Environment = Literal["urban-macro", "urban-micro", "rural-macro", "InF-SL", "InF-DL", "InF-SH", "InF-DH"]


class _Law(NamedTuple):
    """Loss in dB at 1 m and 1 GHz, and its rise for each tenfold distance and frequency."""

    intercept_db: float
    distance_db: float
    frequency_db: float


class _Table(NamedTuple):
    los: _Law
    nlos: _Law
    breakpoint_db: float
    ue_height_db_per_m: float
    sight_decay_m: float


_URBAN = {
    "urban-macro": _Table(_Law(28.0, 22.0, 20.0), _Law(13.54, 39.08, 20.0), 9.0, 0.6, 63.0),
    "urban-micro": _Table(_Law(32.4, 21.0, 20.0), _Law(22.4, 35.3, 21.3), 9.5, 0.3, 36.0),
}


class _Factory(NamedTuple):
    """An indoor factory: sparse or dense clutter, with antennas low among it or high above. See also Table 7.8-7."""

    nlos: _Law
    shadowing_db: float
    clutter_share: float
    clutter_size_m: float
    clutter_height_m: float | None = None  # where the antennas are above it


_FACTORY_LOS, _FACTORY_LOS_DB = _Law(31.84, 21.5, 19.0), 4.3
FACTORIES = {
    "InF-SL": _Factory(_Law(33.0, 25.5, 20.0), 5.7, 0.2, 10.0),
    "InF-DL": _Factory(_Law(18.6, 35.7, 20.0), 7.2, 0.6, 2.0),
    "InF-SH": _Factory(_Law(32.4, 23.0, 20.0), 5.9, 0.2, 10.0, 2.0),
    "InF-DH": _Factory(_Law(33.63, 21.9, 20.0), 4.0, 0.6, 2.0, 6.0),
}
# Deviations with line of sight before and after the breakpoint, without it, and indoors (Table 7.5-6).
_SHADOWING_DB: dict[str, tuple[float, ...]] = {
    "urban-macro": (4, 4, 6, 7),
    "urban-micro": (4, 4, 7.82, 7),
    "rural-macro": (4, 6, 8, 8),
} | {name: (_FACTORY_LOS_DB, _FACTORY_LOS_DB, each.shadowing_db, each.shadowing_db) for name, each in FACTORIES.items()}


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
    """One environment at one carrier. Heights may be arrays that broadcast against the distances."""

    environment: Environment
    carrier_hz: float
    site_height_m: float
    ue_height_m: Floats | float = 1.5
    environment_height_m: Floats | float = 1.0

    @property
    def breakpoint_m(self) -> Floats | float:
        """Where line-of-sight loss steepens to 40 dB a decade (notes 1 and 5 of Table 7.4.1-1)."""
        if self.environment == "rural-macro":
            return 2 * np.pi * self.site_height_m * self.ue_height_m * self.carrier_hz / LIGHT_MPS
        heights = (self.site_height_m - self.environment_height_m) * (self.ue_height_m - self.environment_height_m)
        return 4 * heights * self.carrier_hz / LIGHT_MPS

    def los_db(self, ground_m: Floats) -> Floats:
        """Median loss with line of sight."""
        corner_m, direct_m = self.breakpoint_m, self._direct_m(ground_m)
        if self.environment in FACTORIES:
            return self._loss_db(_FACTORY_LOS, direct_m)
        if self.environment == "rural-macro":
            far = self._rural_los_db(np.asarray(corner_m)) + 40 * np.log10(direct_m / corner_m)
            return np.where(ground_m <= corner_m, self._rural_los_db(direct_m), far)
        table = _URBAN[self.environment]
        corner_db = table.breakpoint_db * np.log10(corner_m**2 + (self.site_height_m - self.ue_height_m) ** 2)
        far = self._loss_db(table.los._replace(distance_db=40.0), direct_m) - corner_db
        return np.where(ground_m <= corner_m, self._loss_db(table.los, direct_m), far)

    def nlos_db(self, ground_m: Floats) -> Floats:
        """Median loss without line of sight, which is never less than with it."""
        loss: Floats = np.maximum(self.los_db(ground_m), self._blocked_db(self._direct_m(ground_m)))
        return loss

    def los_probability(self, ground_m: Floats) -> Floats:
        """The chance of line of sight."""
        if self.environment == "rural-macro":
            return np.asarray(np.exp(-np.maximum(ground_m - 10, 0) / 1000))
        if hall := FACTORIES.get(self.environment):
            top_m, rise_m = (
                min(hall.clutter_height_m or np.inf, self.site_height_m),
                self.site_height_m - self.ue_height_m,
            )
            among = np.clip((top_m - self.ue_height_m) / np.maximum(rise_m, 1e-9), 0, 1) if hall.clutter_height_m else 1
            return np.asarray((1 - hall.clutter_share) ** (ground_m * among / hall.clutter_size_m))
        near = _ALWAYS_IN_SIGHT_M / np.maximum(ground_m, _ALWAYS_IN_SIGHT_M)
        chance = near + np.exp(-ground_m / _URBAN[self.environment].sight_decay_m) * (1 - near)
        return np.asarray(np.minimum(chance * (1 + self._tall(ground_m)), 1))

    def draw_db(self, ground_m: Floats, depth_m: Floats, generator: np.random.Generator) -> tuple[Floats, Bools]:
        """Loss on independent links, with shadowing, and which have line of sight. A UE with a `depth_m` is indoors."""
        sight, height = generator.random((2, *np.shape(ground_m)))
        in_sight, tall = sight < self.los_probability(ground_m - depth_m), self._tall(ground_m)
        # Note 1: a tall UE's ray may bounce off a roof of 12, 15, ... m, up to 1.5 m below it.
        roofs = np.floor((np.minimum(self.ue_height_m, self.site_height_m) - 1.5 - 12) / 3 + 1)
        roof_m = 12 + 3 * np.floor(roofs * generator.random(np.shape(ground_m)))
        law = self._replace(environment_height_m=np.where((height * (1 + tall) < 1) | (roofs < 1), 1.0, roof_m))
        los_db, (near_db, far_db, blocked_db, indoor_db) = law.los_db(ground_m), _SHADOWING_DB[self.environment]
        median_db = np.where(in_sight, los_db, np.maximum(los_db, law._blocked_db(law._direct_m(ground_m))))
        outdoor_db = np.where(in_sight, np.where(ground_m <= law.breakpoint_m, near_db, far_db), blocked_db)
        shadowing_db = np.where(depth_m > 0, indoor_db, outdoor_db) * generator.standard_normal(np.shape(ground_m))
        return median_db + shadowing_db, in_sight

    def _direct_m(self, ground_m: Floats) -> Floats:
        return np.asarray(np.sqrt(ground_m**2 + (self.site_height_m - self.ue_height_m) ** 2))

    def _tall(self, ground_m: Floats) -> Floats | float:
        """The standard's C(d, h), which favours UEs on high floors in UMa."""
        if self.environment != "urban-macro":
            return 0.0
        by_distance = 1.25e-6 * ground_m * ground_m**2 * np.exp(-ground_m / 150) * (ground_m > _ALWAYS_IN_SIGHT_M)
        return np.asarray((np.maximum(self.ue_height_m - _TALL_UE_M, 0) / 10) ** 1.5 * by_distance)

    def _blocked_db(self, direct_m: Floats) -> Floats:
        if hall := FACTORIES.get(self.environment):
            least = FACTORIES["InF-SL"] if self.environment == "InF-DL" else hall
            return np.asarray(np.maximum(self._loss_db(hall.nlos, direct_m), self._loss_db(least.nlos, direct_m)))
        if self.environment != "rural-macro":
            table = _URBAN[self.environment]
            return self._loss_db(table.nlos, direct_m) - table.ue_height_db_per_m * (self.ue_height_m - 1.5)
        log_mast = np.log10(self.site_height_m)
        fixed_db = 161.04 - 7.1 * np.log10(_RURAL_STREET_M) + 7.5 * np.log10(_RURAL_BUILDING_M)
        fixed_db -= (24.37 - 3.7 * (_RURAL_BUILDING_M / self.site_height_m) ** 2) * log_mast
        slope_db, ue_db = 43.42 - 3.1 * log_mast, 3.2 * np.log10(11.75 * self.ue_height_m) ** 2 - 4.97
        return np.asarray(self._loss_db(_Law(fixed_db - 3 * slope_db, slope_db, 20.0), direct_m) - ue_db)

    def _rural_los_db(self, direct_m: Floats) -> Floats:
        clutter = _RURAL_BUILDING_M**1.72
        law = _Law(20 * np.log10(40 * np.pi / 3) - 0.044 * clutter, 20 + 0.03 * clutter, 20.0)
        return np.asarray(self._loss_db(law, direct_m) + 0.002 * np.log10(_RURAL_BUILDING_M) * direct_m)

    def _loss_db(self, law: _Law, direct_m: Floats) -> Floats:
        at_one_metre_db = law.intercept_db + law.frequency_db * np.log10(self.carrier_hz / 1e9)
        loss: Floats = at_one_metre_db + law.distance_db * np.log10(direct_m)
        return loss
