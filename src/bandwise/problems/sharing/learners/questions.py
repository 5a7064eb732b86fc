"""What the learners' networks are asked at a decision of the stepwise simulator."""

from typing import NamedTuple

import numpy as np

from bandwise.contract.method import Model
from bandwise.contract.network import Network
from bandwise.contract.simulator import Step
from bandwise.core.arrays import Bools, Floats, Ints
from bandwise.problems.sharing.engine.views import AHEAD, NEIGHBOUR_FEATURES, load_features, queue_features
from bandwise.problems.sharing.learners import neighbour_aware, per_band
from bandwise.problems.sharing.scenario import SharingScenario, slots


class Question(NamedTuple):
    """All that turns a learner's frozen networks into switches. One output alone stands for every band."""

    networks: list[Network]
    network_of_agent: Ints  # [agent]
    input_names: tuple[str, ...]
    inputs: Floats  # [env, agent, input]
    on_if_positive: Bools  # [env, agent, band]
    always_on: Bools  # [env, agent, band]

    def outputs(self) -> Floats:
        """Each agent's outputs [env, agent, output]."""
        by_agent = zip(self.network_of_agent, self.inputs.swapaxes(0, 1), strict=True)
        return np.stack([self.networks[network].outputs(inputs) for network, inputs in by_agent], axis=1)

    def switches(self, outputs: Floats) -> Bools:
        """The action [env, agent, band] that these outputs mean."""
        return self.always_on | (self.on_if_positive & (outputs > 0))


def question(learner: str, scenario: SharingScenario, model: Model, step: Step) -> Question:
    """What a trained learner's networks are asked at `step`. The answer is that of its weights as stored."""
    names, (envs, agents, count) = list(scenario.operators), step.mask.shape
    own = np.broadcast_to(np.tile(np.eye(count, dtype=bool), (agents // count, 1)), step.mask.shape)
    if learner == per_band.NAME:
        training, networks = per_band.training_of(model), per_band.networks_of(scenario, model)
        input_names = (queue_features(names) + load_features(names))[: networks[0].sizes[0]]
        inputs = step.observation[..., : len(input_names)].copy()
        keeps_own = training.safe or bool(scenario.protection) or slots(scenario.decision_period_s) > 1
        network_of_agent = per_band.network_of_agent(scenario, training)
        return Question(networks, network_of_agent, input_names, inputs, step.mask.copy(), own & keeps_own)
    inputs = step.observation[..., -len(NEIGHBOUR_FEATURES) :].copy()
    front = step.observation[..., -len(NEIGHBOUR_FEATURES) - 1, None] > 0
    offered = step.mask & front
    taken = offered.reshape(envs, -1, count, count).any(axis=2).repeat(count, axis=1)
    always_on = (offered & (inputs[..., AHEAD, None] == 0)) | (own & (~taken | bool(scenario.protection)))
    networks = [neighbour_aware.network_of(model)]
    return Question(networks, np.zeros(agents, np.int64), NEIGHBOUR_FEATURES, inputs, offered, always_on)
