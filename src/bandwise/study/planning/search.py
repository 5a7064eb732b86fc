"""Finding where a falling curve of failures crosses a goal, from few costly and noisy points."""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Floats
from bandwise.evaluate.statistics import Estimate

_USUAL_SLOPE = -5.0  # of the log odds of failure against log capacity; it only steers the first move
_LONGEST_MOVE = math.log(2)
_NEARBY = 0.45
_SPREAD = 0.1


class Grid(NamedTuple):
    """The settings that are searched, numbered so that a higher point has more PRBs or less traffic."""

    lowest: int
    start: int
    highest: int
    log_capacity: Callable[[int], float]
    """The logarithm of capacity over traffic, up to a constant."""
    point_at: Callable[[float], float]
    """The inverse of `log_capacity`."""

    def nearest(self, log_capacity: float, lowest: int, highest: int) -> int:
        """The first point that is at least this easy, within limits."""
        return min(max(math.ceil(self.point_at(log_capacity) - 1e-9), lowest), highest)


def _log_odds(share: float) -> float:
    return math.log((share + 1e-9) / (1 - share + 1e-9))


def _gap(share: float, goal: float) -> float:
    return _log_odds(min(max(share, goal / 30), 0.99)) - _log_odds(goal)


def first_guess(grid: Grid, share: float, goal: float) -> int:
    """Where the goal would be met on a usual curve, given the failures at the grid's start."""
    return grid.nearest(grid.log_capacity(grid.start) - _gap(share, goal) / _USUAL_SLOPE, grid.lowest, grid.highest)


def find_point(failures: Callable[[int], float], grid: Grid, goal: float) -> int | None:
    """A point that meets the goal while the one below does not, or None if even the highest fails.

    Each try is at the crossing of the line through the two nearest points, on scales where curves are straight.
    """
    failing, passing = grid.lowest - 1, grid.highest + 1
    gaps: dict[int, float] = {}
    point = grid.start
    while passing - failing > 1:
        share = failures(point)
        gaps[point] = _gap(share, goal)
        failing, passing = (point, passing) if share > goal else (failing, point)
        here = grid.log_capacity(point)
        if failing in gaps and passing in gaps:
            low, high = grid.log_capacity(failing), grid.log_capacity(passing)
            # Interpolation can creep along a bent curve, so a long search turns to halving.
            along = gaps[failing] / (gaps[failing] - gaps[passing] + 1e-12) if len(gaps) < 7 else 0.5
            aim = low + (high - low) * along
        else:
            move = -gaps[point] / _USUAL_SLOPE * 1.5 ** (len(gaps) - 1)
            aim = here + min(max(move, -_LONGEST_MOVE), _LONGEST_MOVE)
        point = grid.nearest(aim, failing + 1, passing - 1)
    return passing if passing <= grid.highest else None


def find_end(
    test: Callable[[int], Estimate], tried: Mapping[int, Estimate], grid: Grid, goal: float, found: int, side: int
) -> int:
    """One end of the answer's interval: where the failures' own interval lets go of the goal.

    Above the answer (`side` 1) that is the first point that clearly passes, and below it the last that does not clearly
    fail. `test` adds to `tried`. Between two tried points, the end is read off the line through them.
    """
    limit = grid.highest if side > 0 else grid.lowest

    def doubt(point: int) -> float:
        """In log odds, how far the interval reaches past the goal. It is clear at 0 and under."""
        end = tried[point].high if side > 0 else tried[point].low
        return side * (_log_odds(min(max(end, goal / 30), 1 - (1 - goal) / 30)) - _log_odds(goal))

    for stride in itertools.count():
        # Points count outward from the answer. Any that is in doubt puts the end beyond it.
        outward = sorted((point for point in tried if side * (point - found) >= 0), key=lambda point: side * point)
        inner = next((point for point in reversed(outward) if not doubt(point) <= 0), None)
        if inner is None:
            return found
        here = grid.log_capacity(inner)
        if inner != outward[-1]:
            outer = outward[outward.index(inner) + 1]
            along = np.nan_to_num(doubt(inner) / (doubt(inner) - doubt(outer)), nan=1.0)
            crossing = grid.nearest(here + (grid.log_capacity(outer) - here) * along, grid.lowest, grid.highest)
            return max(crossing, inner + 1) if side > 0 else min(crossing, inner)
        # With no failure left to remove, only a longer test could clear the doubt.
        if inner == limit or not (tried[inner].mean > 0 if side > 0 else tried[inner].mean < 1):
            break
        move = min(max(1.5 * doubt(inner) / -_USUAL_SLOPE, _SPREAD) * 2**stride, _LONGEST_MOVE)
        bounds = (inner + 1, limit) if side > 0 else (limit, inner - 1)
        test(grid.nearest(here + side * move, *bounds))
    return limit


def local_slope(tallies: Mapping[int, Floats], found: int, grid: Grid) -> float:
    """How fast log failures fall with log capacity near the answer, weighing each point by its events."""
    near = [
        point
        for point in tallies
        if abs(grid.log_capacity(point) - grid.log_capacity(found)) <= _NEARBY or point == found - 1
    ]
    events, trials = np.array([tallies[point].sum(axis=(0, 1)) for point in near]).T
    if np.count_nonzero(events) < 2:
        return math.nan
    weights = np.sqrt(np.minimum(events, np.median(events[events > 0])))
    slope = np.polyfit([grid.log_capacity(point) for point in near], np.log((events + 0.5) / trials), 1, w=weights)[0]
    return float(slope) if slope < 0 else math.nan
