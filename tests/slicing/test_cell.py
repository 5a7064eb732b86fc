"""The compiled cell against theory, a peer and its own invariants."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandwise.core.episodes import Episode, episodes
from bandwise.core.errors import InputError
from bandwise.phy.nr import transport_block_table
from bandwise.problems.loading import load_scenario
from bandwise.problems.slicing import reports
from bandwise.problems.slicing.control.rules import Fixed
from bandwise.problems.slicing.engine import running as running_module
from bandwise.problems.slicing.playing import play_controller
from bandwise.ran.counters import COUNTS
from bandwise.ran.queues import NEVER

EPISODE = Episode(0, "test", 0)
PERFECT_LINK = {"neighbour_load": 0, "site_distance": "30 m"}
SATURATING = {"model": "periodic", "rate": "400 Mbit/s", "size": "25 kB"}
SCHEDULERS = ("round-robin", "proportional-fair", "earliest-deadline")


def means(scenario, shares, count=1, steps=20):
    outcomes = play_controller(scenario, lambda _: Fixed(np.array(shares)), episodes(0, "test", count), steps)
    sums = {name: sum(each.weight * np.array(each.tallies[name]) for each in outcomes) for name in outcomes[0].tallies}
    return {name: total / out_of for name, (total, out_of) in sums.items() if out_of}


def poisson(rate, size="500 B"):
    return {"model": "poisson", "rate": rate, "size": size}


@pytest.mark.parametrize(
    ("embb", "urllc", "blocks", "deadline_ms"),
    [
        (300, 200, 110, 2.5),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in [(300, 200, 140, 2.5), (420, 120, 70, 1.5), (150, 330, 150, 4)]
        ),
    ],
)
def test_the_papers_cell_agrees_with_the_plain_simulator(shared, embb, urllc, blocks, deadline_ms):
    options = {
        "embb-users": embb,
        "urllc-users": urllc,
        "urllc-blocks": blocks,
        "urllc-deadline-ms": deadline_ms,
        "layouts": 40,
    }
    command = [sys.executable, "-B", shared / "baselines/slicing_dense.py", *(f"--{k}={v}" for k, v in options.items())]
    peer = json.loads(subprocess.check_output(command))
    changes = {"slices.embb.users": embb, "slices.urllc.users": urllc, "slices.urllc.deadline": f"{deadline_ms} ms"}
    ours = means(load_scenario("slicing-paper", changes | {"borrowing": False}), [200 - blocks, blocks], 40, 2)
    assert ours["spectral_efficiency"] == pytest.approx(peer["spectral_efficiency"], rel=0.02)
    for name in ("qoe.embb", "qoe.urllc"):
        assert ours[name] == pytest.approx(peer[name], abs=0.015)


@pytest.mark.parametrize("load", [0.3, 0.7])
def test_one_queue_on_a_perfect_link_waits_as_m_d_1_says(cell_with, load):
    service_s, bits = 10 * 0.5e-3, 10 * transport_block_table(126, 1)[27, 4]
    traffic = {"model": "poisson", "gap": f"{service_s / load} s", "size": f"{bits} bit"}
    scenario = cell_with({"users": 1, "deadline": "10 s", "traffic": traffic}, cell=PERFECT_LINK, step="5 s")
    assert means(scenario, [4], steps=200)["delay_s"] == pytest.approx(
        service_s * (1 + load / 2 / (1 - load)), rel=0.02
    )


@pytest.mark.parametrize(("deadline", "target", "tolerance"), [("50 ms", 0.1, 0.1), ("2 ms", 0.001, 0.5)])
def test_block_errors_settle_near_their_target(running_cell, cell_with, deadline, target, tolerance):
    scenario = cell_with({"users": 2, "deadline": deadline, "traffic": poisson("3 Mbit/s", "100 B")}, step="1 s")
    running, sent, errors = running_cell(scenario, EPISODE, 120), 0, 0
    running.cell.ues["sinr_db"] = [12, 18]  # where neither the lowest nor the highest MCS is a limit
    for step in range(120):
        running.simulate(np.array([30]))
        running.close_step()
        sent, errors = np.add((sent, errors), running.cell.counters[["first_transmissions", "errors"]][0].tolist()) * (
            step > 20
        )
    assert errors / sent == pytest.approx(target, rel=tolerance)


@pytest.mark.parametrize(("pattern", "share"), [("D", 1), ("DDDSU", 0.6)])
@pytest.mark.parametrize("layers", [1, 2])
def test_a_saturated_perfect_link_carries_one_full_block_each_downlink_slot(
    running_cell, cell_with, pattern, share, layers
):
    cell = PERFECT_LINK | {"pattern": pattern, "layers": layers, "special_symbols": 0}
    running = running_cell(cell_with({"users": 1, "traffic": SATURATING}, cell=cell), EPISODE, 2)
    for _ in range(2):
        running.simulate(np.array([51]))
        running.close_step()
    assert running.cell.counters["granted_bits"][0] == 200 * share * transport_block_table(126, layers)[27, 51]


def test_proportional_fair_gives_unequal_users_equal_time(running_cell, cell_with):
    """Then the cell carries the mean of their rates; equal throughput would give the much lower harmonic mean."""
    slice_ = {"users": 2, "scheduler": "proportional-fair", "traffic": SATURATING, "speed": "0 km/h"}
    scenario, carried = cell_with(slice_, cell={"diversity": 64, "neighbour_load": 1}, step="1 s"), []
    for sinr_db in ([2, 2], [35, 35], [2, 35]):
        running = running_cell(scenario, EPISODE, 2)
        running.cell.ues["sinr_db"] = sinr_db
        for _ in range(2):
            running.simulate(np.array([20]))
            running.close_step()
        carried.append(running.cell.counters["granted_bits"][0])
    assert carried[2] == pytest.approx((carried[0] + carried[1]) / 2, rel=0.05)


@pytest.mark.parametrize(
    "traffic",
    [
        poisson("2 Mbit/s"),
        {"model": "ftp", "rate": "2 Mbit/s", "size": "2 kB"},
        {"model": "periodic", "rate": "2 Mbit/s", "size": "500 B", "spread": 0.3},
        {"model": "pareto", "gap": "10 ms", "max_gap": "40 ms", "size": "500 B", "max_size": "3000 B"},
    ],
)
def test_every_traffic_model_offers_its_rate_times_the_scale(cell_with, traffic):
    scenario = cell_with({"traffic": traffic, "deadline": "1 s"}, traffic_scale=2.5, cell=PERFECT_LINK, step="1 s")
    assert means(scenario, [51], steps=100)["goodput_bps"] == pytest.approx(5e6, rel=0.02)


def test_a_replayed_trace_keeps_its_rate_and_runs_faster_when_scaled(cell_with, tmp_path):
    (tmp_path / "t.csv").write_text("time,bytes\n" + "".join(f"{n / 100},{100 + n % 2 * 200}\n" for n in range(900)))
    traffic = {"model": "trace", "file": tmp_path / "t.csv", "time": "time", "value": "bytes"}
    scenario = cell_with({"traffic": traffic}, traffic_scale=3, cell=PERFECT_LINK)
    assert means(scenario, [51])["goodput_bps"] == pytest.approx(5 * 3 * 100 * 200 * 8, rel=0.01)


def test_a_channel_log_drives_the_links_and_ues_out_of_coverage_lose_their_packets(cell_with, tmp_path):
    (tmp_path / "log.csv").write_text("time,snr\n" + "".join(f"{n},{-20 if n % 4 == 0 else 45}\n" for n in range(360)))
    channel = {"file": tmp_path / "log.csv", "time": "time", "time_unit": "s", "value": "snr"}
    found = means(cell_with({"channel": channel}, step="1 s"), [51], steps=40)
    assert found["out_of_coverage"] == pytest.approx(0.25)
    assert found["loss"] == pytest.approx(0.25, abs=0.01)
    assert found["goodput_bps"] == pytest.approx(0.75 * 4e6, rel=0.03)


slices = st.fixed_dictionaries(
    {
        "users": st.integers(1, 140),
        "deadline": st.sampled_from(["0.5 ms", "2 ms", "3 ms", "20 ms", "300 ms"]),
        "scheduler": st.sampled_from(SCHEDULERS),
        "speed": st.sampled_from(["3 km/h", "200 km/h"]),
        "traffic": st.builds(
            poisson, st.sampled_from(["50 kbit/s", "5 Mbit/s", "90 Mbit/s"]), st.sampled_from(["60 B", "9 kB"])
        ),
    }
)
cells = st.sampled_from([{}, {"pattern": "DSUUU", "harq_tries": 2}, {"model": "paper", "blocks": 51, "rate_gain": 0.1}])
sharing = st.sampled_from([{}, {"borrowing": True}, {"quotas": {"dedicated": 0.5, "headroom": 30}}])


@given(st.lists(slices, min_size=1, max_size=4), cells, sharing, st.integers(0, 99))
def test_packets_are_conserved_blocks_never_overspent_and_arrivals_blind_to_the_policy(
    running_cell, cell_with, slices, cell, sharing, seed
):
    scenario = cell_with(*slices, cell=cell, step="20 ms", **sharing)
    generator, arrivals = np.random.default_rng(seed), []
    for pooled in (False, True):
        running, balance = running_cell(scenario, Episode(seed, "test", 0), 6), 0
        carried_over = np.ones(len(slices))
        for _ in range(6):
            running.simulate(None if pooled else scenario.shares.repair(generator.random(len(slices)) ** 3))
            running.close_step()
            counts = dict(zip(COUNTS, running.counts.T, strict=True))
            balance += running.report[:, reports.ARRIVED] - counts["delivered"] - counts["dropped"]
            balance += running.cell.slices["unreached"]
            users, ends = running.cell.ues, np.flatnonzero(running.cell.packets["slot"] == NEVER)
            queued = ends[np.searchsorted(ends, users["head"])] - users["head"]
            assert balance.tolist() == np.bincount(users["slice"], queued).tolist()
            assert counts["used_prbs"].sum() <= 51 * 40
            assert (counts["received_bits"] <= counts["granted_bits"] + carried_over).all()
            carried_over += counts["granted_bits"] - counts["received_bits"] + 1
            assert running.cell.delays.sum() == counts["delivered"].sum()
            arrivals.append(running.report[:, [reports.ARRIVED, reports.ARRIVED_BITS, reports.CQI]].tolist())
    assert arrivals[:6] == arrivals[6:]


def test_an_isolated_slice_is_untouched_by_its_neighbour(cell_with):
    quiet, flooded = (means(cell_with({}, {"traffic": poisson(rate)}), [9, 42]) for rate in ("1 kbit/s", "200 Mbit/s"))
    assert (quiet["delay_s.a"], quiet["qoe.a"]) == (flooded["delay_s.a"], flooded["qoe.a"])


@pytest.mark.parametrize(
    ("quotas", "blocks"),
    [({"headroom": 0}, 10), ({"headroom": 30}, 25), ({"headroom": 100}, 51), ({"headroom": 100, "dedicated": 0.5}, 31)],
)
def test_a_saturated_slice_beside_an_idle_one_takes_what_the_quotas_allow(cell_with, quotas, blocks):
    scenario = cell_with({"traffic": SATURATING}, {"traffic": poisson("1 bit/s")}, quotas=quotas, cell=PERFECT_LINK)
    assert means(scenario, [20, 80])["block_use.a"] * 51 == pytest.approx(blocks)


def test_each_waiting_urgent_user_borrows_one_block_down_to_the_lenders_floor(cell_with):
    both = {"traffic": SATURATING | {"rate": "4 Gbit/s"}, "scheduler": "round-robin"}
    scenario = cell_with(
        both | {"users": 7},
        both | {"users": 4, "deadline": "5 ms"},
        borrowing=True,
        cell=PERFECT_LINK | {"grants_per_slot": 100},
    )
    assert means(scenario, [30, 21])["block_use.b"] * 51 == pytest.approx(21 + 4)
    assert means(scenario, [9, 42])["block_use.b"] * 51 == pytest.approx(42 + 9 - 7)


def test_a_flood_past_the_limit_is_refused(running_cell, cell_with, monkeypatch):
    monkeypatch.setattr(running_module, "MOST_PACKETS_PER_STEP", 5000)
    with pytest.raises(InputError, match="traffic_scale"):
        running_cell(cell_with({}, traffic_scale=100), EPISODE, 1).simulate(None)
