"""How much more traffic the slot policies carry, by which levers, and whether the network adds to the formula."""

import dataclasses
import functools
import time
from collections.abc import Iterator, Mapping

import numpy as np

from bandwise.contract.method import Fitting, Model
from bandwise.core.episodes import episodes
from bandwise.core.executor import using_jobs
from bandwise.core.residual import Residual
from bandwise.core.workers import in_batches
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.contest import Candidate, hold_contest
from bandwise.evaluate.statistics import Estimate
from bandwise.problems.loading import changed, load_scenario
from bandwise.problems.slicing.fitting.stages import found_shares
from bandwise.problems.slicing.problem import PROBLEM
from bandwise.problems.slicing.slot import between
from bandwise.problems.slicing.slot.policy import Fitted, SlotPolicy, as_model
from bandwise.problems.slicing.slot.training import START
from bandwise.ran.coordination import POWER
from bandwise.ran.scorer import BLER
from bandwise.study.candidates import find_candidates
from bandwise.study.capacity import crossings_of
from benchmarks.places import MILAN
from benchmarks.timing import Figure

FORMULA, LEARNER, GOAL, SEED = "tuned-scheduler", "slot-scorer", 0.05, 1
POLICIES = ("gnb", "gnb-subband", FORMULA, LEARNER)
EPISODES = {"slicing": 700, "network": 60, "xr": 1200, MILAN: 700}


def _slice(
    users: int, deadline: str, rate: str, size: str, model: str = "poisson", **keys: object
) -> dict[str, object]:
    return {"users": users, "deadline": deadline, "traffic": {"model": model, "rate": rate, "size": size}} | keys


OTHERS = {
    "urban macro, TDD, 40 MHz": {
        "cell.environment": "urban-macro",
        "cell.carrier": "2 GHz",
        "cell.pattern": "DDDSU",
        "cell.bandwidth": "40 MHz",
        "slices.urllc.deadline": "4 ms",
        **{f"slices.{name}.coverage": 0.9 for name in ("embb", "urllc", "video")},
    },
    "cars at 60 km/h": {f"slices.{name}.speed": "60 km/h" for name in ("embb", "urllc", "video")},
    "stated floors": {"slices.embb.min_share": 0.3, "slices.urllc.min_share": 0.3, "slices.video.min_share": 0.2},
    "10 MHz at 15 kHz, two layers": {
        "cell.bandwidth": "10 MHz",
        "cell.subcarrier_spacing": "15 kHz",
        "cell.layers": 2,
        "slices.urllc.deadline": "4 ms",
        "traffic_scale": 0.5,
    },
    "120 UEs of voice and web": {
        "slices": {
            "voice": _slice(80, "40 ms", "3 Mbit/s", "100 B", "periodic"),
            "web": _slice(40, "200 ms", "20 Mbit/s", "20 kB"),
        }
    },
    "games, cameras and downloads": {
        "slices": {
            "games": _slice(6, "15 ms", "12 Mbit/s", "4 kB", "periodic"),
            "cameras": _slice(3, "100 ms", "4 Mbit/s", "6 kB", "periodic", direction="uplink", coverage=0.9),
            "files": {"users": 8, "best_effort": True, "traffic": {"model": "ftp", "rate": "8 Mbit/s"}},
        }
    },
}
"""Changes to `slicing`. No weight or constant was chosen on any of them."""


def _figure(name: str, estimate: Estimate, **limit: float) -> Figure:
    return Figure(name, estimate.mean, f"({estimate.low:.3g} to {estimate.high:.3g})", **limit)


def _with_fewer_levers(model: Model) -> dict[str, Model]:
    """The formula as its levers are added, up to the last but one that it uses. None is tuned again."""
    found, arrays = {}, {name: each.copy() for name, each in model.arrays.items()}

    def keep(name: str) -> None:
        found[name] = dataclasses.replace(model, arrays={key: each.copy() for key, each in arrays.items()})

    if arrays["handicap"]:
        arrays["handicap"] = np.array(0)
        keep("with power")
    if Residual.of(arrays["between"]).direct[POWER].any():
        Residual.of(arrays["between"]).direct[POWER] = 0
        keep("with offsets")
    if arrays["between"].any():
        arrays["between"][:] = 0
        keep("with BLER targets")
    Residual.of(arrays["scheduler"]).direct[BLER] = 0
    keep("with priorities")
    return dict(reversed(found.items()))


