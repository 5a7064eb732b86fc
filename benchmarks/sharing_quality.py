"""How well the sharing rules and learners do, at full size: ten test episodes of 200 s, and three training seeds."""

from collections.abc import Iterator, Sequence

import numpy as np

from bandwise.contract.method import Fitting
from bandwise.contract.outcome import Outcome
from bandwise.contract.scenario import Scenario
from bandwise.core.episodes import episodes
from bandwise.problems.loading import load_scenario
from bandwise.problems.sharing.problem import PROBLEM
from benchmarks.timing import Figure

LOADS = ((0.1,) * 3, (0.667,) * 3, (1.0,) * 3, (0.1, 0.667, 1.0))
STRESS = (0.1, 2.0, 2.0)
# Mean delay at each of LOADS, from an independently written slot-by-slot simulator of the same model.
REFERENCE_MS = {
    "fixed": (130, 194, 250, 222),
    "proportional": (77, 107, 150, 101),
    "grab": (44, 81, 151, 70),
    "protected": (44, 75, 127, 66),
    "lend": (44, 70, 109, 64),
    "pooled": (44, 68, 104, 63),
    "pairwise": (43, 58, 78, 55),
    "coordinated": (43, 58, 76, 54),
}


def _scenario(rates: Sequence[float], keys: dict[str, object], preset: str = "sharing") -> Scenario:
    return load_scenario(preset, {f"operators.{n}.arrival_rate": r for n, r in zip("abc", rates, strict=True)} | keys)


def _simulate(scenario: Scenario, policy: str) -> list[Outcome]:
    name, _, argument = policy.partition(":")
    method, tests = PROBLEM.methods[name], episodes(0, "test", scenario.evaluation.episodes)
    replicas = range(scenario.training.seeds if method.role == "learner" else 1)
    models = (method.fit(scenario, Fitting(0, replica, argument)) for replica in replicas)
    return [outcome for model in models for outcome in method.play(scenario, model, tests)]


def _mean(outcomes: list[Outcome], metric: str = "delay_s") -> float:
    total, out_of = np.sum([outcome.tallies[metric] for outcome in outcomes], axis=0)
    return float(total / out_of)


def _cut(outcomes: list[Outcome], against: list[Outcome]) -> float:
    return 100 * (1 - _mean(outcomes) / _mean(against))


def _queueing() -> Iterator[Figure]:
    keys: dict[str, object] = {f"operators.{name}.file_size": "7992000 bit" for name in "abc"}
    keys |= {"cells": 1, "deadline": "60 s", "protection": False, "evaluation.steps": 1000}
    for scheduler, expected_s in ("oldest-first", 0.12 * (1 + 0.48 / (2 * 0.52))), ("round-robin", 0.12 / 0.52):
        delay_s = _mean(_simulate(_scenario((4, 4, 4), keys | {"scheduler": scheduler}), "fixed"))
        yield Figure(f"{scheduler}: off its formula", 100 * abs(delay_s / expected_s - 1), "%", at_most=2)


def _rules() -> Iterator[Figure]:
    for rule, references_ms in REFERENCE_MS.items():
        for rates, reference_ms in zip(LOADS, references_ms, strict=True):
            delay_ms = 1e3 * _mean(_simulate(_scenario(rates, {}), rule))
            yield Figure(f"{rule} at {rates}: delay", delay_ms, "ms", 0.9 * reference_ms, 1.1 * reference_ms)


def _per_band() -> Iterator[Figure]:
    for rates, least_cut in zip(LOADS, (60, 58, 50), strict=False):
        paper = _scenario(rates, {}, "sharing-paper")
        learner, name = _simulate(paper, "per-band"), f"per-band (paper) at {rates[0]}"
        yield Figure(f"{name}: delay cut against fixed", _cut(learner, _simulate(paper, "fixed")), "%", least_cut)
        yield Figure(f"{name}: delay above lend", -_cut(learner, _simulate(paper, "lend")), "%", at_most=7)
        safe = _scenario(rates, {"protection": False, "training.from_scratch": True, "evaluation.steps": 20})
        drop = 100 * _mean(_simulate(safe, "per-band"), "drop")
        yield Figure(f"per-band (safe) at {rates[0]}: drops in its first 20 s", drop, "%", at_most=1.5)


def _protection() -> Iterator[Figure]:
    for rates, least_cut in (LOADS[2], 45), (STRESS, None):
        scenario = _scenario(rates, {})
        fixed = _simulate(scenario, "fixed")
        for policy in "protected", "protected:coordinated", "per-band", "neighbour-aware":
            outcomes, name = _simulate(scenario, policy), f"{policy}, under the mask, at {rates}"
            yield Figure(f"{name}: harmed files", 100 * _mean(outcomes, "harmed"), "%", at_most=0)
            yield Figure(f"{name}: delay cut against fixed", _cut(outcomes, fixed), "%", least_cut)
    leaks = [("signalling.delay", "5 ms"), ("signalling.delay", "20 ms"), ("signalling.delay", "100 ms")]
    for key, value in [*leaks, ("signalling.radius", "350 m"), ("signalling.radius", "200 m")]:
        outcomes = _simulate(_scenario(STRESS, {"protection": False, key: value}), "best-effort")
        yield from _harm(f"best-effort with {key} {value}", outcomes)
    yield from _harm("lend", _simulate(_scenario(STRESS, {}), "lend"))


def _harm(name: str, outcomes: list[Outcome]) -> Iterator[Figure]:
    yield Figure(f"{name}: the light operator's harmed files", 100 * _mean(outcomes, "harmed.a"), "%")
    yield Figure(f"{name}: the light operator's harm per file", 1e3 * _mean(outcomes, "harm_s.a"), "ms")


def _neighbour_aware() -> Iterator[Figure]:
    scenario = _scenario(LOADS[2], {"protection": False})
    learner = _simulate(scenario, "neighbour-aware")
    for rule, least_cut in ("pooled", 20), ("coordinated", None):
        yield Figure(
            f"neighbour-aware: delay cut against {rule}", _cut(learner, _simulate(scenario, rule)), "%", least_cut
        )


def measure(baseline_step_s: float) -> Iterator[Figure]:
    for part in _queueing, _rules, _per_band, _protection, _neighbour_aware:
        yield from part()
