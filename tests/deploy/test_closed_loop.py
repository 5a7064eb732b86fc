import json
import subprocess
import sys

import numpy as np
import pytest

import bandwise
from bandwise.core.episodes import episodes
from bandwise.problems.catalog import find_problem
from bandwise.problems.loading import changed, stored_scenario
from bandwise.problems.slicing.engine.building import blueprint_of
from bandwise.problems.slicing.reports import DELAY, THROUGHPUT_BITS, USED
from bandwise.problems.slicing.scoring import Scorer
from bandwise.problems.slicing.simulator import LiveEpisode

SLOW_LOOP = (
    ("step", "200 ms"),
    ("control.report_age", "400 ms"),
    ("control.actuation_delay", "200 ms"),
    ("control.smoothing", 0.4),
    ("quotas.dedicated", 0.5),
    ("slices.embb.max_share", 0.7),
    ("slices.embb.priority", 3),
    ("slices.embb.scheduling_priority", 1),
    ("traffic_scale", 1.5),
)


def as_a_base_station_would(scenario, time_s, report):
    """Three measurements a slice, in kbit/s, PRBs and tenths of a millisecond."""
    rows = {}
    for (name, each), row in zip(scenario.slices.items(), report, strict=True):
        rows[name] = {
            "DRB.UEThpDl": row[THROUGHPUT_BITS] / scenario.step_s / 1000,
            "RRU.PrbUsedDl": row[USED],
            "DRB.RlcSduDelayDl": None if np.isnan(row[DELAY]) else row[DELAY] * (each.deadline_s * 10_000),
        }
    return json.dumps({"time": time_s, "slices": rows})


@pytest.mark.parametrize(
    ("overrides", "policy"),
    [(None, "demand-model"), (None, "tuned-plus"), (SLOW_LOOP, "demand-model"), (SLOW_LOOP, "dqn")],
)
def test_a_cell_run_over_pipes_ends_exactly_as_in_evaluation(oran_run, trained, exported, overrides, policy):
    run = trained("slicing-oran", "demand-model dqn", *overrides) if overrides else oran_run
    comparison, (episode,), steps = bandwise.open_run(run), episodes(0, "test", 1), 40
    scenario = stored_scenario(comparison.scenario)
    env, scorer, decisions = LiveEpisode(blueprint_of(scenario), episode, steps), Scorer(scenario), []
    command = [sys.executable, "-m", "bandwise", "control", exported(run, policy)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        for step in range(steps):
            print(
                as_a_base_station_would(scenario, step * scenario.step_s, env.latest[0]), file=process.stdin, flush=True
            )
            answer = [ratio["attributes"] for ratio in json.loads(process.stdout.readline())]
            sent = np.array(
                [[each[f"rRMPolicy{kind}Ratio"] for each in answer] for kind in ("Dedicated", "Min", "Max")]
            )
            decisions.append(sent)
            env.finish(env.in_force(sent[1:2]), scorer)
            if step >= 1:  # the cell's own limits are those that were sent a step ago
                limits = [env.cells[0].cell.slices[key] for key in ("dedicated_prbs", "min_prbs", "max_prbs")]
                assert np.array_equal(limits, decisions[-2] * 51 // 100)
        rest, messages = process.communicate()
    assert (process.returncode, rest) == (0, "")
    assert "Report" not in messages
    assert "being applied" not in messages
    assert len(np.unique(decisions, axis=0)) > 1

    (evaluated,) = find_problem("slicing").methods[policy].play(scenario, comparison[policy].models[0], [episode])
    piped = env.outcome()
    assert piped.tallies == {name: evaluated.tallies[name] for name in piped.tallies}
    assert piped.timeline
    for name, values in piped.timeline.items():
        np.testing.assert_array_equal(values, evaluated.timeline[name])


@pytest.mark.parametrize("headroom", [0, 10, 100])
def test_an_exported_controller_gives_a_flood_nothing_and_keeps_the_others_floor(trained, exported, headroom):
    keys = {"quotas.headroom": headroom, "slices.urllc.min_share": 0.35, "training.steps": 600, "step": "200 ms"}
    keys |= {"control.actuation_delay": "200 ms"}
    run = trained("slicing-oran", "demand-model static", *keys.items())
    calm = stored_scenario(bandwise.open_run(run).scenario)
    flooded = changed(calm, {"slices.embb.flood": 100})
    lost = np.zeros((2, 2))
    for episode in episodes(0, "test", 2):
        controller, loop = (
            bandwise.Controller(exported(run, "demand-model")),
            LiveEpisode(blueprint_of(flooded), episode, 15),
        )
        wall = LiveEpisode(blueprint_of(changed(calm, {"inter_slice": "isolated"})), episode, 15)
        for step in range(15):
            quotas = controller.decide(as_a_base_station_would(flooded, 0.2 * step, loop.latest[0])).quotas
            assert quotas["urllc"].minimum >= 35
            loop.finish(loop.in_force(np.array([[each.minimum for each in quotas.values()]])), Scorer(flooded))
            wall.finish(wall.in_force(np.array([[65, 35]])), Scorer(calm))
        lost += [each.outcome().tallies["loss.urllc"] for each in (loop, wall)]
    assert lost[0, 0] / lost[0, 1] <= lost[1, 0] / lost[1, 1] + 0.002
