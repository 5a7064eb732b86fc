"""Our learner, `neighbour-aware`: it sees its neighbours' backlog and gains, and learns when to stay silent.

In each cell, the operator whose file has the fewest bits left may use every band that is open to it. A small
network, shared by all cells, predicts how much total waiting that saves compared with staying silent.

It learns by approximate policy iteration with rollouts, from no teacher. At many moments of a training episode the
simulator branches into a short rollout with one cell's decision reversed. Arrivals and fading are the same, so that
decision alone causes the difference in waiting time. The network is fitted to those differences.
"""

import functools
from collections.abc import Sequence

import numpy as np

from bandwise.contract.method import Fitting, Model
from bandwise.contract.network import Network
from bandwise.contract.outcome import Outcome
from bandwise.core.arrays import Floats, Ints, Records
from bandwise.core.checkpoints import Checkpoint
from bandwise.core.episodes import Episode, episodes
from bandwise.core.errors import InputError
from bandwise.core.workers import in_threads
from bandwise.learn.descent import TrainState, regress
from bandwise.learn.health import require_finite
from bandwise.problems.sharing.baselines.running import copy_of, lateness_alone
from bandwise.problems.sharing.engine.building import new_state
from bandwise.problems.sharing.engine.state import SLOTS_PER_STEP, State
from bandwise.problems.sharing.engine.views import NEIGHBOUR_FEATURES
from bandwise.problems.sharing.learners.neighbour_loop import Rollouts, Scratch, simulate_policy
from bandwise.problems.sharing.limits import check_training
from bandwise.problems.sharing.scenario import SharingScenario, slots
from bandwise.problems.sharing.scoring import score

NAME = "neighbour-aware"
_SIZES = (len(NEIGHBOUR_FEATURES), 16, 16, 1)
_CELLS_A_ROUND = 70  # over all its episodes
_ROUNDS_REMEMBERED = 3
_HORIZON_DELAYS = 3.5
_ROLLOUTS_A_HORIZON = 10
_MOST_ROLLOUTS = 50_000  # in an episode
_BATCH = 128
_RATE_FACTORS = np.linspace(10, 0.2, 1000)  # of `training.learning_rate`, for each update of a round


def fit(scenario: SharingScenario, fitting: Fitting) -> Model:
    """Start from never staying silent, train, and keep the network that did best on the tuning episodes."""
    training, seed = scenario.training, fitting.training_seed
    count = max(1, round(_CELLS_A_ROUND / max(7, len(scenario.sites_m()))))
    check_training(scenario, episodes(seed, "train", count * training.rounds))
    tuning = [_new_state(scenario, episode, training.steps) for episode in episodes(seed, "tune", count)]
    nets = TrainState.starting_from([Network.glorot(_SIZES, Episode(seed, "train", 0).generator("weights"))])
    networks = [_always_transmitting(nets.networks()[0])]
    delays_slots = [_mean_delay_slots(tuning, networks[0])]
    checkpoint = Checkpoint(NAME, scenario, fitting)
    nets, networks, delays_slots, memory = checkpoint.resumed(nets, networks, delays_slots, list[Floats]())
    for number in range(len(networks) - 1, training.rounds):
        checkpoint.keep(nets, networks, delays_slots, memory)
        batch = episodes(seed, "train", count, number * count)
        horizon_slots = round(min(_HORIZON_DELAYS * delays_slots[-1], 0.6 * slots(scenario.deadline_s)))
        horizon_slots += slots(scenario.decision_period_s)
        collect = functools.partial(_collect_samples, scenario, networks[-1], horizon_slots)
        memory = [*memory, np.concatenate(in_threads(collect, batch))][-_ROUNDS_REMEMBERED:]
        samples = np.concatenate(memory)
        if len(samples) and (spread := samples[:, -1].std()):
            samples[:, -1] = np.clip(samples[:, -1] / spread, -3, 3)
            regress(nets, samples, _BATCH, training.learning_rate * _RATE_FACTORS, batch[0].key("batches"))
            require_finite(nets.weights, NAME)
        networks.append(nets.networks()[0] if nets.updates[0] else networks[0])
        delays_slots.append(_mean_delay_slots(tuning, networks[-1]))
    curve = {"round": np.arange(len(networks)), "delay_s": np.array(delays_slots) / SLOTS_PER_STEP}
    return Model(networks[int(np.argmin(delays_slots))].to_arrays("net0"), {}, curve)


def play(scenario: SharingScenario, model: Model, episodes: Sequence[Episode]) -> list[Outcome]:
    """Simulate the frozen network, which fits any layout and any operators."""
    network, outcomes = network_of(model), []
    for episode in episodes:
        state = _new_state(scenario, episode, scenario.evaluation.steps)
        alone = lateness_alone(scenario, state)
        outcomes.append(score(scenario, episode, _simulated(state, network), alone))
    return outcomes


def network_of(model: Model) -> Network:
    """A model's network, if it reads today's features."""
    network = Network.from_arrays(model.arrays, "net0")
    if (network.sizes[0], network.sizes[-1]) != (_SIZES[0], _SIZES[-1]):
        raise InputError(f"The network of this {NAME} model has other inputs. Train it again with `bandwise run`.")
    return network


def _new_state(scenario: SharingScenario, episode: Episode, steps: int) -> State:
    return new_state(scenario, episode, steps, bool(scenario.protection))


def _always_transmitting(network: Network) -> Network:
    weights = np.zeros_like(network.weights)
    weights[-1] = 1
    return Network(weights, network.sizes)


def _simulated(state: State, network: Network) -> State:
    simulate_policy(state, network, Scratch.of(state, network), Rollouts.of(state, 0, 1, 1, 0))
    return state


def _mean_delay_slots(states: list[State], network: Network) -> float:
    simulated = in_threads(lambda state: _simulated(copy_of(state), network), states)
    delays = np.concatenate([(state.files["end_slot"] - state.arrivals["slot"])[:-1] for state in simulated])
    return float(delays.sum() / max(1, len(delays)))


def _collect_samples(scenario: SharingScenario, network: Network, horizon_slots: int, episode: Episode) -> Floats:
    """Samples [rollout, column]: what the cell saw, then the slots of waiting saved by transmitting."""
    state = _new_state(scenario, episode, scenario.training.steps)
    length_slots = scenario.training.steps * SLOTS_PER_STEP
    gap_slots = max(1, horizon_slots // _ROLLOUTS_A_HORIZON, length_slots // _MOST_ROLLOUTS)
    rollouts = Rollouts.of(state, length_slots // gap_slots, gap_slots, horizon_slots, episode.key("trials"))
    made: Records = rollouts.records[: simulate_policy(state, network, Scratch.of(state, network), rollouts)]
    usual_slots = _waited_by(state, made["slot"] + horizon_slots) - _waited_by(state, made["slot"])
    extra_slots = made["waited_slots"] - usual_slots
    return np.column_stack([made["seen"], np.where(made["silent"], extra_slots, -extra_slots)]).astype(np.float32)


def _waited_by(state: State, moments: Ints) -> Ints:
    """The slots that all files of a finished episode had spent in queues by each moment."""

    def sum_of_earlier(events: Ints) -> Ints:
        ordered = np.sort(events[:-1]).astype(np.int64)
        past = np.searchsorted(ordered, moments)
        total: Ints = np.append(0, ordered.cumsum())[past] + (len(ordered) - past) * moments
        return total

    return sum_of_earlier(state.files["end_slot"]) - sum_of_earlier(state.arrivals["slot"])
