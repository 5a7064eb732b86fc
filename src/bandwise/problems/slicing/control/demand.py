"""`demand-model` at run time: each slice's chance of meeting its target, and the best split."""

from collections.abc import Callable, Mapping

import numpy as np

from bandwise.contract.actions import Shares
from bandwise.contract.network import Network
from bandwise.core.arrays import Array, Floats, Ints
from bandwise.problems.slicing.control.guard import Guard
from bandwise.problems.slicing.control.rules import Tuned
from bandwise.problems.slicing.control.signals import FLOORS, NEED, Memory

Predictor = Callable[[Floats], Floats]
"""From signals [env, slice, signal] to a mixture [env, slice, (logits, centres, log widths)] of log PRBs."""

HOPELESS = 0.05
_SURPRISE = 1e-4  # the weight of a very wide component, so that no chance is ever exactly 0 or 1


def network_inputs(signals: Floats, mean: Floats, spread: Floats) -> Floats:
    """Log signals, standardised for each slice, followed by which slice it is."""
    slices = np.broadcast_to(np.eye(len(mean)), (*signals.shape[:-1], len(mean)))
    return np.concatenate([(log_signals(signals) - mean) / spread, slices], axis=-1)


def log_signals(signals: Floats) -> Floats:
    """Logarithms, softened near zero. Signals beyond the usual ones are ratios, and need no softening."""
    logs: Floats = np.log(signals + np.pad(FLOORS, (0, signals.shape[-1] - len(FLOORS))))
    return logs


def anchor(signals: Floats) -> Floats:
    """The log PRBs from which the network measures its centres, so that it extends to loads it never saw."""
    log_prbs: Floats = np.log(signals[..., NEED] + 2.0)
    return log_prbs


def network_predictor(arrays: Mapping[str, Array]) -> Predictor:
    """The predictor of a stored model. Its centres are still measured from `anchor`."""
    network = Network.from_arrays(arrays, "demand")
    return lambda signals: network.outputs(network_inputs(signals, arrays["mean"], arrays["spread"]))


def chances(signals: Floats, mixture: Floats, prbs: Ints) -> Floats:
    """The chance [env, slice, share] that each of `prbs` is enough."""
    logits, centres, log_widths = (
        mixture.astype(np.float64).reshape(*mixture.shape[:2], 3, -1, 1).transpose(2, 0, 1, 3, 4)
    )
    weights = np.exp(logits - logits.max(axis=-2, keepdims=True))
    above = np.log(prbs + 0.5) - anchor(signals)[..., None]
    sharp = np.tanh((above[..., None, :] - centres) * (np.exp(-np.minimum(np.maximum(log_widths, -8), 8)) / 2))
    mixed = (weights * sharp).sum(axis=-2) / weights.sum(axis=-2)
    chance: Floats = 0.5 + 0.5 * ((1 - _SURPRISE) * mixed + _SURPRISE * np.tanh(above / 2))
    return chance


def best_split(values: Floats, shares: Shares) -> tuple[Ints, Floats]:
    """The shares with the highest summed `values` [env, slice, share], by dynamic programming.

    Also returns the highest sum for each total [env, total].
    """
    if shares.pools:
        splits, sums = zip(*(best_split(values[:, pool], shares.of_pool(pool)) for pool in shares.pools), strict=True)
        # A pool whose slices cannot take a total has its best with less.
        best = np.maximum.accumulate(sums, axis=-1).sum(axis=0)
        return np.concatenate(splits, axis=1)[:, np.concatenate(shares.pools).argsort()], best
    envs, sizes = np.arange(len(values)), np.arange(values.shape[-1])
    values = np.where((sizes >= shares.least[:, None]) & (sizes <= shares.most[:, None]), values, -np.inf)
    bests = [values[:, 0]]
    padded = np.full((len(values), 2 * len(sizes) - 1), -np.inf)
    # A view [env, this slice's share, total] of the best that the others make of the rest.
    strides = padded.strides[0], -padded.itemsize, padded.itemsize
    others = np.ndarray((len(values), len(sizes), len(sizes)), float, padded, strides[2] * (len(sizes) - 1), strides)
    for number in range(1, values.shape[1]):
        padded[:, len(sizes) - 1 :] = bests[-1]
        bests.append((others + values[:, number, :, None]).max(axis=1))
    split = np.zeros(values.shape[:2], np.int64)
    left = np.full(len(values), min(shares.total, shares.most.sum()))
    for number in range(values.shape[1] - 1, 0, -1):
        padded[:, len(sizes) - 1 :] = bests[number - 1]
        split[:, number] = (others[envs, :, left] + values[:, number]).argmax(axis=-1)
        left -= split[:, number]
    split[:, 0] = left
    return split, bests[-1]


class DemandController:
    """Picks the split with the best joint chance, unless the guard hands the step to the tuned rule.

    `arrays` are those of the stored model. After each decision, `chance`, `spare` and `handed_over` have a value for
    each environment.
    """

    def __init__(
        self,
        arrays: Mapping[str, Array],
        predict: Predictor,
        shares: Shares,
        share_prbs: Ints,
        priorities: Floats,
        guard: bool,
    ) -> None:
        self._predict = predict
        self._shares = shares
        self._share_prbs = share_prbs
        self._priorities = priorities[:, None]
        self._unequal = bool(np.ptp(priorities))
        self._memory = Memory()
        self.handed_over = np.zeros(1, bool)
        self._rule = Tuned(shares, arrays["line"])
        self._guard = Guard(arrays["familiar"], int(arrays["lag_steps"])) if guard else None

    def decide(self, reports: Floats) -> Ints:
        signals = self._memory.update(reports)
        chance = chances(signals, self._predict(signals), self._share_prbs)
        split, best = best_split(np.log(chance), self._shares)
        if self._unequal and (hopeless := best.max(axis=1) < np.log(HOPELESS)).any():
            # The SLA is lost, so save the slices that matter most.
            values = self._priorities * chance[hopeless] + 1e-3 * np.log(chance[hopeless])
            split[hopeless], _ = best_split(values, self._shares)
        self.handed_over = np.zeros(len(split), bool)
        if self._guard:
            ruled = self._rule.decide(reports)
            self.handed_over = self._guard.objects(reports, signals, self._share_prbs[ruled], _joint(chance, ruled))
            split = np.where(self.handed_over[:, None], ruled, split)
        self._last = chance, split, best
        return split

    @property
    def chance(self) -> Floats:
        """That the step will meet the SLA."""
        return _joint(*self._last[:2])

    @property
    def spare(self) -> Ints:
        """The PRBs that a 95% chance does not need."""
        enough = self._last[2] >= np.log(0.95)
        return np.where(enough.any(axis=1), self._share_prbs[-1] - self._share_prbs[enough.argmax(axis=1)], 0)


def _joint(chance: Floats, split: Ints) -> Floats:
    joint: Floats = chance[np.arange(len(split))[:, None], np.arange(split.shape[1]), split].prod(axis=-1)
    return joint
