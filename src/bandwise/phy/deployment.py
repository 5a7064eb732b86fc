"""The keys that say where sites and UEs stand, and what lies between them."""

import functools
import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from bandwise.core.settings import Quantity, Settings, derived
from bandwise.phy.antennas import Antenna
from bandwise.phy.buildings import Buildings
from bandwise.phy.gain_table import GainFile
from bandwise.phy.geometry import hexagonal_site_count, hexagonal_sites
from bandwise.phy.layouts import HEARD_SITES, Layout, SiteList, WrappedGrid
from bandwise.phy.pathloss import FACTORIES, Environment, PathLoss
from bandwise.phy.propagation import Propagation
from bandwise.phy.sites import SiteFile, Sites, checked_sites

MOST_CELLS = 3000
_NEIGHBOURHOOD = 7


class Usual(NamedTuple):
    """What an environment brings, for each key that is left out. Power is for 20 MHz."""

    law: Environment
    site_distance_m: float
    mast_height_m: float
    least_distance_m: float
    power_dbm: float
    noise_figure_db: float
    antenna_rows: int
    row_spacing: float
    tilt_deg: float
    beams: bool
    indoor_share: float
    high_loss_share: float
    floors: bool
    in_cars: bool
    antenna_loss_db: float = 3.0


_FACTORIES: list[tuple[str, Environment, float]] = [
    ("sparse-low", "InF-SL", 1.5),
    ("dense-low", "InF-DL", 1.5),
    ("sparse-high", "InF-SH", 8),
    ("dense-high", "InF-DH", 8),
]
# The first is RP-180524's dense urban, and the next two are those of TR 38.901, clause 7.8.1. The fourth has the sites
# and UEs of its Table 7.2-3.
ENVIRONMENTS = {
    "dense-urban": Usual("urban-macro", 200, 25, 10, 44, 7, 4, 0.8, 112.5, True, 0.8, 0.2, True, True),
    "urban-macro": Usual("urban-macro", 500, 25, 35, 49, 9, 10, 0.5, 102, False, 0.8, 0.5, True, False),
    "urban-micro": Usual("urban-micro", 200, 10, 10, 44, 9, 10, 0.5, 102, False, 0.8, 0.5, True, False),
    "rural-macro": Usual("rural-macro", 1732, 35, 35, 49, 7, 8, 0.8, 96, False, 0.5, 0.0, False, True),
    # Its Table 7.8-7, in the large hall. No wall lies between a UE and a site.
    **{
        f"factory-{name}": Usual(law, 50, height_m, 1, 23, 9, 1, 0.5, 90, False, 0.0, 0.0, False, False)
        for name, law, height_m in _FACTORIES
    },
}


