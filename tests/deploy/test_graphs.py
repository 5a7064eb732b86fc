"""Every learner's ONNX graph against the policy that was evaluated, on recorded and on extreme inputs."""

import json

import numpy as np
import onnx
import pytest

import bandwise
from bandwise.contract.outcome import Tally
from bandwise.core.episodes import episodes
from bandwise.deploy.folder import open_graph
from bandwise.problems.catalog import find_problem, problem_names
from bandwise.problems.loading import stored_scenario
from bandwise.problems.sharing.learners.questions import question
from bandwise.problems.sharing.simulator import FRONT_FEATURE
from bandwise.problems.slicing.control.demand import DemandController, network_predictor
from bandwise.problems.slicing.control.flat import FlatController
from bandwise.problems.slicing.reports import DELAY
from bandwise.problems.urllc.learners.multipath import NAMES, exit_networks, multipath_inputs
from bandwise.problems.urllc.learners.scorer import scorer_inputs, scorer_network

FLAT = ("q-table", "dqn", "double-dqn", "dueling-dqn")
TEST_EPISODES = episodes(0, "test", 2)


def opened(run, learner):
    comparison = bandwise.open_run(run)
    scenario = stored_scenario(comparison.scenario)
    return scenario, comparison[learner].models[0], find_problem(scenario.problem).simulator(scenario, 2)


def extreme(shape, signed=True, seed=0):
    """Zeros, ones, and sizes from a millionth to a million, mixed within rows."""
    generator = np.random.default_rng(seed)
    values = 10 ** generator.uniform(-6, 6, shape) * generator.choice([-1 if signed else 1, 0, 1, 1], shape)
    values[0], values[1] = 0, 1
    return values


def masks(shape):
    generator = np.random.default_rng(1)
    mask = generator.random(shape) < generator.random((shape[0], 1))
    mask[np.arange(shape[0]), generator.integers(shape[1], size=shape[0])] = True
    return mask


def assert_same_as_evaluated(run, learner, simulator, metric):
    evaluated = bandwise.open_run(run)[learner].samples[0].tallies[metric]
    assert evaluated[:, 0].all()
    assert [simulator.outcome(env).tallies[metric] for env in range(2)] == [Tally(*row) for row in evaluated]


def test_these_tests_cover_every_built_in_learner():
    problems = [find_problem(name) for name in problem_names() if name in ("slicing", "urllc", "sharing")]
    learners = {name for each in problems for name, method in each.methods.items() if method.role == "learner"}
    # tests/slicing/test_slot_policies.py has those of slot-scorer.
    assert learners - {"slot-scorer"} == {"demand-model", *FLAT, "scorer", "multipath", "per-band", "neighbour-aware"}


def slicing_reports(simulator, controller):
    """Reports [step, env, slice, field] of two episodes, then some that no cell would send."""
    step, recorded = simulator.reset(TEST_EPISODES), []
    while not step.truncated.all():
        recorded.append(simulator.reports.copy())
        step = simulator.step(controller.decide(simulator.reports))
    wild = extreme((150, *simulator.reports.shape), signed=False)
    wild[::3, ..., DELAY] = np.nan
    return [*recorded, *wild]


@pytest.mark.parametrize("learner", FLAT)
def test_a_flat_learners_graph_picks_its_split(trained, exported, learner):
    run = trained("slicing-oran", " ".join(FLAT), ("control.observations", "full"))
    _, model, simulator = opened(run, learner)
    graph, policy = open_graph(exported(run, learner)), FlatController(model.arrays)
    reports = np.concatenate(slicing_reports(simulator, policy))
    splits = graph(reports=reports.take(model.arrays["fields"], axis=-1))
    assert np.array_equal(splits, policy.decide(reports))
    assert len(np.unique(splits, axis=0)) > 2


def test_the_demand_models_graph_leads_to_its_split_even_with_no_guard(oran_run, oran):
    scenario, model, simulator = opened(oran_run, "demand-model")
    graph, stored = open_graph(oran), network_predictor(model.arrays)

    def controller(predict):
        return DemandController(model.arrays, predict, scenario.shares, scenario.share_prbs, np.ones(2), guard=False)

    def predict(signals):
        np.testing.assert_allclose(graph(signals=signals), stored(signals), rtol=1e-3, atol=1e-3)
        return graph(signals=signals)

    reports, one, other = slicing_reports(simulator, controller(stored)), controller(stored), controller(predict)
    splits = np.concatenate([other.decide(each) for each in reports])
    assert np.array_equal(splits, np.concatenate([one.decide(each) for each in reports]))
    assert len(np.unique(splits, axis=0)) > 10


@pytest.fixture(scope="module")
def urllc_run(trained):
    # The slower processor makes slack decide between all four exits.
    return trained("urllc", "scorer multipath", ("load", 1.2), ("window", 10), ("exits.slowness", 20))


