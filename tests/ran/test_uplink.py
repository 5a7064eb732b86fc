"""The uplink against slot arithmetic, TS 38.213 and 38.306, and a real scheduler's recording."""

import json

import numpy as np
import polars as pl
import pytest

import bandwise
from bandwise.contract.method import Model
from bandwise.core.episodes import Episode, episodes
from bandwise.core.errors import InputError
from bandwise.problems.slicing.problem import PROBLEM
from bandwise.problems.slicing.radios import NrCell

CLEAR = {
    "neighbour_load": 0,
    "environment": "factory-sparse-high",
    "diversity": 64,
    "uplink": {"alpha": 1.0, "p0": "-70 dBm"},
}
RARE = {"model": "periodic", "gap": "50.1 ms", "size": "40 B"}
UP = {"direction": "uplink", "deadline": "60 ms", "block_error_target": 1e-4}


def played(scenario, count=1, policy="equal", recorded=False):
    chosen = [Episode(0, "test", 0, recorded=True)] if recorded else episodes(0, "test", count)
    return PROBLEM.methods[policy].play(scenario, Model(), chosen)


def mean(outcomes, metric):
    return np.divide(*np.sum([each.tallies[metric] for each in outcomes], axis=0))


def table(scenario, name, policy="equal"):
    return pl.DataFrame(played(scenario, 1, policy, True)[0].tables[name])


def first(pattern, kinds, slot):
    while pattern[slot % len(pattern)] not in kinds:
        slot += 1
    return slot


@pytest.mark.parametrize("pattern", ["D", "DDDSU", "DDDDDDSUUU", "DSUU"])
@pytest.mark.parametrize("kind", ["downlink", "dynamic", "aligned", "occasions"])
def test_a_packet_alone_in_the_cell_takes_the_slots_that_arithmetic_gives(cell_with, pattern, kind):
    keys = {
        "downlink": {"direction": "downlink"},
        "dynamic": {},
        "aligned": {"grant": "configured"},
        "occasions": {"grant": "configured", "grant_period_slots": 20},
    }[kind]
    scenario = cell_with(
        UP | keys | {"users": 1, "traffic": RARE}, cell=CLEAR | {"pattern": pattern}, evaluation={"steps": 60}
    )
    packets = table(scenario, "packets").filter(pl.col("arrival_s") >= 0, pl.col("delay_s").is_not_nan())
    arrivals, delays = (np.rint(packets[name].to_numpy() / 0.0005).astype(int) for name in ("arrival_s", "delay_s"))
    up = "U" if "U" in pattern else "D"

    def sent(arrival, occasion):
        chance = arrival + (occasion - arrival) % 20
        return {
            "downlink": first(pattern, "DS", arrival),
            "aligned": first(pattern, up, arrival),
            "occasions": chance,
            "dynamic": first(pattern, up, first(pattern, "DS", chance + 1) + 4),
        }[kind]

    occasions = [each for each in range(20) if pattern[each % len(pattern)] == up]
    assert len(set(arrivals % 20)) >= 19
    assert any([sent(each, occasion) - each + 1 for each in arrivals] == delays.tolist() for occasion in occasions)
    assert delays.max() <= scenario.timing(scenario.slices["a"]).longest_unloaded_slots <= delays.max() + 3


@pytest.mark.parametrize(("period", "mean_slots", "p99_slots"), [(40, 29.7, 50), (10, 15.5, 21)])
def test_delay_by_request_is_that_of_a_real_scheduler(cell_with, period, mean_slots, p99_slots):
    """OCUDU, with four UEs that each send 100 B ten times a second."""
    cell = CLEAR | {
        "pattern": "DDDDDDSUUU",
        "special_symbols": 8,
        "uplink": CLEAR["uplink"] | {"request_period_slots": period},
    }
    traffic = {"model": "poisson", "rate": "32 kbit/s", "size": "100 B"}
    slots = table(cell_with(UP | {"users": 4, "traffic": traffic}, cell=cell, evaluation={"steps": 400}), "packets")
    slots = slots["delay_s"].drop_nans() / 0.0005
    assert (slots.mean(), slots.quantile(0.99)) == pytest.approx((mean_slots, p99_slots), rel=0.15)


