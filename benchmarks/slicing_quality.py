"""How well the slicing learners do, with three training seeds. Each function is a part that can run alone."""

import tempfile
from collections.abc import Iterator

import bandwise
from bandwise.core.executor import using_jobs
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.contest import hold_contest
from bandwise.evaluate.statistics import UNKNOWN, Estimate
from bandwise.problems.loading import load_scenario
from bandwise.problems.slicing.problem import PROBLEM
from bandwise.study.candidates import find_candidates
from benchmarks.places import MILAN, SHARED
from benchmarks.timing import Figure

LEARNER = "demand-model"
WALLS = {"inter_slice": "isolated"}


def _contest(source: object, overrides: dict[str, object], *names: str) -> Comparison:
    with using_jobs(None):
        return hold_contest(PROBLEM, load_scenario(source, overrides), find_candidates(PROBLEM, names), seed=0)


def _percent(name: str, estimate: Estimate, **limit: float) -> Figure:
    return Figure(name, 100 * estimate.mean, f"% ({100 * estimate.low:.1f} to {100 * estimate.high:.1f})", **limit)


def _misses(name: str, found: Comparison) -> Iterator[Figure]:
    for policy, estimates in found.policies.items():
        yield Figure(f"{name}, SLA violations of {policy}", 100 * estimates["sla_miss"].mean, "%")
    yield _percent(f"{name}, change against tuned", found.relative_change(LEARNER, "tuned"))
    for metric in ("handed_over", "promised", "kept"):
        yield Figure(f"{name}, {metric}", 100 * found.policies[LEARNER][metric].mean, "%")


def paper(_baseline_step_s: float) -> Iterator[Figure]:
    """Dueling DQN against every fixed split near the edge of the SLA, judged on the test episodes themselves."""
    splits = [f"static:embb={200 - blocks},urllc={blocks}" for blocks in range(97, 108)]
    found = _contest("slicing-paper", {}, "dueling-dqn", *splits)
    learner = found.policies["dueling-dqn"]
    best = max((name for name in splits if name not in found.failing), key=lambda n: found.policies[n]["utility"].mean)
    for metric, least in (("qoe.embb", 0.98), ("qoe.urllc", 0.98), ("utility", 8.3)):
        yield Figure(f"dueling-dqn, {metric}", learner[metric].mean, "", at_least=least)
    yield Figure(f"utility of {best}", found.policies[best]["utility"].mean, "")
    yield _percent("dueling-dqn against it", found.relative_change("dueling-dqn", best), at_least=-2)


def _gaps(name: str, found: Comparison) -> Iterator[Figure]:
    yield from _misses(name, found)
    yield _percent(f"{name}, change against tuned-plus", found.relative_change(LEARNER, "tuned-plus"))
    yield _percent(f"{name}, paired difference from tuned", found.difference(LEARNER, "tuned"))
    gap = found.difference("clairvoyant", "tuned").mean
    for policy in (LEARNER, "tuned-plus", "foresight"):
        yield Figure(f"{name}, gap closed by {policy}", 100 * found.difference(policy, "tuned").mean / gap, "%")


def milan(_baseline_step_s: float) -> Iterator[Figure]:
    """At a lighter load and at the scenario's own."""
    policies = (LEARNER, "static", "tuned", "tuned-plus", "foresight", "clairvoyant")
    for scale in (0.7, 1.0):
        with tempfile.TemporaryDirectory() as folder:
            size = {"overrides": WALLS | {"traffic_scale": scale}}
            found = bandwise.sweep(MILAN, {"holdout": (3, 1, 2)}, policies=policies, **size, out=folder)
        yield from _gaps(f"Milan x {scale}, the usual three weeks", found.runs[0].comparison)
        yield from _gaps(f"Milan x {scale}, all nine weeks", found.pooled[0].comparison)


def spectrum(_baseline_step_s: float) -> Iterator[Figure]:
    """The PRBs that 5% violations need on the Milan scenario, behind walls and with lending."""
    prbs = {}
    for rule in ("isolated", "lending"):
        with tempfile.TemporaryDirectory() as folder:
            found = bandwise.plan(MILAN, overrides={"inter_slice": rule, "training.learners": [LEARNER]}, out=folder)
        for policy, estimates in found.policies.items():
            prbs[rule, policy], low, high = estimates.get("blocks", UNKNOWN)
            yield Figure(f"{rule}: PRBs for {policy}", prbs[rule, policy], f"({low:g} to {high:g})")
            if "saving" in estimates:
                yield _percent("its saving against static", estimates["saving"])
    pool = prbs["lending", "guaranteed"]
    yield Figure("guaranteed over pooled", 100 * (pool / prbs["lending", "pooled"] - 1), "%", at_most=3)
    yield Figure(
        "guaranteed under the best fixed walls", 100 * (1 - pool / prbs["isolated", "static"]), "%", at_least=35
    )


