"""URLLC learners for `bandwise export`."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from bandwise.contract.export import Export, Port, apply, first_best, through, units_of, whole
from bandwise.contract.method import Model
from bandwise.contract.network import Network
from bandwise.core.arrays import Array
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.problems.urllc.engine.observation import feature_names
from bandwise.problems.urllc.learners.inspecting import INSPECTORS, Inspect, best_actions
from bandwise.problems.urllc.learners.multipath import NAMES, exit_costs_s, exit_networks
from bandwise.problems.urllc.learners.scorer import scorer_network
from bandwise.problems.urllc.learners.scorer_inputs import FEATURES
from bandwise.problems.urllc.scenario import UrllcScenario
from bandwise.problems.urllc.simulator import UrllcSimulator

_RECORDED_DECISIONS = 300
_ACTIONS = "2 x slot + band starts that slot's packet in the unlicensed (0) or licensed (1) band, and the last waits."
_MASK = "True for each action that is allowed. At least one must be."
_UNITS = {
    "free_": "share of the pool",
    "_wait": "share of the longest allowed wait",
    "slot": "share of the largest packet's",
    "backlog": "packets beyond the slots, for each slot",
}


def export(scenario: UrllcScenario, method: str, model: Model, rules: Mapping[str, Model]) -> Export:
    """`scorer` or `multipath`. The fallback is the classic rule for the objective, which needs no tuning."""
    fallback = "greedy" if scenario.resolved_objective == "loss" else "sff"
    if method == "scorer":
        return _scorer(scenario, scorer_network(model), INSPECTORS[method](scenario, model), fallback)
    if method == "multipath":
        return _multipath(scenario, exit_networks(scenario, model), INSPECTORS[method](scenario, model), fallback)
    raise InputError(f"{method} cannot be exported. Choose scorer or multipath.")


def _scorer(scenario: UrllcScenario, network: Network, inspect: Inspect, fallback: str) -> Export:
    meaning = "A row for each way to start a packet, as bandwise.problems.urllc.learners.scorer_inputs defines it."
    features = Port("features", "float32", ("decision", "start", len(FEATURES)), meaning, dict.fromkeys(FEATURES, "1"))
    mask = Port("mask", "bool", ("decision", "action"), f"One place for each start, and a last for waiting. {_MASK}")
    scores = apply("Pad", apply("Squeeze", through(network, features), whole(2)), whole(0, 0, 0, 1))
    action = Port("action", "int64", ("decision",), "The row of the start to make, or the number of rows to wait.")

    def record(episodes: Sequence[Episode]) -> dict[str, Array]:
        seen = _record(scenario, inspect, episodes)
        return {"features": seen["features"][seen["mask"][:, :-1]]}

    usage = "List the starts, oldest packet first. Make the chosen one, and ask again until the answer is to wait."
    return Export({"policy": {action: first_best(scores, mask)}}, usage, fallback, record, {"step_s": scenario.step_s})


def _multipath(scenario: UrllcScenario, exits: Sequence[Network], inspect: Inspect, fallback: str) -> Export:
    actions = int(exits[0].sizes[-1])
    names = feature_names(actions // 2)
    units = units_of(names, _UNITS)
    first = "shortest" if scenario.decisions.order == "length" else "oldest"
    meaning = f"The pools' room ahead, then the {first} of the visible packets, in that order. An empty slot is all 0."
    features = Port("features", "float32", ("decision", len(names)), meaning, units)
    mask, action = Port("mask", "bool", ("decision", actions), _MASK), Port("action", "int64", ("decision",), _ACTIONS)
    graphs = {
        name: {action: first_best(through(each, features), mask)} for name, each in zip(NAMES, exits, strict=True)
    }

    by_slack = "the deepest exit whose cost the most urgent visible packet can spare, or else exit1"
    usage = f"Run one graph for each decision: {NAMES[scenario.exits.only - 1] if scenario.exits.only else by_slack}."
    settings = {
        "step_s": scenario.step_s,
        "exit_cost_s": dict(zip(NAMES, exit_costs_s(scenario).tolist(), strict=True)),
    }
    return Export(graphs, usage, fallback, functools.partial(_record, scenario, inspect), settings)


def _record(scenario: UrllcScenario, inspect: Inspect, episodes: Sequence[Episode]) -> dict[str, Array]:
    simulator, features, masks = UrllcSimulator(scenario, len(episodes)), [], []
    step = simulator.reset(episodes)
    for _ in range(_RECORDED_DECISIONS):
        inputs, mask, scores = inspect(simulator)
        features.append(inputs[~step.terminated])
        masks.append(mask[~step.terminated])
        step = simulator.step(best_actions(simulator, mask, scores))
    return {"features": np.concatenate(features), "mask": np.concatenate(masks)}
