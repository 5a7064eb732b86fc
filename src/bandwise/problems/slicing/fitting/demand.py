"""Training `demand-model`: a supervised fit of how many PRBs each slice will need."""

import numpy as np

from bandwise.contract.method import Fitting, Model
from bandwise.contract.network import Network, split_layers
from bandwise.core.arrays import Array
from bandwise.core.episodes import Episode
from bandwise.learn.health import require_finite
from bandwise.problems.slicing.control.demand import anchor, log_signals, network_inputs
from bandwise.problems.slicing.control.guard import Guard
from bandwise.problems.slicing.fitting.labels import Labels
from bandwise.problems.slicing.scenario import SlicingScenario

_HIDDEN = (48, 48)
_COMPONENTS = 3
_RATE = 0.003
_EPOCHS = 30
_VALIDATION_SHARE = 0.12
_OPEN_END = 30.0


def fit_network(scenario: SlicingScenario, labels: Labels, fitting: Fitting, foresight: bool) -> Model:
    """The network, and what its guard knows of the training traffic."""
    from bandwise.learn.intervals import Examples, fit_intervals

    generator = Episode(fitting.training_seed, "train", 0).generator("demand-model")
    signals = np.concatenate([labels.signals, labels.growth[..., None]], axis=-1) if foresight else labels.signals
    logs = log_signals(signals)
    mean = logs.mean(axis=(0, 1))
    # One spread for all slices, so that a difference of two inputs is the same ratio in each.
    spread = np.broadcast_to(np.maximum((logs - mean).std(axis=(0, 1, 2)), 0.1), mean.shape)
    inputs = network_inputs(signals, mean, spread)
    low = np.where(labels.prbs > 1, np.log(np.maximum(labels.prbs, 1) - 0.5) - anchor(signals), -_OPEN_END)
    high = np.where(labels.beyond, _OPEN_END, np.log(labels.prbs + 0.5) - anchor(signals))

    def examples(episodes: Array) -> Examples:
        return Examples(inputs[episodes].reshape(-1, inputs.shape[-1]), low[episodes].ravel(), high[episodes].ravel())

    # Whole episodes are set aside, since steps of one episode share their UEs.
    unseen, seen = np.split(generator.permutation(len(inputs)), [max(round(_VALIDATION_SHARE * len(inputs)), 1)])
    updates = max(_EPOCHS * low.size // 256, 200)
    first = _first_network(inputs.shape[-1], generator)
    rate = scenario.training.learning_rate or _RATE
    network, curve = fit_intervals(first, examples(seen), examples(unseen), updates, rate, generator)
    require_finite(np.append(network.weights, curve["validation_loss"]), "demand-model")
    watched = labels.signals[..., Guard.WATCHED]
    control = scenario.control
    arrays = network.to_arrays("demand") | {
        "mean": mean,
        "spread": spread,
        "familiar": np.stack([0.5 * watched.min(axis=(0, 1)), 1.2 * watched.max(axis=(0, 1))]),
        "lag_steps": np.array(scenario.steps_in(control.report_age_s + control.actuation_delay_s)),
    }
    return Model(arrays, curve=curve)


def _first_network(features: int, generator: np.random.Generator) -> Network:
    """It starts out predicting about the last need, with components from sharp to vague."""
    network = Network.glorot((features, *_HIDDEN, 3 * _COMPONENTS), generator)
    matrix, bias = split_layers(network.weights, network.sizes.tolist())[-1]
    matrix *= 0.1
    bias[2 * _COMPONENTS :] = np.linspace(-2.5, -1, _COMPONENTS)
    return network
