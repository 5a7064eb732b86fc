"""Places where UEs gather."""

from typing import Annotated

import numpy as np
from pydantic import Field

from bandwise.core.errors import InputError
from bandwise.core.settings import Quantity, Settings
from bandwise.phy.layouts import Layout, Links

_MOST_ROUNDS = 200

Coordinate = Annotated[float, Quantity("distance", "-20000 km", "20000 km")]


class HotSpot(Settings):
    """A disc that holds a share of every slice's UEs. On the grid, the first site is at the origin."""

    east_m: Coordinate = 0.0
    north_m: Coordinate = 0.0
    radius_m: Annotated[float, Quantity("distance", "1 m", "100 km")] = 50.0
    share: float = Field(gt=0, le=1)
    """Of all the cells' UEs."""

    def gather(self, links: Links, ues: np.ndarray, layout: Layout, cells: int, generator: np.random.Generator) -> None:
        """Move some UEs here, to places that one of the simulated `cells` serves."""
        for _ in range(_MOST_ROUNDS):
            if not len(ues):
                return
            area, turn = generator.random((2, len(ues)))
            points_m = complex(self.east_m, self.north_m) + self.radius_m * np.sqrt(area) * np.exp(2j * np.pi * turn)
            links.put(ues, layout.at(points_m, generator))
            ues = ues[links.take(ues).strongest() >= cells]
        raise InputError(
            f"The hot spot at {self.east_m:g} m east and {self.north_m:g} m north lies outside the {cells} simulated "
            "cells. Move it, or raise cells."
        )
