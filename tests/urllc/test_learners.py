import numpy as np
import pytest

from bandwise.contract.method import Fitting, Model
from bandwise.core.episodes import episodes
from bandwise.core.errors import InputError
from bandwise.learn.rollout_buffer import DECISION, RolloutBuffer, compute_advantages, sample_rows
from bandwise.problems.loading import changed, load_scenario
from bandwise.problems.urllc.baselines.tuning import with_visible_loss
from bandwise.problems.urllc.learners.multipath import exit_networks, multipath_inputs
from bandwise.problems.urllc.learners.scorer import scorer_inputs, scorer_network
from bandwise.problems.urllc.problem import PROBLEM


@pytest.fixture(scope="module")
def burst():
    return load_scenario("urllc-paper", {"training.updates": 600, "training.rollouts": 4})


@pytest.fixture(scope="module")
def models(burst):
    return {name: PROBLEM.methods[name].fit(burst, Fitting(0)) for name in ("scorer", "multipath")}


def two_rollouts(values=0):
    decisions = np.zeros(6, DECISION)
    decisions["clock"], decisions["rows"] = [0, 2, 3, 0, 2, 3], [1, 1, 0, 1, 1, 0]
    decisions["reward"], decisions["value"] = [0, -4, -12, 0, -1, -5], values
    return decisions


def test_with_no_critic_an_advantage_is_the_return_less_the_other_rollouts_from_that_step():
    decisions = two_rollouts()
    compute_advantages(decisions, 2, 0.5, 1.0, np.zeros(4))
    # Returns are -4 - 8/4 and -8 in one rollout, and -1 - 4/4 and -4 in the other.
    assert decisions["advantage"][[0, 1, 3, 4]].tolist() == [-4, -4, 4, 4]


def test_with_gae_lambda_zero_the_critics_target_is_one_reward_and_the_next_value():
    decisions = two_rollouts([-10, -7, 0, -10, -3, 0])
    compute_advantages(decisions, 2, 1.0, 0.0, np.zeros(4))
    assert decisions["target"][[0, 1, 3, 4]].tolist() == [-11, -8, -4, -4]


def test_the_sample_of_rows_has_the_whole_buffers_gradient_on_average():
    buffer, generator = RolloutBuffer.blank(300, 300, 0, 1, 1), np.random.default_rng(0)
    buffer.decisions["rows"], buffer.decisions["first_row"], buffer.filled[:] = 1, np.arange(300), 300
    buffer.decisions["advantage"], buffer.decisions["uncertainty"] = (
        generator.normal(1, 2, 300),
        generator.random(300) ** 4,
    )
    buffer.inputs[:, 0], buffer.logit_gradients[:, 0] = generator.random(300), buffer.decisions["uncertainty"]
    inputs, output_gradients, sums = np.zeros((100, 1), np.float32), np.zeros((100, 1), np.float32), []
    for offset in np.arange(500) / 500:
        sample_rows(buffer, offset, inputs, output_gradients)
        sums.append((inputs * output_gradients).sum())
    assert np.mean(sums) == pytest.approx(
        (buffer.inputs * buffer.logit_gradients)[:, 0] @ buffer.decisions["advantage"], rel=0.005
    )


@pytest.mark.slow
def test_a_short_training_takes_the_scorer_past_shortest_first(burst, models, play, mean):
    scorer, sff = play(burst, "scorer", 300, models["scorer"]), play(burst, "sff", 300)
    assert mean(scorer, "slowdown") < 0.97 * mean(sff, "slowdown")


@pytest.mark.slow
def test_a_short_training_takes_every_exit_past_random(burst, models, play, mean):
    outcomes, random = play(burst, "multipath", 200, models["multipath"]), mean(play(burst, "random", 200), "slowdown")
    assert all(mean(outcomes, f"slowdown.exit{depth}") < 0.85 * random for depth in (1, 2, 3, 4))
    curve = models["multipath"].curve
    assert curve["update"].tolist() == list(range(1, 601))
    assert (curve["best_reward"] >= curve["mean_reward"]).all()


