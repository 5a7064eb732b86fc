"""What every problem must keep to. To hold your own to it: BANDWISE_PLUGIN=file.py pytest tests/contract"""

import os
import tomllib
from pathlib import Path

import numpy as np
import pytest
import tomli_w

import bandwise
from bandwise.contract.actions import Choice, Shares
from bandwise.contract.method import Fitting, Model
from bandwise.core.episodes import episodes
from bandwise.core.plugins import registered
from bandwise.envs.policies import OwnPlay
from bandwise.problems.catalog import find_problem, presets, problem_names

EXAMPLE = Path(__file__).parents[2] / "examples/own_problem/access.py"
SMALL = {
    "slicing": {"evaluation.steps": 8, "step": "100 ms", "training.steps": 40},
    "urllc": {"evaluation.steps": 150, "training.search_rounds": 1},
    "sharing": {"evaluation.steps": 1},
}
EPISODES = episodes(7, "test", 3)


def _plugged_in():
    """Problems and their presets, found without leaving the plug-in registered for other tests."""
    bandwise.load_plugins(os.environ.get("BANDWISE_PLUGIN", EXAMPLE))
    found = problem_names(), list(presets()), dict(registered)
    registered.clear()
    return found


PROBLEMS, PRESETS, CODE = _plugged_in()


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    for name, code in CODE.items():
        monkeypatch.setitem(registered, name, code)


@pytest.fixture(params=PROBLEMS)
def problem(request, _registered):
    return find_problem(request.param)


@pytest.fixture(params=PRESETS)
def scenario(request, _registered):
    return small(request.param)


def small(preset, **more):
    overrides = SMALL.get(bandwise.load_scenario(preset).problem, {"evaluation.steps": 30})
    return bandwise.load_scenario(preset, overrides | more)


def simulator_of(scenario, envs):
    return find_problem(scenario.problem).simulator(scenario, envs)


def wander(simulator, step):
    """Feasible actions that vary, and depend on each env's own observation alone."""
    kind, actions = simulator.actions, []
    for observation, mask in zip(step.observation, step.mask, strict=True):
        generator = np.random.default_rng(int(observation.view(np.uint32).sum()))
        if isinstance(kind, Choice):
            actions.append(generator.choice(np.flatnonzero(mask)) if mask.any() else 0)
        else:
            actions.append(generator.random(mask.shape) - (0 if isinstance(kind, Shares) else 0.2))
    return kind.repair(np.array(actions), step.mask)


def ended(step):
    return step.terminated | step.truncated


def finish(simulator, step):
    """Play to the end, and return all that each env showed while it ran."""
    shown = [[] for _ in step.truncated]
    while not ended(step).all():
        running = np.flatnonzero(~ended(step))
        step = simulator.step(wander(simulator, step))
        for env in running:
            shown[env].append([array[env].tobytes() for array in step])
    return shown


def plain(outcome):
    histograms = {name: [part.tolist() for part in each] for name, each in outcome.histograms.items()}
    return dict(outcome.tallies), histograms, outcome.block


def test_reset_shows_finite_features_and_a_mask_of_the_declared_shapes(scenario):
    simulator = simulator_of(scenario, 3)
    step, kind = simulator.reset(EPISODES), simulator.actions
    agents = (len(kind.agents),) if getattr(kind, "agents", ()) else ()
    assert step.observation.shape == (3, *agents, len(set(simulator.features)))
    assert step.observation.dtype == np.float32
    assert np.isfinite(step.observation).all()
    assert step.mask.shape == (3, *agents, len(kind.parts) if isinstance(kind, Shares) else kind.count)
    assert step.reward.shape == ((3, *agents, 1 if isinstance(kind, Shares) else kind.count) if agents else (3,))
    assert not ended(step).any()
    assert all(kind.fault(*pair) is None for pair in zip(wander(simulator, step), step.mask, strict=True))


def test_an_episode_is_the_same_alone_and_in_a_batch_and_differs_from_the_next(scenario):
    batch, alone = simulator_of(scenario, 3), simulator_of(scenario, 1)
    together = finish(batch, batch.reset(EPISODES))
    for env in (2, 0):
        assert finish(alone, alone.reset([EPISODES[env]])) == [together[env]]
        assert plain(alone.outcome(0)) == plain(batch.outcome(env))
    assert together[0] != together[1]


