"""Where UEs are, and what walls and cars cost their signal (TR 38.901, clause 7.4.3)."""

from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Floats
from bandwise.phy.pathloss import from_db, to_db

_STREET_M, _FLOOR_M = 1.5, 3.0
_CAR_DB = (9.0, 5.0)
_LOSS_DB_PER_M = 0.5


class Whereabouts(NamedTuple):
    """One draw for each UE, which holds for all its links."""

    height_m: Floats
    depth_m: Floats
    """Behind the wall, and 0 outdoors."""
    loss_db: Floats


class Buildings(NamedTuple):
    """The buildings and cars of an environment."""

    indoor_share: float
    high_loss_share: float
    floors: bool
    in_cars: bool
    deepest_m: float

    def draw(self, ues: int, carrier_hz: float, generator: np.random.Generator) -> Whereabouts:
        """Put UEs indoors, in cars or in the street."""
        inside, kind, storey = generator.random((3, ues))
        indoors, high, spread = inside < self.indoor_share, kind < self.high_loss_share, generator.standard_normal(ues)
        depth_m = indoors * self.deepest_m * (1 - generator.random((2, ues)).max(axis=0))
        floor = np.floor(storey * generator.integers(4, 9, ues)) * (indoors & self.floors)
        low_db, high_db = wall_loss_db(carrier_hz)
        indoor_db = np.where(high, high_db + 6.5 * spread, low_db + 4.4 * spread) + _LOSS_DB_PER_M * depth_m
        outdoor_db = self.in_cars * (_CAR_DB[0] + _CAR_DB[1] * spread)
        return Whereabouts(_STREET_M + _FLOOR_M * floor, depth_m, np.where(indoors, indoor_db, outdoor_db))


def wall_loss_db(carrier_hz: float) -> tuple[float, float]:
    """The mean loss through the wall of a low-loss and of a high-loss building (Table 7.4.3-2)."""
    ghz = carrier_hz / 1e9
    glass, coated_glass, concrete = from_db(-np.array([2 + 0.2 * ghz, 23 + 0.3 * ghz, 5 + 4 * ghz]))
    return 5 - float(to_db(0.3 * glass + 0.7 * concrete)), 5 - float(to_db(0.7 * coated_glass + 0.3 * concrete))
