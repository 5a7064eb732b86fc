import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bandwise
from bandwise.evaluate.statistics import half_width, log_effects
from bandwise.phy.nr import transport_block_table
from bandwise.study.planning.search import Grid, find_point, local_slope

BLOCKS = Grid(3, 51, 275, math.log, math.exp)

# One user on a perfect link gets a packet every slot, which must leave at once and takes exactly 30 PRBs.
EXACT = f"""
step = "10 ms"
cell = {{ neighbour_load = 0, site_distance = "30 m" }}
training = {{ steps = 40 }}
evaluation = {{ episodes = 3, steps = 40 }}

[slices.only]
users = 1
deadline = "0.5 ms"
block_error_target = 0.1
traffic = {{ model = "periodic", gap = "0.5 ms", size = "{transport_block_table(126, 1)[27, 30]} bit" }}
"""


@pytest.fixture
def exact(clean_slate):
    Path("exact.toml").write_text(EXACT)
    return "exact.toml"


@given(st.floats(1, 400), st.floats(1, 40), st.sampled_from([1e-5, 0.05, 0.5]))
def test_the_search_finds_the_crossing_of_any_falling_curve_in_few_tries(middle, steepness, goal):
    tries = []

    def failures(blocks):
        tries.append(blocks)
        return 1 / (1 + (blocks / middle) ** steepness)

    found, count = find_point(failures, BLOCKS, goal), len(tries)
    assert found == next((blocks for blocks in range(3, 276) if failures(blocks) <= goal), None)
    assert count <= 14


def test_the_interval_of_a_crossing_covers_the_truth():
    """Misses are 5% at 40 blocks and fall with the fourth power, on blocks of traffic that differ in load."""
    generator, covered = np.random.default_rng(0), []
    for _ in range(600):
        loads = generator.gamma(6, 1 / 6, 12)
        expected = {blocks: 2000 * 0.05 * loads * (blocks / 40) ** -4 for blocks in (33, 39, 40, 49)}
        tallies = {
            k: np.stack([generator.poisson(each), np.full(12, 2000.0)], -1)[None] for k, each in expected.items()
        }
        slope = local_slope(tallies, 40, BLOCKS)
        error = math.log(tallies[40][..., 0].mean() / 100) / -slope
        covered.append(abs(error) <= half_width(log_effects(tallies[40]) / -slope))
    assert 0.92 < np.mean(covered) < 0.98


def test_a_plan_opens_again_and_shows_in_a_notebook(exact):
    bandwise.plan(exact, "equal", out="out")
    assert "<td>equal</td><td>10.8 MHz" in bandwise.open_plan("out")._repr_html_()
    with pytest.raises(bandwise.InputError, match="written by `plan`"):
        bandwise.open_run("out")


def test_the_least_bandwidth_is_the_one_that_arithmetic_gives(exact, command):
    code, printed, _ = command("plan", exact, "--policy", "equal", "--policy", "static", "--json", "--out", "out")
    found = json.loads(printed)["policies"]["equal"]
    assert code == 0
    assert (found["bandwidth_hz"]["mean"], found["channel_hz"]["mean"], found["saving"]["mean"]) == (
        30 * 360e3,
        15e6,
        0,
    )
    assert "30 PRBs" in Path("out/report.html").read_text()
    assert "30 PRBs" in command("plan", exact, "--policy", "equal", "--policy", "static", "--out", "out")[1]


def test_the_most_traffic_is_the_one_that_arithmetic_gives(exact):
    """Sixty PRBs carry two of those packets a slot."""
    found = bandwise.plan(exact, "equal", find="traffic", overrides={"cell.blocks": 61})
    assert found.policies["equal"]["traffic_scale"].mean == pytest.approx(2, rel=0.025)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"cell.pattern": "DDDSU"}, "TDD pattern"),
        ({"cell.site_distance": "3 km", "slices.only.users": 30}, "coverage"),
        ({"traffic_scale": 12}, "peaks of traffic"),
        (
            {"cell.site_distance": "200 m", "cell.neighbour_load": 1, "slices.only.block_error_target": 0.2}
            | {"slices.only.users": 8, "slices.only.traffic.size": "20 B"},
            "shorter than a retransmission",
        ),
    ],
)
def test_when_no_width_is_enough_the_slice_and_the_reason_are_named(exact, changes, reason):
    found = bandwise.plan(exact, "equal", overrides=changes)
    assert math.isnan(found.policies["equal"]["bandwidth_hz"].mean)
    assert "only fails its target" in found.answer
    assert reason in found.answer


@pytest.mark.parametrize(("scenario", "policy", "steps"), [("urllc", "greedy", 3000), ("sharing", "fixed", 10)])
def test_the_other_problems_carry_more_traffic_when_more_may_be_lost(tmp_path, scenario, policy, steps):
    strict, loose = (
        bandwise.plan(scenario, policy, sla_miss=goal, episodes=4, steps=steps, out=tmp_path / str(goal))
        for goal in (0.02, 0.2)
    )
    assert strict.policies[policy]["traffic_scale"].mean < loose.policies[policy]["traffic_scale"].mean
