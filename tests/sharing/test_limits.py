"""Limits are checked before any work, and hold for stored models too."""

import numpy as np
import pytest

import bandwise
from bandwise.contract.method import Fitting
from bandwise.core.episodes import episodes
from bandwise.core.errors import InputError
from bandwise.problems.sharing.problem import PROBLEM

LEARNERS = ["per-band", "neighbour-aware"]


@pytest.fixture
def no_work(monkeypatch):
    for module in "per_band", "neighbour_aware":
        monkeypatch.setattr(
            f"bandwise.problems.sharing.learners.{module}.new_state", lambda *_: pytest.fail("Training began.")
        )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"evaluation.steps": 10**6}, "21,000,000 files.*more episodes"),
        ({"training.steps": 10**6}, "21,000,000 files.*training.steps"),
        ({"evaluation.steps": 10**4, "operators.a.profile": {"shape": "flat", "test_scale": 100}}, "more episodes"),
        ({"evaluation.steps": 3000, "traffic_scale": 65, "operators.a.profile": {"shape": "office"}}, "more episodes"),
    ],
)
@pytest.mark.parametrize("learner", LEARNERS)
def test_episodes_that_are_too_large_are_refused_before_training(no_work, clean_slate, learner, overrides, message):
    with pytest.raises(InputError, match=message):
        bandwise.run("sharing", [learner], overrides=overrides)


def test_no_rule_is_played_if_one_test_episode_is_too_large(clean_slate, monkeypatch):
    monkeypatch.setattr("bandwise.evaluate.contest.shared_sample", lambda *_: pytest.fail("A test began."))
    overrides = {"evaluation.steps": 3000, "traffic_scale": 65, "operators.a.profile": {"shape": "office"}}
    with pytest.raises(InputError, match="more episodes"):
        bandwise.compare("sharing", "fixed", overrides=overrides)


def test_protection_without_its_guarantee_is_refused_before_anything_is_played(lab):
    with pytest.raises(InputError, match="best-effort"):
        PROBLEM.methods["protected"].fit(lab.scenario(protection=False, scheduler="round-robin"), Fitting(0))


@pytest.mark.parametrize(("rate", "factor"), [(1, 10**5), (0, 10**7), (1, -1), (1, float("nan"))])
def test_traffic_cannot_be_scaled_past_the_limits(lab, rate, factor):
    with pytest.raises(InputError):
        PROBLEM.scale_traffic(lab.scenario([rate] * 3), factor)


def test_a_result_from_episodes_too_short_for_a_steady_state_says_so(lab):
    assert "--steps 3000" in PROBLEM.notes(lab.scenario(steps=20, deadline="60 s"))[0]
    assert not any("steady state" in note for note in PROBLEM.notes(lab.scenario(steps=200)))


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_model_trained_without_limits_obeys_the_protection_and_caps_it_is_played_under(lab, learner):
    method, free = PROBLEM.methods[learner], lab.scenario(protection=False, training__steps=5, training__rounds=1)
    model, batch = method.fit(free, Fitting(0)), episodes(0, "test", 2)
    unlimited, protected, capped = (
        method.play(scenario, model, batch)
        for scenario in (free, lab.scenario(), lab.scenario(protection=False, operators__a__lend_cap=0.01))
    )
    assert lab.mean(unlimited, "harmed") > lab.mean(protected, "harmed") == 0
    assert lab.mean(unlimited, "lent.a") > 0.01 >= lab.mean(capped, "lent.a")


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_change_to_the_test_traffic_alone_leaves_the_trained_model_as_it_was(lab, learner):
    size = {"training__steps": 3, "training__rounds": 1}
    scenarios = (lab.scenario(operators__a__profile={"shape": "flat", "test_scale": scale}, **size) for scale in (1, 3))
    np.testing.assert_equal(*(dict(PROBLEM.methods[learner].fit(each, Fitting(0)).arrays) for each in scenarios))
