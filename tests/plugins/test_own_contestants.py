"""A user's policies in a contest: what they are called, which one the verdict is about, and what they have seen."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import bandwise
from bandwise import InputError

CELL = """
step = "20 ms"
inter_slice = "isolated"
cell = { neighbour_load = 0, site_distance = "30 m", blocks = 20 }
training = { steps = 16 }
evaluation = { episodes = 6, steps = 3 }
slices.a = { users = 1, deadline = "2 ms", traffic = { model = "periodic", rate = "24 Mbit/s", size = "500 B" } }

[slices.b]
users = 1
deadline = "2 ms"
traffic = { model = "periodic", rate = "6 Mbit/s", size = "500 B" }
profile = { file = "load.csv", step = "1 d" }
"""


@pytest.fixture
def cell(clean_slate):
    """Slice a needs 11 PRBs. Slice b needs 3 in training, and 6 on the held-out days."""
    Path("project").mkdir()
    Path("project/load.csv").write_text("1\n1\n2\n" * 3)
    Path("project/cell.toml").write_text(CELL)
    return "project/cell.toml"


def giving(a, b):
    return lambda observation, mask: np.array([a, b])


class Marked:
    role = "rule"

    def act(self, observation, mask):
        return np.array([13, 7])


def test_a_policy_is_a_rule_if_it_says_so_and_is_not_called_a_learner_otherwise(cell):
    found = bandwise.compare(cell, [{"plain": giving(13, 7)}, Marked])
    assert {entry.name: entry.role for entry in found.entries} == {"plain": "own", "Marked": "rule"}
    assert (found.verdict.policy, found.verdict.against) == ("plain", "Marked")


def test_of_several_models_the_verdict_is_about_the_best_on_tuning_traffic(cell):
    """The first does best on the test, but fails in tuning. The second is the one that a user would have picked."""
    found = bandwise.compare(
        cell,
        [{"lucky": giving(9, 11), "picked": giving(16, 4)}, "equal"],
        overrides={"slices.a.profile": {"shape": "flat", "noise": 0, "test_scale": 0.5}},
        out="out",
    )
    assert found.ranking[0].name != "picked"
    assert found.verdict.policy == bandwise.open_run("out").verdict.policy == "picked"


def test_a_list_of_models_is_one_policy_with_several_seeds(cell):
    found = bandwise.compare(cell, {"mine": [giving(13, 7), giving(19, 1)]})
    assert (len(found["mine"].samples), found.policies["mine"]["sla_miss"].mean) == (2, 0.5)


def test_a_model_of_unknown_training_is_not_swept_over_holdouts_but_a_rule_is(cell):
    with pytest.raises(InputError, match="may have been trained on periods"):
        bandwise.sweep(cell, {"holdout": [1, 2, 3]}, policies={"mine": giving(13, 7)}, jobs=1)
    assert len(bandwise.sweep(cell, {"holdout": [1, 2, 3]}, policies=Marked, jobs=1).pooled) == 1


def test_a_stored_policy_knows_its_training_periods_after_the_project_moves(cell):
    bandwise.compare(cell, "static", out="project/old")
    shutil.move("project", "moved")
    Path("moved/load.csv").rename("moved/renamed.csv")
    keys = {"slices.b.profile.file": "moved/renamed.csv"}
    assert bandwise.compare("moved/cell.toml", "moved/old:static", overrides=keys).entries
    with pytest.raises(InputError, match="has seen periods"):
        bandwise.compare("moved/cell.toml", "moved/old:static", overrides=keys | {"holdout": 1})
