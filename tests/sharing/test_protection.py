"""The guarantee, its limits, and the ledger."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.problems.sharing.problem import PROBLEM

STRESS = (0.1, 2, 2)
RULES = ("fixed", "proportional", "grab", "lend", "pooled", "pairwise", "coordinated")
rates = st.tuples(*[st.floats(0, 4)] * 3)
settings = st.fixed_dictionaries(
    {},
    optional={
        "cells": st.sampled_from([1, 7, 19]),
        "decision_period": st.sampled_from(["10 ms", "100 ms"]),
        "owner_preempts": st.booleans(),
        "deadline": st.sampled_from(["1 ms", "150 ms", "2 s"]),
        "layout__wrap_around": st.booleans(),
        "layout__moving": st.booleans(),
        "layout__speed": st.sampled_from(["0 km/h", "120 km/h"]),
        "radio__rate": st.sampled_from(["shannon", "attenuated"]),
        "radio__interference": st.just("always"),
        "operators__a__bandwidth": st.sampled_from(["1.4 MHz", "25 MHz"]),
        "operators__b__sizes": st.just("exponential"),
        "operators__b__lend_cap": st.floats(0, 1),
        "operators__c__borrow_cap": st.floats(0, 1),
    },
)


def test_lending_harms_a_light_operator_and_protection_harms_no_one(lab):
    scenario = lab.scenario(STRESS, 60)
    fixed, lend, protected = (lab.play(scenario, name, 3) for name in ("fixed", "lend", "protected"))
    assert lab.mean(lend, "delay_s.a") > 1.4 * lab.mean(fixed, "delay_s.a")
    assert lab.mean(lend, "harmed.a") > 0.5
    assert lab.mean(lend, "harm_s.a") >= lab.mean(lend, "delay_s.a") - lab.mean(fixed, "delay_s.a")
    assert lab.mean(protected, "harmed") == lab.mean(protected, "harm_s") == 0
    assert lab.mean(protected, "delay_s") < 0.6 * lab.mean(fixed, "delay_s")


@given(rates, settings, st.sampled_from(RULES), st.integers(0, 1000))
def test_no_rule_harms_a_file_under_the_mask(lab, rates, settings, rule, seed):
    (outcome,) = lab.play(lab.scenario(rates, 3, **settings), f"protected:{rule}", seed=seed)
    assert outcome.tallies["harmed"].total == 0


@given(rates, settings, st.integers(0, 1000))
def test_a_policy_that_acts_at_random_and_ignores_the_mask_harms_no_file(lab, rates, settings, seed):
    simulator, generator = PROBLEM.simulator(lab.scenario(rates, 1, **settings), 1), np.random.default_rng(seed)
    step = simulator.reset([Episode(seed, "test", 0)])
    while not step.truncated[0]:
        step = simulator.step(generator.random(step.mask.shape) < 0.5)
    assert simulator.outcome(0).tallies["harmed"].total == 0


@pytest.mark.parametrize(
    "keys", [{"scheduler": "round-robin"}, {"signalling__delay": "20 ms"}, {"signalling__radius": "200 m"}]
)
def test_settings_that_void_the_proof_are_never_called_protected(lab, keys):
    with pytest.raises(InputError, match="best-effort"):
        lab.scenario(**keys)
    scenario = lab.scenario(protection="best-effort", **keys)
    assert not any(name.startswith("protected") for name in PROBLEM.baselines(scenario))
    with pytest.raises(InputError, match="guarantees nothing"):
        lab.play(scenario, "protected")


@pytest.mark.parametrize(("key", "limits"), [("delay", ("5 ms", "100 ms")), ("radius", ("350 m", "200 m"))])
def test_worse_signalling_lets_more_harm_through(lab, key, limits):
    scenarios = (lab.scenario(STRESS, 60, protection=False, **{f"signalling__{key}": limit}) for limit in limits)
    better, worse = (lab.mean(lab.play(scenario, "best-effort", 2), "harmed") for scenario in scenarios)
    assert 0 < better < worse


def test_hearing_only_ones_own_cell_is_plain_lending(lab):
    scenario = lab.scenario(protection=False, signalling__radius="0 m")
    assert lab.play(scenario, "best-effort")[0].tallies == lab.play(scenario, "lend")[0].tallies


@given(rates, settings, st.sampled_from(RULES))
def test_all_that_is_lent_is_borrowed_and_every_file_is_accounted_for(lab, rates, settings, rule):
    scenario = lab.scenario(rates, 2, **settings)
    tallies = lab.play(scenario, rule)[0].tallies
    assert sum(tallies[f"lent.{name}"].total for name in "abc") == tallies["borrowed"].total
    assert tallies["drop"].out_of == lab.play(scenario, "fixed")[0].tallies["drop"].out_of


def test_an_operator_alone_borrows_the_two_other_bands_for_as_long_as_it_uses_its_own(lab):
    tallies = lab.play(lab.scenario((1, 0, 0)), "lend")[0].tallies
    own = tallies["usage.a"].total / 3
    assert own > 0
    assert [tallies[key].total for key in ("borrowed.a", "lent.b", "lent.c", "lent.a")] == [2 * own, own, own, 0]


@pytest.mark.parametrize("rule", ["lend", "pooled", "proportional", "grab"])
def test_caps_hold_in_every_second_and_are_nearly_reached(lab, rule):
    scenario = lab.scenario(STRESS, 100, operators__a__lend_cap=0.1, operators__b__borrow_cap=0.05)
    timeline = lab.play(scenario, rule)[0].timeline
    for metric, operator, cap in ("lent", 1, 0.1), ("borrowed", 2, 0.05):
        shares = timeline[metric][:, operator, 0] / timeline[metric][:, operator, 1]
        assert 0.95 * cap < shares.max() <= cap


def test_caps_of_zero_leave_everyone_alone(lab):
    scenario = lab.scenario(**{f"operators__{name}__lend_cap": 0 for name in "abc"})
    for rule in "lend", "pooled", "proportional":
        assert lab.play(scenario, rule)[0].tallies == lab.play(scenario, "fixed")[0].tallies


def test_the_sla_is_no_harm_only_when_protection_is_on(lab):
    assert PROBLEM.meets_sla(lab.scenario(), {"harmed": 0.0})
    assert not PROBLEM.meets_sla(lab.scenario(), {"harmed": 1e-6})
    assert PROBLEM.meets_sla(lab.scenario(protection=False), {"harmed": 0.5})
