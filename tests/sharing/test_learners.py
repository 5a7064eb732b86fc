"""Both learners, and the compiled gradient and replay beneath them."""

import jax
import numba
import numpy as np
import optax
import pytest

from bandwise.compiled.draws import below
from bandwise.contract.method import Fitting
from bandwise.contract.network import Network, forward
from bandwise.core.episodes import episodes
from bandwise.core.errors import InputError
from bandwise.learn.descent import TrainState, regress
from bandwise.learn.online import Replay, add_sample
from bandwise.problems.sharing.learners.questions import question
from bandwise.problems.sharing.problem import PROBLEM


def test_compiled_updates_match_jax_and_optax():
    generator, sizes = np.random.default_rng(0), (12, 50, 50, 3)
    network, samples = Network.glorot(sizes, generator), generator.normal(size=(40, 15)).astype(np.float32)
    nets = TrainState.starting_from([network])
    regress(nets, samples, 8, np.full(5, 1e-3), 7)

    @jax.jit
    def update(weights, memory, batch):
        gradient = jax.grad(lambda w: ((forward(w, sizes, batch[:, :12]) - batch[:, 12:]) ** 2).mean())(weights)
        change, memory = optax.adam(1e-3).update(gradient, memory)
        return weights + change, memory

    weights, memory = network.weights, optax.adam(1e-3).init(network.weights)
    for first in range(0, 40, 8):
        weights, memory = update(weights, memory, samples[[below(7, first + draw, 40) for draw in range(8)]])
    assert nets.moments[0, 0] == pytest.approx(np.array(memory[0].mu), abs=1e-6)
    assert nets.weights[0] == pytest.approx(np.array(weights), abs=2e-5)


def test_the_memory_holds_exactly_the_latest_samples_though_it_stores_each_once():
    generator = np.random.default_rng(0)
    replay = Replay.empty(TrainState.starting_from([Network.glorot((1, 1), generator)]), 10)
    add, plain = numba.njit(lambda memory, sample, times: add_sample(memory, 0, sample, times)), []
    for _ in range(400):
        sample, times = generator.integers(5, size=2).astype(np.float32), int(generator.choice([1, 1, 1, 1, 3, 25]))
        add(replay, sample, times)
        plain = (plain + [sample.tolist()] * times)[-10:]
        assert sorted(replay.rows[0, replay.ring[0, : len(plain)]].tolist()) == sorted(plain)


def test_the_papers_learner_drops_files_at_first_and_then_nears_lending(lab):
    scenario = lab.scenario(steps=100, preset="sharing-paper", training__steps=1)
    learner, lend = lab.play(scenario, "per-band"), lab.play(scenario, "lend")
    dropped, arrived = learner[0].timeline["drop"][:10, 0].sum(axis=0)
    assert dropped / arrived > 0.1
    assert lab.mean(learner, "delay_s") < 1.25 * lab.mean(lend, "delay_s")


def test_the_safe_learner_drops_few_files_from_its_first_second(lab):
    scenario = lab.scenario(steps=20, protection=False, training__from_scratch=True, training__steps=1)
    assert lab.mean(lab.play(scenario, "per-band", 12), "drop") < 0.015


@pytest.mark.slow
def test_the_neighbour_aware_learner_beats_pooling_by_a_fifth(lab):
    scenario = lab.scenario(steps=60, protection=False, training__steps=20, training__rounds=2)
    learner, pooled = (lab.mean(lab.play(scenario, name, 3), "delay_s") for name in ("neighbour-aware", "pooled"))
    assert learner < 0.8 * pooled


@pytest.mark.parametrize("learner", ["per-band", "neighbour-aware"])
def test_protected_learners_harm_no_one_even_while_untrained(lab, learner):
    untrained = {"training__safe": False, "training__from_scratch": True, "training__steps": 1, "training__rounds": 1}
    outcomes = lab.play(lab.scenario((0.1, 2, 2), 20, **untrained), learner)
    assert lab.mean(outcomes, "harmed") == 0
    assert lab.mean(outcomes, "borrowed") > 0


@pytest.mark.parametrize("learner", ["per-band", "neighbour-aware"])
@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"protection": False, "training__safe": False, "training__networks": "per-cell", "owner_preempts": False},
        {"protection": False, "decision_period": "7 ms", "training__exchange_load": True},
        {"protection": "best-effort", "signalling__delay": "5 ms", "operators__a__borrow_cap": 0.05},
    ],
)
def test_frozen_networks_stepped_in_numpy_act_as_they_do_in_compiled_code(lab, learner, keys):
    scenario, method = lab.scenario(steps=1, **keys, training__steps=3, training__rounds=1), PROBLEM.methods[learner]
    model = method.fit(scenario, Fitting(0))
    if learner == "per-band":
        model.settings["training"]["update_period"] = "1 h"

    def act(step):
        asked = question(learner, scenario, model, step)
        return asked.switches(asked.outputs())

    assert lab.step_through(scenario, act)[0].tallies == method.play(scenario, model, episodes(0, "test", 1))[0].tallies


@pytest.mark.parametrize("learner", ["per-band", "neighbour-aware"])
def test_fits_repeat_and_an_outcome_ignores_the_rest_of_its_batch(lab, learner):
    scenario, method = lab.scenario(steps=3, training__steps=3, training__rounds=1), PROBLEM.methods[learner]
    model, again = method.fit(scenario, Fitting(0)), method.fit(scenario, Fitting(0))
    np.testing.assert_equal(dict(model.arrays), dict(again.arrays))
    assert len(model.curve["delay_s"]) > 1
    first, second = episodes(0, "test", 2)
    assert method.play(scenario, model, [first, second])[1].tallies == method.play(scenario, model, [second])[0].tallies


def test_a_model_refuses_other_operators_or_other_cells(lab):
    method = PROBLEM.methods["per-band"]
    scenario = lab.scenario(preset="sharing-paper", training__steps=1)
    model, episode = method.fit(scenario, Fitting(0)), episodes(0, "test", 1)
    with pytest.raises(InputError, match="7 cells, not 19"):
        method.play(lab.scenario(cells=19), model, episode)
    with pytest.raises(InputError, match="operators a, b, c, not a"):
        method.play(scenario.model_copy(update={"operators": {"a": scenario.operators["a"]}}), model, episode)