@pytest.mark.parametrize("name", ["scorer", "multipath"])
def test_training_repeats_exactly_and_differs_between_seeds(name):
    scenario = load_scenario("urllc", {"training.updates": 3, "load": 1.1})
    first, again, other = (PROBLEM.methods[name].fit(scenario, Fitting(0, replica)).arrays for replica in (0, 0, 1))
    assert all(np.array_equal(first[key], again[key]) for key in first)
    assert not all(np.array_equal(first[key], other[key]) for key in first)


@pytest.mark.parametrize("name", ["scorer", "multipath"])
@pytest.mark.parametrize("window", [10, "all"])
def test_a_network_stepped_in_numpy_does_what_the_compiled_one_does(burst, models, play, name, window):
    scenario, model = changed(burst, {"window": window, "exits.slowness": 200}), models[name]
    simulator = PROBLEM.simulator(scenario, 3)
    step = simulator.reset(episodes(0, "test", 3))
    while not step.terminated.all():
        if name == "scorer":
            inputs, mask = scorer_inputs(simulator)
            assert np.array_equal(mask, step.mask)
            logits = np.pad(scorer_network(model).outputs(inputs)[..., 0], ((0, 0), (0, 1)))
        else:
            inputs, mask, exits = multipath_inputs(simulator)
            logits = [exit_networks(scenario, model)[at].outputs(row) for at, row in zip(exits, inputs, strict=True)]
        actions = np.where(mask, logits, -np.inf).argmax(axis=1)
        step = simulator.step(np.where(actions == mask.shape[1] - 1, simulator.actions.count - 1, actions))
    for env, outcome in enumerate(play(scenario, name, 3, model)):
        assert simulator.outcome(env).tallies["slowdown"] == outcome.tallies["slowdown"]


def test_a_slower_processor_leaves_by_earlier_exits(burst, models, play, mean):
    def uses(slowness):
        scenario = changed(burst, {"late_after": "100 ms", "exits.slowness": slowness})
        outcomes = play(scenario, "multipath", 5, models["multipath"])
        return [mean(outcomes, f"exit_use.exit{depth}") for depth in (1, 2, 3, 4)], mean(outcomes, "decision_cost_s")

    assert uses(1) == ([0, 0, 0, 1], pytest.approx(1.5e-6))
    # Exits now cost 48, 72, 96 and 120 ms, and slack is a little under 100 ms.
    assert uses(8e4)[0][3] == 0 < uses(8e4)[0][2]
    assert uses(1e6) == ([1, 0, 0, 0], pytest.approx(0.6))


def test_one_exit_used_alone_has_the_quality_reported_for_it(burst, models, play, mean):
    alone = play(changed(burst, {"exits.only": 2}), "multipath", 5, models["multipath"])
    assert mean(alone, "slowdown") == mean(play(burst, "multipath", 5, models["multipath"]), "slowdown.exit2")
    assert mean(alone, "exit_use.exit2") == 1


def test_a_model_that_does_not_fit_the_scenario_is_refused(burst, models, play):
    with pytest.raises(InputError, match="--set window=10"):
        play(changed(burst, {"window": 5}), "multipath", 1, models["multipath"])
    with pytest.raises(InputError, match="Train it again"):
        play(burst, "scorer", 1, Model(models["scorer"].arrays, {"features": ["length"]}))


@pytest.mark.parametrize("name", ["scorer", "multipath"])
@pytest.mark.parametrize(
    "overrides",
    [
        {"decisions": {"order": "age", "masked": False}},
        {"decisions.may_wait": False, "background.share": 0.5},
        {"load": 1e-9},
        {"deadline": "20 us"},
    ],
)
def test_learners_train_and_play_in_the_corners(play, name, overrides):
    scenario = load_scenario("urllc-paper", overrides | {"training.updates": 2})
    assert play(scenario, name, 1)[0].tallies["loss"].out_of == play(scenario, "sff", 1)[0].tallies["loss"].out_of


def test_fitting_raises_the_load_only_where_losses_are_too_rare_to_see():
    assert with_visible_loss(load_scenario("urllc")).load == 0.86
    assert 0.3 < with_visible_loss(load_scenario("urllc", {"load": 0.11})).load < 0.55
