"""Means with 95% intervals that cover both the test traffic and the training seeds.

Tallies are [training seed, unit, (total, out of)]. A unit is an episode or, on measured traffic, a group of held-out
periods; `Outcome.block` numbers the units, and they are treated as independent.
"""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

from bandwise.core.arrays import Floats

CONFIDENCE = 0.95
_TAIL = (1 - CONFIDENCE) / 2
_WIDEST_LOG = 20.0


class Estimate(NamedTuple):
    """A mean and its 95% interval. The ends are NaN when there is only one unit to judge by."""

    mean: float
    low: float
    high: float

    def to_json(self) -> dict[str, float | None]:
        """JSON has no NaN or infinity, so they become null."""
        return {name: value if math.isfinite(value) else None for name, value in self._asdict().items()}

    @staticmethod
    def from_json(stored: Mapping[str, float | None]) -> Estimate:
        """The inverse of `to_json`."""
        return Estimate(*(math.nan if (value := stored[name]) is None else value for name in Estimate._fields))


UNKNOWN = Estimate(math.nan, math.nan, math.nan)


def _linearised(tallies: Floats) -> tuple[float, Floats]:
    """The pooled ratio, and each cell's first-order effect on it (the delta method): [seed, unit]."""
    totals, counts = tallies[..., 0], tallies[..., 1]
    ratio = float(totals.sum() / counts.sum())
    return ratio, (totals - ratio * counts) / counts.mean()


def _seed_variance(effects: Floats) -> tuple[float, int]:
    """What training seeds add to the variance of the mean (two-way ANOVA), and its degrees of freedom."""
    seeds, units = effects.shape
    if seeds == 1:
        return 0.0, 1
    residuals = effects - effects.mean(0) - effects.mean(1, keepdims=True) + effects.mean()
    interaction = (residuals**2).sum() / ((seeds - 1) * (units - 1))
    return max(float(effects.mean(1).var(ddof=1) - interaction / units), 0.0) / seeds, seeds - 1


def half_width(*effects: Floats) -> float:
    """Half of Student's interval for the mean of a sum of paired effects, with Satterthwaite's degrees of freedom."""
    by_unit = np.sum([each.mean(0) for each in effects], axis=0)
    if len(by_unit) < 2:
        return math.nan
    parts = [(float(by_unit.var(ddof=1)) / len(by_unit), len(by_unit) - 1), *map(_seed_variance, effects)]
    variance = sum(part for part, _ in parts)
    if variance == 0:
        return 0.0
    degrees_of_freedom = 1 / sum((part / variance) ** 2 / degrees for part, degrees in parts)
    return float(special.stdtrit(degrees_of_freedom, 1 - _TAIL)) * math.sqrt(variance)


def estimate_ratio(tallies: Floats) -> Estimate:
    """The pooled ratio. If no total is negative, neither is the interval."""
    if not tallies[..., 1].any():
        return UNKNOWN
    ratio, effects = _linearised(tallies)
    half = half_width(effects)
    floor = 0.0 if (tallies >= 0).all() else -math.inf
    return Estimate(ratio, float(np.maximum(ratio - half, floor)), ratio + half)


def unseen_share(burst: float, episodes: int) -> float:
    """The share of trials that bursts could hold although none showed in any episode.

    `burst` is the share of an episode that one burst covers. What occurs in none of n episodes may occur in about 3/n.
    """
    return -burst * math.expm1(math.log(1 - CONFIDENCE) / episodes)


def estimate_share(tallies: Floats, unseen: float = 0.0) -> Estimate:
    """A share of trials. On each side, the observed half-width and the `unseen_share` add in quadrature."""
    share, low, high = _seen_share(tallies)
    below, above = math.hypot(share - low, share * unseen), math.hypot(high - share, (1 - share) * unseen)
    return Estimate(share, float(np.maximum(share - below, 0)), float(np.minimum(share + above, 1)))


