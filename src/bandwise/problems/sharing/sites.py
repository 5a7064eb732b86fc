"""A user's own list of sites."""

import numpy as np
from pydantic import Field, model_validator

from bandwise.core.arrays import Floats
from bandwise.core.errors import InputError
from bandwise.core.settings import FileSettings
from bandwise.data.options import Column
from bandwise.data.reading import read_once
from bandwise.phy.geometry import ground_distances

MOST_CELLS = 500
LEAST_UE_DISTANCE_M = 10.0
_MOST_COORDINATE_M = 2e7
_MOST_ROWS = 20 * MOST_CELLS
_LEAST_EXTENT_M = 100.0
_EARTH_RADIUS_M = 6_371_000.0


def checked_sites(sites_m: Floats, source: str) -> Floats:
    """The same sites [site, 2], if UEs can be placed around each of them."""
    if not 1 <= len(sites_m) <= MOST_CELLS:
        raise InputError(f"{source} has {len(sites_m)} sites. Give 1 to {MOST_CELLS}.")
    if np.abs(sites_m).max() > _MOST_COORDINATE_M:
        raise InputError(f"{source} has a site over 20,000 km from the origin. Give metres east and north.")
    apart_m = ground_distances(sites_m, sites_m)
    for first, second in np.argwhere(np.triu(apart_m < 2 * LEAST_UE_DISTANCE_M, 1)):
        raise InputError(
            f"{source} has sites {first + 1} and {second + 1} only {apart_m[first, second]:.3g} m apart. "
            f"List each site once, in metres, at least {2 * LEAST_UE_DISTANCE_M:g} m from the next."
        )
    return sites_m


class SiteFile(FileSettings):
    """A table with one row for each site or for each sector. A column is a name, or a number counted from 1."""

    east: Column | None = None
    """The column of metres east of any origin."""
    north: Column | None = None
    latitude: Column | None = None
    """The column of degrees north, in place of `east` and `north`."""
    longitude: Column | None = None
    where: dict[str, str | int | float] = Field(default_factory=dict)
    """Keep only the rows with these values, such as one band or one operator."""
    separator: str | None = None
    sheet: str | None = None

    @model_validator(mode="after")
    def _one_pair(self) -> "SiteFile":
        given = [column is not None for column in (self.east, self.north, self.latitude, self.longitude)]
        if given not in ([True, True, False, False], [False, False, True, True]):
            raise ValueError("Name the columns east and north, in metres, or else latitude and longitude, in degrees.")
        return self

    def read(self) -> Floats:
        """East and north of each site [site, 2], in metres."""
        return read_once(_read_sites, self)


def _read_sites(source: SiteFile) -> Floats:
    from bandwise.data.formats import read_table
    from bandwise.data.selection import rows_where
    from bandwise.data.table import LINE

    table = read_table(source.file, source.separator, source.sheet)
    columns = [
        column for column in (source.east, source.north, source.longitude, source.latitude) if column is not None
    ]
    rows = rows_where(table, columns, source.where)
    sites = np.column_stack([table.numbers(column, rows) for column in columns])
    for row, _ in np.argwhere(np.isnan(sites)):
        raise table.error("the site lacks a coordinate. Fill it in or remove the row.", rows[LINE][int(row)])
    sites = sites[np.sort(np.unique(sites, axis=0, return_index=True)[1])]
    if len(sites) > _MOST_ROWS:
        raise table.error(
            f"it has {len(sites):,} positions, and the limit is {MOST_CELLS} sites. Keep fewer with where."
        )
    if source.latitude is not None and len(sites):
        if (np.abs(sites) > (360, 90)).any():
            raise table.error("these are not degrees of latitude and longitude. For metres, name east and north.")
        # A flat map about the first site, which is true to a fraction of a percent across a city.
        degrees = (sites - sites[0] + 180) % 360 - 180
        sites = _EARTH_RADIUS_M * np.radians(degrees) * (np.cos(np.radians(sites[:, 1].mean())), 1)
    # Degrees or kilometres that were named east and north would all merge, so they are left to be refused.
    if len(sites) and (source.latitude is not None or np.ptp(sites, axis=0).max() > _LEAST_EXTENT_M):
        sites = _merge_sectors(sites)
    return checked_sites(sites, str(source.file))


def _merge_sectors(antennas_m: Floats) -> Floats:
    """One site at the centre of each group of antennas that stand within 20 m of the group's first one."""
    sites_m = []
    while len(antennas_m):
        near = ground_distances(antennas_m[:1], antennas_m)[0] < 2 * LEAST_UE_DISTANCE_M
        sites_m.append(antennas_m[near].mean(axis=0))
        antennas_m = antennas_m[~near]
    return np.array(sites_m)
