"""Every offered packet counts, for its own slice, through the functions and commands that users call."""

import json
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

import bandwise
from bandwise.core.episodes import Episode
from bandwise.evaluate.contest import hold_contest
from bandwise.evaluate.statistics import estimate_difference
from bandwise.phy.nr import transport_block_table
from bandwise.problems.loading import changed
from bandwise.problems.slicing.engine.building import blueprint_of
from bandwise.problems.slicing.problem import PROBLEM
from bandwise.study.candidates import find_candidates

pytestmark = pytest.mark.usefixtures("clean_slate")

PERFECT_LINK = {"neighbour_load": 0, "site_distance": "30 m"}
TOP_RATE = transport_block_table(126, 1)[27] * 2000  # bit/s by PRBs, at the highest MCS


def poisson(rate, size="500 B"):
    return {"traffic": {"model": "poisson", "rate": rate, "size": size}}


def contest(scenario, *policies, **sizes):
    sized = changed(scenario, {f"evaluation.{key}": size for key, size in sizes.items()})
    return hold_contest(PROBLEM, sized, find_candidates(PROBLEM, policies), 0)


def saved(scenario):
    Path("cell.toml").write_text(tomli_w.dumps(scenario.as_table()))
    return "cell.toml"


@pytest.fixture
def patchy(cell_with):
    """One location in ten is far out of reach, and the others have a fine link."""
    Path("log.csv").write_text("snr\n" + "".join("-25\n" if row % 10 == 0 else "30\n" for row in range(900)))
    channel = {"file": "log.csv", "step": "100 ms", "value": "snr"}
    return lambda **keys: cell_with({"users": 40, "channel": channel} | keys, evaluation={"episodes": 90, "steps": 5})


def test_ues_out_of_reach_lose_their_packets_and_the_answer_names_coverage(patchy, command):
    code, printed, _ = command("compare", saved(patchy()), "--policy", "equal", "--goal", 0.05, "--json")
    found = json.loads(printed)
    assert (code, found["goal"], found["slices"]["equal"]["a"]["result"]) == (0, {"equal": "no"}, "fail")
    assert found["policies"]["equal"]["loss.a"]["mean"] == pytest.approx(0.1, abs=0.01)
    assert "coverage is poor" in found["verdict"]["sentence"]


def test_an_sla_can_leave_out_the_worst_locations_but_loss_still_counts_them(patchy):
    enough, too_many = (contest(patchy(coverage=share), "equal") for share in (0.85, 0.95))
    assert enough.goal(0.05) == {"equal": "yes"}
    assert enough.policies["equal"]["loss"].mean == pytest.approx(0.1, abs=0.01)
    assert enough.policies["equal"]["promised_loss"].mean < 0.001
    assert any("promised to 85% of locations" in note for note in enough.notes)
    assert too_many.goal(0.05) == {"equal": "no"}


def test_coverage_exempts_its_share_of_the_cells_own_locations(running_cell, cell_with):
    scenario = cell_with({"users": 4000, "coverage": 0.8}, {"users": 10})
    running = running_cell(scenario, Episode(0, "test", 0), 1)
    running.simulate(None)
    users = running.cell.ues[:4000]
    exempt = users["row"] != users["slice"]
    assert exempt.mean() == pytest.approx(0.2, abs=0.02)
    assert users["sinr_db"][exempt].max() < users["sinr_db"][~exempt].min()


@pytest.fixture
def sparse(cell_with):
    """30 kB cannot be sent in one slot, so every alarm is late. One step in fifty has one."""
    alarms = {"users": 2, "deadline": "0.5 ms", "traffic": {"model": "poisson", "gap": "10 s", "size": "30 kB"}}
    return cell_with(poisson("1 Mbit/s"), alarms, cell=PERFECT_LINK, evaluation={"episodes": 80, "steps": 20})


def test_a_slice_is_judged_on_the_steps_in_which_it_had_traffic_and_can_fail_a_goal_alone(sparse, command):
    found = contest(sparse, "equal")
    assert found.policies["equal"]["sla_miss"].mean == pytest.approx(0.02, abs=0.01)
    assert found.policies["equal"]["sla_miss.b"].mean == 1
    assert (found.goal(0.1), found.goal(0.1, of="packets")) == ({"equal": "no"},) * 2
    lines = [line.split() for line in command("compare", saved(sparse), "--policy", "equal")[1].splitlines()]
    assert [(line[1], line[-1]) for line in lines if line[:1] == ["equal"] and "limit" in line] == [
        ("a", "pass"),
        ("b", "fail"),
    ]


