"""From where UEs and sites stand to the gain of each link, before fast fading."""

from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Array, Floats
from bandwise.phy.antennas import DEPARTURE, Antenna, mean_gains
from bandwise.phy.buildings import Buildings
from bandwise.phy.pathloss import PathLoss, from_db
from bandwise.phy.scattering import scatter


class Propagation(NamedTuple):
    """All that lies between a sector's amplifier and a UE's antenna."""

    law: PathLoss
    antenna: Antenna
    antenna_loss_db: float
    buildings: Buildings
    angular_spread: bool
    least_distance_m: float

    def draw(self, apart_m: Array, bearings_deg: Floats, generator: np.random.Generator) -> Floats:
        """Linear gains [(as the serving cell, as an interferer), UE, site, sector].

        `apart_m` [UE, site] is east + j north, from site to UE. `bearings_deg` broadcasts to [UE, site, sector].
        """
        height_m, depth_m, entry_db = (
            each[:, None] for each in self.buildings.draw(len(apart_m), self.law.carrier_hz, generator)
        )
        law, ground_m = self.law._replace(ue_height_m=height_m), np.maximum(np.abs(apart_m), self.least_distance_m)
        loss_db, in_sight = law.draw_db(ground_m, depth_m, generator)
        departures = np.zeros(apart_m.shape, DEPARTURE)
        departures["zenith_deg"] = np.degrees(np.arctan2(ground_m, height_m - law.site_height_m))
        departures["azimuth_deg"], departures["direct_share"] = np.angle(apart_m, deg=True), 1
        departures["key"] = generator.integers(2**63, size=apart_m.shape)
        if self.angular_spread:
            scatter(departures, law, ground_m, in_sight, depth_m > 0, generator)
        bearings_deg = np.broadcast_to(bearings_deg, (*apart_m.shape, bearings_deg.shape[-1]))
        gains = mean_gains(self.antenna, departures.ravel(), bearings_deg.reshape(-1, bearings_deg.shape[-1]))
        path = from_db(-loss_db - entry_db - self.antenna_loss_db).astype(np.float32)
        return np.asarray(gains.reshape(2, *bearings_deg.shape) * path[..., None])
