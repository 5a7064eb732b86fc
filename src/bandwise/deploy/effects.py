"""Whether quotas took effect, as the measurements after them show. A gNB's acknowledgement proves nothing."""

from collections.abc import Sequence

import numpy as np

from bandwise.core.arrays import Floats, Ints
from bandwise.problems.slicing.reports import BACKLOG_BITS, THROUGHPUT_BITS, USED
from bandwise.problems.slicing.stacks import Carrier

STATES = ("untested", "holds", "broken")
_SLACK = 0.2  # since PRBs may be rounded or estimated
_BACKLOG_S, _BACKLOG_BITS = 0.02, 40e3
_IGNORED_REPORTS = 5


class Effects:
    """A quota shows only while its slice presses on it: at its maximum, or at its minimum in a full cell."""

    def __init__(self, slices: Sequence[str], carrier: Carrier) -> None:
        self._carrier, self._streaks = carrier, np.zeros(len(slices), np.int64)
        self.states = dict.fromkeys(slices, STATES[0])
        """By slice, in the last good report."""
        self.ignored: list[str] = []
        """The slices for which that report ended a run of broken ones."""

    def update(self, fields: Floats, least_prbs: Ints, most_prbs: Ints) -> None:
        """Take in a report [slice, field] on a step with these quotas."""
        carrier, used = self._carrier, fields[:, USED] / self._carrier.downlink_share
        waits = fields[:, BACKLOG_BITS] > _BACKLOG_BITS + _BACKLOG_S * fields[:, THROUGHPUT_BITS] / carrier.step_s
        broken = (used > (1 + _SLACK) * most_prbs + 1) | (waits & (used < (1 - _SLACK) * least_prbs - 2))
        pressing = waits & ((used >= (1 - _SLACK) * most_prbs) | (used.sum() >= (1 - _SLACK) * carrier.prbs))
        self._streaks = (self._streaks + 1) * broken
        self.states = {
            name: STATES[each] for name, each in zip(self.states, np.where(broken, 2, pressing), strict=True)
        }
        self.ignored = [
            name for name, each in zip(self.states, self._streaks, strict=True) if each and not each % _IGNORED_REPORTS
        ]
