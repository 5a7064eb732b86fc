"""Holding out each third of a trace in turn."""

from pathlib import Path

import pytest

import bandwise
from bandwise import InputError

# One UE on a perfect link. Week n is replayed at n + 1 times the load, and the cell carries only the lighter weeks.
CELL = """
step = "50 ms"
cell = { neighbour_load = 0, site_distance = "30 m", blocks = 4 }
training = { steps = 16 }
evaluation = { episodes = 6, steps = 7 }

[slices.only]
users = 1
deadline = "10 ms"
traffic = { model = "periodic", rate = "6 Mbit/s", size = "100 B" }
profile = { file = "load.csv", step = "1 d" }
"""


@pytest.fixture
def cell(clean_slate):
    Path("load.csv").write_text("\n".join(str(day // 7 + 1) for day in range(63)))
    Path("cell.toml").write_text(CELL)
    return "cell.toml"


def test_the_pooled_result_counts_each_of_nine_weeks_once(cell):
    found = bandwise.sweep(cell, {"holdout": [1, 2, 3]}, policies=["equal", "pooled"], jobs=1, out="out")
    (whole,) = (run.comparison for run in bandwise.open_sweep("out").pooled)
    thirds = [run.comparison["equal"].tallies("sla_miss")[0] for run in found.runs]
    assert whole["equal"].tallies("sla_miss")[0].tolist() == [week for third in thirds for week in third.tolist()]
    assert whole["equal"].tallies("sla_miss")[0, :, 1].tolist() == pytest.approx([14] * 9)
    assert 0 < whole.policies["equal"]["sla_miss"].mean < 1
    assert [run.seed for run in found.runs] == [1, 2, 0]
    assert found.answer == f"Tested on every period in turn: {whole.verdict.sentence}"
    assert found.to_json()["pooled"][0]["settings"] == {"holdout": "all"}


def test_two_thirds_are_not_pooled_and_other_keys_are_pooled_apart(cell):
    assert bandwise.sweep(cell, {"holdout": [1, 2]}, policies="equal", jobs=1).pooled == []
    found = bandwise.sweep(cell, {"holdout": [1, 2, 3], "traffic_scale": [0.1, 30]}, policies="equal", jobs=1)
    light, heavy = (run.comparison.policies["equal"]["sla_miss"].mean for run in found.pooled)
    assert (light, heavy) == (0, 1)


def test_a_stored_policy_is_never_tested_on_periods_that_it_has_seen(cell):
    bandwise.compare(cell, "static", out="old")
    bandwise.compare(cell, "old:static", overrides={"holdout": 3})
    with pytest.raises(InputError, match="has seen periods"):
        bandwise.compare(cell, "old:static", overrides={"holdout": "last"})
    with pytest.raises(InputError, match="has seen periods"):
        bandwise.sweep(cell, {"holdout": [3, 1, 2]}, policies="old:static")


@pytest.mark.parametrize(
    ("scenario", "holdout", "cause"), [("slicing", 1, "no measured trace"), (None, 4, "holdout = 4")]
)
def test_a_holdout_that_cannot_be_is_refused(cell, scenario, holdout, cause):
    with pytest.raises(InputError, match=cause):
        bandwise.load_scenario(scenario or cell, {"holdout": holdout})
