"""The NR link against TS 38.306, a real scheduler's recordings, and slot arithmetic."""

import itertools
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandwise.contract.method import Model
from bandwise.core.episodes import Episode, episodes
from bandwise.phy.link import sinr_of_cqi_db, threshold_db
from bandwise.problems.slicing.problem import PROBLEM
from bandwise.ran.frame import Frame

FULL = {"users": 1, "traffic": {"model": "full-buffer"}}
PERFECT = {"neighbour_load": 0, "site_distance": "30 m", "indoor_share": 0, "power": "60 dBm"}


def mean(scenario, metric, count=1, policy="equal"):
    played = PROBLEM.methods[policy].play(scenario, Model(), episodes(0, "test", count))
    return np.divide(*np.sum([each.tallies[metric] for each in played], axis=0))


def grants(scenario, policy="equal"):
    (played,) = PROBLEM.methods[policy].play(scenario, Model(), [Episode(0, "test", 0, recorded=True)])
    return pl.DataFrame(played.tables["grants"])


@pytest.fixture
def steady(tmp_path):
    """A channel log with one value in every row, but for a wobble too small to matter."""

    def log(quantity, value, **keys):
        path, unit = tmp_path / f"{quantity}{value}.csv", {"unit": "dB"} if quantity == "snr" else {}
        path.write_text(f"time,{quantity}\n" + "".join(f"{n},{value - n % 2 / 1000}\n" for n in range(400)))
        return {"file": path, "time": "time", "time_unit": "s", "value": quantity} | unit | keys

    return log


@given(
    st.sampled_from([("15 kHz", 5), ("15 kHz", 50), ("30 kHz", 20), ("30 kHz", 100), ("60 kHz", 40)]),
    st.integers(1, 4),
    st.sampled_from(["D", "DDDSU", "DDDDDDDSUU", "DSUU"]),
    st.sampled_from([0, 6, 10, 12]),
)
def test_the_peak_rate_is_under_that_of_ts_38_306_by_a_real_overhead(cell_with, channel, layers, pattern, symbols):
    keys = {"subcarrier_spacing": channel[0], "bandwidth": f"{channel[1]} MHz", "special_symbols": symbols}
    scenario = cell_with(FULL, cell=PERFECT | keys | {"layers": layers, "pattern": pattern}, evaluation={"steps": 2})
    downlink = (pattern.count("D") + pattern.count("S") * symbols / 14) / len(pattern)
    ceiling = layers * 8 * 948 / 1024 * 12 * scenario.cell.total_prbs * 14 / scenario.cell.slot_s * 0.86 * downlink
    assert 0.72 * ceiling < mean(scenario, "throughput_bps") < ceiling


def test_peak_rates_are_within_five_percent_of_a_real_schedulers(shared, cell_with, steady):
    cases = json.loads((shared / "recordings/ocudu.json").read_text())["cases"]
    peaks = [each for each in cases if each["id"].startswith("peak") and each["inputs"]["direction"] == "downlink"]
    assert len(peaks) == 4
    for case in peaks:
        cell, cqi = case["inputs"]["cell"], case["inputs"]["slices"][0]["cqi"]
        keys = {"blocks": cell["prbs"], "pattern": cell["pattern"], "elements": cell["data_elements_per_prb"]}
        keys |= {"special_symbols": cell.get("special_slot", {}).get("downlink_symbols", 0), "diversity": 64}
        # The recording has no block errors, so CQI 15 stands for a link that is better than any MCS needs.
        channel = steady("snr", 40) if cqi == 15 else steady("cqi", cqi, cqi_table="256QAM")
        scenario = cell_with(FULL | {"channel": channel}, cell=keys, evaluation={"steps": 20})
        assert mean(scenario, "throughput_bps") / 1e6 == pytest.approx(case["outputs"]["slices"][0]["mbit_s"], rel=0.05)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("D", [5]), ("DDDSU", [5, 9, 8, 7]), ("DDDDDDDSUU", [10, 9, 8, 7, 6, 5, 14, 13]), ("DDDS", [8, 7, 6, 5])],
)
def test_a_retransmission_waits_four_slots_then_for_the_uplink_then_for_the_downlink(cell_with, pattern, expected):
    assert Frame(pattern, 126, 10, 5, True).slots()["harq_slots"][: len(expected)].tolist() == expected
    sent = grants(cell_with(FULL, cell={"pattern": pattern, "harq_tries": 2, "neighbour_load": 1, "beams": False}))
    failed = sent.filter("failed", transmission=1)["slot"].to_numpy()[5:-5]
    again = sent.filter(transmission=2)["slot"].to_numpy()
    due = failed + np.take(expected, failed % len(pattern))
    assert len(failed) > 50
    assert np.isin(due, again).all()
    assert np.isin(again[again > due[0] + 20][:50], np.add.outer(due, [0, 1, 2, 3, 4, 5])).all()