def test_the_recording_has_the_figures_that_the_test_quotes(shared):
    cases = {each["id"]: each for each in json.loads((shared / "recordings/ocudu.json").read_text())["cases"]}
    delays = cases["ul-sr-tdd"]["outputs"]["slices"][0]["delay_slots"]
    assert (delays["mean"], delays["p99"]) == (29.7, 50)


def test_a_large_packet_waits_for_its_buffer_report(cell_with):
    """FDD, with a chance to ask in every slot: the first grant takes 5 slots, and the rest 5 more."""
    cell = CLEAR | {"uplink": CLEAR["uplink"] | {"request_period_slots": 1}}
    for size, slots in (("400 B", 6), ("2000 B", 11)):
        scenario = cell_with(UP | {"users": 1, "traffic": RARE | {"size": size}}, cell=cell)
        assert mean(played(scenario), "delay_s") == pytest.approx(slots * 0.0005)


def test_power_follows_the_open_loop_formula():
    control = NrCell.model_validate({"uplink": {"p0": "-85 dBm", "alpha": 0.7}}).power_control
    gains = 10 ** (-np.array([90.0, 130.0, 160.0]) / 10)
    assert control.power_dbm(gains, 10) == pytest.approx([-85 + 13.01 + 63, -85 + 13.01 + 91, 23], abs=0.01)
    assert control.powered_prbs(gains) == pytest.approx([275, 25.06, 1], abs=0.05)


@pytest.mark.parametrize(("pattern", "share"), [("D", 1), ("DDDSU", 0.2)])
def test_the_peak_is_under_that_of_ts_38_306_by_a_real_overhead(cell_with, pattern, share):
    cell = CLEAR | {
        "bandwidth": "100 MHz",
        "pattern": pattern,
        "uplink": {"alpha": 1.0, "p0": "-70 dBm", "power": "50 dBm"},
    }
    full = {"users": 1, "direction": "uplink", "traffic": {"model": "full-buffer"}}
    assert 0.83 < mean(played(cell_with(full, cell=cell)), "throughput_bps") / (625e6 * share) < 0.88


def test_a_ue_at_its_power_limit_loses_sinr_with_each_prb_and_takes_no_more_than_it_can_fill(cell_with):
    """With alpha 1 and a P0 that no UE reaches, each sends 23 dBm in all."""
    cell = {"neighbour_load": 0, "diversity": 64, "bandwidth": "100 MHz", "environment": "urban-macro"}
    cell["uplink"] = {"alpha": 1.0, "p0": "0 dBm"}
    traffic = {"model": "pareto", "gap": "20 ms", "max_gap": "50 ms", "size": "600 B", "max_size": "20 kB"}
    scenario = cell_with(UP | {"users": 12, "traffic": traffic, "block_error_target": 0.1}, cell=cell)
    grants = table(scenario, "grants").filter(transmission=1)
    whole_db = grants.group_by("ue").agg((pl.col("sinr_db") + 10 * pl.col("prbs").log10()).std(), pl.col("prbs").max())
    assert whole_db["sinr_db"].max() < 0.8 < grants.group_by("ue").agg(pl.col("sinr_db").std())["sinr_db"].median()
    assert grants["sinr_db"].quantile(0.02) > -8
    assert whole_db["prbs"].min() < 60


def test_configured_grants_spend_prbs_with_data_or_without_and_repetitions_multiply_them(cell_with):
    def used(**keys):
        keys = UP | {"users": 4, "grant": "configured", "grant_period_slots": 10} | keys
        outcomes = played(cell_with({"traffic": {"model": "poisson", "gap": "1 s", "size": "40 B"}} | keys, cell=CLEAR))
        return 51 * mean(outcomes, "block_use")

    assert used() == pytest.approx(4 / 10)
    assert used(repetitions=3) == pytest.approx(3 * 4 / 10)
    assert used(grant_period_slots=None) == pytest.approx(4)


