"""The paper's learner: REINFORCE on a network of four hidden layers, with an exit after each."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bandwise.contract.method import Fitting, Method, Model
from bandwise.contract.network import Network
from bandwise.contract.outcome import Outcome, Tally
from bandwise.core.arrays import Array, Bools, Floats, Ints
from bandwise.core.checkpoints import Checkpoint
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.learn.reinforce import Hyperparameters, Trainer, reinforce
from bandwise.learn.rollout_buffer import NO_BUFFER, RolloutBuffer
from bandwise.problems.urllc.engine.building import layout_of
from bandwise.problems.urllc.engine.observation import feature_names
from bandwise.problems.urllc.engine.state import World
from bandwise.problems.urllc.learners.multipath_kernel import Scratch, observe_env, simulate_multipath
from bandwise.problems.urllc.learners.rollouts import Rollouts
from bandwise.problems.urllc.scenario import EXITS, UrllcScenario
from bandwise.problems.urllc.scoring import outcomes_of
from bandwise.problems.urllc.simulator import UrllcSimulator

NAMES = tuple(f"exit{depth + 1}" for depth in range(EXITS))
_UNITS = 20
_AGREEMENT = 0.004
_SLOTS_OF_A_WHOLE_QUEUE = 10
_LEARNING_RATE, _WEIGHT_DECAY, _ROWS = 0.003, 0.03, 1024


def _fitted_to(scenario: UrllcScenario) -> dict[str, Any]:
    """The settings that give the network's inputs and outputs their meaning."""
    slots = scenario.window or _SLOTS_OF_A_WHOLE_QUEUE
    return {"slots": slots, "order": scenario.decisions.order, "masked": scenario.decisions.masked}


def _new_scratch(scenario: UrllcScenario) -> Scratch:
    return Scratch.blank(_fitted_to(scenario)["slots"], scenario.decisions.masked)


def _layers(slots: int) -> tuple[tuple[int, int], ...]:
    """The hidden layers, then each one's exit."""
    return (*itertools.pairwise([len(feature_names(slots)), *[_UNITS] * EXITS]), *[(_UNITS, 2 * slots + 1)] * EXITS)


def _split(weights: Any, slots: int) -> list[Any]:
    ends = np.cumsum([0, *((inputs + 1) * outputs for inputs, outputs in _layers(slots))])
    return [weights[start:end] for start, end in itertools.pairwise(ends)]


def _objective(slots: int, weights: Any, inputs: Any, output_gradients: Any) -> Any:
    """The policy gradient for the exit that made each decision, with a penalty where the exits' logits disagree.

    Without the penalty, an exit relies on the others to correct its mistakes, and does worse when it is used alone.
    """
    layers = [part.reshape(-1, size) for part, (_, size) in zip(_split(weights, slots), _layers(slots), strict=True)]
    logits = []
    for hidden, head in zip(layers[:EXITS], layers[EXITS:], strict=True):
        inputs = inputs @ hidden[:-1] + hidden[-1]
        inputs = inputs * (inputs > 0)
        logits.append(inputs @ head[:-1] + head[-1])
    by_exit, mean = output_gradients.reshape(len(output_gradients), EXITS, -1), sum(logits) / EXITS
    pull = _AGREEMENT * abs(by_exit).sum(axis=1)
    return sum((each * by_exit[:, depth] - pull * (each - mean) ** 2).sum() for depth, each in enumerate(logits))


@functools.cache
def _gradient(slots: int) -> Callable[[Floats, Floats, Floats], Floats]:
    from bandwise.learn.autodiff import gradient_of

    return gradient_of(functools.partial(_objective, slots))


def _paths(weights: Floats, slots: int) -> tuple[Network, ...]:
    """Each exit, with the layers below it, as a network of its own."""
    parts, (inputs, _), (_, actions) = _split(weights, slots), _layers(slots)[0], _layers(slots)[-1]
    return tuple(
        Network(
            np.concatenate([*parts[:depth], parts[EXITS + depth - 1]]), np.array([inputs, *[_UNITS] * depth, actions])
        )
        for depth in range(1, EXITS + 1)
    )


def _fit(scenario: UrllcScenario, fitting: Fitting) -> Model:
    from bandwise.learn.autodiff import Adam

    training, rollouts, scratch = scenario.training, Rollouts(scenario, fitting.training_seed), _new_scratch(scenario)
    generator, slots = Episode(fitting.training_seed, "train", 0).generator("multipath"), len(scratch.order)
    first = np.concatenate([Network.glorot(sizes, generator).weights for sizes in _layers(slots)])
    costs, uses = np.zeros(EXITS), np.zeros((len(rollouts.world.states), EXITS), np.int64)

    def roll_out(weights: Floats, _critic: Network, update: int, out: RolloutBuffer) -> dict[str, float]:
        simulate_multipath(rollouts.world, rollouts.starts(update), _paths(weights, slots), costs, scratch, uses, out)
        return rollouts.curve_row()

    settings = Hyperparameters(
        updates=training.updates,
        rollouts=training.rollouts,
        discount=training.discount,
        gae_lambda=1.0,
        learning_rate=training.learning_rate or _LEARNING_RATE,
        rows=_ROWS,
        weight_decay=_WEIGHT_DECAY,
    )
    trainer = Trainer(len(scratch.features), EXITS * len(scratch.mask), _gradient(slots), Adam(first))
    weights, curve = reinforce(
        "multipath", trainer, first, None, roll_out, settings, generator, Checkpoint("multipath", scenario, fitting)
    )
    arrays = [path.to_arrays(name) for name, path in zip(NAMES, _paths(weights, slots), strict=True)]
    return Model({key: array for each in arrays for key, array in each.items()}, _fitted_to(scenario), curve)


