"""Tuning `static`, `tuned` and `tuned-plus`. Each gives way to the plainer rule in it, if that does better."""

import dataclasses
import functools
import re
from typing import NamedTuple

import numpy as np

from bandwise.contract.method import Model
from bandwise.core.arrays import Floats, Ints
from bandwise.core.errors import InputError, suggest
from bandwise.problems.slicing.control.rules import Fixed, Tuned, linear_forecast
from bandwise.problems.slicing.control.signals import NEED
from bandwise.problems.slicing.fitting.lines import Needs, fit_line, label_cost
from bandwise.problems.slicing.fitting.stamp import stamp
from bandwise.problems.slicing.fitting.trials import played_cost
from bandwise.problems.slicing.hindsight import climb
from bandwise.problems.slicing.scenario import SlicingScenario

_TRIALS = 16


def _labels_tell_all(scenario: SlicingScenario) -> bool:
    """Whether labels alone say how a rule would do behind walls. Otherwise its own decisions change them."""
    return scenario.objective == "sla" and (
        scenario.lends or (scenario.isolated and scenario.control.observations != "standard")
    )


def best_walls(scenario: SlicingScenario, known: Needs | None, seed: int) -> Ints:
    """The fixed walls that do best on training traffic."""
    shares = scenario.shares
    starts, size = [shares.repair(np.ones(len(scenario.slices)))], max(shares.total // 12, 1)
    if known:

        def missed(split: Ints) -> float:
            return float(known.weights @ (scenario.share_prbs[split] < known.prbs).any(axis=1))

        fitted = shares.repair(fit_line(scenario, known.signals[..., NEED], known, seed, sloped=False)[0])
        starts.insert(0, climb([fitted, *starts], missed, shares, size))
        if not scenario.borrowing:
            return starts[0]
    return climb(starts, lambda each: played_cost(scenario, lambda: Fixed(each), seed), shares, size)


def named_split(scenario: SlicingScenario, text: str) -> Ints:
    """The split, and perhaps the caps, after the colon of `static:`."""
    example = "static:" + ",".join(f"{name}=N" for name in scenario.slices)
    given = {name.strip(): count.strip() for name, _, count in (part.rpartition("=") for part in text.split(","))}
    for name in given:
        if name and name not in scenario.slices:
            raise InputError(f'static:{text}: there is no slice "{name}". {suggest(name, scenario.slices)}')
    if set(given) != set(scenario.slices) or not all(
        re.fullmatch(r"\d{1,8}(-\d{1,8})?", each) for each in given.values()
    ):
        raise InputError(f"static:{text} must give each slice a whole number, or FLOOR-CAP. Write {example}.")
    floors, _, caps = zip(*(given[name].partition("-") for name in scenario.slices), strict=True)
    shares = dataclasses.replace(scenario.shares, caps=scenario.caps if any(caps) else None)
    split = np.array([*map(int, floors), *(int(cap or most) for cap, most in zip(caps, scenario.caps, strict=True))])[
        : shares.size
    ]
    if fault := shares.fault(split, np.ones(len(split), bool)):
        raise InputError(f"static:{text} is infeasible: {fault}.")
    return split


class _Rule(NamedTuple):
    line: Floats
    forecast: Floats | None = None


def best_line(scenario: SlicingScenario, known: Needs | None, split: Ints, seed: int) -> Floats:
    """`tuned`'s a and w for each slice."""
    rules = [_Rule(np.stack([split, 0.0 * split]))]
    if known:
        rules.insert(0, _Rule(fit_line(scenario, known.signals[..., NEED], known, seed)))
    return _best(scenario, known, rules, seed).line


def fit_tuned_plus(scenario: SlicingScenario, known: Needs, plain_line: Floats, seed: int) -> Model:
    """A line in a forecast of the need."""
    signals, prbs, _ = known
    forecast = np.zeros((prbs.shape[1], signals.shape[-1] + 1))
    for number, row in enumerate(forecast):
        feasible = prbs[:, number] <= 2 * scenario.cell.total_prbs
        inputs = np.column_stack([signals[feasible, number], np.ones(feasible.sum())])
        # Errors grow with the need, so each step is weighed by its inverse.
        weights = 1 / (signals[feasible, number, NEED] + 2)
        row[:] = np.linalg.lstsq(inputs * weights[:, None], prbs[feasible, number] * weights)[0]
    line = fit_line(scenario, linear_forecast(forecast, signals), known, seed)
    last_need = np.tile(np.arange(forecast.shape[1]) == NEED, (len(forecast), 1)).astype(np.float64)
    rules = [_Rule(line, forecast), _Rule(plain_line, last_need)]
    return Model(_best(scenario, known, rules, seed)._asdict(), stamp(scenario))


def _best(scenario: SlicingScenario, known: Needs | None, rules: list[_Rule], seed: int) -> _Rule:
    """The best of some rules by the labels or, where those do not tell all, by play, which then refines it."""
    if known and _labels_tell_all(scenario):

        def missed(rule: _Rule) -> float:
            needs = known.signals[..., NEED] if rule.forecast is None else linear_forecast(rule.forecast, known.signals)
            return float(label_cost(scenario, needs, known)(rule.line[None])[0])

        return min(rules, key=missed)

    def cost(rule: _Rule) -> float:
        return played_cost(scenario, functools.partial(Tuned, scenario.shares, *rule), seed)

    least, (line, forecast) = min(((cost(rule), rule) for rule in rules), key=lambda pair: pair[0])
    # One coefficient moves at a time, by steps that shrink.
    moves = [(row, number) for row in range(2) for number in range(line.shape[1])]
    sizes = np.array([np.abs(line[0]).mean() + line[1].mean() * 4, line[1].mean() + 0.1]) / 3
    trials, turn = 0, 0
    while trials < _TRIALS:
        row, number = moves[turn % len(moves)]
        for sign in (1, -1):
            trial = line.copy()
            trial[row, number] += sign * sizes[row] / 3 ** (turn // len(moves))
            trials += 1
            if (found := cost(_Rule(trial, forecast))) < least:
                line, least = trial, found
                break
        turn += 1
    return _Rule(line, forecast)
