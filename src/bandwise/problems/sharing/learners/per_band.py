"""The paper's learner, `per-band`: each agent predicts a reward for each band, and keeps learning during tests.

It has no discount and no exploration, since every band's reward is known whether or not the band was chosen.
"""

from collections.abc import Sequence

import numpy as np

from bandwise.contract.method import Fitting, Model
from bandwise.contract.network import Network
from bandwise.contract.outcome import Outcome
from bandwise.core.arrays import Ints
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.learn.descent import TrainState
from bandwise.learn.health import require_finite
from bandwise.learn.online import Replay
from bandwise.problems.sharing.baselines.running import lateness_alone
from bandwise.problems.sharing.engine.building import new_state
from bandwise.problems.sharing.engine.demand import arrival_rates
from bandwise.problems.sharing.engine.state import State
from bandwise.problems.sharing.engine.views import load_features, queue_features
from bandwise.problems.sharing.learners.per_band_loop import AGENT, Agents, Schedule, learn_online
from bandwise.problems.sharing.limits import check_training
from bandwise.problems.sharing.scenario import SharingScenario, SharingTraining, slots
from bandwise.problems.sharing.scoring import score

NAME = "per-band"
MOST_STORED_NUMBERS = 2 * 10**8
_CURVE_POINTS = 20


def fit(scenario: SharingScenario, fitting: Fitting) -> Model:
    """Learn from random weights over one training episode."""
    training, episode = scenario.training, Episode(fitting.training_seed, "train", 0)
    check_training(scenario, [episode])
    state = new_state(scenario, episode, training.steps, bool(scenario.protection))
    networks = _random_networks(scenario, training, fitting.training_seed, episode)
    networks, outcome = _learn(scenario, training, episode, state, networks, fitting.training_seed)
    delays, drops = (
        outcome.timeline[metric][:, 0].reshape(_CURVE_POINTS, -1, 2).sum(axis=1) for metric in ("delay_s", "drop")
    )
    seen = delays[:, 1] > 0
    curve = {
        "time_s": outcome.timeline["time_s"].reshape(_CURVE_POINTS, -1)[seen, -1],
        "delay_s": delays[seen, 0] / delays[seen, 1],
        "drop": drops[seen, 0] / drops[seen, 1],
    }
    settings = {
        "operators": list(scenario.operators),
        "cells": len(state.cells),
        "training": training.model_dump(mode="json"),
        "seed": fitting.training_seed,
    }
    arrays = {key: array for n, network in enumerate(networks) for key, array in network.to_arrays(f"net{n}").items()}
    return Model(arrays, settings, curve)


def play(scenario: SharingScenario, model: Model, episodes: Sequence[Episode]) -> list[Outcome]:
    """Each episode starts from the model's weights, or from random ones, and leaves the model as it was."""
    training, trained, outcomes = training_of(model), networks_of(scenario, model), []
    for episode in episodes:
        seed = model.settings["seed"]
        state = new_state(scenario, episode, scenario.evaluation.steps, bool(scenario.protection))
        networks = _random_networks(scenario, training, seed, episode) if training.from_scratch else trained
        outcomes.append(_learn(scenario, training, episode, state, networks, seed)[1])
    return outcomes


def training_of(model: Model) -> SharingTraining:
    """The settings that a model was trained with. It keeps them on any other scenario."""
    return SharingTraining.model_validate(model.settings["training"])


def network_of_agent(scenario: SharingScenario, training: SharingTraining) -> Ints:
    """Which network [agent] each agent of the stepwise simulator uses."""
    agents = np.arange(len(scenario.sites_m()) * len(scenario.operators))
    return agents if training.networks == "per-cell" else agents % len(scenario.operators)


def networks_of(scenario: SharingScenario, model: Model) -> list[Network]:
    """A model's networks, if they fit the scenario."""
    training, fix = training_of(model), "Train it on this scenario with `bandwise run`."
    if model.settings["operators"] != list(scenario.operators):
        trained_for, given = (", ".join(names) for names in (model.settings["operators"], scenario.operators))
        raise InputError(f"This {NAME} model was trained for the operators {trained_for}, not {given}. {fix}")
    if training.networks == "per-cell" and model.settings["cells"] != len(scenario.sites_m()):
        raise InputError(
            f"This {NAME} model has networks for {model.settings['cells']} cells, not {len(scenario.sites_m())}. {fix}"
        )
    count = network_of_agent(scenario, training).max() + 1
    networks = [Network.from_arrays(model.arrays, f"net{index}") for index in range(count)]
    if any(network.sizes.tolist() != _sizes(scenario, training) for network in networks):
        raise InputError(f"The networks of this {NAME} model do not match its settings. {fix}")
    return networks


def _sizes(scenario: SharingScenario, training: SharingTraining) -> list[int]:
    names = list(scenario.operators)
    inputs = len(queue_features(names)) + training.exchange_load * len(load_features(names))
    return [inputs, *training.hidden, len(names)]


def _random_networks(
    scenario: SharingScenario, training: SharingTraining, seed: int, episode: Episode
) -> list[Network]:
    sizes, count = np.array(_sizes(scenario, training)), network_of_agent(scenario, training).max() + 1
    stored = count * (3 * (sizes[:-1] + 1) @ sizes[1:] + training.replay * (sizes[0] + sizes[-1]))
    if stored > MOST_STORED_NUMBERS:
        raise InputError(
            f"{NAME} would hold {stored:,} numbers in {count} networks and replay buffers, and the limit is "
            f'{MOST_STORED_NUMBERS:,}. Set training.networks = "per-operator", or shrink training.hidden or replay.'
        )
    generator = episode.generator(f"weights/{seed}")
    return [Network.glorot(sizes.tolist(), generator) for _ in range(count)]


def _learn(
    scenario: SharingScenario,
    training: SharingTraining,
    episode: Episode,
    state: State,
    networks: list[Network],
    seed: int,
) -> tuple[list[Network], Outcome]:
    alone, names = lateness_alone(scenario, state), list(scenario.operators)
    nets = TrainState.starting_from(networks)
    replay = Replay.empty(nets, training.replay)
    agents = Agents(
        np.zeros(len(state.queues), AGENT),
        np.zeros((len(state.cells), replay.rows.shape[-1]), np.float32),
        np.zeros(len(queue_features(names) + load_features(names)), np.float32),
        arrival_rates(scenario, episode, int(state.run[0]["end_slot"]) // slots(1)),
    )
    agents.records["network"] = network_of_agent(scenario, training)
    update_slots, key = slots(training.update_period_s), episode.key(f"batches/{seed}")
    schedule = Schedule(training.safe, update_slots, training.batch, float(training.learning_rate), key)
    learn_online(state, agents, nets, replay, schedule)
    require_finite(nets.weights, NAME)
    return nets.networks(), score(scenario, episode, state, alone)
