"""Mini-slots, pre-emption and the far tail of the fading."""

import math

import numpy as np
import polars as pl
import pytest
from scipy import stats

import bandwise
from bandwise.contract.method import Fitting, Model
from bandwise.core.episodes import Episode, episodes
from bandwise.core.errors import InputError
from bandwise.phy.fading import deep_track_db
from bandwise.phy.pathloss import PathLoss
from bandwise.problems.slicing.problem import PROBLEM

CLEAR = {"neighbour_load": 0, "environment": "factory-sparse-high", "diversity": 64, "processing": "0 s"}
FULL = {"users": 3, "traffic": {"model": "full-buffer"}, "deadline": "100 s", "min_share": 0}
URGENT = {"users": 4, "deadline": "2 ms", "mini_slots": True, "block_error_target": 1e-3}
BURSTS = {"traffic": {"model": "poisson", "rate": "2 Mbit/s", "size": "200 B"}}


def played(scenario, split, recorded=False, policy="static"):
    method, chosen = (
        PROBLEM.methods[policy],
        [Episode(0, "test", 0, recorded=True)] if recorded else episodes(0, "test", 4),
    )
    return method.play(scenario, method.fit(scenario, Fitting(0, 0, split)) if split else Model(), chosen)


def mean(outcomes, metric):
    return np.divide(*np.sum([each.tallies[metric] for each in outcomes], axis=0))


