"""Training steps, each labelled by replay with the least PRBs that every slice would have needed behind a wall."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bandwise.contract.scenario import Training
from bandwise.core.arrays import Bools, Floats, Ints
from bandwise.core.episodes import Episode, episodes
from bandwise.core.executor import Stage
from bandwise.core.progress import progress
from bandwise.core.workers import anywhere, in_batches, stage
from bandwise.phy.nr import MOST_PRBS
from bandwise.problems.slicing.control.signals import NEED, Memory
from bandwise.problems.slicing.engine.building import blueprint_of
from bandwise.problems.slicing.fitting.lines import ENDLESS, Needs, fit_line
from bandwise.problems.slicing.hindsight import LeastShares
from bandwise.problems.slicing.playing import batches_that_fit
from bandwise.problems.slicing.radios import NrCell
from bandwise.problems.slicing.scenario import SlicingEvaluation, SlicingScenario
from bandwise.problems.slicing.simulator import LiveEpisode, SlicingSimulator
from bandwise.traffic.folds import training_thirds

# In real time the load hardly moves within an episode, so many short ones teach more than a few long ones.
_EPISODE_STEPS, _FAST_CLOCK_STEPS = 12, 72
_BRIEF_STEPS, _BRIEF_EPISODE_STEPS = 480, 2
_LEAST_NETWORKS = 24  # episodes of many cells, which must still cover the day
_EPISODES_APART = 10**6
_SCALED_SHARE = 0.3
_SCALE_RANGE = (0.5, 2.0)
_BEHAVIOUR_NOISE = 0.12


class Labels(NamedTuple):
    """Arrays by [episode, step, slice]: what a controller knew, and what the step that it decided needed.

    Each of many cells counts as an episode.
    """

    signals: Floats  # [episode, step, slice, signal]
    growth: Floats  # the mean load of that step over that of the last one reported, which no controller knows
    prbs: Ints
    beyond: Bools  # even `prbs` - 1 was too few, and no more could be tried
    offered: Bools  # the slice had traffic
    usual: Bools  # [episode]: its traffic was not scaled
    weights: Floats  # [episode]

    def of_usual_traffic(self) -> Needs:
        """The steps that rules are tuned on."""
        signals, offered = np.concatenate(self.signals[self.usual]), np.concatenate(self.offered[self.usual])
        weights = np.repeat(self.weights[self.usual], self.prbs.shape[1])
        # A goal holds for each slice in the steps in which it has traffic, so a sparse slice's few steps count more.
        weights = weights * np.maximum((offered / np.maximum(offered.mean(axis=0), 1e-9)).max(axis=1), 1e-9)
        prbs = np.concatenate(np.where(self.beyond, ENDLESS, self.prbs)[self.usual])
        return Needs(signals, prbs, weights / weights.mean())


def labelled_scenario(scenario: SlicingScenario) -> SlicingScenario:
    """The scenario that labels come from, without the settings that they do not depend on."""
    prbs = scenario.training.label_blocks or scenario.cell.total_prbs
    training = {name: field.default for name, field in Training.model_fields.items()} | {"label_blocks": None}
    update = {
        "cell": scenario.cell.model_copy(update={"blocks": prbs}),
        "training": scenario.training.model_copy(update=training),
        "control": scenario.control.model_copy(update={"guard": True, "caps": False}),
        "evaluation": SlicingEvaluation(),
    }
    return scenario.model_copy(update=update)


def labels_stage(scenario: SlicingScenario, seed: int, brief: bool = False) -> Stage[Labels]:
    """One set of labels, which every rule and learner of a run shares. The folds of a plan share each third's.

    `brief` ones take a second or so, and are enough for floors.
    """
    thirds = training_thirds(labelled_scenario(scenario))
    return stage(_joined, *(stage(_labels, own, seed, third, len(thirds), brief) for third, own in thirds.items()))


def needs_stage(scenario: SlicingScenario, seed: int, brief: bool = False) -> Stage[Needs]:
    """Those of the labels that rules are tuned on."""
    return stage(Labels.of_usual_traffic, labels_stage(scenario, seed, brief))


def _labels(scenario: SlicingScenario, seed: int, third: int, parts_in_all: int, brief: bool) -> Labels:
    """Queues carry over, so labels depend on who was deciding. A rough rule goes first, then one tuned on that."""
    fast = blueprint_of(scenario).offer.timetable.step_s > scenario.step_s
    # Where slices lend, the other half of the training goes to trials.
    all_steps = -(-scenario.training.steps // (2 if scenario.lends else 1))
    all_steps = min(all_steps, _BRIEF_STEPS) if brief else all_steps
    steps = min(_BRIEF_EPISODE_STEPS if brief else _FAST_CLOCK_STEPS if fast else _EPISODE_STEPS, -(-all_steps // 4))
    steps = (
        min(steps, max(all_steps // (_LEAST_NETWORKS * scenario.cell_count), 2)) if scenario.cell_count > 1 else steps
    )
    count, first = max(all_steps // steps // parts_in_all // scenario.cell_count, 4), third * _EPISODES_APART
    all_episodes, rough = episodes(seed, "train", count, first), count if brief else count // 4
    line = np.stack([np.full(len(scenario.slices), 2.0), np.ones(len(scenario.slices))])
    scaled_from = first + (count if brief else round(count * (1 - _SCALED_SHARE)))
    with progress("Replaying training steps", len(all_episodes)) as advance:

        def label(line: Floats, batch: Sequence[Episode]) -> list[Labels]:
            groups = batches_that_fit(scenario, batch)
            parts = [anywhere(_play, scenario, line, group, steps, scaled_from) for group in groups]
            advance(len(batch))
            return parts

        parts = in_batches(functools.partial(label, line), all_episodes[:rough], most=12)
        if not brief:
            known = _joined(*parts).of_usual_traffic()
            line = fit_line(scenario, known.signals[..., NEED], known, seed)
            parts += in_batches(functools.partial(label, line), all_episodes[rough:], most=12)
    return _joined(*parts)


def _joined(*parts: Labels) -> Labels:
    return Labels(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))


def _play(scenario: SlicingScenario, line: Floats, batch: Sequence[Episode], steps: int, scaled_from: int) -> Labels:
    shares, lag = scenario.shares, scenario.steps_in(scenario.control.actuation_delay_s)
    # An NR slice can be tried on more PRBs than the cell has, which tells by how much a step was lost.
    roomy = isinstance(scenario.cell, NrCell) and not scenario.quotas
    most = np.full_like(shares.most, min(2 * shares.total, MOST_PRBS)) if roomy else shares.most
    simulator, memory = SlicingSimulator(scenario, len(batch), steps + lag), Memory()
    finders, wobbles, cells = [LeastShares(scenario, most) for _ in simulator.reports], [], scenario.cell_count
    for number, episode in enumerate(batch):
        generator = episode.generator("behaviour")
        factor = np.exp(generator.uniform(*np.log(_SCALE_RANGE))) if episode.number >= scaled_from else 1.0
        simulator.start(number, LiveEpisode(simulator.blueprint, episode, steps + lag, factor, favour_busy=True))
        noise = generator.normal(0, _BEHAVIOUR_NOISE, (steps + lag + 1, cells, len(most)))
        wobbles.append(np.exp(noise[1:] + noise[0]))
    signals, growth, splits, least, offered = [], [], [], [], []
    for step, wobble in enumerate(np.concatenate(wobbles, axis=1)):
        signals.append(memory.update(simulator.reports))
        growth.append(load_growth(simulator))
        splits.append(shares.repair((line[0] + line[1] * signals[-1][..., NEED]) * wobble))
        if step >= lag:
            least.append([finder.find(each) for finder, each in zip(finders, simulator.cells, strict=True)])
            offered.append([each.coming_need() > 0 for each in simulator.cells])
        simulator.step(splits[-1])
    found = np.array(least).swapaxes(0, 1)
    prbs = scenario.share_prbs[np.minimum(found, most)] + (found > most) if scenario.quotas else found
    known = (np.array(each[:steps], np.float32).swapaxes(0, 1) for each in (signals, growth))
    usual = np.array([episode.number < scaled_from for episode in batch]).repeat(cells)
    weights = np.array([each.window.weight for each in simulator.cells])
    return Labels(next(known), next(known), prbs, found > most, np.array(offered).swapaxes(0, 1), usual, weights)


def load_growth(simulator: SlicingSimulator) -> Floats:
    """[row, slice]: the true mean load of the step being decided, over that of the last step reported."""
    scenario, ratios = simulator.scenario, []
    lag, age = (scenario.steps_in(each) for each in (scenario.control.actuation_delay_s, scenario.control.report_age_s))
    for each in simulator.cells:
        speeds, step = each.speeds, max(each.step, 1)
        ratios.append((speeds[min(step + lag, len(speeds) - 1)] + 0.01) / (speeds[max(step - 1 - age, 0)] + 0.01))
    return np.array(ratios)
