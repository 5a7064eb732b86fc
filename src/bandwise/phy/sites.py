"""A user's own list of sites."""

from typing import NamedTuple

import numpy as np
from pydantic import model_validator

from bandwise.core.arrays import Array, Floats, Ints
from bandwise.core.errors import InputError
from bandwise.data.options import Column, TableFile
from bandwise.data.reading import read_once
from bandwise.phy.geometry import as_points, ground_distances

MOST_SITES = 500
LEAST_UE_DISTANCE_M = 10.0
_MOST_COORDINATE_M = 2e7
_MOST_SECTORS = 6
_MOST_ROWS = 20 * MOST_SITES
_LEAST_EXTENT_M = 100.0
_EARTH_RADIUS_M = 6_371_000.0


def checked_sites(sites_m: Floats, source: str) -> Floats:
    """The same sites [site, 2], if UEs can be placed around each of them."""
    if not 1 <= len(sites_m) <= MOST_SITES:
        raise InputError(f"{source} has {len(sites_m)} sites. Give 1 to {MOST_SITES}.")
    if np.abs(sites_m).max() > _MOST_COORDINATE_M:
        raise InputError(f"{source} has a site over 20,000 km from the origin. Give metres east and north.")
    apart_m = ground_distances(sites_m, sites_m)
    for first, second in np.argwhere(np.triu(apart_m < 2 * LEAST_UE_DISTANCE_M, 1)):
        raise InputError(
            f"{source} has sites {first + 1} and {second + 1} only {apart_m[first, second]:.3g} m apart. "
            f"List each site once, in metres, at least {2 * LEAST_UE_DISTANCE_M:g} m from the next."
        )
    return sites_m


class Sites(NamedTuple):
    """Sites, and the antennas on them in the order of their rows."""

    points_m: tuple[complex, ...]
    """East + j north."""
    antenna_sites: tuple[int, ...] = ()
    """Empty where no azimuths are given."""
    azimuths_deg: tuple[float, ...] = ()
    """Clockwise from north."""

    @staticmethod
    def at(positions_m: Floats, *antennas: Array) -> Sites:
        """From arrays."""
        return Sites(*(tuple(each.tolist()) for each in (as_points(positions_m), *antennas)))


class SiteFile(TableFile):
    """A table with one row for each site or for each sector. A column is a name, or a number counted from 1."""

    east: Column | None = None
    """The column of metres east of any origin."""
    north: Column | None = None
    latitude: Column | None = None
    """The column of degrees north, in place of `east` and `north`."""
    longitude: Column | None = None
    azimuth: Column | None = None
    """The column of each sector's bearing, in degrees clockwise from north. Rows with the same one are one cell."""

    @model_validator(mode="after")
    def _one_pair(self) -> SiteFile:
        given = [column is not None for column in (self.east, self.north, self.latitude, self.longitude)]
        if given not in ([True, True, False, False], [False, False, True, True]):
            raise ValueError("Name the columns east and north, in metres, or else latitude and longitude, in degrees.")
        return self

    def read(self) -> Sites:
        """The sites, in metres east and north."""
        return read_once(_read_sites, self)


def _read_sites(source: SiteFile) -> Sites:
    from bandwise.data.formats import read_table
    from bandwise.data.selection import rows_where
    from bandwise.data.table import LINE

    table = read_table(source.file, source.separator, source.sheet)
    named = source.east, source.north, source.longitude, source.latitude, source.azimuth
    columns = [column for column in named if column is not None]
    rows = rows_where(table, columns, source.where)
    sites = np.column_stack([table.numbers(column, rows) for column in columns])
    for row, column in np.argwhere(np.isnan(sites)):
        lacking = "a coordinate" if column < 2 else "an azimuth"
        raise table.error(f"the site lacks {lacking}. Fill it in or remove the row.", rows[LINE][int(row)])
    for row, _ in np.argwhere(np.abs(sites[:, 2:]) > 360):
        raise table.error("the azimuth is over 360. Give degrees clockwise from north.", rows[LINE][int(row)])
    sites = sites[np.sort(np.unique(sites, axis=0, return_index=True)[1])]
    if len(sites) > _MOST_ROWS:
        raise table.error(
            f"it has {len(sites):,} positions, and the limit is {MOST_SITES} sites. Keep fewer with where."
        )
    sites, azimuths_deg = sites[:, :2], sites[:, 2:] % 360
    owners: Ints = np.arange(len(sites))
    if source.latitude is not None and len(sites):
        if (np.abs(sites) > (360, 90)).any():
            raise table.error("these are not degrees of latitude and longitude. For metres, name east and north.")
        # A flat map about the first site, which is true to a fraction of a percent across a city.
        degrees = (sites - sites[0] + 180) % 360 - 180
        sites = _EARTH_RADIUS_M * np.radians(degrees) * (np.cos(np.radians(sites[:, 1].mean())), 1)
    if len(sites):
        # Degrees or kilometres that were named east and north would all merge, so they are left to be refused.
        small = source.latitude is None and np.ptp(sites, axis=0).max() <= _LEAST_EXTENT_M
        sites, owners = _merge_sectors(sites, 1e-9 if small else 2 * LEAST_UE_DISTANCE_M)
    if source.azimuth is None:
        return Sites.at(checked_sites(sites, str(source.file)))
    cells = np.sort(np.unique(np.column_stack([owners, azimuths_deg]), axis=0, return_index=True)[1])
    if np.bincount(owners[cells]).max(initial=0) > _MOST_SECTORS:
        raise table.error(f"a site has over {_MOST_SECTORS} azimuths. Keep one band and operator with where.")
    return Sites.at(checked_sites(sites, str(source.file)), owners[cells], azimuths_deg[cells, 0])


def _merge_sectors(antennas_m: Floats, within_m: float) -> tuple[Floats, Ints]:
    """One site at the centre of each group of antennas that are near the group's first one, and each one's site."""
    sites_m, owners = list[Floats](), np.full(len(antennas_m), -1)
    while len(left := np.flatnonzero(owners < 0)):
        near = left[ground_distances(antennas_m[left[:1]], antennas_m[left])[0] < within_m]
        owners[near] = len(sites_m)
        sites_m.append(antennas_m[near].mean(axis=0))
    return np.array(sites_m), owners
