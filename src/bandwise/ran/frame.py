"""The TDD pattern, and what it makes of each slot.

In a cell with mini-slots, the slot loop counts in those, and so does all that is called slots here.
"""

import functools
from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Bools, Ints, Records, record_type
from bandwise.phy.nr import SUBCARRIERS_PER_PRB

SYMBOLS_PER_SLOT = 14

SLOT = record_type(
    symbols=np.int32,  # of a transmission that starts in it; 0 if none can
    elements=np.int32,  # resource elements of a PRB that carry data
    kind=np.int32,  # 0 for a whole slot, 1 for a special one, 2 for a mini-slot
    harq_slots=np.int32,  # from a transmission in it to the first slot in which that can be sent again on request
    next_slots=np.int32,  # and to the next in which any can start
    report_slots=np.int32,  # uplink: the least age of a request or a buffer report that a grant for it can answer
)


class Frame(NamedTuple):
    """A pattern such as "DDDSU", as one kind of transmission meets it. With only D, the uplink is another carrier."""

    pattern: str = "D"
    elements: int = 156
    """In a PRB of a whole slot."""
    special_symbols: int = 0
    harq_slots: int = 1
    """The least round trip, in whole slots. A NACK, or an uplink grant, takes all of it but one slot."""
    nack_needs_uplink: bool = False
    uplink: bool = False
    mini_symbols: int = SYMBOLS_PER_SLOT
    """Of the cell's mini-slots."""
    uses_mini_slots: bool = False

    @property
    def parts(self) -> int:
        """Mini-slots in a slot."""
        return SYMBOLS_PER_SLOT // self.mini_symbols

    @property
    def span(self) -> int:
        """The mini-slots that a transmission takes."""
        return 1 if self.uses_mini_slots else self.parts

    @property
    def special_elements(self) -> int:
        """An S slot has a D slot's control and reference symbols, and fewer for data."""
        left = self.elements - SUBCARRIERS_PER_PRB * (SYMBOLS_PER_SLOT - self.special_symbols)
        return left if left >= SUBCARRIERS_PER_PRB else 0

    @property
    def mini_elements(self) -> int:
        """A mini-slot has a slot's share of overhead, but at least a symbol's worth."""
        in_proportion = self.elements * self.mini_symbols // SYMBOLS_PER_SLOT
        return max(min(in_proportion, SUBCARRIERS_PER_PRB * (self.mini_symbols - 1)), 1)

    @property
    def mean_elements(self) -> float:
        """Over all slots."""
        return float(self.slots()["elements"].mean())

    @property
    def longest_pause_slots(self) -> int:
        """In which no transmission can start."""
        return int(self.slots()["next_slots"].max()) - 1

    @property
    def round_trips_slots(self) -> tuple[int, int]:
        """The shortest and the longest from a transmission to its retransmission."""
        slots = self.slots()
        trips = slots["harq_slots"][slots["symbols"] > 0]
        return int(trips.min()), int(trips.max())

    def slots(self) -> Records:
        """For `Cell.frame`."""
        return _slots(self)


@functools.lru_cache(256)
def _slots(frame: Frame) -> Records:
    kinds, count = np.array(list(frame.pattern)).repeat(frame.parts), len(frame.pattern) * frame.parts
    slots, now = np.zeros(count, SLOT), np.arange(count)
    place, special = now % frame.parts, kinds == "S"
    if frame.uses_mini_slots:
        special &= (place + 1) * frame.mini_symbols <= frame.special_symbols
        starts, slots["kind"], slots["symbols"], slots["elements"] = True, 2, frame.mini_symbols, frame.mini_elements
    else:
        special &= frame.special_elements > 0
        starts, slots["kind"], slots["symbols"] = place == 0, special, SYMBOLS_PER_SLOT
        slots["elements"] = np.where(special, frame.special_elements, frame.elements)
        slots["symbols"][special] = frame.special_symbols
    # Without U slots, the uplink is another carrier or the end of an S slot.
    up = starts & next((kinds == kind for kind in "US" if kind in frame.pattern), kinds != "")
    down, wait = starts & ((kinds == "D") | special), frame.harq_slots * frame.parts - frame.span
    sending = up if frame.uplink else down
    if frame.uplink:
        earlier = np.arange(-3 * count - wait, count)
        answered = _next_of(up, _next_of(down, earlier + frame.span) + wait)
        again, slots["report_slots"] = answered[-count:], now - earlier[np.searchsorted(answered, now, "right") - 1]
    else:
        again = _next_of(down, (_next_of(up, now + wait) if frame.nack_needs_uplink else now + wait) + 1)
    slots["harq_slots"], slots["next_slots"] = again - now, _next_of(sending, now + 1) - now
    slots["symbols"][~sending] = slots["elements"][~sending] = 0
    return slots


def _next_of(chosen: Bools, slots: Ints) -> Ints:
    """The first chosen slot from each of `slots` on, as the pattern repeats."""
    places, phases = np.flatnonzero(np.tile(chosen, 2)), slots % len(chosen)
    return np.asarray(slots - phases + places[np.searchsorted(places, phases)])