def test_a_plan_does_not_pass_over_a_sparse_slice(sparse):
    found = bandwise.plan(sparse, "equal", episodes=20)
    assert "No width is enough, not even 273 PRBs. b fails its target in 100% of steps" in found.answer
    assert {name: result.split()[-1] for name, (result, _) in found.slices["equal"].items()} == {
        "a": "pass",
        "b": "fail",
    }


def test_a_goal_counts_steps_or_packets_as_the_user_says(cell_with, command):
    """One packet in 200 is too large for its deadline, and so nearly every step misses a target of 100%."""
    Path("t.csv").write_text("bytes\n" + "".join("100\n" if row % 200 != 77 else "9000\n" for row in range(3600)))
    traffic = {"model": "trace", "file": "t.csv", "step": "0.5 ms"}
    only = {"users": 1, "deadline": "0.5 ms", "target": 1, "traffic": traffic}
    scenario = saved(cell_with(only, cell=PERFECT_LINK, evaluation={"episodes": 100, "steps": 2}))
    answers = [
        json.loads(command("compare", scenario, "--policy", "equal", "--goal", 0.05, "--json", *words)[1])["goal"][
            "equal"
        ]
        for words in ([], ["--of", "packets"])
    ]
    assert answers == ["no", "yes"]
    assert command("compare", scenario, "--goal", 0.05, "--of", "files")[::2] == (
        2,
        '--of is "files". Here a goal can count steps or packets.\n',
    )


@pytest.mark.parametrize(("slots", "deadline"), [(1, "5 s"), (3, "50 ms"), (700, "1 s"), (3333, "2 s")])
def test_percentiles_are_within_two_percent_whatever_the_deadline(cell_with, slots, deadline):
    traffic = {"model": "periodic", "gap": "4 s", "size": f"{slots * TOP_RATE[4] / 2000} bit"}
    scenario = cell_with({"users": 1, "deadline": deadline, "traffic": traffic}, cell=PERFECT_LINK, step="10 s")
    assert contest(scenario, "static:a=4", episodes=2, steps=2).policies["static:a=4"]["delay_p50_s.a"].mean == (
        pytest.approx(slots * 0.5e-3, rel=0.02)
    )


def test_lost_packets_count_as_late_in_percentiles(patchy):
    found = contest(patchy(), "equal").policies["equal"]
    assert found["delay_p50_s.a"].mean < 0.002 < 0.02 < found["delay_p99_s.a"].mean


@pytest.mark.parametrize("scheduler", ["round-robin", "earliest-deadline", "proportional-fair"])
def test_an_overloaded_slice_still_carries_its_capacity_though_its_packets_are_late(cell_with, scheduler):
    flooded = poisson("150 Mbit/s", "6 kB") | {"users": 12, "scheduler": scheduler}
    found = contest(cell_with(flooded, cell=PERFECT_LINK), "static:a=20", episodes=2, steps=10).policies["static:a=20"]
    assert found["throughput_bps"].mean == pytest.approx(TOP_RATE[20], rel=0.04)
    assert found["goodput_bps"].mean < 0.7 * found["throughput_bps"].mean


def test_a_short_window_does_not_hide_an_overload_behind_a_long_deadline(cell_with):
    over = poisson(f"{1.3 * TOP_RATE[4]} bit/s") | {"deadline": "3 s"}
    found = contest(cell_with(over, cell=PERFECT_LINK), "static:a=4", episodes=2, steps=10).policies["static:a=4"]
    assert (found["sla_miss"].mean, found["loss"].mean > 1 - 1 / 1.3) == (1, True)


def test_every_row_of_a_fast_channel_log_is_played(cell_with):
    """The link is at its best for 1 ms and useless for the next, so half of all first transmissions fail."""
    Path("log.csv").write_text("snr\n" + "60\n-20\n" * 4500)
    only = poisson("200 kbit/s", "20 B") | {"channel": {"file": "log.csv", "step": "1 ms", "value": "snr"}}
    found = contest(cell_with(only | {"deadline": "0.5 ms"}), "equal", episodes=6, steps=10).policies["equal"]
    assert (found["block_error"].mean, found["out_of_coverage"].mean) == (pytest.approx(0.5, abs=0.03), 0)


