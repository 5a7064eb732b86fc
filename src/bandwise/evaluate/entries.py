"""One policy's part in a comparison: its models, its samples and the estimates from them."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from bandwise.contract.method import Model, Role
from bandwise.contract.outcome import Metric
from bandwise.core.arrays import Floats
from bandwise.core.errors import InputError, suggest
from bandwise.evaluate.display import metric_of
from bandwise.evaluate.samples import Distribution, Sample, pooled_distribution
from bandwise.evaluate.statistics import Estimate, estimate_percentile, estimate_ratio, estimate_share, unseen_share


@dataclass(frozen=True)
class Entry:
    """A policy, with one model and one sample for each training seed."""

    name: str
    """As the user gave it."""
    method: str
    role: Role
    summary: str
    metrics: Mapping[str, Metric]
    models: list[Model]
    samples: list[Sample]
    bursts: Mapping[str, float] = field(default_factory=dict)
    """By metric, as `Problem.burst` gives them."""
    reasons: Mapping[str, str] = field(default_factory=dict)
    """By slice or operator, as `Problem.explain` gives them."""

    def tallies(self, metric: str) -> Floats:
        """What `statistics` works on: [training seed, block, (total, out of)]."""
        if metric not in (known := self.samples[0].tallies):
            advice = (
                "It is a percentile, so compare the estimates." if metric in self.estimates else suggest(metric, known)
            )
            raise InputError(f'{self.name} has no "{metric}" to pair by episode. {advice}')
        return np.stack([sample.by_block(metric) for sample in self.samples])

    @functools.cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Every metric that the policy reported."""
        found = {}
        for name in self.samples[0].tallies:
            if all(name in sample.tallies for sample in self.samples):
                tallies, events = self.tallies(name), metric_of(self.metrics, name).events
                found[name] = estimate_share(tallies, self._unseen(name)) if events else estimate_ratio(tallies)
        for source in self.samples[0].distributions:
            stem, dot, part = source.partition(".")
            for name, metric in self.metrics.items():
                if metric.percentile and metric.percentile[0] == stem:
                    found[name + dot + part] = self._percentile(source, metric.percentile[1])
        return found

    @property
    def means(self) -> dict[str, float]:
        """The estimates without their intervals."""
        return {name: estimate.mean for name, estimate in self.estimates.items()}

    def _unseen(self, metric: str) -> float:
        return unseen_share(self.bursts.get(metric, 0.0), len(self.samples[0].blocks))

    def _percentile(self, source: str, percent: float) -> Estimate:
        pooled = pooled_distribution(self.samples, source)
        empty = Distribution(pooled.values, np.zeros_like(pooled.counts))
        counts = [empty.merged(sample.distributions.get(source, empty)).counts for sample in self.samples]
        return estimate_percentile(pooled.values, np.stack(counts), percent, self._unseen(source))
