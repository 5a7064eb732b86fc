"""Full buffers, and results by UE."""

from pathlib import Path

import numpy as np
import pytest

import bandwise
from bandwise.phy.nr import transport_block_table
from bandwise.ran.schedulers import SCHEDULERS

FULL = '[slices.all]\nusers = 8\ntraffic = { model = "full-buffer" }\n'


@pytest.fixture
def full(clean_slate):
    Path("full.toml").write_text(FULL)
    return "full.toml"


def test_max_cqi_has_the_most_throughput_and_proportional_fair_the_highest_sum_of_log_rates(full):
    found = bandwise.compare(full, list(SCHEDULERS), episodes=5, steps=4)
    rates = {
        name: np.concatenate([bandwise.tables(found, name, each)["ues"]["throughput_bps"] for each in range(5)])
        for name in SCHEDULERS
    }
    assert max(rates, key=lambda name: rates[name].sum()) == found.ranking[0].name == "max-cqi"
    assert max(rates, key=lambda name: np.log(rates[name] + 1).sum()) == "proportional-fair"
    for name, own in rates.items():
        means, by_episode = found[name].means, own.reshape(5, 8)
        assert means["ue_throughput_bps"] == pytest.approx(own.mean()) == pytest.approx(means["throughput_bps"] / 8)
        assert means["ue_throughput_p5_bps.all"] == pytest.approx(np.sort(own)[1], rel=0.006)
        assert means["jain"] == pytest.approx((by_episode.mean(1) ** 2 / (by_episode**2).mean(1)).mean())


def test_a_full_buffer_on_a_perfect_link_fills_every_slot(full):
    perfect = {"cell.neighbour_load": 0, "cell.site_distance": "30 m"}
    found = bandwise.compare(full, overrides=perfect, episodes=2, steps=2)
    assert found.columns[0] == "throughput_bps"
    means = found["proportional-fair"].means
    assert means["throughput_bps"] == means["goodput_bps"] == 2000 * transport_block_table(126, 1)[27, 51]
    assert means["jain"] == pytest.approx(1)


def test_a_ue_out_of_coverage_counts_with_no_throughput(full):
    found = bandwise.compare(full, "round-robin", overrides={"cell.site_distance": "3 km"}, episodes=8, steps=1)
    means = found["round-robin"].means
    assert means["out_of_coverage"] > 0.05
    assert means["ue_throughput_p5_bps"] == 0
    assert means["ue_throughput_bps"] == pytest.approx(means["throughput_bps"] / 8)


def test_a_lone_packet_has_the_throughput_of_its_size_over_its_delay(full):
    traffic = {"model": "periodic", "gap": "100 ms", "size": "16 kB"}  # 2.7 slots of the widest transport block
    overrides = {
        "cell.neighbour_load": 0,
        "cell.site_distance": "30 m",
        "slices.all": {"users": 1, "deadline": "1 s", "traffic": traffic},
    }
    means = bandwise.compare(full, "equal", overrides=overrides, episodes=1, steps=2)["equal"].means
    assert means["ue_throughput_bps"] == pytest.approx(128_000 / 1.5e-3, rel=0.02)


def test_a_full_buffer_beside_packets_is_not_judged_and_trains_with_them(full):
    Path(full).write_text(
        FULL + '[slices.b]\nusers = 3\ndeadline = "5 ms"\ntraffic = { model = "poisson", rate = "2 Mbit/s" }'
    )
    found = bandwise.run(
        full, overrides={"step": "20 ms", "training.steps": 200, "training.seeds": 1}, episodes=4, steps=4
    )
    assert list(found.slices()["equal"]) == ["b"]
    assert all(each["throughput_bps.all"].mean > 0 for each in found.policies.values())
