"""Where sites and UEs stand. Positions are [..., 2] arrays of east and north, in metres."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Array, Floats, Ints
from bandwise.core.errors import InputError

_MOST_REDRAWS = 2000
_SIXTHS = np.exp(1j * np.pi / 3 * np.arange(6))


def as_points(positions_m: Floats) -> Array:
    """Positions as complex numbers, east + j north."""
    return np.asarray(positions_m @ np.array([1, 1j]))


def as_positions(points: Array) -> Floats:
    """The inverse of `as_points`."""
    return np.stack([points.real, points.imag], axis=-1)


def hexagonal_site_count(rings: int) -> int:
    """1, 7, 19, 37, ... sites."""
    return 1 + 3 * rings * (rings + 1)


def hexagonal_sites(rings: int, spacing_m: float) -> Floats:
    """Sites [site, 2] of a hexagonal grid: the centre, then each ring anticlockwise from the east."""
    points = [0j] + [
        ring * _SIXTHS[side] + along * _SIXTHS[(side + 2) % 6]
        for ring in range(1, rings + 1)
        for side in range(6)
        for along in range(ring)
    ]
    return as_positions(spacing_m * np.array(points))


def wrap_shifts(rings: int, spacing_m: float) -> Floats:
    """Offsets [7, 2] of a hexagonal layout itself and of the six copies that tile the plane around it."""
    first = spacing_m * (rings + 1 + rings * _SIXTHS[1])
    return as_positions(np.concatenate([[0j], first * _SIXTHS]))


class Torus:
    """Any number of sites, which repeat to fill an endless hexagonal grid of unit spacing.

    Of all the ways to repeat them, it takes that in which a site is farthest from its copies. For 7, 19, 37, ... sites
    that is the usual wrap-around. Sites are numbered from the centre outwards.
    """

    def __init__(self, sites: int) -> None:
        grid = as_points(hexagonal_sites(math.isqrt(sites) + 1, 1.0))
        grid = grid[np.argsort(np.abs(grid).round(6), kind="stable")]
        # Copies lie `length` sites along a row, and `sites / length` rows up and `skew` sites along.
        ways = [
            (sites, length, skew) for length in range(1, sites + 1) if sites % length == 0 for skew in range(length)
        ]
        steps = _steps(grid)
        self._way = max(ways, key=lambda way: np.abs(grid[1:][_place(*steps, *way)[1:] == 0]).min(initial=np.inf))
        first = np.unique(_place(*steps, *self._way), return_index=True)[1]
        self.points = grid[np.sort(first)]
        self._numbers = np.argsort(np.argsort(first))

    def site_at(self, points: Array) -> Ints:
        """The site that stands at each of some points of the grid."""
        return np.asarray(self._numbers[_place(*_steps(points), *self._way)])


def _steps(points: Array) -> tuple[Ints, Ints]:
    """Points of the grid as steps east, and steps at 60 degrees to that."""
    rows = np.rint(points.imag / _SIXTHS[1].imag)
    return np.rint(points.real - rows / 2).astype(np.int64), rows.astype(np.int64)


def _place(along: Ints, rows: Ints, sites: int, length: int, skew: int) -> Ints:
    copies, row = np.divmod(rows, sites // length)
    return np.asarray(row * length + (along - copies * skew) % length)


def nearest_grid_points(points: Array) -> Array:
    """The nearest site of the endless grid of unit spacing."""
    along, rows = _steps(points)
    around = (along + rows * _SIXTHS[1])[:, None] + np.append(0, _SIXTHS)
    return np.asarray(around[np.arange(len(points)), np.abs(around - points[:, None]).argmin(axis=1)])


def ground_distances(points: Floats, sites: Floats, shifts: Floats | None = None) -> Floats:
    """Distances [..., site] from `points` [..., 2]. With `wrap_shifts`, each is to the site's nearest copy."""
    squared = np.inf
    for copy in [sites] if shifts is None else sites + shifts[:, None]:
        squared = np.minimum(squared, (points[..., :1] - copy[:, 0]) ** 2 + (points[..., 1:] - copy[:, 1]) ** 2)
    return np.asarray(np.sqrt(squared))


def points_in_hexagon(count: int, spacing_m: float, least_m: float, generator: np.random.Generator) -> Floats:
    """Points [count, 2] uniform in the cell of a site at the origin, none nearer to it than `least_m`."""
    if least_m > spacing_m / 2:
        raise InputError(f"UEs cannot stay {least_m:g} m from sites {spacing_m:g} m apart. Increase the spacing.")
    corners = spacing_m / np.sqrt(3) * np.exp(1j * np.pi / 6) * _SIXTHS
    points = np.zeros(count, complex)
    todo = np.arange(count)
    while len(todo):
        # A hexagon is three rhombuses, each spanned by two corners a third of a turn apart.
        rhombus = 2 * generator.integers(3, size=len(todo))
        first, second = generator.random((2, len(todo)))
        points[todo] = first * corners[rhombus] + second * corners[(rhombus + 2) % 6]
        todo = todo[np.abs(points[todo]) < least_m]
    return as_positions(points)


class Ues(NamedTuple):
    """UEs for each of which its own site is the strongest."""

    positions_m: Floats  # [UE, 2]
    gains: Floats  # [UE, site], in the caller's unit


def drop_ues(
    sites: Floats,
    homes: Ints,
    spacing_m: float | Floats,
    least_m: float,
    gains_at: Callable[[Floats], Floats],
    generator: np.random.Generator,
) -> Ues:
    """One UE in the hexagon of each site in `homes`, redrawn until that site is the strongest.

    `gains_at` turns positions [UE, 2] into gains [UE, site], linear or in dB, and may draw shadowing.
    `spacing_m` is the width of every hexagon, or of each site's.
    """
    widths_m = np.broadcast_to(spacing_m, len(sites))
    ues = Ues(np.zeros((len(homes), 2)), np.zeros((len(homes), len(sites))))
    todo = np.arange(len(homes))
    for _ in range(_MOST_REDRAWS):
        if not len(todo):
            return ues
        positions = sites[homes[todo]]
        for width_m in np.unique(widths_m[homes[todo]]):
            alike = widths_m[homes[todo]] == width_m
            positions[alike] += points_in_hexagon(int(alike.sum()), width_m, least_m, generator)
        gains = gains_at(positions)
        ues.positions_m[todo], ues.gains[todo] = positions, gains
        todo = todo[gains.argmax(axis=1) != homes[todo]]
    raise InputError(f"Site {homes[todo[0]] + 1} is nowhere the strongest. Move it away from its neighbours.")