def test_a_snapshot_replays_any_number_of_times(problem):
    simulator = simulator_of(small(problem.name), 2)
    step = simulator.reset(EPISODES[:2])
    for _ in range(3):
        step = simulator.step(wander(simulator, step))
    snapshot, actions = simulator.snapshot(), wander(simulator, step)
    plays = []
    for _ in range(3):
        plays.append((finish(simulator, simulator.step(actions)), plain(simulator.outcome(1))))
        simulator.reset(EPISODES[1:])
        simulator.restore(snapshot)
    assert plays[0] == plays[1] == plays[2]


def test_resetting_one_env_leaves_the_other_alone(problem):
    plays = []
    for disturbed in (False, True):
        simulator = simulator_of(small(problem.name), 2)
        step = simulator.step(wander(simulator, simulator.reset(EPISODES[:2])))
        plays.append(finish(simulator, simulator.reset(EPISODES[2:], [1]) if disturbed else step))
    assert plays[0][0] == plays[1][0]
    assert plays[0][1] != plays[1][1]


def test_a_env_that_has_ended_ignores_its_action(problem):
    simulator = simulator_of(small(problem.name), 1)
    step = simulator.reset(EPISODES[:1])
    actions = wander(simulator, step)
    finish(simulator, step)
    before, step = plain(simulator.outcome(0)), simulator.step(actions)
    assert ended(step).all()
    assert not step.reward.any()
    assert plain(simulator.outcome(0)) == before


def test_baselines_repeat_at_any_batch_size_and_report_the_printed_metrics(problem):
    scenario = small(problem.name)
    for name in problem.baselines(scenario):
        stem, _, argument = name.partition(":")
        method = problem.methods[stem]
        model = method.fit(scenario, Fitting(0, 0, argument))
        together = method.play(scenario, model, EPISODES)
        assert plain(method.play(scenario, model, EPISODES[2:])[0]) == plain(together[2]), name
        assert {problem.goal, problem.columns(scenario)[0]} <= set(together[0].tallies), name
        assert {metric.partition(".")[0] for metric in together[0].tallies} <= set(problem.metrics), name


TWINS = {
    "slicing": ("equal", {}, lambda observation, mask: [17, 17, 17]),
    "urllc": ("greedy", {"decisions.order": "age"}, lambda observation, mask: mask.argmax()),
    "sharing": ("fixed", {}, lambda observation, mask: np.tile(np.eye(3), (7, 1))),
    "access": ("first", {}, lambda observation, mask: 0),
}


@pytest.mark.parametrize("name", [name for name in TWINS if name in PROBLEMS])
def test_a_rule_written_step_by_step_equals_its_built_in_form(name):
    rule, overrides, policy = TWINS[name]
    scenario = small(name, **overrides)
    built_in = find_problem(name).methods[rule].play(scenario, Model(), EPISODES)
    assert list(map(plain, OwnPlay("twin", lambda _: policy)(scenario, Model(), EPISODES))) == list(
        map(plain, built_in)
    )


def test_the_defaults_are_those_of_the_preset_named_for_the_problem(problem, tmp_path):
    (tmp_path / "bare.toml").write_text(f'problem = "{problem.name}"')
    assert bandwise.load_scenario(tmp_path / "bare.toml") == bandwise.load_scenario(problem.name)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_scenario_survives_being_written_and_read(preset, tmp_path):
    scenario, path = bandwise.load_scenario(preset), tmp_path / "written.toml"
    path.write_text(tomli_w.dumps(scenario.as_table()))
    assert bandwise.load_scenario(path) == scenario
    assert tomllib.loads(bandwise.scenarios(preset))["problem"] == scenario.problem


def test_scaled_traffic_changes_the_outcome(problem):
    scenario = small(problem.name)
    method = problem.methods[problem.baselines(scenario)[0]]
    model = method.fit(scenario, Fitting(0))
    usual, more = (method.play(problem.scale_traffic(scenario, factor), model, EPISODES) for factor in (1, 1.3))
    assert list(map(plain, usual)) == list(map(plain, method.play(scenario, model, EPISODES)))
    assert list(map(plain, usual)) != list(map(plain, more))