def exit_networks(scenario: UrllcScenario, model: Model) -> tuple[Network, ...]:
    """A stored model's exits, shallowest first, each with the layers below it."""
    wanted = _fitted_to(scenario)
    for key, setting in (("slots", "window"), ("order", "decisions.order"), ("masked", "decisions.masked")):
        if (stored := model.settings.get(key)) != wanted[key]:
            raise InputError(
                f"This multipath network was trained with {setting} = {str(stored).lower()}, and fits no other. "
                f"Add --set {setting}={str(stored).lower()}, or train it again."
            )
    exits = tuple(Network.from_arrays(model.arrays, name) for name in NAMES)
    (inputs, _), *_, (_, actions) = _layers(wanted["slots"])
    # Compiled code does not check these sizes.
    if any(each.sizes.tolist() != [inputs, *[_UNITS] * depth, actions] for depth, each in enumerate(exits, 1)):
        raise InputError("The networks of this multipath model do not match its settings. Train it again.")
    return exits


def exit_costs_s(scenario: UrllcScenario) -> Floats:
    """The time that a decision takes by each exit (the paper's Eq. 18, with no weighting by probability)."""
    return np.cumsum([cost_s * scenario.exits.slowness for cost_s in scenario.exits.layer_costs_s])


def _cost_steps(scenario: UrllcScenario, only: int) -> Floats:
    """The exits' costs, or costs that leave no choice but exit number `only`."""
    return np.where(np.arange(EXITS) < only, -np.inf, np.inf) if only else exit_costs_s(scenario) / scenario.step_s


def _simulate(scenario: UrllcScenario, model: Model, batch: Sequence[Episode]) -> list[Outcome]:
    layout, networks, scratch = layout_of(scenario), exit_networks(scenario, model), _new_scratch(scenario)
    world, starts = layout.new_world(len(batch)), layout.starts(batch)

    def simulate(only: int) -> Ints:
        uses = np.zeros((len(batch), EXITS), np.int64)
        simulate_multipath(world, starts, networks, _cost_steps(scenario, only), scratch, uses, NO_BUFFER)
        return uses

    uses = simulate(scenario.exits.only)
    outcomes, costs_s = outcomes_of(scenario, world, batch), exit_costs_s(scenario)
    decisions = uses.sum(axis=1)
    columns = {"decision_cost_s": (uses * costs_s).sum(axis=1)} | {
        f"exit_use.{name}": used for name, used in zip(NAMES, uses.T, strict=True)
    }
    extras: dict[str, tuple[Array, Array]] = {name: (totals, decisions) for name, totals in columns.items()}
    for depth, name in enumerate(() if scenario.exits.only else NAMES):
        simulate(depth + 1)
        extras |= _quality(scenario, world, name)
        extras[f"decision_cost_s.{name}"] = np.full(len(batch), costs_s[depth]), np.ones(len(batch))
    tallies = zip(
        *(map(Tally, totals.tolist(), counts.tolist(), strict=True) for totals, counts in extras.values()), strict=True
    )
    return [
        dataclasses.replace(each, tallies={**each.tallies, **dict(zip(extras, more, strict=True))})
        for each, more in zip(outcomes, tallies, strict=True)
    ]


def _quality(scenario: UrllcScenario, world: World, name: str) -> dict[str, tuple[Any, Any]]:
    """Totals and counts [env] of the episodes just simulated."""
    sent, dropped, delay, slowdown = (world.states[key].sum(axis=1) for key in ("sent", "dropped", "delay", "slowdown"))
    return {
        f"loss.{name}": (dropped, sent + dropped),
        f"slowdown.{name}": (slowdown, sent),
        f"delay_s.{name}": (delay * scenario.step_s, sent),
    }


def multipath_inputs(simulator: UrllcSimulator) -> tuple[Floats, Bools, Ints]:
    """Inputs [env, feature], masks [env, action] and exits [env], from 0, at a simulator's present decisions.

    The network takes the first of the highest logits that the mask allows. Its actions are the simulator's,
    except that its last, to wait, is the simulator's last even where the simulator has more slots.
    """
    scenario = simulator.scenario
    by_env, costs = [_new_scratch(scenario) for _ in simulator.orders], _cost_steps(scenario, scenario.exits.only)
    exits = np.array([observe_env(simulator.world, env, costs, scratch) for env, scratch in enumerate(by_env)])
    return np.stack([each.features for each in by_env]), np.stack([each.mask for each in by_env]), exits


MULTIPATH = Method[UrllcScenario]("learner", "The paper's network, with four exits chosen by slack.", _simulate, _fit)
