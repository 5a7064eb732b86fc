"""Networks of cells in which to drop UEs. Points are east + j north, in metres.

A UE hears the 19 sites nearest to it, as in 3GPP's calibration. So a drop costs the same for each UE in any network.
"""

import math
from collections.abc import Hashable
from typing import NamedTuple, Protocol

import numpy as np

from bandwise.core.arrays import Array, Floats, Ints
from bandwise.core.errors import InputError
from bandwise.phy.geometry import Torus, as_points, hexagonal_sites, nearest_grid_points, points_in_hexagon
from bandwise.phy.propagation import Propagation
from bandwise.phy.sites import Sites

HEARD_SITES = 19
_AROUND = as_points(hexagonal_sites(2, 1.0))
_MOST_ROUNDS = 200


class Links(NamedTuple):
    """UEs, and their gains from the cells that they hear. A link with no gain is only padding."""

    points_m: Array  # [UE]
    cells: Ints  # [UE, link]
    serving: Floats  # [UE, link]: linear, if that cell serves the UE
    interfering: Floats  # [UE, link]: and if it serves another

    def take(self, ues: Array) -> Links:
        """Some of the UEs."""
        return Links._make(each[ues] for each in self)

    def put(self, ues: Array, others: Links) -> None:
        """Replace some of the UEs."""
        for own, new in zip(self, others, strict=True):
            own[ues] = new

    def strongest(self) -> Ints:
        """Each UE's best cell."""
        return np.asarray(self.cells[np.arange(len(self.cells)), self.serving.argmax(axis=1)])


class Layout(Hashable, Protocol):
    """Cells, numbered from 0."""

    points_m: Array
    """Of each cell's site. NaN where that is not known."""
    bearings_deg: Floats
    """Anticlockwise from the east. NaN for a cell that points nowhere."""

    def served_by(self, cells: Ints, generator: np.random.Generator) -> Links:
        """A UE for each of `cells`, drawn from the places where that cell is the strongest."""

    def at(self, points_m: Array, generator: np.random.Generator) -> Links:
        """UEs at these points."""


def _links(points_m: Array, cells: Ints, gains: Floats) -> Links:
    serving, interfering = gains.reshape(2, len(points_m), -1)
    return Links(points_m, cells.reshape(len(points_m), -1).astype(np.int32), serving, interfering)


