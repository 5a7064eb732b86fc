"""The TDD pattern, and what it makes of each slot."""

from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Records, record_type
from bandwise.phy.nr import SUBCARRIERS_PER_PRB

SYMBOLS_PER_SLOT = 14

SLOT = record_type(
    symbols=np.int32,  # that are downlink; 0 if it carries no data
    elements=np.int32,  # resource elements of a PRB that carry data
    kind=np.int32,  # 1 for a special slot, else 0
    harq_slots=np.int32,  # from a transmission in it to the first slot in which that can be repeated
)


class Frame(NamedTuple):
    """A pattern such as "DDDSU", and its timing."""

    pattern: str = "D"
    elements: int = 156
    """In a PRB of a D slot."""
    special_symbols: int = 0
    harq_slots: int = 1
    """The least round trip. A NACK takes all of it but the last slot."""
    nack_needs_uplink: bool = False

    @property
    def special_elements(self) -> int:
        """An S slot has a D slot's control and reference symbols, and fewer for data."""
        left = self.elements - SUBCARRIERS_PER_PRB * (SYMBOLS_PER_SLOT - self.special_symbols)
        return left if left >= SUBCARRIERS_PER_PRB else 0

    @property
    def mean_elements(self) -> float:
        """Over all slots."""
        return float(self.slots()["elements"].mean())

    @property
    def longest_pause_slots(self) -> int:
        """With no downlink data."""
        sending = np.flatnonzero(np.tile(self.slots()["symbols"], 2))
        return int(np.diff(sending).max()) - 1

    @property
    def round_trips_slots(self) -> tuple[int, int]:
        """The shortest and the longest from a transmission to its retransmission."""
        slots = self.slots()
        trips = slots["harq_slots"][slots["symbols"] > 0]
        return int(trips.min()), int(trips.max())

    def slots(self) -> Records:
        """For `Cell.frame`."""
        slots, kinds = np.zeros(len(self.pattern), SLOT), np.array(list(self.pattern))
        slots["kind"] = special = (kinds == "S") & (self.special_elements > 0)
        slots["symbols"] = np.where(special, self.special_symbols, SYMBOLS_PER_SLOT * (kinds == "D"))
        slots["elements"] = np.where(special, self.special_elements, self.elements * (kinds == "D"))
        # Without U slots, the uplink is another carrier or the end of an S slot.
        uplink = next((kinds == kind for kind in "US" if self.nack_needs_uplink and kind in self.pattern), kinds != "")

        def next_of(chosen: Records, slot: int) -> int:
            return slot + int(np.roll(chosen, -slot).argmax())

        for number in range(len(slots)):
            nack = next_of(uplink, number + self.harq_slots - 1)
            slots["harq_slots"][number] = next_of(slots["symbols"] > 0, nack + 1) - number
        return slots
