"""Fitting where slices lend. Labels hold only behind walls, so a fixed number of trials has the last word."""

from collections.abc import Callable

import numpy as np

from bandwise.contract.actions import Shares
from bandwise.core.arrays import Array, Floats, Ints
from bandwise.problems.slicing.control.protection import Protected, floor_shares
from bandwise.problems.slicing.control.rules import Controller, Fixed
from bandwise.problems.slicing.fitting.trials import cost_of, played
from bandwise.problems.slicing.hindsight import toward
from bandwise.problems.slicing.scenario import SlicingScenario

_TILTS = (0.0, 0.5, 1.5)
_MOVES = 5
_WEIGHTS = (1.0, 0.5)
_NARROW_HEADROOM = 50
_CLEAR = 1.5  # standard errors


def best_minimums(scenario: SlicingScenario, walls: Ints, floor_prbs: Ints, seed: int) -> Ints:
    """The best fixed minimums that keep the floors, starting from the best walls.

    An unused minimum costs nothing, so the first trials favour short deadlines. Later ones move shares to the slices
    that fail most.
    """
    shares = scenario.shares
    shares = Shares(shares.parts, shares.total, floor_shares(floor_prbs, shares, scenario.share_prbs), shares.most)
    deadlines = np.array([scenario.deadline_slots(each) for each in scenario.slices.values()], np.float64)
    starts = {tuple(shares.repair(walls * deadlines**-tilt).tolist()) for tilt in _TILTS}
    if shares.least.sum() == shares.total:
        return shares.least
    tried: dict[tuple[int, ...], tuple[float, Floats]] = {}

    def attempt(split: tuple[int, ...]) -> None:
        if split not in tried:
            outcomes = played(scenario, lambda: Fixed(np.array(split)), seed)
            failures = [
                sum(each.weight * each.tallies[f"sla_miss.{name}"].total for each in outcomes) for name in shares.parts
            ]
            tried[split] = cost_of(scenario, outcomes), np.array(failures)

    for split in sorted(starts):
        attempt(split)
    size = max(shares.total / 8, 1.0)
    for _ in range(_MOVES):
        best = min(tried, key=lambda each: tried[each][0])
        attempt(moved := tuple(toward(np.array(best), tried[best][1], size, shares).tolist()))
        size /= 1 if tried[moved][0] < tried[best][0] else 2
    return np.array(min(tried, key=lambda each: tried[each][0]))


def with_fixed_part(
    scenario: SlicingScenario,
    inner: Callable[[], Controller],
    limits: dict[str, Array],
    walls: Ints,
    fixed: Ints,
    seed: int,
) -> dict[str, Array]:
    """`limits`, and a controller's weight beside the fixed minimums.

    Where lending is free there is little to win, so the controller must clearly beat them. Where a narrow headroom
    limits it, they must clearly beat the controller.
    """
    doubt = -_CLEAR if scenario.quotas and scenario.quotas.headroom < _NARROW_HEADROOM else _CLEAR
    # The controller was fitted for walls, so its shares are corrected as the best walls had to be.
    limits = limits | {"fixed": fixed, "tilt": fixed / np.maximum(walls, 1)}

    def violations(weight: float) -> Floats:
        arrays = limits | {"weight": np.array(weight)}
        outcomes = played(
            scenario,
            lambda: Protected(inner(), arrays, scenario.shares, scenario.share_prbs) if weight else Fixed(fixed),
            seed,
        )
        return np.array([each.weight * each.tallies["sla_miss"].total for each in outcomes])

    plain = violations(0.0)
    changes = {weight: violations(weight) - plain for weight in _WEIGHTS}
    worst = {0.0: 0.0} | {
        weight: each.mean() + doubt * (1e-9 + each.std() / len(each) ** 0.5) for weight, each in changes.items()
    }
    return limits | {"weight": np.array(min(worst, key=worst.__getitem__))}
