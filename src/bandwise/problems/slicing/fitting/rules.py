"""Tuning `static`, `tuned` and `tuned-plus`."""

import numpy as np

from bandwise.contract.method import Fitting, Model
from bandwise.core.arrays import Floats, Ints
from bandwise.core.errors import InputError, suggest
from bandwise.core.memo import shared
from bandwise.problems.slicing.control.rules import Fixed, Tuned, linear_forecast
from bandwise.problems.slicing.control.signals import NEED
from bandwise.problems.slicing.fitting.labels import labels_for
from bandwise.problems.slicing.fitting.lines import fit_line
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
    split, size = shares.repair(np.ones(len(scenario.slices))), max(shares.total // 12, 1)
    if scenario.objective == "sla":
        signals, blocks = labels_for(scenario, seed).of_usual_traffic()
        split = shares.repair(fit_line(scenario, signals[..., NEED], blocks, seed, sloped=False)[0])
        given = scenario.share_blocks
        split = climb(split, lambda each: float((given[each] < blocks).any(axis=1).mean()), shares, size)
        if scenario.isolated:
            return split
    return climb(split, lambda each: played_cost(scenario, lambda: Fixed(each), seed), shares, size)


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


@shared(8)
def best_line(scenario: SlicingScenario, seed: int) -> Floats:
    """`tuned`'s a and w for each slice."""
    if scenario.objective == "utility":
        split = best_static_split(scenario, seed)
        return _refined(scenario, np.stack([split, 0.0 * split]), None, seed)
    signals, blocks = labels_for(scenario, seed).of_usual_traffic()
    line = fit_line(scenario, signals[..., NEED], blocks, seed)
    return line if _labels_tell_all(scenario) else _refined(scenario, line, None, seed)


def fit_tuned(scenario: SlicingScenario, fitting: Fitting) -> Model:
    """Shares follow a + w x the last step's need."""
    return Model({"line": best_line(scenario, fitting.seed)}, stamp(scenario))


def fit_tuned_plus(scenario: SlicingScenario, fitting: Fitting) -> Model:
    """The same rule, on a least-squares forecast from every signal that `demand-model` sees."""
    signals, blocks = labels_for(scenario, fitting.seed).of_usual_traffic()
    forecast = np.zeros((blocks.shape[1], signals.shape[-1] + 1))
    for number, row in enumerate(forecast):
        feasible = blocks[:, number] <= 2 * scenario.cell.total_blocks
        inputs = np.column_stack([signals[feasible, number], np.ones(feasible.sum())])
        # Errors grow with the need, so each step is weighed by its inverse.
        weights = 1 / (signals[feasible, number, NEED] + 2)
        row[:] = np.linalg.lstsq(inputs * weights[:, None], blocks[feasible, number] * weights)[0]
    line = fit_line(scenario, linear_forecast(forecast, signals), blocks, fitting.seed)
    if not _labels_tell_all(scenario):
        line = _refined(scenario, line, forecast, fitting.seed)
    return Model({"line": line, "forecast": forecast}, stamp(scenario))


def _refined(scenario: SlicingScenario, line: Floats, forecast: Floats | None, seed: int) -> Floats:
    """A line improved by playing it, one coefficient at a time, with moves that shrink."""

    def cost(trial: Floats) -> float:
        return played_cost(scenario, lambda: Tuned(scenario.shares, trial, forecast), seed)

    moves = [(row, number) for row in range(2) for number in range(line.shape[1])]
    sizes = np.array([np.abs(line[0]).mean() + line[1].mean() * 4, line[1].mean() + 0.1]) / 3
    least, trials, turn = cost(line), 0, 0
    while trials < max(_TRIALS, 2 * len(moves)):
        row, number = moves[turn % len(moves)]
        for sign in (1, -1):
            trial = line.copy()
            trial[row, number] += sign * sizes[row] / 3 ** (turn // len(moves))
            trials += 1
            if (found := cost(trial)) < least:
                line, least = trial, found
                break
        turn += 1
    return line