@pytest.mark.parametrize(("pattern", "target"), [("D", 0.99), ("D", 0.999), ("DDDSU", 0.99)])
def test_a_longer_deadline_never_loses_clearly_more_packets(cell_with, pattern, target):
    losses = []
    for slots in (3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 20, 24, 30, 40):
        keys = {"deadline": f"{slots / 2} ms", "target": target, "users": 10}
        keys["traffic"] = {"model": "poisson", "rate": "3 Mbit/s", "size": "200 B"}
        losses.append(mean(cell_with(keys, cell={"pattern": pattern}, step="1 s", evaluation={"steps": 3}), "loss", 12))
    assert all(longer <= 1.15 * shorter + 1e-4 for shorter, longer in itertools.combinations(losses, 2))
    assert losses[-1] < losses[0] / 2


def test_the_bler_target_follows_reliability_and_rises_with_the_deadline_without_a_jump(cell_with):
    def target(slots, reliability=0.99):
        scenario = cell_with({"deadline": f"{slots / 2} ms", "target": reliability})
        return scenario.bler_target(scenario.slices["a"])

    targets = np.array([target(slots) for slots in range(1, 30)])
    assert targets[[0, -1]] == pytest.approx([0.001, 0.1])
    assert 1 <= (targets[1:] / targets[:-1]).min() <= (targets[1:] / targets[:-1]).max() < 3.2
    assert target(4, 0.9999) == pytest.approx(1e-5)


def test_short_blocks_and_a_poorer_receiver_cost_their_decibels(cell_with, steady):
    def prbs(snr_db, size, **cell):
        keys = {
            "users": 1,
            "channel": steady("snr", snr_db),
            "traffic": {"model": "periodic", "gap": "5 ms", "size": size},
        }
        return mean(cell_with(keys, cell=cell | {"diversity": 4}, evaluation={"steps": 100}), "block_use")

    ideal = {"short_block_loss": "0 dB"}
    assert prbs(3, "20 B") == pytest.approx(prbs(1.6, "20 B", **ideal), rel=0.06)
    assert prbs(3, "20 B") > 1.1 * prbs(3, "20 B", **ideal)
    assert prbs(3, "300 B") == pytest.approx(prbs(3, "300 B", **ideal), rel=0.02)
    assert prbs(9, "900 B", implementation_loss="2 dB") == pytest.approx(prbs(7, "900 B"), rel=0.01)


def test_a_logged_cqi_stands_for_the_efficiency_of_its_own_table():
    # CQI 7 and 8 are 1.48 and 1.91 bits a symbol in the one table, and 2.73 and 3.32 in the other.
    for table, efficiencies in (("64QAM", [1.4766, 1.9141]), ("256QAM", [2.7305, 3.3223])):
        assert sinr_of_cqi_db(np.array(7.0), table) == pytest.approx(
            threshold_db(np.array(efficiencies)).mean(), abs=0.01
        )


def test_more_layers_never_carry_less_and_a_poor_link_uses_few(cell_with, steady):
    for snr_db, most_gain in ((0, 1.05), (10, 1.5), (45, 4.05)):
        keys = FULL | {"channel": steady("snr", snr_db)}
        rates = [
            mean(cell_with(keys, cell={"layers": layers, "ue_antennas": 4}), "throughput_bps")
            for layers in (1, 2, 3, 4)
        ]
        assert (np.diff(rates) > -0.02 * rates[0]).all()
        assert 0.7 * most_gain < rates[3] / rates[0] < most_gain


@pytest.mark.parametrize("policy", ["equal", "pooled", "round-robin"])
@pytest.mark.parametrize("rule", ["lending", "isolated"])
def test_no_slot_has_more_grants_than_the_control_channel_holds(cell_with, policy, rule):
    chatty = {"users": 40, "traffic": {"model": "poisson", "rate": "4 Mbit/s", "size": "40 B"}}
    scenario = cell_with(chatty, chatty, cell=PERFECT, inter_slice=rule, evaluation={"steps": 2})
    assert grants(scenario, policy).group_by("slot").len()["len"].max() == 8


def test_round_robin_stays_fair_among_more_ues_than_grants(cell_with):
    used = (
        grants(cell_with(FULL | {"users": 12}, cell=PERFECT), "round-robin").group_by("ue").agg(pl.sum("prbs"))["prbs"]
    )
    assert used.max() / used.min() < 1.01


def test_xr_frames_stray_from_their_beat_by_a_cut_normal_jitter(cell_with):
    traffic = {"model": "periodic", "gap": "16 ms", "size": "1 kB", "jitter": "2 ms"}
    scenario = cell_with({"users": 1, "traffic": traffic}, step="1 s", evaluation={"steps": 60})
    (played,) = PROBLEM.methods["equal"].play(scenario, Model(), [Episode(0, "test", 0, recorded=True)])
    times_ms = 1e3 * np.sort(played.tables["packets"]["arrival_s"])
    strays_ms = times_ms - 16 * np.arange(len(times_ms))
    assert strays_ms.std() == pytest.approx(2 * 0.8796, rel=0.04)  # a normal law that is cut at two deviations
    assert np.ptp(strays_ms) <= 8.5