class Deployment(Settings):
    """Sites, antennas and buildings. A key that is left out has the value that its environment brings."""

    environment: Literal[
        "dense-urban",
        "urban-macro",
        "urban-micro",
        "rural-macro",
        "factory-sparse-low",
        "factory-dense-low",
        "factory-sparse-high",
        "factory-dense-high",
    ] = "dense-urban"
    site_distance_m: Annotated[float, Quantity("distance", "20 m", "10 km")] | None = None
    mast_height_m: Annotated[float, Quantity("distance", "1.5 m", "150 m")] | None = None
    least_distance_m: Annotated[float, Quantity("distance", "1 m", "1 km")] | None = None
    """From a site to a UE, along the ground."""
    sectors: Literal[1, 3] | None = None
    """With 1, as in a factory, a site has an isotropic antenna, or a column of them with `tilt` or `antenna_rows`."""
    tilt_deg: Annotated[float, Quantity("angle", "0 deg", "180 deg")] | None = None
    """From the zenith, so "102 deg" is 12 degrees down."""
    antenna_rows: int | None = Field(None, ge=1, le=32)
    row_spacing: float | None = Field(None, ge=0.25, le=1)
    """In wavelengths."""
    beams: bool | None = None
    """Eight columns form 12 beams, half of them 45 degrees below `tilt`."""
    antenna_loss_db: Annotated[float, Quantity("gain", "0 dB", "30 dB")] | None = None
    """3 dB for polarisation by default. Add any feeder's loss."""
    angular_spread: bool = True
    """Average the antenna's gain over scattered rays. Otherwise only the direct ray counts."""
    indoor_share: float | None = Field(None, ge=0, le=1)
    high_loss_share: float | None = Field(None, ge=0, le=1)
    """Of the buildings: those with coated glass."""
    floors: bool | None = None
    """Whether indoor UEs are spread over 4 to 8 floors."""
    in_cars: bool | None = None
    """Whether outdoor UEs are in cars."""
    wrap_around: bool = True
    """Otherwise the grid ends one ring beyond the simulated sites, and a cell's UEs stand in its own site's hexagon."""
    sites: tuple[tuple[float, float], ...] | SiteFile | None = None
    """Your own sites in place of the grid: [east, north] pairs in metres, or a file, which may have azimuths."""
    gains: GainFile | None = None
    """Your own gains, in place of all the keys above."""

    @field_validator("tilt_deg")
    @classmethod
    def _from_the_zenith(cls, tilt_deg: float | None) -> float | None:
        if tilt_deg is not None and not 70 <= tilt_deg <= 135:
            raise ValueError('counts from the zenith. Give 70 to 135 deg: 6 degrees of downtilt is "96 deg"')
        return tilt_deg

    @model_validator(mode="after")
    def _can_be_laid_out(self) -> Self:
        if self.sites is not None and self.gains:
            raise ValueError("sites and gains are two ways to give one network. Keep one")
        if isinstance(self.sites, tuple):
            checked_sites(np.array(self.sites), "The list of sites")
        if self.sector_count == 1 and (
            self.beams or (isinstance(self.sites, SiteFile) and self.sites.azimuth is not None)
        ):
            raise ValueError("beams and azimuths need sector antennas. Set sectors = 3")
        if self.least_distance_m and self.least_distance_m > self.usual.site_distance_m / 3:
            raise ValueError("least_distance is over a third of site_distance. Lower it")
        return self

    @property
    def sector_count(self) -> int:
        """`sectors`, with its default."""
        return self.sectors or (1 if ENVIRONMENTS[self.environment].law in FACTORIES else 3)

    @property
    def usual(self) -> Usual:
        """The environment's values, with those that are given in their place."""
        return _usual(self)

    @property
    def own_cells(self) -> int | None:
        """The cells in which the user's own sites or gains can place UEs. It reads their file."""
        if self.gains:
            return self.gains.read().serving_cells
        sites = _own_sites(self.sites)
        return sites and (len(sites.antenna_sites) or self.sector_count * len(sites.points_m))

    def propagation(self, carrier_hz: float) -> Propagation:
        """What its links are made of."""
        usual = self.usual
        antenna = Antenna(self.sector_count > 1, usual.antenna_rows, usual.row_spacing, usual.tilt_deg, usual.beams)
        deepest_m = 10.0 if usual.law == "rural-macro" else 25.0
        buildings = Buildings(usual.indoor_share, usual.high_loss_share, usual.floors, usual.in_cars, deepest_m)
        law, least_m = PathLoss(usual.law, carrier_hz, usual.mast_height_m), usual.least_distance_m
        return Propagation(
            law, antenna, usual.antenna_loss_db, buildings, self.angular_spread and usual.law not in FACTORIES, least_m
        )

    def layout(self, carrier_hz: float, cells: int, alone: bool = False) -> Layout:
        """A network whose first `cells` are simulated. Equal networks are the same object, whatever else differs.

        On the grid, under seven sites lie amid others, unless they must be `alone`.
        """
        if self.gains:
            return self.gains.read()
        sites, made = math.ceil(cells / self.sector_count), (self.sector_count, self.usual.site_distance_m)
        if own := _own_sites(self.sites):
            return _site_list(own, *made, self.propagation(carrier_hz), _NEIGHBOURHOOD)
        if self.wrap_around:
            return _grid(
                sites if alone or sites >= _NEIGHBOURHOOD else HEARD_SITES, *made, self.propagation(carrier_hz)
            )
        rings = next(rings for rings in range(sites + 1) if hexagonal_site_count(rings) >= sites) + 1
        grid = Sites.at(hexagonal_sites(rings, self.usual.site_distance_m)[: sites if alone else None])
        return _site_list(grid, *made, self.propagation(carrier_hz), 1)


@derived
def _usual(keys: Deployment) -> Usual:
    usual = ENVIRONMENTS[keys.environment]
    if keys.sector_count == 1:
        usual = usual._replace(antenna_rows=usual.antenna_rows if keys.tilt_deg else 1, beams=False, antenna_loss_db=0)
    given: dict[str, Any] = {name: value for name in Usual._fields if (value := getattr(keys, name, None)) is not None}
    usual = usual._replace(**given)
    return usual._replace(least_distance_m=min(usual.least_distance_m, usual.site_distance_m / 3))


def _own_sites(sites: tuple[tuple[float, float], ...] | SiteFile | None) -> Sites | None:
    return sites.read() if isinstance(sites, SiteFile) else Sites.at(np.array(sites)) if sites else None


_grid: Callable[..., Layout] = functools.lru_cache(16)(WrappedGrid)
_site_list: Callable[..., Layout] = functools.lru_cache(16)(SiteList)
