"""Fitting where slices lend. Labels hold only behind walls, so a fixed number of trials has the last word."""

import dataclasses
from collections.abc import Callable, Mapping

import numpy as np

from bandwise.contract.actions import Shares
from bandwise.contract.outcome import Outcome
from bandwise.core.arrays import Array, Floats, Ints
from bandwise.problems.slicing.control.protection import Protected, floor_shares
from bandwise.problems.slicing.control.rules import Controller, Fixed
from bandwise.problems.slicing.fitting.trials import cost_of, played
from bandwise.problems.slicing.hindsight import toward
from bandwise.problems.slicing.scenario import SlicingScenario

_POWERS = (1.5, 0.5, 0.0)
_MOVES = 4
_EFFORT = 0.6
_NARROW_HEADROOM = 50
_CLEAR = 1.5  # standard errors


def best_minimums(
    scenario: SlicingScenario, walls: Ints, floor_prbs: Ints, seed: int, effort: float = _EFFORT
) -> tuple[Ints, Floats]:
    """The best fixed minimums that keep the floors, and their SLA violations in each episode of a trial.

    An unused minimum costs nothing, so the first trials shift the best walls toward short deadlines. Later ones move
    shares to the slices that fail most. Where a minimum can act as a maximum, the last take it away.
    """
    shares, tried = _above(floor_prbs, scenario), dict[tuple[int, ...], tuple[float, float, list[Outcome]]]()

    def attempt(split: Ints) -> None:
        if (key := tuple(split.tolist())) not in tried:
            outcomes = played(scenario, lambda: Fixed(split), seed, effort)
            tried[key] = cost_of(scenario, outcomes), float(_totals(outcomes, "loss").sum()), outcomes

    def best() -> tuple[int, ...]:
        return min(tried, key=lambda each: tried[each][:2])

    deadlines = np.array([scenario.deadline_slots(each) for each in scenario.slices.values()], np.float64)
    for power in _POWERS:
        attempt(shares.repair(walls * deadlines**-power))
    size = max(shares.total / 8, 1.0)
    for _ in range(_MOVES):
        start = best()
        failures = np.array([_totals(tried[start][2], f"sla_miss.{name}").sum() for name in shares.parts])
        attempt(toward(np.array(start), failures, size, shares) if failures.any() else np.array(start))
        size /= 2 if best() == start else 1
    own, kept = list(scenario.slices.values()), best()
    for number in sorted(np.flatnonzero(scenario.shares.least == 0), key=lambda each: own[each].users):
        others = np.array(kept) * (np.arange(len(own)) != number)
        if scenario.capped_by_minimum(own[number]) and others.any():
            attempt(split := _with_minimums(others, floor_prbs, scenario))
            kept = tuple(split.tolist()) if tried[tuple(split.tolist())][0] < tried[kept][0] else kept
    return np.array(kept), _totals(tried[kept][2], "sla_miss")


def tilt_of(minimums: tuple[Ints, Floats], walls: Ints) -> Floats:
    """What turns shares that were fitted for walls into minimums."""
    return np.where(minimums[0] > 0, (minimums[0] + 0.01) / (walls + 0.01), 0.0)


def tilted(scenario: SlicingScenario, walls: Ints, tilt: Floats, floor_prbs: Ints) -> Ints:
    """The best walls of a cell as minimums, by the tilt that was found on a cell of this or a nearby width."""
    return _with_minimums((walls + 0.01) * tilt, floor_prbs, scenario)


def adaptive_weight(
    scenario: SlicingScenario, inner: Callable[[], Controller], arrays: Mapping[str, Array], plain: Floats, seed: int
) -> float:
    """A controller's weight beside the fixed minimums, which had the violations `plain`.

    Where lending is free there is little to win, so the controller must clearly beat them. Where a narrow headroom
    limits it, they must clearly beat the controller.
    """
    doubt = -_CLEAR if scenario.quotas and scenario.quotas.headroom < _NARROW_HEADROOM else _CLEAR

    def cost(weight: float) -> float:
        mixed = {**arrays, "weight": np.array(weight)}
        outcomes = played(
            scenario, lambda: Protected(inner(), mixed, scenario.shares, scenario.share_prbs), seed, _EFFORT
        )
        changes = _totals(outcomes, "sla_miss") - plain
        return float(changes.mean() + doubt * (changes.std() / len(changes) ** 0.5 + 1e-9))

    if doubt < 0:
        return next((weight for weight in (1.0, 0.5) if cost(weight) < 0), 0.0)
    if not plain.any() or (half := cost(0.5)) >= 0:
        return 0.0
    return 1.0 if cost(1.0) < half else 0.5


def _above(floor_prbs: Ints, scenario: SlicingScenario) -> Shares:
    return dataclasses.replace(scenario.shares, least=floor_shares(floor_prbs, scenario.shares, scenario.share_prbs))


def _with_minimums(weights: Floats, floor_prbs: Ints, scenario: SlicingScenario) -> Ints:
    """A slice of no weight gives up a floor that was only found."""
    return _above(floor_prbs * (weights > 0), scenario).repair(weights)


def _totals(outcomes: list[Outcome], metric: str) -> Floats:
    return np.array([each.weight * each.tallies[metric].total for each in outcomes])
