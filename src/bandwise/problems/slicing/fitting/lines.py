"""A global search for the rule `share ~ a + w x need` that would have missed the fewest labelled steps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bandwise.compiled.jit import kernel
from bandwise.core.arrays import Floats, Ints
from bandwise.problems.slicing.scenario import SlicingScenario

ENDLESS = 10**6
_MOST_STEPS = 20_000
_MOST_SLOPE = 6.0


class Needs(NamedTuple):
    """Labelled steps for tuning rules."""

    signals: Floats  # [step, slice, signal]
    prbs: Ints  # [step, slice]: the least that were enough; `ENDLESS` where none were
    weights: Floats  # [step], with a mean of 1


@kernel
def _miss_shares(
    lines: Floats, needs: Floats, wanted: Floats, weights: Floats, scratch: Floats, misses: Floats
) -> None:
    """For each of `lines` [line, (a, w), slice], the weight of the steps in which a slice gets less than `wanted`.

    A share within a PRB of enough counts in part, as rounding may go either way. That also leaves the
    search a slope to follow. `needs` is [slice, step]. So is `wanted`, which holds the least PRBs minus one,
    and has a last row for the PRBs in the cell.
    """
    total, worst = scratch[0], scratch[1]
    for line in range(len(lines)):
        for step in range(len(total)):
            total[step], worst[step] = 1e-9, 1.0
        for number in range(len(needs)):
            a, w = lines[line, 0, number], lines[line, 1, number]
            for step in range(len(total)):
                total[step] += max(a + w * needs[number, step], np.float32(0))
        for step in range(len(total)):
            total[step] = wanted[-1, step] / total[step]
        for number in range(len(needs)):
            a, w = lines[line, 0, number], lines[line, 1, number]
            for step in range(len(total)):
                spare = max(a + w * needs[number, step], np.float32(0)) * total[step] - wanted[number, step]
                worst[step] = min(worst[step], spare)
        passed = 0
        for step in range(len(total)):
            passed += np.int32(max(worst[step], np.float32(0)) * weights[step] * np.float32(1024))  # type: ignore[assignment]
        misses[line] = 1 - passed / (1024 * len(total))


def label_cost(scenario: SlicingScenario, needs: Floats, known: Needs) -> Callable[[Floats], Floats]:
    """The share of steps that each of some lines [line, (a, w), slice] misses, when it reads `needs` [step, slice]."""
    costs = [(pool, _cost(scenario.cell.total_prbs, a, b)) for pool, a, b in _by_direction(scenario, needs, known)]
    return lambda lines: np.sum([cost(lines[..., pool]) for pool, cost in costs], axis=0)


def _by_direction(scenario: SlicingScenario, needs: Floats, known: Needs) -> list[tuple[Ints, Floats, Needs]]:
    return [(pool, needs[:, pool], known._replace(prbs=known.prbs[:, pool])) for pool in scenario.shares.every_pool]


def _cost(total: int, needs: Floats, known: Needs) -> Callable[[Floats], Floats]:
    stride = -(-len(needs) // _MOST_STEPS)
    columns = np.ascontiguousarray(needs[::stride].T, np.float32)
    wanted = np.vstack([known.prbs[::stride].T - 1, np.full(columns.shape[1], total)]).astype(np.float32, order="C")
    weights = (known.weights[::stride] / known.weights[::stride].mean()).astype(np.float32)
    scratch = np.zeros((2, columns.shape[1]), np.float32)

    def cost(lines: Floats) -> Floats:
        misses = np.zeros(len(lines))
        _miss_shares(np.ascontiguousarray(lines, np.float32), columns, wanted, weights, scratch, misses)
        return misses

    return cost


def fit_line(scenario: SlicingScenario, needs: Floats, known: Needs, seed: int, sloped: bool = True) -> Floats:
    """The best [(a, w), slice] by differential evolution, for a rule that reads `needs` [step, slice]."""
    line = np.zeros((2, needs.shape[1]))
    for pool, own_needs, own in _by_direction(scenario, needs, known):
        line[:, pool] = _fit(scenario.cell.total_prbs, own_needs, own, seed, sloped)
    return line


def _fit(total: int, needs: Floats, known: Needs, seed: int, sloped: bool) -> Floats:
    from scipy.optimize import differential_evolution

    slices, cost = needs.shape[1], _cost(total, needs, known)
    # The search starts from shares in proportion to a high quantile of each slice's labels.
    typical = np.quantile(np.minimum(known.prbs, total), 0.9, axis=0)
    slope = np.minimum(typical / (np.quantile(needs, 0.9, axis=0) + 1e-9), _MOST_SLOPE)
    start = np.concatenate([typical / 3, slope * 2 / 3] if sloped else [typical, 0 * slope])
    bounds = [(-total / 8 * sloped, total + 1)] * slices + [(0, _MOST_SLOPE * sloped)] * slices
    found = differential_evolution(
        lambda population: cost(population.T.reshape(-1, 2, slices)),
        bounds,
        x0=start,
        maxiter=150,
        popsize=10,
        tol=1e-3,
        rng=seed,
        polish=False,
        vectorized=True,
        updating="deferred",
    )
    line: Floats = found.x.reshape(2, slices)
    return line