@pytest.mark.parametrize("direction", ["downlink", "uplink"])
def test_repetitions_reach_ues_that_one_transmission_cannot(cell_with, direction):
    cell = {"environment": "urban-macro", "carrier": "6 GHz", "neighbour_load": 0, "power": "35 dBm", "harq_tries": 1}
    keys = UP | {"users": 40, "direction": direction, "traffic": RARE | {"gap": "200 ms"}, "block_error_target": 0.01}
    keys["deadline"] = "190 ms"
    once, often = (mean(played(cell_with(keys | {"repetitions": n}, cell=cell), 6), "loss") for n in (1, 8))
    assert 0 < often < 0.7 * once


@pytest.mark.parametrize("policy", ["equal", "pooled", "m-lwdf"])
@pytest.mark.parametrize("pattern", ["D", "DDDSU"])
def test_each_direction_has_its_own_prbs_and_leaves_the_other_as_it_was(cell_with, pattern, policy):
    busy = {"traffic": {"model": "poisson", "rate": "14 Mbit/s"}}
    keys = {"cell": {"pattern": pattern}, "inter_slice": "lending"}
    alone = played(cell_with(busy, busy, **keys), 2, policy)
    both = played(cell_with(busy, busy, busy | {"direction": "uplink"}, **keys), 2, policy)
    assert [each.tallies["loss.b"] for each in alone] == [each.tallies["loss.b"] for each in both]
    assert mean(both, "quota.c") == 51 * (policy == "equal")
    assert mean(both, "throughput_bps.c") > 1e6


def test_neighbours_ues_interfere_by_their_load(cell_with):
    def median_db(rate, cells, load=0.5):
        keys = UP | {"users": 8, "block_error_target": 0.1, "traffic": {"model": "poisson", "rate": rate}}
        scenario = cell_with(keys, cells=cells, cell={"neighbour_load": load}, evaluation={"steps": 2})
        outcomes = played(scenario, 120 // cells)
        return np.median(np.concatenate([each.histograms["sinr_db"][0] for each in outcomes]))

    idle, full = median_db("1 kbit/s", 21), median_db("300 Mbit/s", 21)
    assert idle == pytest.approx(median_db("1 Mbit/s", 1, 0), abs=1)
    assert full == pytest.approx(median_db("1 Mbit/s", 1, 1), abs=2)
    assert full < idle - 5


def test_a_slice_both_ways_trains_and_keeps_floors_by_direction(clean_slate, tmp_path):
    (tmp_path / "cell.toml").write_text("""
        training = { seeds = 1, steps = 200 }
        evaluation = { episodes = 3, steps = 3 }
        step = "200 ms"
        cell.pattern = "DDSUU"
        slices.web = { users = 4, deadline = "80 ms", traffic = { model = "poisson", rate = "4 Mbit/s" }, uplink = { traffic = { rate = "1 Mbit/s" } } }
        slices.calls = { users = 3, deadline = "40 ms", min_share = 0.6, traffic = { model = "poisson", rate = "1 Mbit/s" }, uplink = {} }
    """)  # noqa: E501
    for rule in ("lending", "isolated"):
        found = bandwise.run(tmp_path / "cell.toml", ["demand-model"], overrides={"inter_slice": rule})
        for name in ("demand-model", "tuned", "static", "clairvoyant"):
            quotas = {part: found[name].means[f"quota.{part}"] for part in ("web", "calls", "web-up", "calls-up")}
            assert min(quotas["calls"], quotas["calls-up"]) >= 30
            assert [quotas["web"] + quotas["calls"], quotas["web-up"] + quotas["calls-up"]] == pytest.approx(
                [51, 51], abs=8
            )
        assert found["pooled"].means["throughput_bps.web-up"] == pytest.approx(1e6, rel=0.25)
    with pytest.raises(InputError, match="downlink only"):
        bandwise.export(found.folder, out=tmp_path / "controller")
