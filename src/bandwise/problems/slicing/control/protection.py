"""What keeps an adaptive policy from handing the cell to a slice that floods it."""

from collections.abc import Mapping

import numpy as np

from bandwise.contract.actions import Shares
from bandwise.core.arrays import Array, Floats, Ints
from bandwise.problems.slicing import reports as field
from bandwise.problems.slicing.control.rules import Controller

_LOADS = [field.ARRIVED, field.ARRIVED_BITS, field.NEEDED, field.SERVED, field.THROUGHPUT_BITS, field.USED]
_TROUBLES = [field.DELAY, field.FAILED, field.MISSED, field.BACKLOG_BITS]


def floor_shares(floor_prbs: Array, shares: Shares, share_prbs: Ints) -> Ints:
    """Floors that were found in training, as shares. They shrink where the stated floors leave too little room."""
    floors: Ints = np.clip(np.searchsorted(share_prbs, floor_prbs), shares.least, shares.most)
    return floors if shares.fits(floors) else shares.divide(floors.astype(np.float64), shares.least, floors)


class Protected:
    """A controller within the limits that `arrays` hold.

    A slice whose need passes `highest_need` is flooding, until it meets its target again. The controller then sees its
    `busy_need` instead. Meanwhile each other slice gets at least `enough` [(a, b), slice], which is a + b x its need.
    Where that does not fit, what lies within a slice's `floors` comes first.

    Where slices lend, the controller's shares are multiplied by `tilt`, and mixed at their `weight` with `fixed` ones.
    """

    def __init__(self, inner: Controller, arrays: Mapping[str, Array], shares: Shares, share_prbs: Ints) -> None:
        self.inner, self._arrays, self._shares, self._share_prbs = inner, arrays, shares, share_prbs
        self._floors = floor_shares(arrays["floors"], shares, share_prbs)
        self._fixed = shares.repair(arrays.get("fixed", self._floors))
        self._flooding = np.zeros(1, bool)

    def decide(self, reports: Floats) -> Ints:
        arrays, shares, need = self._arrays, self._shares, reports[..., field.NEEDED]
        if not arrays.get("weight", 1):
            return np.tile(self._fixed, (len(reports), 1))
        self._flooding = (need > arrays["highest_need"]) | (self._flooding & (reports[..., field.MISSED] > 0.5))
        if not self._flooding.any():
            return self._unlimited(reports)
        split = self._unlimited(self._without_floods(reports))
        flooded = self._flooding.any(axis=-1, keepdims=True)
        enough = np.searchsorted(self._share_prbs, arrays["enough"][0] + arrays["enough"][1] * need) * flooded
        kept = np.maximum(np.minimum(enough, self._floors), shares.least)
        wanted = np.maximum(np.minimum(enough, shares.most) - kept, 0) * ~self._flooding
        room = (shares.total - shares.sums(kept)) / np.maximum(shares.sums(wanted), 1)
        kept += (wanted * np.minimum(room, 1)).astype(np.int64)
        return shares.divide(split.astype(np.float64), kept, shares.most)

    def _unlimited(self, reports: Floats) -> Ints:
        arrays, total = self._arrays, self._shares.total
        if "fixed" not in arrays:
            return self.inner.decide(reports)
        tilted = self.inner.decide(reports) * arrays["tilt"] + 1e-9
        tilted *= total / self._shares.sums(tilted)
        return self._shares.repair(arrays["weight"] * tilted + (1 - arrays["weight"]) * self._fixed)

    def _without_floods(self, reports: Floats) -> Floats:
        excess = np.where(self._flooding, np.maximum(reports[..., field.NEEDED] / self._arrays["busy_need"], 1), 1)
        reports = reports.copy()
        reports[..., _LOADS] /= excess[..., None]
        reports[..., _TROUBLES] = np.where(self._flooding[..., None], 0.0, reports[..., _TROUBLES])
        return reports


def protected(inner: Controller, arrays: Mapping[str, Array], shares: Shares, share_prbs: Ints) -> Controller:
    """A model's controller with the limits that were fitted for it, if any were."""
    return Protected(inner, arrays, shares, share_prbs) if "floors" in arrays else inner


def unprotected(controller: Controller) -> Controller:
    """The controller inside."""
    return controller.inner if isinstance(controller, Protected) else controller
