"""What each stack's reports cost an exported controller that was trained on ideal ones."""

import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import bandwise
from bandwise.core.episodes import Episode, episodes
from bandwise.deploy.ocudu.frames import Metrics
from bandwise.deploy.ocudu.stand_in import frames_of
from bandwise.problems.loading import changed
from bandwise.problems.slicing.engine.building import blueprint_of
from bandwise.problems.slicing.engine.running import RunningCell
from bandwise.problems.slicing.reports import DELAY, THROUGHPUT_BITS, USED
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.scoring import Scorer
from bandwise.problems.slicing.simulator import LiveEpisode
from bandwise.study.controlling import for_the_socket
from benchmarks.timing import Figure

THROUGHPUT, PRBS, PERCENT, RLC_DELAY = "DRB.UEThpDl", "RRU.PrbUsedDl", "RRU.PrbTotDl", "DRB.RlcSduDelayDl"
KINDS = ("srsran", "oai", "TS 28.552", "TS 28.552 with no volume", "websocket", "websocket with no RLC")
CASES = {
    "FDD": {"traffic_scale": 0.8},
    "TDD": {"traffic_scale": 0.55, "cell.pattern": "DDDSU", "slices.urllc.deadline": "4 ms"},
}
EPISODES, STEPS = 210, 20


def measurements(kind: str, running: RunningCell) -> dict[str, object]:
    """A report, written out here from each stack's rules and not by `stacks`."""
    scenario, counts = running.scenario, running.cell.ue_counters
    if kind == "ideal":
        rows = zip(scenario.slices.items(), running.report, strict=True)
        return {
            "slices": {
                name: {
                    THROUGHPUT: row[THROUGHPUT_BITS] / 1e3,
                    PRBS: row[USED],
                    RLC_DELAY: row[DELAY] * own.deadline_s * 1e4,
                }
                for (name, own), row in rows
            }
        }
    users, slot_s, sending = {}, scenario.cell.slot_s, sum(each != "U" for each in scenario.cell.pattern)
    for index, (count, ue) in enumerate(zip(counts, running.cell.ues, strict=True)):
        kilobits, prbs = count["received_bits"] / 1e3, count["prbs"] / scenario.step_slots
        sent_prbs, delay_s = (
            prbs * len(scenario.cell.pattern) / sending,
            count["latency_slots"] * slot_s / (count["sdus"] or np.nan),
        )
        if kind == "srsran":
            row = {THROUGHPUT: kilobits, PRBS: int(sent_prbs), RLC_DELAY: delay_s * 1e4}
        elif kind == "oai":
            row = {
                THROUGHPUT: kilobits,
                PERCENT: int(100 * sent_prbs / scenario.cell.total_prbs),
                RLC_DELAY: (delay_s + slot_s / 2) * 1e6,
            }
        else:
            row = {
                THROUGHPUT: kilobits / (max(ue["waiting_slots"], 1) * slot_s),
                PRBS: prbs,
                RLC_DELAY: (delay_s + slot_s / 2) * 1e4,
            }
            row |= {"DRB.RlcSduTransmittedVolumeDL": kilobits} if kind == "TS 28.552" else {}
        users[index] = {"measData": {key: [each] for key, each in row.items()}}
    return {"users": users}


def violations(export: Path, scenario: SlicingScenario, kind: str, episode: Episode, steps: int) -> tuple[float, float]:
    """Of one episode with steps of a second, of a scenario that counts by UE."""
    live, scorer = LiveEpisode(blueprint_of(scenario), episode, steps, favour_busy=True), Scorer(scenario)
    (running,), names = live.cells, list(scenario.slices)
    options = {"users": {index: names[each] for index, each in enumerate(running.cell.ues["slice"])}, "max_move": 100}
    if kind.startswith("websocket"):
        metrics = Metrics((controller := for_the_socket(export, options, live=False)).reader)
    else:
        controller = bandwise.Controller(export, target=kind if kind in ("srsran", "oai") else None, **options)
    for step in range(steps):
        if kind.startswith("websocket"):
            *_, report = map(metrics.take, frames_of(running, rlc=kind == "websocket"))
        else:
            report = {"time": step} | measurements(kind, running)
        quotas = controller.decide(report).quotas
        live.finish(live.in_force(np.array([[each.minimum for each in quotas.values()]])), scorer)
    outcome = live.outcome()
    return tuple(outcome.weight * np.array(outcome.tallies["sla_miss"]))


def measure(_baseline_step_s: float) -> Iterator[Figure]:
    logging.getLogger("bandwise.control").setLevel(logging.ERROR)
    for case, keys in CASES.items():
        scenario = bandwise.load_scenario("slicing-oran", keys | {"training.seeds": 1})
        with tempfile.TemporaryDirectory() as folder:
            run = bandwise.run(scenario, episodes=4, steps=2, out=Path(folder, "run"))
            export = bandwise.export(run.folder, Path(folder, "export"))
            scenario = changed(scenario, {"quotas.target": "oai"})  # it lends ideally, as in training
            found = {
                kind: np.array(
                    [violations(export, scenario, kind, each, STEPS) for each in episodes(1, "test", EPISODES)]
                )
                for kind in ("ideal", *KINDS)
            }
        shares = {kind: 100 * np.divide(*each.sum(axis=0)) for kind, each in found.items()}
        yield Figure(f"{case}: violations with ideal reports", shares["ideal"], "%")
        for kind in KINDS:
            yield Figure(f"{case}: more with those of {kind}", shares[kind] - shares["ideal"], "points", at_most=1)
