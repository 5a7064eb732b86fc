"""srsRAN's inter-slice rule, against what its scheduler did and against a plain twin."""

import json

import numpy as np
import pytest

import bandwise
from benchmarks import recorded

CELL = {"prbs": 51, "subcarrier_spacing_khz": 30, "pattern": "D", "layers": 1, "mcs_table": "256QAM"}
CELL |= {"data_elements_per_prb": 126, "control_cces": 16, "uplink_sinr_db": 25}


def shares(*slices, direction="downlink", **cell):
    keys = ("min_percent", "max_percent", "ues", "priority", "dedicated_percent", "load")
    tables = [{"cqi": 9} | dict(zip(keys, each + (0, 0, "saturated")[len(each) - 3 :], strict=True)) for each in slices]
    return [each.prb_percent for each in recorded.play({"direction": direction, "cell": CELL | cell, "slices": tables})]


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr(recorded, "STEPS", 1)


@pytest.mark.slow
def test_every_recorded_case_is_within_its_limits(shared):
    for case in json.loads((shared / "recordings" / "ocudu.json").read_text())["cases"]:
        assert recorded.errors(case, recorded.play(case["inputs"])).max() <= 1, case["id"]


@pytest.mark.parametrize(
    ("slices", "real"),
    [
        ([(60, 100, 4), (10, 100, 4)], [58.3, 39.6]),
        ([(30, 100, 1), (10, 100, 1)], [29.4, 9.8]),
        ([(30, 100, 4), (20, 100, 4), (20, 100, 4), (10, 100, 4), (10, 100, 4)], [16.1, 14.2, 13.9, 9.8, 9.8]),
        ([(20, 100, 4), (20, 100, 4, 1)], [19.6, 78.3]),
    ],
    ids=["the surplus", "a minimum as a maximum", "minimums broken", "priority"],
)
def test_shares_that_were_measured_on_ocudu(brief, slices, real):
    assert shares(*slices) == pytest.approx(real, abs=0.5)


def twin(slices, prbs, cces, ssb):
    """Each saturated UE takes all the room of its turn."""
    count, totals = len(slices), np.zeros(len(slices))
    least, most, kept = ([each[key] * prbs // 100 for each in slices] for key in (0, 1, 4))
    means, last, used = [0.0] * count, [-1000] * count, [0] * count
    for slot in range(2 * recorded.STEP_SLOTS):
        means = [mean + 0.1 * (prbs_before - mean) for mean, prbs_before in zip(means, used, strict=True)]
        used, grants, turns = [0] * count, [0] * count, []
        for n, each in enumerate(slices):
            parts = (
                [(0, 0, least[n]), (1, least[n], most[n])] if 0 < least[n] < most[n] else [(not least[n], 0, most[n])]
            )
            key = -each[3], -min(slot - last[n], 255), min(int(means[n] + 0.5), 127), n
            turns += [(shared, *key, floor, top) for shared, floor, top in parts]
        turns.sort()
        while turns:
            *_, n, floor, top = turns.pop(0)
            if turns and turns[0][4] == n:
                top = turns.pop(0)[-1]
            others = sum(max(kept[m], used[m]) for m in range(count) if m != n)
            room = min(top - used[n], prbs - ssb * (slot % 20 == 0) - sum(used), prbs - used[n] - others)
            waiting = slices[n][5] == "saturated" and grants[n] < slices[n][2]
            if waiting and used[n] >= floor and sum(grants) < cces // 4 and room > 0:
                used[n], grants[n], last[n] = used[n] + room, grants[n] + 1, slot
        totals += np.multiply(used, slot >= recorded.STEP_SLOTS)
    return 100 * totals / (recorded.STEP_SLOTS * prbs)


@pytest.mark.parametrize("seed", range(24))
def test_a_plain_twin_agrees_on_random_quotas(brief, seed):
    generator, slices = np.random.default_rng(seed), []
    for _ in range(generator.integers(1, 7)):
        least = int(generator.choice([0, 5, 10, 20, 35]))
        most, ues = int(generator.choice([max(least, 10), 50, 100])), int(generator.choice([1, 1, 2, 4]))
        load = "idle" if generator.random() < 0.2 else "saturated"
        slices.append((least, most, ues, int(generator.random() < 0.2), least * (generator.random() < 0.2), load))
    prbs, cces, uplink = *[(51, 16), (106, 34), (273, 45)][seed % 3], seed % 4 == 3
    found = shares(*slices, direction="uplink" if uplink else "downlink", prbs=prbs, control_cces=cces)
    assert found == pytest.approx(twin(slices, prbs, cces, 21 * (not uplink)), abs=0.05)


@pytest.mark.usefixtures("clean_slate")
def test_a_fit_for_srsran_gives_a_lone_ue_no_minimum_that_would_cap_it():
    bursts = {"model": "poisson", "rate": "6 Mbit/s", "size": "30 kB"}
    slices = {name: {"users": 1, "deadline": "5 ms", "target": 0.8, "traffic": bursts} for name in ("a", "b")}
    keys = {"slices": slices, "step": "200 ms", "training.steps": 400, "cell.indoor_share": 0, "cell.neighbour_load": 0}
    found = bandwise.compare("slicing-srsran", ["static", "equal"], overrides=keys, episodes=30, steps=2)
    assert sorted(found["static"].models[0].arrays["split"]) == [0, 100]
    assert found.difference("static", "equal").high < 0
