"""Sharing learners for `bandwise export`. The graphs say in ONNX what `question` says in NumPy."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from bandwise.contract.export import Export, Port, Value, apply, through, through_layers, whole
from bandwise.contract.method import Model
from bandwise.contract.network import split_layers
from bandwise.contract.simulator import Step
from bandwise.core.arrays import Array
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.problems.sharing.engine.views import AHEAD
from bandwise.problems.sharing.learners import per_band
from bandwise.problems.sharing.learners.methods import LEARNERS
from bandwise.problems.sharing.learners.questions import Question, question
from bandwise.problems.sharing.scenario import SharingScenario
from bandwise.problems.sharing.simulator import FRONT_FEATURE, SharingSimulator

_RECORDED_DECISIONS = 300
_ZERO = np.zeros(1, np.float32)
_DEFINED = "as bandwise.problems.sharing.engine.views defines it"
_MASK = "True for each band that the operator may use now. Protection holds only if this is kept up to date."
_SWITCHES = "True for each band on which to transmit."


def export(scenario: SharingScenario, method: str, model: Model, rules: Mapping[str, Model]) -> Export:
    """Either learner. The fallback is `fixed`, which can harm no one."""
    if method not in LEARNERS:
        raise InputError(f"{method} cannot be exported. Choose {' or '.join(LEARNERS)}.")
    asked = question(method, scenario, model, _blank_step(scenario))
    bands = dict.fromkeys(scenario.operators, "")
    if method == per_band.NAME:
        graph = _per_band_graph(asked, bands)
        start = "random weights" if per_band.training_of(model).from_scratch else "these weights"
        usage = (
            "Ask for each operator in each cell, in every decision period. The weights are frozen here. The results "
            f"are those of a learner that started from {start} and went on learning during the test."
        )
    else:
        graph = _neighbour_graph(asked, bands, bool(scenario.protection))
        usage = "Ask for each cell whenever a queue or a mask changes, and whenever the neighbours report."
    settings = {
        "operators": list(scenario.operators),
        "decision_period_s": scenario.decision_period_s,
        "protection": scenario.protection,
    }
    return Export({"policy": graph}, usage, "fixed", functools.partial(_record, scenario, method, model), settings)


def _blank_step(scenario: SharingScenario) -> Step:
    """An all-zero step, to get from `question` the parts that are the same at every step."""
    simulator = SharingSimulator(scenario, 1)
    shape = (1, len(simulator.actions.agents))
    observation, mask = (
        np.zeros((*shape, len(simulator.features)), np.float32),
        np.zeros((*shape, len(scenario.operators)), bool),
    )
    return Step(observation, mask, *[np.zeros(1)] * 4)  # type: ignore[arg-type]


def _per_band_graph(asked: Question, bands: Mapping[str, str]) -> dict[Port, Value]:
    units = dict.fromkeys(asked.input_names, "1")
    features = Port("features", "float32", ("row", len(units)), f"What the agent sees, {_DEFINED}.", units)
    agent = Port("agent", "int64", ("row",), f"Who asks: {len(bands)} x its cell + its operator, each counted from 0.")
    mask = Port("mask", "bool", ("row", len(bands)), _MASK, bands)
    own_network = apply("Gather", asked.network_of_agent.astype(np.int64), agent)
    layers = []
    for layer in zip(*(split_layers(each.weights, each.sizes.tolist()) for each in asked.networks), strict=True):
        matrices, biases = (np.stack(parts) for parts in zip(*layer, strict=True))
        layers.append((apply("Gather", matrices, own_network), apply("Gather", biases[:, None], own_network)))
    outputs = apply("Squeeze", through_layers(layers, apply("Unsqueeze", features, whole(1))), whole(1))
    chosen = apply("And", mask, apply("Greater", outputs, _ZERO))
    switches = Port("switches", "bool", ("row", len(bands)), _SWITCHES, bands)
    return {switches: apply("Or", chosen, apply("Gather", asked.always_on[0], agent))}


def _neighbour_graph(asked: Question, bands: Mapping[str, str], protected: bool) -> dict[Port, Value]:
    count, units = len(bands), dict.fromkeys(asked.input_names, "1")
    features = Port("features", "float32", ("cell", len(units)), f"What the cell hears, {_DEFINED}.", units)
    front = Port("front", "bool", ("cell", count), "True for the operator whose file has the fewest bits left.", bands)
    mask = Port("mask", "bool", ("cell", count, count), _MASK, bands)
    offered = apply("And", mask, apply("Unsqueeze", front, whole(2)))
    leads = apply("Equal", apply("Gather", features, whole(AHEAD), axis=1), _ZERO)
    sends = apply("Or", leads, apply("Greater", through(asked.networks[0], features), _ZERO))
    own: Value = np.eye(count, dtype=bool)
    if not protected:
        taken = apply("ReduceMax", apply("Cast", offered, to=_ZERO.dtype), axes=[1])
        own = apply("And", own, apply("Equal", taken, _ZERO))
    switches = Port("switches", "bool", ("cell", count, count), _SWITCHES, bands)
    return {switches: apply("Or", own, apply("And", offered, apply("Unsqueeze", sends, whole(2))))}


def _record(scenario: SharingScenario, method: str, model: Model, episodes: Sequence[Episode]) -> dict[str, Array]:
    simulator, seen = SharingSimulator(scenario, len(episodes)), []
    step, front = simulator.reset(episodes), simulator.features.index(FRONT_FEATURE)
    for _ in range(_RECORDED_DECISIONS):
        asked = question(method, scenario, model, step)
        seen.append(asked.inputs[(step.observation[..., front] > 0) & ~step.truncated[:, None]])
        step = simulator.step(asked.switches(asked.outputs()))
    return {"features": np.concatenate(seen)}