def _slice(
    rate: str, size: str, deadline: str, shape: str, model: str = "poisson", **more: object
) -> dict[str, object]:
    curve = {"shape": shape} | more.pop("curve", {})
    return {
        "users": 8,
        "deadline": deadline,
        "traffic": {"model": model, "rate": rate, "size": size},
        "profile": curve,
    } | more


def _other_cells() -> dict[str, dict[str, object]]:
    data, shapes = SHARED / "data", ("office", "evening", "afternoon")
    hourly = {"file": data / "milan_square_950_hourly.csv", "step": "1 h"}
    driving = {"file": data / "ucc_download_driving.csv", "time": "Timestamp", "value": "CQI"}
    frames = {"model": "pareto", "gap": "16 ms", "max_gap": "25 ms", "size": "4 kB", "max_size": "16 kB"}
    crowd, doubled = {"flash_crowd": {"scale": 4, "per_day": 0.5}}, {"test_scale": 2}
    kinds = (("14 Mbit/s", "1500 B", "40 ms"), ("2.5 Mbit/s", "250 B", "5 ms"))

    def three(curve: dict[str, object], rate: str = "8 Mbit/s", **more: object) -> dict[str, object]:
        return {
            f"s{n}": _slice(rate, "1200 B", deadline, shape, curve=curve, **more)
            for n, (shape, deadline) in enumerate(zip(shapes, ("60 ms", "25 ms", "10 ms"), strict=True))
        }

    return {
        "two slices, an hourly curve": {
            "slices": {
                "web": _slice("30 Mbit/s", "1400 B", "80 ms", "flat", profile=hourly),
                "robots": _slice("6 Mbit/s", "300 B", "3 ms", "office", "periodic"),
            }
        },
        "eight slices": {
            "cell.bandwidth": "40 MHz",
            "slices": {f"s{n}": _slice(*kinds[n % 2], shapes[n % 3]) for n in range(8)},
        },
        "bursty XR": {
            "slices": {
                "xr": {
                    "users": 6,
                    "deadline": "15 ms",
                    "target": 0.95,
                    "traffic": frames,
                    "profile": {"shape": "evening"},
                },
                "files": _slice("8 Mbit/s", "20 kB", "200 ms", "office", "ftp", scheduler="proportional-fair"),
            }
        },
        "measured channels": {"slices": three({}, "11 Mbit/s", channel=driving)},
        "flash crowds": {"slices": three(crowd)},
        "traffic doubles after training": {"slices": three(doubled, "4 Mbit/s")},
        "TDD and round robin": {"cell.pattern": "DDDSU", "slices": three({}, "4.8 Mbit/s", scheduler="round-robin")},
    }


def elsewhere(_baseline_step_s: float) -> Iterator[Figure]:
    """Default settings on cells that played no part in choosing them."""
    for name, overrides in _other_cells().items():
        yield from _misses(name, _contest("slicing-isolated", overrides | {"traffic_scale": 0.6}, LEARNER, "tuned"))


def lending(_baseline_step_s: float) -> Iterator[Figure]:
    """The learner against the best fixed minimums, on those cells with a third more traffic and on `slicing-oran`."""
    cells = {
        name: ("slicing", keys | {"traffic_scale": 0.8, "training.seeds": 1}) for name, keys in _other_cells().items()
    }
    for name, (source, overrides) in (cells | {"slicing-oran": ("slicing-oran", {})}).items():
        found = _contest(source, overrides, LEARNER, "static", "guaranteed")
        for policy, estimates in found.policies.items():
            yield Figure(f"{name}, SLA violations of {policy}", 100 * estimates["sla_miss"].mean, "%")
        yield _percent(f"{name}, {LEARNER} minus static", found.difference(LEARNER, "static"))


def deployed(_baseline_step_s: float) -> Iterator[Figure]:
    """What standard measurements and a step of delay cost on the Milan scenario."""
    standard, delay = {"control.observations": "standard"}, {"control.actuation_delay": "1 s"}
    for name, changes in {"full": {}, "standard": standard, "delayed": delay, "both": standard | delay}.items():
        yield from _misses(name, _contest(MILAN, WALLS | {"traffic_scale": 0.8} | changes, LEARNER, "tuned"))


def measure(baseline_step_s: float) -> Iterator[Figure]:
    for part in (paper, milan, spectrum, elsewhere, lending, deployed):
        yield from part(baseline_step_s)
