"""The scorer: one small network gives a score to every start that fits, and waiting scores 0.

Its size does not depend on the window, so it can look at the whole queue.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from bandwise.contract.compiled_network import new_scratch
from bandwise.contract.method import Fitting, Method, Model
from bandwise.contract.network import Network
from bandwise.contract.outcome import Outcome
from bandwise.core.arrays import Bools, Floats
from bandwise.core.checkpoints import Checkpoint
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.learn.descent import backpropagate
from bandwise.learn.reinforce import Hyperparameters, Trainer, reinforce
from bandwise.learn.rollout_buffer import NO_BUFFER, RolloutBuffer
from bandwise.learn.soap import Soap
from bandwise.problems.urllc.engine.building import layout_of
from bandwise.problems.urllc.learners.rollouts import Rollouts
from bandwise.problems.urllc.learners.scorer_inputs import CRITIC_INPUTS, FEATURES, Scratch
from bandwise.problems.urllc.learners.scorer_kernel import describe_envs, simulate_scorer
from bandwise.problems.urllc.scenario import UrllcScenario
from bandwise.problems.urllc.scoring import outcomes_of
from bandwise.problems.urllc.simulator import UrllcSimulator

SIZES = (len(FEATURES), 24, 24, 1)
_CRITIC_SIZES = (CRITIC_INPUTS, 24, 24, 1)
_LEARNING_RATE, _WEIGHT_DECAY, _ROWS = 0.02, 0.02, 1536
_GAE_LAMBDA = {"loss": 0.97, "slowdown": 0.993, "delay": 0.993}
_FIRST_SCORE = 2.0


def _first_network(generator: np.random.Generator) -> Network:
    """The initial network. It chooses among starts almost evenly, and seldom waits."""
    network = Network.glorot(SIZES, generator)
    network.weights[-SIZES[-2] - 1 :] *= 0.1
    network.weights[-1] = _FIRST_SCORE
    return network


def _fit(scenario: UrllcScenario, fitting: Fitting) -> Model:
    training, rollouts = scenario.training, Rollouts(scenario, fitting.training_seed)
    generator = Episode(fitting.training_seed, "train", 0).generator("scorer")
    first, critic = _first_network(generator), Network.glorot(_CRITIC_SIZES, generator)
    scratch, units = Scratch.blank(rollouts.layout.slots), new_scratch(first)

    def roll_out(weights: Floats, critic: Network, update: int, buffer: RolloutBuffer) -> dict[str, float]:
        network = Network(weights, first.sizes)
        simulate_scorer(rollouts.world, rollouts.starts(update), network, critic, scratch, units, buffer)
        return rollouts.curve_row()

    def gradient(weights: Floats, inputs: Floats, output_gradients: Floats) -> Floats:
        return backpropagate(Network(weights, first.sizes), inputs, output_gradients)

    settings = Hyperparameters(
        updates=training.updates,
        rollouts=training.rollouts,
        discount=training.discount,
        gae_lambda=_GAE_LAMBDA[scenario.resolved_objective],
        learning_rate=training.learning_rate or _LEARNING_RATE,
        rows=_ROWS,
        weight_decay=_WEIGHT_DECAY,
    )
    trainer = Trainer(SIZES[0], SIZES[-1], gradient, Soap(list(itertools.pairwise(SIZES))))
    weights, curve = reinforce(
        "scorer", trainer, first.weights, critic, roll_out, settings, generator, Checkpoint("scorer", scenario, fitting)
    )
    return Model(Network(weights, first.sizes).to_arrays("scorer"), {"features": list(FEATURES)}, curve)


def scorer_network(model: Model) -> Network:
    """The network of a stored scorer. It fits any pools, packets and window, though it knows only those it met."""
    if model.settings.get("features") == list(FEATURES):
        network = Network.from_arrays(model.arrays, "scorer")
        if (network.sizes[0], network.sizes[-1]) == (SIZES[0], SIZES[-1]):
            return network
    raise InputError("This model is not a scorer of this version of bandwise. Train it again with `bandwise run`.")


def _simulate(scenario: UrllcScenario, model: Model, batch: Sequence[Episode]) -> list[Outcome]:
    layout, network = layout_of(scenario), scorer_network(model)
    world, scratch = layout.new_world(len(batch)), Scratch.blank(layout.slots)
    simulate_scorer(world, layout.starts(batch), network, network, scratch, new_scratch(network), NO_BUFFER)
    return outcomes_of(scenario, world, batch)


def scorer_inputs(simulator: UrllcSimulator) -> tuple[Floats, Bools]:
    """The network's inputs [env, start, feature] and the mask [env, action] at a simulator's present decisions.

    Starts are numbered as the simulator's actions are. The scorer appends 0, for waiting, to the network's
    scores, and takes the first of the highest that the mask allows.
    """
    envs, slots = simulator.orders.shape
    inputs = np.zeros((envs, 2 * slots, len(FEATURES)), np.float32)
    mask = np.zeros((envs, 2 * slots + 1), np.bool_)
    describe_envs(simulator.world, simulator.orders, Scratch.blank(layout_of(simulator.scenario).slots), inputs, mask)
    return inputs, mask


SCORER = Method[UrllcScenario]("learner", "A small network that scores every start that fits.", _simulate, _fit)
