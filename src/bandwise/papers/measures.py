"""Estimates that claims and figures share. All experiments of a paper use one seed, so any two can be paired."""

from collections.abc import Iterable

import numpy as np

from bandwise.core.arrays import Floats
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.display import estimate_text, metric_of
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.statistics import Estimate, estimate_difference, estimate_relative_change


def change(entry: Entry, other: Entry, metric: str) -> Estimate:
    """One policy's metric over another's, minus 1, paired."""
    return estimate_relative_change(entry.tallies(metric), other.tallies(metric))


def difference(entry: Entry, other: Entry, metric: str) -> Estimate:
    """One policy's metric minus another's, paired."""
    return estimate_difference(entry.tallies(metric), other.tallies(metric))


def excess(first: Estimate, second: Estimate) -> Estimate:
    """One estimate minus another. The interval combines the worst ends of both, so it holds for any correlation."""
    return Estimate(first.mean - second.mean, first.low - second.high, first.high - second.low)


def points(estimate: Estimate) -> Estimate:
    """A difference of shares, in percentage points."""
    return Estimate(*(100 * each for each in estimate))


def over_seeds(values: Floats) -> Estimate:
    """Student's interval for one value from each training seed. As a difference from zero, it may reach below zero."""
    tallies = np.stack([values, np.ones_like(values)], axis=-1)[None]
    return estimate_difference(tallies, tallies * [0, 1])


def stretch(entry: Entry, column: str, start: float, end: float) -> Floats:
    """Part of the learning curves [seed, point], between two shares of their length."""
    curves = np.stack([model.curve[column] for model in entry.models])
    first = min(round(start * curves.shape[1]), curves.shape[1] - 1)
    return curves[:, first : max(round(end * curves.shape[1]), first + 1)]


def mean_curve(entry: Entry) -> dict[str, Floats]:
    """The learning curve, averaged over training seeds."""
    return {column: stretch(entry, column, 0, 1).mean(axis=0) for column in entry.models[0].curve}


def lowest(entries: Iterable[Entry], metric: str) -> Entry:
    """The policy with the least mean."""
    return min(entries, key=lambda entry: entry.estimates[metric].mean)


def rules_of(comparison: Comparison) -> list[Entry]:
    """Its rules, strongest first."""
    return [entry for entry in comparison.ranking if entry.role == "rule"]


def shown(entry: Entry, metric: str) -> str:
    """An estimate in words."""
    return estimate_text(entry.estimates[metric], metric_of(entry.metrics, metric).unit)
