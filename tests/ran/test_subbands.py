"""Grants by sub-band, against a plain twin and against order statistics."""

import numpy as np
import polars as pl
import pytest

from bandwise.contract.method import Model
from bandwise.core.episodes import Episode, episodes
from bandwise.phy.fading import fading_db
from bandwise.phy.link import CQI_THRESHOLD_DB
from bandwise.problems.slicing.problem import PROBLEM
from bandwise.ran.state import ISOLATED

FULL = {"users": 6, "traffic": {"model": "full-buffer"}, "scheduler": "max-cqi", "speed": "30 km/h"}
EPISODE = Episode(0, "test", 0, recorded=True)


def recorded(running, shares, steps=3):
    running.step = 1
    for _ in range(steps):
        running.simulate(shares)
        running.close_step()
    return pl.DataFrame(running.recorder.tables()["grants"])


def sinrs_db(cell, slot):
    """[UE, sub-band]."""
    own = cell.slices[0]
    return np.array(
        [
            [
                ue["sinr_db"] + own["gain_db"] + fading_db(track, ue["track_start"] + own["track_speed"] * slot)
                for track in cell.link.subband_db.T
            ]
            for ue in cell.ues
        ]
    )


def test_max_cqi_gives_each_subband_to_the_ue_that_last_reported_it_best(cell_with, running_cell):
    running = running_cell(
        cell_with(FULL, cell={"blocks": 48, "subbands": 8, "harq_tries": 1, "neighbour_load": 1}), EPISODE, 3
    )
    running.cell.ues["sinr_db"] = np.linspace(6, 10, 6)
    grants = recorded(running, np.array([48]))
    for (slot,), own in grants.group_by("slot"):
        held = own["subbands"].to_numpy()[:, None] >> np.arange(8) & 1
        assert (held.sum(axis=0) == 1).all()
        assert (own["prbs"] == 6 * held.sum(axis=1)).all()
        cqis = np.searchsorted(
            CQI_THRESHOLD_DB, sinrs_db(running.cell, slot // 10 * 10)[..., None] - [0.07, 0], "right"
        )
        winners = own["ue"].to_numpy()[held.argmax(axis=0)]
        assert (cqis[winners, np.arange(8), 1] >= cqis[..., 0].max(axis=0)).all()
        met_db = (sinrs_db(running.cell, slot)[own["ue"]] * held).sum(axis=1) / held.sum(axis=1)
        assert own["sinr_db"].to_numpy() == pytest.approx(met_db, abs=1e-3)
    assert len(grants) > 2 * 600


def test_a_lone_small_packet_takes_its_ues_best_subband(cell_with, running_cell):
    keys = {"users": 1, "traffic": {"model": "periodic", "gap": "5 ms", "size": "50 B"}}
    running = running_cell(cell_with(keys, cell={"blocks": 48, "subbands": 8}), EPISODE, 3)
    running.cell.ues["sinr_db"] = 12
    for slot, subbands in recorded(running, np.array([48]))["slot", "subbands"].rows():
        reported_db = sinrs_db(running.cell, slot // 10 * 10)[0]
        assert reported_db[subbands.bit_length() - 1] > reported_db.max() - 2.4  # within one step of CQI


@pytest.mark.parametrize(("antennas", "most_gain"), [(2, 1.49), (4, 1.25)])
def test_choosing_subbands_gains_less_than_with_fresh_cqi_in_a_fluid_model(
    cell_with, running_cell, antennas, most_gain
):
    carried = []
    for aware in (False, True):
        cell = {"subbands": 13, "diversity": antennas, "subband_cqi": aware, "mimo": "fixed", "neighbour_load": 1}
        keys = FULL | {"users": 10, "scheduler": "proportional-fair", "speed": "3 km/h"}
        running = running_cell(cell_with(keys, cell=cell, step="1 s"), EPISODE, 3)
        running.cell.ues["sinr_db"] = 12
        carried.append(recorded(running, np.array([51])).filter(~pl.col("failed"))["bits"].sum())
    assert 1.08 < carried[1] / carried[0] < most_gain


@pytest.mark.parametrize("keys", [{}, {"inter_slice": "lending"}, {"quotas": {"dedicated": 0.5, "headroom": 20}}])
@pytest.mark.parametrize("scheduler", ["earliest-deadline", "round-robin", "proportional-fair"])
def test_no_prb_is_granted_twice_and_quotas_hold(cell_with, running_cell, keys, scheduler):
    busy = {"traffic": {"model": "poisson", "rate": "25 Mbit/s"}, "scheduler": scheduler}
    scenario = cell_with(busy, {"deadline": "3 ms"}, FULL, cell={"subbands": 13, "pattern": "DDDSU"}, **keys)
    shares = scenario.shares.repair(np.array([3.0, 2, 1]))
    running = running_cell(scenario, EPISODE, 3)
    grants = recorded(running, shares)
    assert grants.group_by("slot").agg(pl.sum("prbs"))["prbs"].max() <= 51
    used = grants.group_by("slot", "slice").agg(pl.sum("prbs")).group_by("slice").agg(pl.max("prbs")).sort("slice")
    assert (used["prbs"].to_numpy() <= running.cell.slices["max_prbs" if keys else "min_prbs"]).all()
    assert (grants["prbs"] <= 4 * grants["subbands"].bitwise_count_ones()).all()
    if keys == {"inter_slice": "lending"} and scheduler != "round-robin":
        assert grants["prbs"].sum() > 0.97 * 51 * 480


@pytest.mark.parametrize("seed", range(8))
def test_in_one_auction_floors_caps_and_the_limit_on_grants_hold(cell_with, seed):
    generator = np.random.default_rng(seed)
    floors, cap, limit = generator.integers(2, 14, 3), generator.integers(14, 40), int(generator.integers(3, 9))
    slices = [FULL | {"min_share": (floor + 0.1) / 48, "max_share": (cap + 0.1) / 48} for floor in floors]
    cell = {"blocks": 48, "subbands": 8, "grants_per_slot": limit, "harq_tries": 1}
    scenario = cell_with(*slices, cell=cell, inter_slice="lending", evaluation={"steps": 2})
    grants = pl.DataFrame(PROBLEM.methods["max-cqi"].play(scenario, Model(), [EPISODE])[0].tables["grants"])
    used = grants.pivot("slice", index="slot", values="prbs", aggregate_function="sum")["0", "1", "2"].to_numpy()
    assert len(used) == 400
    assert (floors <= used).all()
    assert (used <= cap).all()
    assert (used.sum(axis=1) == min(48, 3 * cap)).all()
    assert grants.group_by("slot").len()["len"].max() <= limit


def test_wideband_fading_stands_for_subbands_that_the_scheduler_cannot_see(cell_with):
    def throughput(**cell):
        scenario = cell_with(FULL | {"scheduler": "proportional-fair"}, cell=cell, step="1 s", evaluation={"steps": 2})
        played = PROBLEM.methods["equal"].play(scenario, Model(), episodes(0, "test", 10))
        return sum(each.tallies["throughput_bps"].total for each in played)

    assert throughput() == pytest.approx(throughput(subbands=17, subband_cqi=False), rel=0.04)


@pytest.mark.parametrize("scheduler", ["max-cqi", "round-robin"])
def test_a_slice_that_is_tried_on_twice_the_cell_fills_it(cell_with, running_cell, scheduler):
    """Training asks so by how much a step was lost."""
    running = running_cell(cell_with(FULL | {"scheduler": scheduler}, cell={"blocks": 24, "subbands": 13}), EPISODE, 3)
    running._open_step()
    running.cell.slices["min_prbs"] = 48
    running._simulate(ISOLATED, 0, 1)
    assert running.cell.counters[0]["used_prbs"] == pytest.approx(48 * running.slots, rel=0.02)
