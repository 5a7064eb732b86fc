"""Offsets, power and the order of the thirds, and the handovers that follow."""

import numpy as np
import polars as pl
import pytest

from bandwise.core.episodes import Episode
from bandwise.core.residual import formula_weights
from bandwise.problems.slicing.engine import steady
from bandwise.problems.slicing.engine.network import RunningNetwork
from bandwise.problems.slicing.playing import play_under
from bandwise.problems.slicing.slot import between, training
from bandwise.problems.slicing.slot.policy import SlotPolicy
from bandwise.ran.coordination import INPUTS, first_thirds
from bandwise.ran.interference import Attached
from bandwise.ran.state import GUARANTEED

EPISODE = Episode(0, "test", 0, recorded=True)
BUSY = {"users": 6, "deadline": "80 ms", "traffic": {"model": "poisson", "rate": "25 Mbit/s"}}
URGENT = {"users": 3, "deadline": "2 ms", "traffic": {"model": "poisson", "rate": "1 Mbit/s", "size": "200 B"}}
RESTLESS = formula_weights(INPUTS, {"need": -40, "heard": 40}, {})


def policy(offset=None, power=None, handicap=0):
    return SlotPolicy(training.START, formula_weights(INPUTS, offset or {}, power or {}), handicap)


def network_of(cell_with, *slices, **keys):
    return cell_with(*slices, **{"cells": 6, "inter_slice": "lending", "evaluation": {"steps": 6}} | keys)


def played(scenario, own):
    return play_under(GUARANTEED, own.blueprint(scenario), np.ones(len(scenario.slices), int), [EPISODE])[0]


def test_a_handover_loses_no_packet_and_makes_none(cell_with):
    scenario = network_of(cell_with, BUSY, URGENT)
    still, moving = (played(scenario, each) for each in (policy(), SlotPolicy(training.START, RESTLESS)))
    packets = [pl.DataFrame(each.tables["packets"]) for each in (still, moving)]
    assert (
        packets[0]
        .filter(pl.col("arrival_s") >= 0)
        .select("ue", "arrival_s", "bits")
        .sort(pl.all())
        .equals(packets[1].filter(pl.col("arrival_s") >= 0).select("ue", "arrival_s", "bits").sort(pl.all()))
    )
    cells = packets[1].group_by("slice", "ue").agg(pl.col("cell").n_unique())
    assert cells.filter(slice=0)["cell"].max() > 1
    assert cells.filter(slice=1)["cell"].max() == 1
    assert still.tallies["handovers"].total == 0 < moving.tallies["handovers"].total
    assert moving.tables["ues"]["in_time"].sum() == moving.tallies["loss"].out_of - moving.tallies["loss"].total


def test_ues_that_are_handed_to_their_own_cell_go_on_as_if_nothing_had_happened(cell_with):
    blueprint = policy().blueprint(network_of(cell_with, BUSY, URGENT, traffic_scale=3))
    counts = []
    for hands_over in (False, True):
        network = RunningNetwork(blueprint, EPISODE._replace(recorded=False), 12)
        network.warm_up()
        for _ in range(12):
            for each in network.cells:
                if hands_over:
                    each.take_in(each.travellers())
                each.simulate(np.array([5, 5]))
                each.close_step()
                counts.append((each.counts.tolist(), each.cell.ues["processes"].sum(), each.by_ue.tolist()))
            network.couple()
    assert counts[:72] == counts[72:]
    assert any(waiting for _, waiting, _ in counts)


@pytest.fixture
def two_cells(cell_with, tmp_path):
    """The first has UEs that hear the second 3 dB lower, and the second only UEs of its own."""
    (tmp_path / "g.csv").write_text("a,b\n-70,-73\n-110,-70")

    def make(**cell):
        return network_of(cell_with, BUSY, cells=2, cell={"gains": {"file": tmp_path / "g.csv"}} | cell)

    return make


def test_power_scales_a_cells_signal_and_its_interference_but_not_the_noise(two_cells):
    scenario = two_cells(power="10 dBm")
    network = RunningNetwork(policy(power={"one": -1.5}).blueprint(scenario), EPISODE, 3)
    noise, power = 10 ** ((-174 + 7 - 10) / 10) * 51 * 360e3, 10**-0.9
    expected = power * 1e-7 / (power * np.array([10**-7.3, 1e-11]) * network.loads[0, ::-1] + noise)
    assert [each.cell.ues["sinr_db"][0] for each in network.cells] == pytest.approx(10 * np.log10(expected), abs=1e-3)


@pytest.mark.parametrize(("lead_db", "ues"), [(3.9, [6, 6]), (4.1, [0, 12])])
def test_a_ue_moves_once_the_offsets_outweigh_its_gains_and_the_hysteresis(two_cells, monkeypatch, lead_db, ues):
    monkeypatch.setattr(steady, "moved_db", lambda *_: np.array([[-lead_db, 0.0], [0.0, 0.0]]))
    network = RunningNetwork(policy({"one": 1}).blueprint(two_cells()), EPISODE, 3)
    assert [len(each.cell.ues) for each in network.cells] == ues


def test_cells_that_fill_different_thirds_first_do_not_hear_each_other(two_cells):
    scenario = two_cells().model_copy(update={"traffic_scale": 0.2})
    even, ordered = (pl.DataFrame(played(scenario, policy(handicap=each)).tables["grants"]) for each in (0, 14))
    masks = [
        np.bitwise_or.reduce(ordered.filter(pl.col("prbs") < 10, cell=cell)["subbands"].head(20).to_numpy())
        for cell in (1, 2)
    ]
    assert masks[0] & masks[1] == 0
    assert ordered.filter(cell=1)["sinr_db"].quantile(0.01) > even.filter(cell=1)["sinr_db"].quantile(0.01) + 5


def test_a_cell_whose_turn_it_is_takes_the_third_that_its_neighbour_leaves():
    ues = Attached(None, np.array([0, 1]), np.ones(2), None, None, np.array([[1], [0]]), np.full((2, 1), 0.5))
    loads = np.array([[0.9, 0.9], [0.1, 0.5], [0.5, 0.1]])
    assert first_thirds(ues, loads, np.zeros(2, int), 0).tolist() == [2, 0]
    assert first_thirds(ues, loads, np.zeros(2, int), 3).tolist() == [0, 1]


def test_the_search_lowers_what_the_busiest_cells_need_on_other_drops(cell_with):
    scenario = network_of(cell_with, BUSY, cells=21)
    blueprint, nothing = policy().blueprint(scenario), 0 * between.START
    found = between.evolve_between(blueprint, nothing, between.SPREAD, 0, 1.0, 500)
    movable, ue_bps = policy({"one": 1}).blueprint(scenario), steady.mean_ue_bps(scenario, np.ones(1))
    drops = [RunningNetwork(movable, Episode(0, "tune", number), 1).drop for number in range(8)]
    before, after = (
        np.mean([steady.settled(blueprint, drop, ue_bps, each)[2].max() for drop in drops]) for each in (nothing, found)
    )
    assert after < 0.95 * before