@pytest.mark.parametrize("symbols", [2, 4, 7])
@pytest.mark.parametrize("pattern", ["D", "DDDSU", "DU"])
@pytest.mark.parametrize("way", [{}, {"direction": "uplink", "grant": "configured"}], ids=["down", "up"])
def test_unloaded_delay_is_the_wait_for_a_start_then_the_air_then_processing(cell_with, symbols, pattern, way):
    rare = way | {"users": 1, "deadline": "9 ms", "traffic": {"model": "periodic", "gap": "10.03 ms", "size": "20 B"}}
    cell = CLEAR | {"pattern": pattern, "mini_slot_symbols": symbols, "processing": "0.2 ms"}
    scenario = cell_with(URGENT | rare, URGENT | rare | {"mini_slots": False}, cell=cell, inter_slice="lending")
    packets = pl.DataFrame(played(scenario, "a=20,b=31", True)[0].tables["packets"]).filter(
        pl.col("delay_s").is_not_nan()
    )
    parts = 14 // symbols
    tti_s = 0.0005 / parts

    def can_start(tti, mini):
        kind, place = pattern[tti // parts % len(pattern)], tti % parts
        if way:
            return (kind == "U" or pattern == "D") and (mini or not place)
        return (kind == "D" or (kind == "S" and (place + 1) * symbols <= 10)) if mini else kind != "U" and not place

    assert packets.height > 300
    for number, arrival_s, delay_s in packets["slice", "arrival_s", "delay_s"].rows():
        wait = next(n for n in range(99) if can_start(round(arrival_s / tti_s) + n, number == 0))
        assert delay_s == pytest.approx((wait + (parts if number else 1)) * tti_s + 0.0002)


def shared_cell(cell_with, urgent=BURSTS, full=FULL, **cell):
    return cell_with(URGENT | urgent, full, cell=CLEAR | {"mini_slot_symbols": 2} | cell, inter_slice="lending")


def test_preemption_lowers_the_delay_and_costs_at_least_what_it_takes(cell_with):
    quiet = played(shared_cell(cell_with, {"traffic": {"model": "poisson", "rate": "1 bit/s"}}), "a=6,b=0")
    preempting, reserved = (played(shared_cell(cell_with, preemption=each), "a=6,b=0") for each in (True, False))
    assert mean(preempting, "delay_s.a") < 0.5 * mean(reserved, "delay_s.a")
    assert mean(preempting, "block_use") == pytest.approx(1)
    assert mean(reserved, "block_use.b") == pytest.approx(45 / 51)
    cost = 1 - mean(preempting, "throughput_bps.b") / mean(quiet, "throughput_bps.b")
    assert 0.02 < mean(preempting, "block_use.a") < cost


def test_a_plain_count_of_each_mini_slots_prbs_gives_the_share_that_was_overwritten(cell_with):
    """The twin: what a mini-slot lacks comes from the slot's grants, and never from their slice's minimum."""
    scenario = shared_cell(
        cell_with, {"traffic": BURSTS["traffic"] | {"rate": "6 Mbit/s"}}, FULL | {"scheduler": "round-robin"}
    )
    grants = pl.DataFrame(played(scenario, "a=21,b=30", True)[0].tables["grants"]).with_columns(
        whole=pl.col("slot") // 7
    )
    checked = 0
    for (_,), slot in grants.head(4000).group_by("whole"):
        held, minis = slot.filter(slice=1), slot.filter(slice=0).group_by("slot").agg(pl.col("prbs").sum())["prbs"]
        if held["prbs"].sum() == 51:
            assert (minis <= 21).all()
            assert (held["preempted"] * held["prbs"]).sum() == pytest.approx(minis.sum() / 7, rel=1e-5)
            assert held.filter(pl.col("preempted") > 0.03, mcs=27, transmission=1)["failed"].all()
            checked += len(minis) > 0
    assert checked > 100


def test_a_scheduler_chooses_whom_to_preempt(cell_with):
    @bandwise.scheduler(allocation="equal")
    def spare_the_first(ue):
        return -ue.number if ue.granted_prbs else -ue.turn

    scenario = shared_cell(
        cell_with,
        {"traffic": BURSTS["traffic"] | {"size": "20 B", "rate": "0.1 Mbit/s"}},
        FULL | {"scheduler": "spare_the_first"},
    )
    grants = pl.DataFrame(played(scenario, "a=10,b=0", True)[0].tables["grants"])
    assert grants.filter(pl.col("preempted") > 0)["ue"].unique().to_list() == [6]


@pytest.mark.parametrize("branches", [1, 4, 12])
def test_the_deep_track_has_the_tail_of_its_law_and_still_fades_slowly(branches):
    track_db = deep_track_db("test", branches)
    for chance in (1e-2, 1e-5, 1e-6):
        level_db = 10 * np.log10(stats.gamma.ppf(chance, branches) / branches)
        assert (track_db < level_db).mean() == pytest.approx(chance, rel=0.15)
    assert np.corrcoef(track_db[1:], track_db[:-1])[0, 1] > 0.85


@pytest.mark.parametrize("way", [{}, {"direction": "uplink", "grant": "configured"}], ids=["down", "up"])
@pytest.mark.slow
def test_link_adaptation_starts_near_a_bler_target_of_one_in_100000(cell_with, way):
    traffic = {"model": "periodic", "gap": "0.5 ms", "size": "8 B"}
    keys = way | {"users": 20, "deadline": "1 ms", "block_error_target": 1e-5, "speed": "200 km/h", "traffic": traffic}
    cell = CLEAR | {"diversity": 6, "bandwidth": "100 MHz", "grants_per_slot": 99, "power": "-8 dBm"}
    cell["uplink"] = {"alpha": 1.0, "p0": "-97 dBm"}
    outcomes = PROBLEM.methods["pooled"].play(cell_with(keys, cell=cell, step="1 s"), Model(), episodes(0, "test", 5))
    assert 1e-6 < mean(outcomes, "block_error") < 2.5e-5


@pytest.mark.parametrize(
    ("law", "height_m", "blocked_db", "sight"),
    [("InF-SL", 1.5, 84.73, 0.4096), ("InF-DL", 1.5, 86.67, 0), ("InF-SH", 8, 80.26, 0.9336), ("InF-DH", 8, 79.72, 0)],
)
def test_factory_path_loss_is_that_of_the_standards_table_at_40_m(law, height_m, blocked_db, sight):
    loss, ground_m = PathLoss(law, 3.5e9, height_m), np.array(40.0)
    assert loss.los_db(ground_m) == pytest.approx(76.62 + 0.12 * (height_m > 2), abs=0.02)
    assert loss.nlos_db(ground_m) == pytest.approx(blocked_db, abs=0.02)
    assert loss.los_probability(ground_m) == pytest.approx(sight, abs=1e-3)


def test_a_plan_chooses_the_pattern_and_says_where_the_others_time_goes(clean_slate):
    keys = {"slices.control.users": 20, "slices.cameras.users": 2, "training.steps": 40}
    found = bandwise.plan("factory", "equal", patterns=["DDDSU", "DU"], overrides=keys, episodes=8)
    assert (found.pattern, found.goal) == ("DU", 1e-5)
    assert "2 ms waiting for the TDD pattern's next uplink slot" in found.notes[0]
    # No failure in 8 x 20 placements bounds the loss at about 3 in 160, which is 2,000 times the target.
    assert "over 1,000 times the --episodes" in " ".join(found.notes)
    assert found.policies["equal"]["blocks"].mean < 51
    assert bandwise.open_plan(found.folder).pattern == "DU"


def test_a_slice_that_is_tried_alone_has_its_prbs_whatever_the_mini_slots_reserve(cell_with, running_cell):
    crowd = {"users": 30, "traffic": {"model": "poisson", "rate": "20 Mbit/s", "size": "300 B"}}
    cell = CLEAR | {"mini_slot_symbols": 7, "preemption": False, "grants_per_slot": 8}
    running = running_cell(cell_with(URGENT | BURSTS, crowd, cell=cell), Episode(0, "test", 0), 2)
    running.warm_up()
    assert running.cell.counters["dropped"][1] == 0 < running.cell.counters["delivered"][1]
    assert running.meets_alone(1, 30)
    assert not running.meets_alone(1, 3)


@pytest.mark.parametrize(("scenario", "words"), [("factory", "is no TDD pattern"), ("urllc", "has no TDD pattern")])
def test_a_pattern_that_cannot_be_planned_is_refused(clean_slate, scenario, words):
    with pytest.raises(InputError, match=words):
        bandwise.plan(scenario, patterns=["DXU"])


def test_a_ue_that_may_be_pre_empted_shows_no_packet_that_has_yet_to_arrive(clean_slate):
    @bandwise.scheduler
    def checking(ue):
        return ue.rate_bps if ue.head_bits <= ue.queue_bits + 1 else math.nan

    def poisson(rate, size):
        return {"model": "poisson", "rate": rate, "size": size}

    slices = {
        "urgent": {"users": 8, "deadline": "2 ms", "mini_slots": True, "traffic": poisson("8 Mbit/s", "200 B")},
        "data": {"users": 10, "deadline": "50 ms", "traffic": poisson("30 Mbit/s", "500 B")},
    }
    keys = {"step": "100 ms", "slices": slices, "cell.preemption": True, "cell.mini_slot_symbols": 2}
    (entry,) = bandwise.compare("slicing", checking, overrides=keys, episodes=2, steps=2).entries
    assert entry.means["throughput_bps.urgent"] > 0