def _seen_share(tallies: Floats) -> Estimate:
    """Clopper and Pearson's interval at the effective number of trials.

    Events come in bursts, so that number is found from the spread between units (Korn and Graubard, 1998).
    With no event there is no spread to see, and `high` is the one-sided bound for independent trials.
    """
    trials = float(tallies[..., 1].sum()) / len(tallies)
    if trials == 0:
        return UNKNOWN
    share, effects = _linearised(tallies)
    if share in (0, 1):
        bound = -math.expm1(math.log(1 - CONFIDENCE) / trials)
        return Estimate(0.0, 0.0, bound) if share == 0 else Estimate(1.0, 1 - bound, 1.0)
    half = half_width(effects)
    if math.isnan(half):
        return Estimate(share, math.nan, math.nan)
    if half > 0:
        trials = min(trials, share * (1 - share) * (float(special.ndtri(1 - _TAIL)) / half) ** 2)
    events = share * trials
    low = special.betaincinv(events, trials - events + 1, _TAIL)
    return Estimate(share, float(low), float(special.betaincinv(events + 1, trials - events, 1 - _TAIL)))


def estimate_difference(first: Floats, second: Floats) -> Estimate:
    """The first ratio minus the second, paired by unit."""
    if not (first[..., 1].any() and second[..., 1].any()):
        return UNKNOWN
    (one, its_effects), (other, others_effects) = _linearised(first), _linearised(second)
    half = half_width(its_effects, -others_effects)
    return _beyond_rounding((one - other + end for end in (0.0, -half, half)), max(abs(one), abs(other)))


def estimate_relative_change(first: Floats, second: Floats) -> Estimate:
    """The first ratio over the second, minus 1, paired by unit.

    A busy week has many times the SLA violations of a quiet one under any policy, so differences vary between units
    far more than ratios do. Each unit's effect on the log ratio is found by leaving it out (the jackknife), which
    stays valid when a few units hold most of the events. The ends are NaN if one unit holds them all.
    """
    totals = first[..., 0], second[..., 0]
    if not (first[..., 1].any() and second[..., 0].any()) or any((each < 0).any() for each in totals):
        return UNKNOWN
    (one, _), (other, _) = _linearised(first), _linearised(second)
    return change_by(one / other, paired_log_width(log_effects(first), log_effects(second)))


def paired_log_width(one: Floats | None, other: Floats | None) -> float:
    """Half the interval of the logarithm of a ratio, from the effects on each side's. NaN if one has none."""
    return math.nan if one is None or other is None else min(half_width(one, -other), _WIDEST_LOG)


def change_by(ratio: float, log_width: float) -> Estimate:
    """A ratio minus 1, with its interval."""
    return _beyond_rounding((ratio * math.exp(end) - 1 for end in (0.0, -log_width, log_width)), 1.0)


def _beyond_rounding(ends: Iterable[float], size: float) -> Estimate:
    """Equal policies with different numbers of seeds round differently, which is no win."""
    return Estimate(*(0.0 if abs(end) <= 1e-12 * size else end for end in ends))


def log_effects(tallies: Floats) -> Floats | None:
    """Effects [seed, unit] on the log of the pooled ratio, whose means by unit are jackknife pseudo-values.

    There are none unless at least two units have something to count.
    """
    if np.count_nonzero(tallies[..., 0].sum(axis=0)) < 2:
        return None
    ratio, effects = _linearised(tallies)
    totals, counts = (tallies.sum(axis=(0, 1)) - tallies.sum(axis=0)).T
    pseudo_values = (len(totals) - 1) * np.log(ratio * counts / totals)
    result: Floats = (effects - effects.mean(axis=0)) / ratio + pseudo_values
    return result


def estimate_percentile(values: Floats, counts: Floats, percent: float, unseen: float = 0.0) -> Estimate:
    """A percentile of histograms [seed, unit, bin], by inverting the interval of its tail (Woodruff, 1952)."""
    counts = counts[:, counts.any(axis=(0, 2))]
    if counts.size == 0:
        return UNKNOWN
    cumulative = np.cumsum(counts.sum(axis=(0, 1))) / counts.sum()

    def bin_at(share: float) -> int:
        return min(int(np.searchsorted(cumulative, max(share - 1e-12, 1e-300))), len(values) - 1)

    middle = bin_at(percent / 100)
    beyond = estimate_share(np.stack([counts[..., middle + 1 :].sum(-1), counts.sum(-1)], axis=-1), unseen)
    if math.isnan(beyond.low):
        return Estimate(float(values[middle]), math.nan, math.nan)
    low, high = (bin_at(percent / 100 + beyond.mean - end) for end in (beyond.high, beyond.low))
    return Estimate(*(float(values[index]) for index in (middle, low, high)))
