"""Tuning `static`, `tuned` and `tuned-plus`. Each gives way to the plainer rule in it, if that does better."""

import functools
from typing import NamedTuple

import numpy as np

from bandwise.contract.method import Fitting, Model
from bandwise.core.arrays import Floats, Ints
from bandwise.core.errors import InputError, suggest
from bandwise.core.memo import shared
from bandwise.problems.slicing.control.rules import Fixed, Tuned, linear_forecast
from bandwise.problems.slicing.control.signals import NEED
from bandwise.problems.slicing.fitting.labels import labels_for
from bandwise.problems.slicing.fitting.lines import fit_line, label_cost
from bandwise.problems.slicing.fitting.stamp import stamp
from bandwise.problems.slicing.fitting.trials import played_cost
from bandwise.problems.slicing.hindsight import climb
from bandwise.problems.slicing.scenario import SlicingScenario

_TRIALS = 16


def _labels_tell_all(scenario: SlicingScenario) -> bool:
    """Whether labels alone say how a rule would do. Otherwise its own decisions change them, so it is played."""
    return scenario.isolated and scenario.control.observations != "standard"


@shared(8)
def best_static_split(scenario: SlicingScenario, seed: int) -> Ints:
    """The fixed split that does best on training traffic."""
    shares = scenario.shares
    starts, size = [shares.repair(np.ones(len(scenario.slices)))], max(shares.total // 12, 1)
    if scenario.objective == "sla":
        known = labels_for(scenario, seed).of_usual_traffic()

        def missed(split: Ints) -> float:
            return float(known.weights @ (scenario.share_prbs[split] < known.blocks).any(axis=1))

        fitted = shares.repair(fit_line(scenario, known.signals[..., NEED], known, seed, sloped=False)[0])
        starts.insert(0, climb([fitted, *starts], missed, shares, size))
        if scenario.isolated:
            return starts[0]
    return climb(starts, lambda each: played_cost(scenario, lambda: Fixed(each), seed), shares, size)


def fit_static(scenario: SlicingScenario, fitting: Fitting) -> Model:
    """The split named after the colon, or else the best one."""
    split = _named_split(scenario, fitting.argument) if fitting.argument else best_static_split(scenario, fitting.seed)
    return Model({"split": split}, stamp(scenario))


def _named_split(scenario: SlicingScenario, text: str) -> Ints:
    example = "static:" + ",".join(f"{name}=N" for name in scenario.slices)
    given = {name.strip(): count.strip() for name, _, count in (part.rpartition("=") for part in text.split(","))}
    for name in given:
        if name and name not in scenario.slices:
            raise InputError(f'static:{text}: there is no slice "{name}". {suggest(name, scenario.slices)}')
    if set(given) != set(scenario.slices) or not all(count.isdecimal() and len(count) < 9 for count in given.values()):
        raise InputError(f"static:{text} must give each slice a whole number. Write {example}.")
    split = np.array([int(given[name]) for name in scenario.slices])
    if fault := scenario.shares.fault(split, np.ones(len(split), bool)):
        raise InputError(f"static:{text} is infeasible: {fault}.")
    return split


class _Rule(NamedTuple):
    line: Floats
    forecast: Floats | None = None


@shared(8)
def best_line(scenario: SlicingScenario, seed: int) -> Floats:
    """`tuned`'s a and w for each slice."""
    split = best_static_split(scenario, seed)
    rules = [_Rule(np.stack([split, 0.0 * split]))]
    if scenario.objective == "sla":
        known = labels_for(scenario, seed).of_usual_traffic()
        rules.insert(0, _Rule(fit_line(scenario, known.signals[..., NEED], known, seed)))
    return _best(scenario, rules, seed).line


def fit_tuned(scenario: SlicingScenario, fitting: Fitting) -> Model:
    """Shares follow a + w x the last step's need."""
    return Model({"line": best_line(scenario, fitting.seed)}, stamp(scenario))


def fit_tuned_plus(scenario: SlicingScenario, fitting: Fitting) -> Model:
    """The same rule, on a least-squares forecast from every signal that `demand-model` sees."""
    known = labels_for(scenario, fitting.seed).of_usual_traffic()
    signals, blocks, _ = known
    forecast = np.zeros((blocks.shape[1], signals.shape[-1] + 1))
    for number, row in enumerate(forecast):
        feasible = blocks[:, number] <= 2 * scenario.cell.total_prbs
        inputs = np.column_stack([signals[feasible, number], np.ones(feasible.sum())])
        # Errors grow with the need, so each step is weighed by its inverse.
        weights = 1 / (signals[feasible, number, NEED] + 2)
        row[:] = np.linalg.lstsq(inputs * weights[:, None], blocks[feasible, number] * weights)[0]
    line = fit_line(scenario, linear_forecast(forecast, signals), known, fitting.seed)
    last_need = np.tile(np.arange(forecast.shape[1]) == NEED, (len(forecast), 1)).astype(np.float64)
    rules = [_Rule(line, forecast), _Rule(best_line(scenario, fitting.seed), last_need)]
    return Model(_best(scenario, rules, fitting.seed)._asdict(), stamp(scenario))


def _best(scenario: SlicingScenario, rules: list[_Rule], seed: int) -> _Rule:
    """The best of some rules by the labels or, where those do not tell all, by play, which then refines it."""
    if scenario.objective == "sla" and _labels_tell_all(scenario):
        known = labels_for(scenario, seed).of_usual_traffic()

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
    while trials < max(_TRIALS, 2 * len(moves)):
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
