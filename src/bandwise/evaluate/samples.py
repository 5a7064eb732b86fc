"""Simulating a model on many episodes, and keeping what statistics and reports need of them."""

import functools
import operator
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import joblib
import numpy as np

from bandwise.contract.method import Method, Model
from bandwise.contract.outcome import Outcome
from bandwise.contract.scenario import Scenario
from bandwise.core.arrays import Array, Floats, Ints
from bandwise.core.episodes import Episode
from bandwise.core.workers import anywhere, computed, in_batches, result_of, stage

# Histograms are pooled into this many groups of episodes, so that their size does not grow with a run.
_GROUPS = 32
one_at_a_time = threading.Lock()


class Distribution(NamedTuple):
    """One metric's histogram in each group of episodes."""

    values: Floats  # [bin]
    counts: Floats  # [group, bin]

    def merged(self, other: Distribution) -> Distribution:
        """The counts of both."""
        values = np.union1d(self.values, other.values)
        counts = np.zeros((_GROUPS, len(values)))
        for part in (self, other):
            counts[:, np.searchsorted(values, part.values)] += part.counts
        return Distribution(values, counts)


@dataclass(frozen=True)
class Sample:
    """What one model did on a list of episodes."""

    blocks: Ints  # [episode]; its statistical unit: `Outcome.block`, or else the episode's number
    tallies: Mapping[str, Floats]  # [episode, (total, out of)], times the episode's weight
    distributions: Mapping[str, Distribution]
    timeline: Mapping[str, Array]  # of the first episode
    sums: Mapping[str, Array] = field(default_factory=dict)  # over all episodes

    def by_block(self, metric: str) -> Floats:
        """Tallies summed within each statistical unit: [unit, (total, out of)]."""
        _, index = np.unique(self.blocks, return_inverse=True)
        return np.stack([np.bincount(index, column) for column in self.tallies[metric].T], axis=1)

    def to_arrays(self) -> dict[str, Array]:
        """The form in which it is stored."""
        return {
            "blocks": self.blocks,
            **{f"tallies/{name}": tally for name, tally in self.tallies.items()},
            **{f"values/{name}": each.values for name, each in self.distributions.items()},
            **{f"counts/{name}": each.counts for name, each in self.distributions.items()},
            **{f"timeline/{name}": array for name, array in self.timeline.items()},
            **{f"sums/{name}": array for name, array in self.sums.items()},
        }

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array]) -> Sample:
        """The inverse of `to_arrays`."""
        counts = section(arrays, "counts")
        distributions = {name: Distribution(each, counts[name]) for name, each in section(arrays, "values").items()}
        tallies, timeline, sums = (section(arrays, name) for name in ("tallies", "timeline", "sums"))
        return Sample(arrays["blocks"], tallies, distributions, timeline, sums)


def section(arrays: Mapping[str, Array], name: str) -> dict[str, Array]:
    """The arrays stored as `name/...`."""
    return {key.removeprefix(f"{name}/"): array for key, array in arrays.items() if key.startswith(f"{name}/")}


def play_sample(
    method: Method[Any],
    scenario: Scenario,
    model: Model,
    episodes: Sequence[Episode],
    advance: Callable[[float], None] = lambda count: None,
) -> Sample:
    """Simulate every episode, on all threads. `advance` is called with the number that have just finished."""

    def simulate(batch: Sequence[Episode]) -> list[Sample]:
        sample = (anywhere if method.thread_safe else operator.call)(_played, scenario, method.play, model, batch)
        advance(len(batch))
        return [sample]

    most = min(max(32, len(episodes) // 16), 1024)
    if method.thread_safe:
        return joined(in_batches(simulate, episodes, most))
    with one_at_a_time:
        return joined([computed(simulate, episodes[at : at + most])[0] for at in range(0, len(episodes), most)])


@dataclass(frozen=True)
class _Test:
    """Two tests are equal if they must give the same sample."""

    method: Method[Any]
    scenario: Scenario
    episodes: tuple[Episode, ...]
    digest: str
    run: Callable[[], Sample] = field(compare=False)

    def __call__(self) -> Sample:
        return self.run()


def shared_sample(
    method: Method[Any], scenario: Scenario, model: Model, episodes: Sequence[Episode], advance: Callable[[float], None]
) -> Sample:
    """`play_sample`, but equal models are tested only once in a study, such as training seeds that fall back alike."""
    done: list[float] = []

    def count(episodes: float) -> None:
        done.append(episodes)
        advance(episodes)

    def run() -> Sample:
        return play_sample(method, scenario, model, episodes, count)

    if not method.thread_safe:
        return run()
    sample = result_of(
        stage(_Test(method, scenario, tuple(episodes), joblib.hash((model.arrays, model.settings)), run))
    )
    advance(len(episodes) - sum(done))
    return sample


def _played(scenario: Scenario, play: Callable[..., list[Outcome]], model: Model, batch: Sequence[Episode]) -> Sample:
    return _condensed(batch, play(scenario, model, batch))


def _condensed(episodes: Sequence[Episode], outcomes: Sequence[Outcome]) -> Sample:
    pairs = zip(episodes, outcomes, strict=True)
    blocks = np.array([episode.number if outcome.block is None else outcome.block for episode, outcome in pairs])
    weights = np.array([[outcome.weight] for outcome in outcomes], np.float64)
    tallies = {
        name: weights * [outcome.tallies.get(name, (0, 0)) for outcome in outcomes]
        for name in dict.fromkeys(name for outcome in outcomes for name in outcome.tallies)
    }
    distributions = {}
    for name in dict.fromkeys(name for outcome in outcomes for name in outcome.histograms):
        having = [at for at, each in enumerate(outcomes) if name in each.histograms]
        found = [outcomes[at].histograms[name] for at in having]
        values, bins = np.unique(np.concatenate([each.values for each in found]), return_inverse=True)
        owners = np.repeat(having, [len(each.values) for each in found])
        weighted = np.concatenate([each.counts for each in found]) * weights[owners, 0]
        counts = np.bincount(blocks[owners] % _GROUPS * len(values) + bins, weighted, _GROUPS * len(values))
        distributions[name] = Distribution(values, counts.reshape(_GROUPS, len(values)).astype(np.float64))
    sums = {name: _added([each.weight * each.sums[name] for each in outcomes]) for name in outcomes[0].sums}
    return Sample(blocks, tallies, distributions, dict(outcomes[0].timeline), sums)


def _added(arrays: Sequence[Array]) -> Array:
    return np.asarray(np.sum(arrays, axis=0))


def joined(parts: Sequence[Sample]) -> Sample:
    """The episodes of all the parts."""
    tallies = {
        name: np.concatenate([part.tallies.get(name, np.zeros((len(part.blocks), 2))) for part in parts])
        for name in dict.fromkeys(name for part in parts for name in part.tallies)
    }
    distributions = {
        name: pooled_distribution(parts, name)
        for name in dict.fromkeys(name for part in parts for name in part.distributions)
    }
    sums = {name: _added([part.sums[name] for part in parts]) for name in parts[0].sums}
    return Sample(np.concatenate([part.blocks for part in parts]), tallies, distributions, parts[0].timeline, sums)


def pooled_distribution(samples: Sequence[Sample], name: str) -> Distribution:
    """One metric's histogram over all the samples that have it."""
    return functools.reduce(Distribution.merged, (s.distributions[name] for s in samples if name in s.distributions))