class WrappedGrid:
    """A hexagonal grid with no edge. Each site's first sector points east, at a neighbour."""

    def __init__(self, sites: int, sectors: int, spacing_m: float, propagation: Propagation) -> None:
        self._torus, self._sectors, self._spacing_m, self._propagation = Torus(sites), sectors, spacing_m, propagation
        self._sector_bearings_deg = np.arange(sectors) * 360.0 / sectors
        self.points_m = spacing_m * self._torus.points.repeat(sectors)
        self.bearings_deg = np.tile(self._sector_bearings_deg if sectors > 1 else [math.nan], sites)

    def served_by(self, cells: Ints, generator: np.random.Generator) -> Links:
        """All cells are alike. So a UE is dropped around one site, and the grid is then moved and turned under it."""
        least_m = self._propagation.least_distance_m
        points = as_points(points_in_hexagon(len(cells), self._spacing_m, least_m, generator)) / self._spacing_m
        gains = self._gains(points, generator)
        best_site, best_sector = np.divmod(gains[0].reshape(len(cells), -1).argmax(axis=1), self._sectors)
        turns = cells % self._sectors - best_sector
        rotation = np.exp(2j * np.pi * turns / self._sectors)
        origins = self._torus.points[cells // self._sectors] - _AROUND[best_site] * rotation
        sites = self._torus.site_at(origins[:, None] + _AROUND * rotation[:, None])
        sectors = (np.arange(self._sectors) + turns[:, None, None]) % self._sectors
        points_m = self._spacing_m * (origins + points * rotation)
        return _links(points_m, sites[..., None] * self._sectors + sectors, gains)

    def at(self, points_m: Array, generator: np.random.Generator) -> Links:
        homes = nearest_grid_points(points_m / self._spacing_m)
        cells = self._torus.site_at(homes[:, None] + _AROUND)[..., None] * self._sectors + np.arange(self._sectors)
        return _links(points_m, cells, self._gains(points_m / self._spacing_m - homes, generator))

    def _gains(self, points: Array, generator: np.random.Generator) -> Floats:
        apart_m = self._spacing_m * (points[:, None] - _AROUND)
        return self._propagation.draw(apart_m, self._sector_bearings_deg, generator)


class SiteList:
    """Sites anywhere. Each has a hexagon, as wide as the mean distance to its three nearest neighbours.

    A cell's UEs stand in the hexagons of the `reach` sites nearest to it, its own included.
    """

    def __init__(self, sites: Sites, sectors: int, spacing_m: float, propagation: Propagation, reach: int) -> None:
        self._sites_m, self._propagation, count = np.array(sites.points_m), propagation, len(sites.points_m)
        self._owners, self.bearings_deg = np.array(sites.antenna_sites), 90 - np.array(sites.azimuths_deg)
        if not len(self._owners):
            self._owners = np.arange(count).repeat(sectors)
            self.bearings_deg = np.tile(np.arange(sectors) * 360.0 / sectors if sectors > 1 else [math.nan], count)
        self.points_m = self._sites_m[self._owners]
        self._cells = np.full((count, np.bincount(self._owners).max()), -1)
        for cell, site in enumerate(self._owners):
            self._cells[site, (self._cells[site] < 0).argmax()] = cell
        apart_m = np.abs(self._sites_m[:, None] - self._sites_m)
        self._near, self._reach = np.argsort(apart_m, axis=1, kind="stable")[:, :HEARD_SITES], min(reach, count)
        self._widths_m = np.sort(apart_m, axis=1)[:, 1:4].mean(axis=1) if count > 1 else np.array([spacing_m])

    def served_by(self, cells: Ints, generator: np.random.Generator) -> Links:
        """UEs are dropped until every cell has enough."""
        links, missing = self.at(self.points_m[cells], generator), np.argsort(cells, kind="stable")
        for _ in range(_MOST_ROUNDS):
            wanting = self._owners[generator.choice(cells[missing], 4 * len(missing) + 100)]
            homes = self._near[wanting, generator.integers(self._reach, size=len(wanting))]
            points_m = self._widths_m[homes] * as_points(points_in_hexagon(len(homes), 1.0, 0.0, generator))
            found = self.at((self._sites_m[homes] + points_m)[abs(points_m) >= self._least_m(homes)], generator)
            best, wanted = found.strongest(), cells[missing]
            order = np.argsort(best, kind="stable")
            # The nth UE that a cell lacks is the nth that was found for it.
            place = np.searchsorted(best[order], wanted) + np.arange(len(wanted)) - np.searchsorted(wanted, wanted)
            filled = place < np.searchsorted(best[order], wanted, "right")
            links.put(missing[filled], found.take(order[place[filled]]))
            if not len(missing := missing[~filled]):
                return links
        raise InputError(f"Cell {cells[missing[0]] + 1} is nowhere the strongest. Check its position and its azimuth.")

    def at(self, points_m: Array, generator: np.random.Generator) -> Links:
        near = self._near[np.abs(points_m[:, None] - self._sites_m).argmin(axis=1)]
        cells = self._cells[near]
        bearings_deg = np.nan_to_num(self.bearings_deg)[cells]
        gains = self._propagation.draw(points_m[:, None] - self._sites_m[near], bearings_deg, generator)
        return _links(points_m, np.maximum(cells, 0), gains * (cells >= 0))

    def _least_m(self, sites: Ints) -> Floats:
        return np.asarray(np.minimum(self._propagation.least_distance_m, self._widths_m[sites] / 3))
