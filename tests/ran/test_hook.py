"""A user's scheduler, through the functions and commands that users call."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bandwise
from bandwise.core.episodes import Episode
from bandwise.envs import Env

pytestmark = pytest.mark.usefixtures("clean_slate")
SMALL = {"overrides": {"step": "50 ms", "traffic_scale": 1.8}, "episodes": 6, "steps": 3}
POWER = 1.0


def write(body, name="mine", head=""):
    Path(f"{name}.py").write_text(f"import math, bandwise{head}\n@bandwise.scheduler\ndef f(ue):\n    {body}\n")
    return f"{name}.py:f"


def results(*policies, **options):
    found = bandwise.compare("slicing", policies, **SMALL | options)
    return [{name: estimate.mean for name, estimate in each.items()} for each in found.policies.values()]


def test_a_users_proportional_fair_gives_the_built_in_ones_numbers_and_a_paired_verdict():
    found = bandwise.compare("slicing", [write("return ue.rate_bps / ue.average_bps"), "proportional-fair"], **SMALL)
    np.testing.assert_equal(found.policies["mine.py:f"], found.policies["proportional-fair"])
    assert found.verdict[::2] == ("no clear difference", "mine.py:f")
    assert found.policies["mine.py:f"]["loss"].mean > 0


def test_a_slice_can_name_a_users_scheduler():
    write("return ue.rate_bps / ue.average_bps")
    bandwise.load_plugins("mine.py")
    own, built_in, usual = (
        results("equal", overrides=SMALL["overrides"] | {"slices.embb.scheduler": name})
        for name in ("f", "proportional-fair", "earliest-deadline")
    )
    np.testing.assert_equal(own, built_in)
    assert own[0]["delay_s.embb"] != usual[0]["delay_s.embb"]


def test_editing_the_function_or_a_file_that_it_imports_changes_the_results():
    helper = "POWER = {}\ndef fairness(ue):\n    return ue.rate_bps / ue.average_bps ** POWER\n"
    Path("fair_helper.py").write_text(helper.format(1))
    policy = write("return fair_helper.fairness(ue)", head=", fair_helper")
    np.testing.assert_equal(*results(policy, "proportional-fair"))
    Path("fair_helper.py").write_text(helper.format(0))
    np.testing.assert_equal(*results(policy, write("return ue.rate_bps", "other")))
    np.testing.assert_equal(*results(write("return -ue.slack_s"), "earliest-deadline"))


def test_a_constant_that_changes_in_a_notebook_is_compiled_in_anew(monkeypatch):
    @bandwise.scheduler
    def fair(ue):
        return ue.rate_bps / ue.average_bps**POWER

    before, built_in = results(fair, "proportional-fair")
    monkeypatch.setitem(fair.__globals__, "POWER", 0.0)
    assert results(fair)[0]["delay_s"] != before["delay_s"] == built_in["delay_s"]


def test_a_table_by_slice_gives_that_slice_the_lead():
    weights = [0.0, 0.0, 1.0]
    first, last = results({"first": bandwise.scheduler(lambda ue: weights[ue.slice])}, write("return -ue.slice"))
    assert first["offered_delay_s.video"] < last["offered_delay_s.video"] / 2


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return ue.head_delay", ["mine.py, line 4", "Did you mean ue.head_delay_s?"]),
        ("x = 1\n    return open('file').read()", ["cannot be compiled", "mine.py, line 5"]),
        ("return unknown * ue.cqi", ["cannot be compiled", "mine.py, line 4", "unknown"]),
        ("import os\n    return 1", ["cannot be compiled", "mine.py, line"]),
        ("return 'high'", ["cannot be compiled", "Return a number"]),
        ("return 2.0 if ue.slice == 'urllc' else 1.0", ["mine.py, line 4", "ue.slice is a number"]),
        ("return 2.0 if ue.slice in ('urllc', 'video') else 1.0", ["mine.py, line 4", "ue.slice is a number"]),
        ("return math.sqrt(ue.slack_s - 1) if ue.slice else 0.0", ["mine.py, line 4", "ue.slack_s = "]),
        ("return (ue.cqi - ue.cqi) / (ue.cqi - ue.cqi)", ["returned nan", "ue.cqi = ", "a UE of the slice"]),
        ("return (1.0, 2.0)[ue.slice]", ["mine.py, line 4", "IndexError", "slice video"]),
        ("if ue.slice:\n        return 1.0", ["No conversion from none", "Return a number"]),
        ("return random.random()", ["ue.draw"]),
    ],
)
def test_a_faulty_scheduler_is_named_with_its_line_or_its_input(command, body, words):
    code, _, error = command("compare", "--policy", write(body, head=", random"), "--episodes", 2, "--steps", 1)
    assert code == 2
    assert [word for word in words if word not in error] == []
    assert len(error) < 700


def test_a_scheduler_is_refused_where_there_are_no_ues_to_order():
    with pytest.raises(bandwise.InputError, match="Use slicing"):
        bandwise.compare("urllc", [write("return 1")])


def test_infinite_priorities_still_serve_every_ue():
    np.testing.assert_equal(*results(write("return -math.inf"), write("return 0", "other")))


def test_a_sweep_sends_a_scheduler_to_other_processes():
    policies = [write("return ue.rate_bps / ue.average_bps"), "proportional-fair"]
    for run in bandwise.sweep("slicing", {"seed": [0, 1]}, policies=policies, jobs=2, **SMALL).runs:
        np.testing.assert_equal(*run.comparison.policies.values())


def test_an_environment_goes_on_alike_in_another_process():
    env = Env("slicing", overrides={"step": "50 ms", "slices.embb.scheduler": "exp-pf"})
    env.reset(seed=0)
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).step([0, 0, 0])[0].tolist())"
    printed = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(env))
    assert json.loads(printed) == env.step([0, 0, 0])[0].tolist()


def constant(bler):
    return bandwise.scheduler(bler_target=lambda ue: bler)(lambda ue: -ue.slack_s)


@pytest.mark.parametrize("cell", [{}, {"subbands": 13}])
@pytest.mark.parametrize("bler", [0.02, 0.3])
def test_a_schedulers_bler_target_is_met(cell, bler):
    slices = {"all": {"users": 4, "min_share": 0.5, "traffic": {"model": "full-buffer"}}}
    keys = {"slices": slices, "cell": cell | {"neighbour_load": 1, "environment": "urban-micro", "layers": 4}}
    (found,) = results(constant(bler), overrides=keys, episodes=3, steps=8)
    assert found["block_error"] == pytest.approx(bler, rel=0.15)


def test_a_bler_target_that_is_no_number_is_named():
    def undefined(ue):
        return np.sqrt(-ue.harq_s)

    with pytest.raises(bandwise.InputError, match=r'"undefined" .* returned nan .* ue.harq_s = 0.0025'):
        results(bandwise.scheduler(bler_target=undefined)(lambda ue: 1.0))


def test_a_scheduler_sees_the_last_steps_load_and_what_is_left_of_the_loss_budget(cell_with, running_cell):
    @bandwise.scheduler
    def curious(ue):
        return ue.loss_budget + ue.load + ue.head_bits + ue.mean_cqi

    keys = {
        "scheduler": "curious",
        "target": 0.4,
        "traffic": {"model": "periodic", "rate": "90 Mbit/s", "size": "2 kB"},
    }
    running = running_cell(cell_with(keys, cell={"pattern": "DDDUD"}), Episode(0, "test", 0), 3)
    for prbs in (17, 17, 17, 34):
        arrived = running.report[0, 0]
        running.simulate(np.array([prbs]))
        running.close_step()
    seen = running.cell.seen[0]
    assert seen["load"] == pytest.approx(17 / 51)
    assert 0 < seen["head_bits"] <= 16_000
    assert seen["loss_budget"] == pytest.approx(1 - running.cell.counters["dropped"][0] / (0.6 * arrived), abs=0.06)
