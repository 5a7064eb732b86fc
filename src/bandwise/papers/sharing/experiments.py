"""Learning from scratch for 200 s at three arrival rates, and with unequal ones."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from bandwise.contract.method import Method, Model
from bandwise.contract.outcome import Outcome, Tally
from bandwise.core.episodes import Episode
from bandwise.papers.paper import Experiment

LEARNER = "per-band"
RATES = (0.1, 0.667, 1.0)
OPERATORS = ("a", "b", "c")
WINDOWS = 10
_RULES = ("fixed", "lend", "pooled", "pairwise", "coordinated", "protected")
_UES = 10
_OVER_TIME = ("delay_s", "usage", "upt_bps", "drop", "throughput_bps")


def experiments(quick: bool) -> list[Experiment]:
    """The learner starts every test episode from random weights, so it needs no training before."""
    size = {"training.steps": 1} | ({"evaluation.episodes": 4} if quick else {})

    def rates(*each: float) -> dict[str, object]:
        return size | {f"operators.{name}.arrival_rate": rate for name, rate in zip(OPERATORS, each, strict=True)}

    everyone, both = (LEARNER, *_RULES), (LEARNER, "fixed")
    return [
        *(Experiment(f"rate-{rate}", everyone, rates(rate, rate, rate)) for rate in RATES),
        Experiment("unequal", everyone, rates(*RATES)),
        Experiment("stress", everyone, rates(0.1, 2, 2)),
        *(Experiment(f"uncapped-{rate}", both, rates(rate, rate, rate) | {"radio.rate": "shannon"}) for rate in RATES),
        Experiment("per-user", both, rates(*[RATES[1] * _UES] * 3)),
    ]


def during(metric: str, window: int | str, operator: str = "") -> str:
    """The name of a metric within one window of time, or over the "whole" run."""
    return f"{metric}.{operator}@{window}"


def over_time(method: Method[Any]) -> Method[Any]:
    """The method, with tallies for each window of an episode. Runs keep only their first episode's timeline."""

    def play(scenario: Any, model: Model, episodes: Sequence[Episode]) -> list[Outcome]:
        return [_with_windows(outcome) for outcome in method.play(scenario, model, episodes)]

    return dataclasses.replace(method, play=play)


def _with_windows(outcome: Outcome) -> Outcome:
    tallies = dict(outcome.tallies)
    for metric in _OVER_TIME:
        series = outcome.timeline[metric]  # [time bin, overall then each operator, total then count]
        windows = series.reshape(WINDOWS, -1, *series.shape[1:]).sum(axis=1)
        tallies[during(metric, "whole")] = Tally(*windows[:, 0].sum(axis=0))
        for place, operator in enumerate(("", *OPERATORS) if metric.endswith("_bps") else ("",)):
            tallies |= {during(metric, window, operator): Tally(*windows[window, place]) for window in range(WINDOWS)}
    return dataclasses.replace(outcome, tallies=tallies)
