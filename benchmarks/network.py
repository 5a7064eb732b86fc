"""Many cells: their speed on one core, the error of coupling them once a step, and XR capacity."""

import tracemalloc
from collections.abc import Iterator

import numpy as np

from bandwise.contract.method import Model
from bandwise.contract.outcome import Outcome
from bandwise.core.episodes import Episode, episodes
from bandwise.core.executor import using_jobs
from bandwise.core.workers import in_batches
from bandwise.problems.loading import changed, load_scenario
from bandwise.problems.slicing.engine.building import blueprint_of
from bandwise.problems.slicing.engine.network import RunningNetwork
from bandwise.problems.slicing.ledger import Ledger
from bandwise.problems.slicing.outcomes import outcome_of
from bandwise.problems.slicing.problem import PROBLEM
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.scoring import Scorer
from bandwise.ran.counters import COUNTS
from bandwise.ran.interference import Heard
from benchmarks.timing import Figure, cpu_seconds

STEPS = 20
_USED = COUNTS.index("used_prbs")


def _scenario(cells: int, slices: dict[str, object], keys: dict[str, object]) -> SlicingScenario:
    return load_scenario("slicing", {"cells": cells, "slices": slices, "evaluation.steps": STEPS} | keys)


def _played(scenario: SlicingScenario, policy: str, count: int) -> list[Outcome]:
    play = PROBLEM.methods[policy].play
    return in_batches(lambda batch: play(scenario, Model(), batch), episodes(1, "test", count), 1)


def _mean(outcomes: list[Outcome], metric: str) -> float:
    total, out_of = np.sum([each.tallies[metric] for each in outcomes], axis=0)
    return total / out_of


def half_loaded(cells: int, subbands: int) -> SlicingScenario:
    """Ten UEs a cell under proportional fair, with packets of 1,500 B."""
    traffic = {"model": "poisson", "rate": "20 Mbit/s" if subbands == 1 else "22.3 Mbit/s"}
    slices = {"all": {"users": 10, "deadline": "100 ms", "scheduler": "proportional-fair", "traffic": traffic}}
    return _scenario(cells, slices, {"cell.subbands": subbands})


def simulated_second_s(scenario: SlicingScenario, policy: str = "equal", repeats: int = 3) -> float:
    """CPU time for a scored second, with the drop, the unscored steps and the results included."""
    with using_jobs(1):
        seconds = cpu_seconds(lambda: _played(scenario, policy, 1), repeats)
    return seconds / (scenario.evaluation.steps * scenario.step_s)


def speed(baseline_step_s: float) -> Iterator[Figure]:
    for subbands, most in ((1, 5), (13, 20)):
        scenario, name = half_loaded(57, subbands), f"57 cells, {subbands} sub-bands"
        yield Figure(f"{name}: PRBs used", 100 * _mean(_played(scenario, "equal", 2), "block_use"), "%")
        second_s = simulated_second_s(scenario)
        yield Figure("a second", second_s / baseline_step_s, "baseline steps", at_most=most)
        yield Figure("which is", 1 / second_s, "times real time")


def growth(_baseline_step_s: float) -> Iterator[Figure]:
    times, peaks = [], []
    for cells in (57, 570):
        scenario = half_loaded(cells, 1)
        times.append(simulated_second_s(scenario, repeats=1))
        tracemalloc.start()
        _played(scenario, "equal", 1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    yield Figure("570 cells over 57", times[1] / times[0], "times the time", at_most=12)
    yield Figure("and", peaks[1] / peaks[0], f"times the memory ({peaks[1] / 1e6:.0f} MB)", at_most=12)


def coupled_every_slot(scenario: SlicingScenario, episode: Episode) -> Outcome:
    """The slow twin, under `equal`. A transmission meets what each neighbour really sent in the slot before.

    UEs still report by the mean interference, here of the last 200 slots or so. It has one unscored second.
    """
    slots, rule = scenario.step_slots * scenario.evaluation.steps, scenario.shares.repair(np.ones(len(scenario.slices)))
    twin = scenario.model_copy(update={"step_s": scenario.cell.slot_s})
    network, ledger, scorer = RunningNetwork(blueprint_of(twin), episode, slots), Ledger(twin), Scorer(twin)
    means, warm_up = network.loads, round(1 / twin.step_s)
    for slot in range(-warm_up, slots):
        for number, cell in enumerate(network.cells):
            cell.step = int(slot >= 0)
            cell.simulate(rule)
            cell.close_step()
            if slot >= 0:
                ledger.add(number, cell.counts, cell.report, scorer.score(cell.counts))
        used = [cell.counts[:, _USED].sum() for cell in network.cells]
        network.loads = np.array([used, used]) / twin.cell.total_prbs
        now_db = network.heard().sinr_db
        network.loads = means = means + (network.loads - means) / 200
        mean_db = network.heard().sinr_db
        network.hear(Heard(mean_db, np.repeat((now_db - mean_db)[:, None], 3, axis=1)))
    return outcome_of(ledger, network)


def coupling(_baseline_step_s: float) -> Iterator[Figure]:
    """Steps of a second against the twin, on 21 cells."""
    tight = {"users": 4, "deadline": "2 ms", "traffic": {"model": "poisson", "rate": "2 Mbit/s", "size": "200 B"}}
    cases = {
        "steady packets": {"model": "poisson", "rate": "18 Mbit/s"},
        "files of 0.5 MB": {"model": "ftp", "rate": "14 Mbit/s"},
    }
    for name, traffic in cases.items():
        slices = {"data": {"users": 8, "best_effort": True, "traffic": traffic}, "tight": tight}
        scenario = _scenario(21, slices, {"evaluation.steps": 3})
        ways = {
            "by step": _played(scenario, "equal", 3),
            "by step, steady neighbours": _played(changed(scenario, {"cell.bursty_neighbours": False}), "equal", 3),
            "every slot": [coupled_every_slot(scenario, each) for each in episodes(1, "test", 3)],
        }
        for way, outcomes in ways.items():
            yield Figure(f"{name}, {way}: PRBs used", 100 * _mean(outcomes, "block_use"), "%")
            yield Figure("UE throughput", _mean(outcomes, "ue_throughput_bps.data") / 1e6, "Mbit/s")
            yield Figure("loss at 2 ms", 100 * _mean(outcomes, "loss.tight"), "%")


def xr(_baseline_step_s: float) -> Iterator[Figure]:
    """The most UEs a cell at which 90% get 99% of their frames within 10 ms, with XR alone in 21 cells."""
    table = load_scenario("xr").as_table()["slices"]["xr"]
    for rate, size in ((30, "62500 B"), (45, "93750 B")):
        for scheduler in ("proportional-fair", "earliest-deadline"):
            users, satisfied = 0, 1.0
            while satisfied >= 0.9:
                users, before = users + 1, satisfied
                own = table | {"users": users, "scheduler": scheduler, "traffic": table["traffic"] | {"size": size}}
                scenario = load_scenario("xr", {"cells": 21, "slices": {"xr": own}})
                with using_jobs(None):
                    satisfied = _mean(_played(scenario, "equal", 8), "satisfied_ues")
            yield Figure(
                f"{rate} Mbit/s, {scheduler}", users - 1, f"UEs a cell ({before:.1%}; one more, {satisfied:.1%})"
            )


def measure(baseline_step_s: float) -> Iterator[Figure]:
    for part in (speed, growth):
        yield from part(baseline_step_s)
