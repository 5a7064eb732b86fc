"""How well the URLLC rules and learners do on unseen traffic. It takes about ten CPU minutes."""

from collections.abc import Iterator, Sequence

from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.contest import hold_contest
from bandwise.problems.loading import load_scenario
from bandwise.problems.urllc.problem import PROBLEM
from bandwise.study.candidates import find_candidates
from benchmarks.timing import Figure

CLASSIC = ("random", "tetris", "greedy", "least-slack", "sff")
# For the rules of CLASSIC at each load, with a window of 10, from an independently written simulator.
BURST_SLOWDOWN = {
    0.5: (1.48, 1.48, 1.48, 1.62, 1.31),
    0.86: (3.26, 3.23, 3.23, 3.88, 1.96),
    1.03: (4.76, 4.71, 4.73, 5.67, 2.48),
    1.28: (7.44, 7.32, 7.36, 8.68, 3.79),
}
BURST_DELAY_MS = {
    0.5: (0.29, 0.30, 0.29, 0.30, 0.28),
    0.86: (0.53, 0.53, 0.53, 0.57, 0.44),
    1.03: (0.74, 0.73, 0.73, 0.79, 0.57),
    1.28: (1.10, 1.08, 1.09, 1.18, 0.82),
}
# Each of these is one run of a million steps. At load 0.5 that holds only about a thousand losses, in clusters.
STEADY_LOSS_PERCENT = {
    0.5: (1.25, 1.12, 0.50, 0.64, 1.24),
    0.86: (10.4, 10.4, 6.28, 9.15, 8.07),
    1.03: (17.2, 18.0, 11.5, 16.9, 12.6),
    1.28: (26.7, 28.8, 19.3, 27.6, 19.1),
}
MOST_LOSS_PERCENT = {0.86: 5.7, 1.28: 16.5}


def _contest(preset: str, keys: dict[str, object], policies: Sequence[str]) -> Comparison:
    return hold_contest(PROBLEM, load_scenario(preset, keys), find_candidates(PROBLEM, policies), seed=0)


def _mean(comparison: Comparison, policy: str, metric: str) -> float:
    return comparison[policy].estimates[metric].mean


def _furthest(comparison: Comparison, metric: str, factor: float, references: Sequence[float]) -> float:
    pairs = zip(CLASSIC, references, strict=True)
    return 100 * max(abs(factor * _mean(comparison, rule, metric) / reference - 1) for rule, reference in pairs)


def cross_checks() -> Iterator[Figure]:
    deeprm = _contest("urllc-deeprm", {"evaluation.episodes": 20_000}, ("sff", "tetris"))
    for rule, reference in (("sff", 7.09), ("tetris", 13.47)):
        slowdown = _mean(deeprm, rule, "slowdown")
        yield Figure(f"DeepRM, {rule}", slowdown, "slowdown", at_least=0.98 * reference, at_most=1.02 * reference)
    for load in BURST_SLOWDOWN:
        burst = _contest("urllc-paper", {"load": load, "evaluation.episodes": 10_000}, CLASSIC)
        steady = _contest("urllc", {"load": load, "window": 10, "evaluation.steps": 1_000_000}, CLASSIC)
        for name, furthest in (
            ("burst slowdown", _furthest(burst, "slowdown", 1, BURST_SLOWDOWN[load])),
            ("burst delay", _furthest(burst, "delay_s", 1e3, BURST_DELAY_MS[load])),
            ("steady loss", _furthest(steady, "loss", 100, STEADY_LOSS_PERCENT[load])),
        ):
            yield Figure(f"classic rules, {name} at {load}: furthest from the reference", furthest, "%", at_most=3)


def bursts() -> Iterator[Figure]:
    for window in (10, "all"):
        policies = ("scorer", "multipath", "tuned", "sff") if window == 10 else ("scorer", "tuned", "sff")
        burst = _contest("urllc-paper", {"window": window, "evaluation.episodes": 10_000}, policies)
        limits = {"scorer": 3.45, "multipath": _mean(burst, "sff", "slowdown")} if window == 10 else {}
        for policy in policies:
            slowdown = _mean(burst, policy, "slowdown")
            yield Figure(f"burst, window {window}: {policy}", slowdown, "slowdown", at_most=limits.get(policy))
        if window == 10:
            yield from _exits(burst)


def _exits(burst: Comparison) -> Iterator[Figure]:
    by_seed = [burst["multipath"].tallies(f"slowdown.exit{depth}")[..., 0].sum(axis=1) for depth in (1, 2, 3, 4)]
    for depth in (1, 2, 3, 4):
        yield Figure(f"multipath, exit {depth} alone", _mean(burst, "multipath", f"slowdown.exit{depth}"), "slowdown")
        yield Figure(f"multipath, exit {depth}: use", 100 * _mean(burst, "multipath", f"exit_use.exit{depth}"), "%")
    furthest = max(100 * abs(each / by_seed[-1] - 1).max() for each in by_seed)
    yield Figure("multipath: any seed's exit furthest from its deepest", furthest, "%", at_most=3)


def steady_runs() -> Iterator[Figure]:
    cases = [(load, 10) for load in (0.11, 0.3, 0.5, 0.65, 0.86, 1.03, 1.28)] + [(0.86, "all"), (1.28, "all")]
    for load, window in cases:
        policies = ("scorer", "tuned", "greedy", "sff", "floor")
        seeds, steps = 3 if load in MOST_LOSS_PERCENT else 1, 5_000_000 if load < 0.2 else 250_000
        keys: dict[str, object] = {"load": load, "window": window, "evaluation.steps": steps, "training.seeds": seeds}
        steady, name = _contest("urllc", keys, policies), f"steady, load {load}, window {window}"
        for policy in policies:
            limit = MOST_LOSS_PERCENT.get(load) if policy == "scorer" else None
            yield Figure(f"{name}: {policy}", 100 * _mean(steady, policy, "loss"), "% lost", at_most=limit)
        excess = 100 * steady.difference("scorer", "tuned").low
        yield Figure(f"{name}: scorer less tuned, low end of the interval", excess, "points", at_most=0)


def measure(baseline_step_s: float) -> Iterator[Figure]:
    yield from cross_checks()
    yield from bursts()
    yield from steady_runs()