def test_the_scorers_graph_replays_the_evaluated_episodes(urllc_run, exported):
    _, model, simulator = opened(urllc_run, "scorer")
    graph, step = open_graph(exported(urllc_run, "scorer")), simulator.reset(TEST_EPISODES)
    while not step.terminated.all():
        features, mask = scorer_inputs(simulator)
        step = simulator.step(graph(features=features, mask=mask))
    assert_same_as_evaluated(urllc_run, "scorer", simulator, "delay_s")

    features, mask = extreme((300, 7, features.shape[-1])).astype(np.float32), masks((300, 8))
    scores = np.pad(scorer_network(model).outputs(features)[..., 0], ((0, 0), (0, 1)))
    assert np.array_equal(graph(features=features, mask=mask), np.where(mask, scores, -np.inf).argmax(axis=1))


def test_the_four_exits_graphs_replay_the_evaluated_episodes(urllc_run, exported):
    scenario, model, simulator = opened(urllc_run, "multipath")
    graphs = [open_graph(exported(urllc_run, "multipath"), name) for name in NAMES]
    step, used = simulator.reset(TEST_EPISODES), set()
    while not step.terminated.all():
        features, mask, exits = multipath_inputs(simulator)
        step = simulator.step([graphs[depth](features=features, mask=mask)[env] for env, depth in enumerate(exits)])
        used.update(exits.tolist())
    assert_same_as_evaluated(urllc_run, "multipath", simulator, "delay_s")
    assert len(used) > 1

    features, mask = extreme((300, features.shape[1])).astype(np.float32), masks((300, mask.shape[1]))
    for graph, network in zip(graphs, exit_networks(scenario, model), strict=True):
        expected = np.where(mask, network.outputs(features), -np.inf).argmax(axis=1)
        assert np.array_equal(graph(features=features, mask=mask), expected)


def sharing_switches(graph, learner, inputs, front, mask):
    envs, agents, bands = mask.shape
    if learner == "per-band":
        rows = {"features": inputs.reshape(envs * agents, -1), "agent": np.tile(np.arange(agents), envs)}
        return graph(**rows, mask=mask.reshape(-1, bands)).reshape(mask.shape)
    front = front.reshape(-1, bands)
    features = inputs.reshape(*front.shape, -1)[np.arange(len(front)), front.argmax(axis=1)]
    return graph(features=features, front=front, mask=mask.reshape(-1, bands, bands)).reshape(mask.shape)


@pytest.mark.parametrize("learner", ["per-band", "neighbour-aware"])
@pytest.mark.parametrize(
    "overrides", [(), (("protection", False), ("training.safe", False), ("training.networks", "per-cell"))]
)
def test_a_sharing_learners_graph_sets_its_switches(trained, exported, learner, overrides):
    run = trained("sharing", "per-band neighbour-aware", ("traffic_scale", 2), *overrides)
    scenario, model, simulator = opened(run, learner)
    graph, front = open_graph(exported(run, learner)), simulator.features.index(FRONT_FEATURE)

    def agreed(step):
        asked = question(learner, scenario, model, step)
        switches = sharing_switches(graph, learner, asked.inputs, step.observation[..., front] > 0, step.mask)
        assert np.array_equal(switches, asked.switches(asked.outputs()))
        return switches

    step = simulator.reset(TEST_EPISODES)
    while not step.truncated.all():
        step = simulator.step(agreed(step))
    if learner == "neighbour-aware":  # per-band goes on learning while it is evaluated
        assert_same_as_evaluated(run, learner, simulator, "delay_s")

    agents, bands = step.mask.shape[1:]
    wild = extreme((60, agents, len(simulator.features))).astype(np.float32)
    wild[..., front] = np.eye(bands + 1, bands)[np.arange(60 * agents // bands) % (bands + 1)].reshape(60, agents)
    switches = agreed(step._replace(observation=wild, mask=masks((60 * agents, bands)).reshape(60, agents, bands)))
    assert 0.1 < switches.mean() < 0.9


def test_the_description_tells_of_inputs_range_results_and_fallback(oran_run, oran):
    description, model = json.loads((oran / "export.json").read_text()), onnx.load(oran / "policy.onnx")
    assert (model.ir_version, model.opset_import[0].version) == (8, 17)
    signals = description["graphs"]["policy.onnx"]["inputs"]["signals"]
    assert len(signals["units"]) == signals["shape"][-1]
    assert all(signals["units"].values())
    kilobits = list(signals["units"]).index("kilobits")
    assert signals["training_range"]["low"][0][kilobits] < 12_000 < signals["training_range"]["high"][0][kilobits]
    run = bandwise.open_run(oran_run)
    assert description["results"]["this_seed"]["qoe"]["mean"] == run.policies["demand-model"]["qoe"].mean
    assert description["fallback"]["name"] == "static"
    assert description["settings"]["fallback_shares"] == run["static"].models[0].arrays["split"].tolist()