def test_bursts_in_a_fast_profile_are_not_smoothed_away(cell_with):
    """The mean load fits four times over, but all of it comes in every tenth row of 10 ms."""
    Path("load.csv").write_text("load\n" + ("10\n" + "0\n" * 9) * 90)
    only = poisson(f"{TOP_RATE[20] / 4} bit/s") | {"deadline": "2 ms"}
    steady, bursty = (
        contest(cell_with(only | more, cell=PERFECT_LINK), "static:a=20", episodes=6, steps=5).policies["static:a=20"]
        for more in ({}, {"profile": {"file": "load.csv", "step": "10 ms"}})
    )
    assert (steady["loss"].mean < 0.001, bursty["loss"].mean > 0.4) == (True, True)


def test_the_same_prbs_have_one_spectral_efficiency_however_they_are_given(cell_with):
    named, counted = (
        contest(cell_with({}, cell=cell), "equal", episodes=2, steps=5).policies["equal"]
        for cell in ({"bandwidth": "40 MHz"}, {"blocks": 106})
    )
    assert named["spectral_efficiency"] == counted["spectral_efficiency"]
    assert named["spectral_efficiency"].mean == pytest.approx(named["goodput_bps"].mean / 40e6)


def test_a_stored_split_obeys_the_max_share_of_the_scenario_it_is_played_on(cell_with):
    bandwise.compare(
        cell_with(poisson("30 Mbit/s"), {}, training={"steps": 80}), "static", episodes=2, steps=2, out="old"
    )
    capped = cell_with(poisson("90 Mbit/s") | {"max_share": 0.2}, {})
    found = bandwise.compare(capped, "old:static", episodes=2, steps=2).policies["old:static"]
    assert found["block_use.a"].mean == pytest.approx(10 / 51)


def test_training_and_testing_fade_differently(running_cell, cell_with):
    blueprint = blueprint_of(cell_with({}))
    tracks = [
        running_cell(blueprint, Episode(0, split, 0), 1).cell.link.track_db[0] for split in ("train", "tune", "test")
    ]
    assert np.abs(np.corrcoef(tracks) - np.eye(3)).max() < 0.05


@pytest.mark.parametrize("blocks", [1, 400, 10_000])
def test_labels_cannot_be_gathered_on_a_cell_that_does_not_exist(blocks):
    with pytest.raises(bandwise.InputError, match="label_blocks must be 3 to 273"):
        bandwise.load_scenario("slicing", {"training.label_blocks": blocks})


HARDER = {
    "path loss": lambda cell, own: ({**cell, "noise_figure": f"{int(cell['noise_figure'][:-3]) + 15} dB"}, own),
    "traffic": lambda cell, own: (cell, own | poisson(f"{2.5 * float(own['traffic']['rate'][:-7])} Mbit/s")),
    "deadline": lambda cell, own: (cell, own | {"deadline": f"{float(own['deadline'][:-3]) / 4} ms"}),
}
cells = st.fixed_dictionaries(
    {
        "site_distance": st.sampled_from(["200 m", "600 m", "1500 m"]),
        "noise_figure": st.sampled_from(["9 dB", "24 dB", "40 dB"]),
        "pattern": st.sampled_from(["D", "DDDSU"]),
        "layers": st.integers(1, 2),
    }
)
slices = st.fixed_dictionaries(
    {
        "users": st.integers(1, 20),
        "deadline": st.sampled_from(["2 ms", "12 ms", "40 ms"]),
        "scheduler": st.sampled_from(["round-robin", "proportional-fair", "earliest-deadline"]),
        "traffic": st.sampled_from([poisson(f"{rate} Mbit/s")["traffic"] for rate in (0.2, 6, 40)]),
    }
)


@settings(max_examples=90)
@given(cells, slices, st.sampled_from(list(HARDER)))
@pytest.mark.slow
def test_a_harder_cell_never_clearly_does_better_and_none_carries_more_than_its_capacity(cell_with, cell, own, change):
    easy, hard = (
        contest(cell_with(its_slice, cell=its_cell), "equal", episodes=8, steps=3)["equal"]
        for its_cell, its_slice in ((cell, own), HARDER[change](cell, own))
    )
    for metric in ("sla_miss", "loss"):
        assert not estimate_difference(hard.tallies(metric), easy.tallies(metric)).high < -1e-3
    capacity = TOP_RATE[51] * cell["layers"] * 1.02 * cell["pattern"].count("D") / len(cell["pattern"])
    assert max(easy.means["throughput_bps"], hard.means["throughput_bps"]) <= capacity