def _contest(source: object, keys: Mapping[str, object], levers: bool) -> tuple[Comparison, dict]:
    """Floods and throughput are at the scenario's own load."""
    scenario, candidates = (
        load_scenario(source, keys),
        find_candidates(PROBLEM, POLICIES if levers else ("gnb", FORMULA, LEARNER)),
    )
    with using_jobs(None):
        if levers:
            method = PROBLEM.methods[FORMULA]
            fewer = _with_fewer_levers(method.fit(scenario, Fitting(SEED)))
            candidates[2:2] = [Candidate(name, FORMULA, method, models=[each]) for name, each in fewer.items()]
        brief = changed(scenario, {"evaluation.episodes": scenario.evaluation.episodes // 3, "evaluation.steps": 2})
        found = hold_contest(PROBLEM, brief, candidates, SEED, every_flood=True)
        return found, crossings_of(PROBLEM, scenario, candidates, found, GOAL, SEED)


def _checks(name: str, found: Comparison) -> Iterator[Figure]:
    broken = sum(each.broken for policy in (FORMULA, LEARNER) for each in found.harms.get(policy, ()))
    yield Figure(f"{name}: guarantees broken", broken, "", at_most=0)
    slowest = [each for each in found.policies["gnb"] if each.startswith("ue_throughput_p5_bps.")]
    least = min(
        found.policies[LEARNER][each].mean / found.policies["gnb"][each].mean
        for each in slowest
        if found.policies["gnb"][each].mean
    )
    yield Figure(f"{name}: the 5% UE's throughput over gnb's, in the slice where that is least", least, "", at_least=1)
    kept = sum(PROBLEM.methods[LEARNER].falls_back(None, each) is None for each in found[LEARNER].models)
    yield Figure(f"{name}: training seeds that keep a network", kept, "")


def capacity(_baseline_step_s: float, sources: tuple[object, ...] = tuple(EPISODES)) -> Iterator[Figure]:
    for source in sources:
        found, crossings = _contest(source, {"evaluation.episodes": EPISODES[source], "evaluation.steps": 3}, True)
        name = getattr(source, "stem", source)
        yield _figure(f"{name}: traffic of gnb", crossings["gnb"].traffic())
        for policy, each in list(crossings.items())[1:]:
            yield _figure(
                f"{name}: {policy} over gnb",
                each.over(crossings["gnb"]),
                **{"at_least": 1.3} if policy == LEARNER else {},
            )
        for rival in ("gnb-subband", FORMULA):
            yield _figure(f"{name}: {LEARNER} over {rival}", crossings[LEARNER].over(crossings[rival]))
        yield from _checks(name, found)


def others(_baseline_step_s: float) -> Iterator[Figure]:
    for name, keys in OTHERS.items():
        found, crossings = _contest("slicing", keys | {"evaluation.steps": 2}, False)
        for rival in ("gnb", FORMULA):
            yield _figure(f"{name}: {LEARNER} over {rival}", crossings[LEARNER].over(crossings[rival]))
        yield from _checks(name, found)


def between_cells(_baseline_step_s: float) -> Iterator[Figure]:
    """Each lever between cells on `network`, whether or not tuning would keep it."""
    scenario = load_scenario("network", {"evaluation.episodes": 36, "evaluation.steps": 2})
    with using_jobs(None):
        shares, alone = found_shares(scenario), SlotPolicy(START)
        both = between.evolve_between(alone.blueprint(scenario), between.START, between.SPREAD, SEED, 1.5, 1500)
        offsets = both.copy()
        Residual.of(offsets).direct[POWER] = 0
        policies = {
            "none": alone,
            "offsets": alone._replace(between=offsets),
            "offsets and power": alone._replace(between=both),
            "the order of thirds": alone._replace(handicap=1),
        }
        candidates = [
            Candidate(name, FORMULA, PROBLEM.methods[FORMULA], models=[as_model(scenario, Fitted(each, 1, {}), shares)])
            for name, each in policies.items()
        ]
        found = hold_contest(PROBLEM, changed(scenario, {"evaluation.episodes": 6}), candidates, SEED)
        crossings = crossings_of(PROBLEM, scenario, candidates, found, GOAL, SEED)
    for name in list(policies)[1:]:
        yield _figure(f"{name}, over none", crossings[name].over(crossings["none"]))


def settling(_baseline_step_s: float) -> Iterator[Figure]:
    """OLLA moves slowly at a low BLER target, so a short episode could flatter a scheduler that sets those."""
    scenario, method = load_scenario("slicing", {"traffic_scale": 1.35}), PROBLEM.methods[FORMULA]
    with using_jobs(None):
        model = method.fit(scenario, Fitting(SEED))
        play = functools.partial(method.play, changed(scenario, {"evaluation.steps": 60}), model)
        missed = np.array(
            [each.timeline["missed"].max(axis=1) for each in in_batches(play, episodes(SEED, "test", 210))]
        )
    for first, stop in ((0, 3), (3, 20), (40, 60)):
        yield Figure(f"violations in steps {first + 1} to {stop}", 100 * missed[:, first:stop].mean(), "%")


def training(_baseline_step_s: float) -> Iterator[Figure]:
    """The formula and three seeds of the network, on all cores."""
    for source in EPISODES:
        scenario, fit = load_scenario(source), PROBLEM.methods[LEARNER].fit
        with using_jobs(None):
            start = time.perf_counter()
            for replica in range(3):
                fit(scenario, Fitting(SEED, replica))
        yield Figure(f"{getattr(source, 'stem', source)}: training", time.perf_counter() - start, "s")


def measure(baseline_step_s: float) -> Iterator[Figure]:
    for part in (capacity, others, between_cells, settling, training):
        yield from part(baseline_step_s)
