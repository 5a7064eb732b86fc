"""Whether quotas took effect, as the measurements after them show. A gNB's acknowledgement proves nothing."""

from collections.abc import Iterable, Sequence

from bandwise.core.arrays import Floats
from bandwise.problems.slicing.reports import BACKLOG_BITS, THROUGHPUT_BITS, USED
from bandwise.problems.slicing.stacks import Carrier

STATES = ("untested", "holds", "broken")
_SLACK = 0.2  # since PRBs may be rounded or estimated
_BACKLOG_S, _BACKLOG_BITS = 0.02, 40e3
_IGNORED_REPORTS = 5


class Effects:
    """A quota shows only while its slice presses on it: at its maximum, or at its minimum in a full cell."""

    def __init__(self, slices: Sequence[str], carrier: Carrier) -> None:
        self._carrier, self._streaks = carrier, dict.fromkeys(slices, 0)
        self.states = dict.fromkeys(slices, STATES[0])
        """By slice, in the last good report."""
        self.ignored: list[str] = []
        """The slices for which that report ended a run of broken ones."""

    def update(self, fields: Floats, least_prbs: Iterable[int], most_prbs: Iterable[int]) -> None:
        """Take in a report [slice, field] on a step with these quotas."""
        carrier, rows, self.states = self._carrier, fields.tolist(), {}
        full = sum(row[USED] for row in rows) / carrier.downlink_share >= (1 - _SLACK) * carrier.prbs
        for name, row, least, most in zip(self._streaks, rows, least_prbs, most_prbs, strict=True):
            used = row[USED] / carrier.downlink_share
            waits = row[BACKLOG_BITS] > _BACKLOG_BITS + _BACKLOG_S * row[THROUGHPUT_BITS] / carrier.step_s
            broken = used > (1 + _SLACK) * most + 1 or (waits and used < (1 - _SLACK) * least - 2)
            pressing = waits and (full or used >= (1 - _SLACK) * most)
            self._streaks[name] = (self._streaks[name] + 1) * broken
            self.states[name] = STATES[2 if broken else pressing]
        self.ignored = [name for name, each in self._streaks.items() if each and not each % _IGNORED_REPORTS]
