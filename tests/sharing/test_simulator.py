"""The stepwise simulator, outcomes and scenarios."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from bandwise.core.episodes import Episode, episodes
from bandwise.core.errors import InputError
from bandwise.problems.loading import load_scenario
from bandwise.problems.sharing.engine.views import rewarded_bands
from bandwise.problems.sharing.problem import PROBLEM
from bandwise.problems.sharing.scenario import SharingScenario

OWN = np.tile(np.eye(3, dtype=bool), (7, 1))
EPISODE = Episode(0, "test", 0)


def grab(step):
    return OWN | (step.observation[..., 0:12:4] == 0)


@pytest.mark.parametrize(
    ("policy", "keys"),
    [
        ("grab", {"protection": False}),
        ("grab", {"protection": False, "decision_period": "10 ms", "owner_preempts": False}),
        ("grab", {"protection": False, "scheduler": "round-robin", "operators__a__lend_cap": 0.02}),
        ("protected:grab", {"layout__moving": True, "layout__speed": "100 km/h"}),
        ("best-effort:grab", {"protection": "best-effort", "signalling__delay": "30 ms"}),
    ],
)
def test_stepping_gives_the_very_outcome_of_the_compiled_rule(lab, policy, keys):
    scenario = lab.scenario((0.2, 0.5, 1), 4, **keys)
    for stepped, compiled in zip(lab.step_through(scenario, grab, 3), lab.play(scenario, policy, 3), strict=True):
        assert stepped.tallies == compiled.tallies
        np.testing.assert_equal(dict(stepped.histograms), dict(compiled.histograms))


def test_idle_time_is_skipped_and_counted(lab):
    simulator = PROBLEM.simulator(lab.scenario((0.02, 0, 0), 100), 1)
    step = simulator.reset([EPISODE])
    elapsed = [step.elapsed_slots[0]]
    while not step.truncated[0]:
        assert step.observation[0, :, 0].any()
        step = simulator.step(step.mask)
        elapsed.append(step.elapsed_slots[0])
    assert 100_000 <= sum(elapsed) <= 100_500
    assert len(elapsed) < 2000


def test_the_papers_labels_are_for_ones_own_band_and_for_bands_that_no_one_else_needed(lab):
    simulator = PROBLEM.simulator(lab.scenario((900, 900, 0), 1, cells=1, protection=False), 1)
    simulator.reset([EPISODE])
    for _ in range(20):
        simulator.step(np.zeros((1, 3, 3)))
    step = simulator.step(np.array([[[1, 0, 1], [0, 1, 0], [0, 0, 0]]]))
    queues = simulator._states.queues[0].view(np.recarray)
    assert [rewarded_bands(queue, 3) for queue in queues] == [0b101, 0b010, 0]
    assert step.observation[0, 2, :12].tolist() == [4, 1, 0, 1, 4, 0, 1, 0, 0, 0, 0, 0]
    assert simulator.features[:4] == ("files.a", "sent.a.a", "sent.a.b", "sent.a.c")


def test_a_snapshot_replays_and_resetting_one_env_leaves_the_other(lab):
    scenario = lab.scenario(steps=2, protection=False)
    simulator = PROBLEM.simulator(scenario, 2)
    step = simulator.reset(episodes(0, "test", 2))
    for _ in range(300):
        step = simulator.step(grab(step))
    snapshot, expected = simulator.snapshot(), lab.play(scenario, "grab", 6)
    for other in range(2, 6):
        simulator.restore(snapshot)
        step = simulator.reset([Episode(0, "test", other)], [1])
        while not step.truncated.all():
            step = simulator.step(grab(step))
        assert [simulator.outcome(env).tallies for env in (0, 1)] == [expected[0].tallies, expected[other].tallies]


def test_an_episode_with_no_traffic_ends_at_once_and_scores_nothing(lab):
    scenario = lab.scenario((0, 0, 0))
    assert PROBLEM.simulator(scenario, 1).reset([EPISODE]).truncated[0]
    assert lab.play(scenario, "coordinated")[0].tallies["delay_s"] == (0, 0)


def test_tallies_timelines_and_histograms_tell_the_same_story(lab):
    (outcome,) = lab.play(lab.scenario((0.2, 0.5, 1), 40, evaluation__warm_up=0.5), "lend")
    delays = outcome.histograms["delay_s.c"]
    assert (delays.values @ delays.counts, delays.counts.sum()) == pytest.approx(outcome.tallies["delay_s.c"])
    assert outcome.timeline["delay_s"][50:, 3].sum(axis=0) == pytest.approx(outcome.tallies["delay_s.c"])
    assert lab.mean([outcome], "throughput_bps") == pytest.approx(1.7 * 8e6, rel=0.15)
    assert sum(lab.mean([outcome], f"throughput_bps.{name}") for name in "abc") == pytest.approx(
        lab.mean([outcome], "throughput_bps")
    )
    assert {key.partition(".")[0] for key in outcome.tallies} == PROBLEM.metrics.keys() - {"delay_p95_s"}


def test_a_profile_and_a_traffic_scale_multiply_arrivals(lab):
    profile = {"shape": "flat", "noise": 0, "test_scale": 3}
    scenario = PROBLEM.scale_traffic(lab.scenario(steps=100, operators__a__profile=profile), 0.5)
    tallies = lab.play(scenario, "fixed")[0].tallies
    assert [tallies[f"drop.{name}"].out_of for name in "ab"] == pytest.approx([1050, 350], rel=0.12)


def test_the_defaults_are_the_preset():
    assert load_scenario("sharing") == SharingScenario()


def test_sites_come_from_a_list_or_from_a_file_in_metres_or_degrees(lab, tmp_path):
    path = tmp_path / "sites.csv"
    path.write_text("name,x,y,lat,lon\nA,0,0,60,179.999\nB,222.4,0,60,-179.997\nC,0,333.6,60.003,179.999\n")
    listed = lab.scenario(layout__sites=[[0, 0], [222.4, 0], [0, 333.6]])
    metres = lab.scenario(layout__sites={"file": str(path), "east": "x", "north": "y"})
    degrees = lab.scenario(layout__sites={"file": str(path), "latitude": "lat", "longitude": "lon"})
    assert degrees.sites_m() == pytest.approx(listed.sites_m(), abs=0.1)
    assert lab.play(metres, "lend")[0].tallies == lab.play(listed, "lend")[0].tallies


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"cells": 8}, "whole rings"),
        ({"decision_period": "1.5 ms"}, "whole number of slots"),
        ({"layout__sites": [[45.1, 9.1], [45.2, 9.1]]}, "sites 1 and 2"),
        ({"layout__sites": [[0, 0]], "cells": 19}, "Remove one"),
        ({"layout__sites": [[0, 0]], "layout__wrap_around": True}, "Only the hexagonal grid"),
        ({"traffic_scale": 1e6}, "files, and the limit"),
        ({"cells": 469, "radio__group_size": 1, "operators__a__bandwidth": "400 MHz"}, "group_size"),
        ({"cells": 61, "operators__a__users": 10_000}, "UEs times sites"),
    ],
)
def test_bad_or_oversized_scenarios_are_refused(lab, keys, message):
    with pytest.raises(InputError, match=message):
        lab.play(lab.scenario(**keys), "fixed")


@pytest.mark.parametrize("count", [1, 2, 16])
def test_any_number_of_operators_gain_from_lending_without_harm(count):
    operators = {f"op {index}": {"arrival_rate": 0.5 / count} for index in range(count)}
    scenario = SharingScenario.model_validate({"operators": operators, "cells": 1, "evaluation": {"steps": 100}})
    method = PROBLEM.methods["protected"]
    (outcome,) = method.play(scenario, PROBLEM.methods["fixed"].fit(scenario, None), [EPISODE])
    assert outcome.tallies["harmed"].total == 0
    assert np.divide(*outcome.tallies["delay_s"]) == pytest.approx(np.ceil(120.2 / count) / 1000, rel=0.1)


def test_the_picture_shows_each_operators_use_of_each_band_even_before_any(lab):
    scenario = lab.scenario()
    simulator = PROBLEM.simulator(scenario, 1)
    simulator.reset([EPISODE])
    for outcome, used in (simulator.outcome(0), 0), (lab.play(scenario, "fixed")[0], 3):
        figure = Figure()
        PROBLEM.draw(figure, scenario, outcome.timeline)
        assert sum(bar.get_height() > 0 for bar in figure.axes[1].patches) == used
