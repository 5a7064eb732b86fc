"""How a slice meets the frame: what is left of its deadline, its grants' occasions, and where a packet's time goes.

Slots are the slot loop's, and so mini-slots in a cell that has them.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bandwise.problems.slicing.radios import NrCell, PaperCell
from bandwise.ran.frame import Frame
from bandwise.ran.link_adaptation import bler_target
from bandwise.ran.state import ALIGNED, DYNAMIC, OCCASIONS

if TYPE_CHECKING:
    from bandwise.problems.slicing.scenario import Slice, SlicingScenario

DISCARD_S = 100
_LONGEST_ROUND_TRIP = 250


def frame_of(cell: NrCell | PaperCell, uplink: bool, mini_slots: bool) -> Frame:
    """The frame of one lane."""
    return cell.in_direction(uplink).frame._replace(uplink=uplink, uses_mini_slots=mini_slots)


class Timing(NamedTuple):
    """One slice in one cell."""

    cell: NrCell | PaperCell
    slice: Slice

    @property
    def frame(self) -> Frame:
        """That of its lane."""
        return frame_of(self.cell, self.slice.uplink, self.slice.mini_slots)

    @property
    def fixed_delay_s(self) -> float:
        """What the slot loop does not count: processing, and all but the first mini-slot of a whole slot."""
        return self.cell.fixed_delay_s + (self.frame.span - 1) * self.cell.tti_s

    @property
    def deadline_slots(self) -> int:
        """The most slots that a packet may take, its first included."""
        deadline_s = self.slice.deadline_s if self.slice.has_deadline else DISCARD_S
        return math.floor((deadline_s - self.fixed_delay_s) / self.cell.tti_s + 1e-9)

    @property
    def occasion_slots(self) -> int:
        """Between a UE's requests or configured grants: whole patterns, unless they come in every slot."""
        each, frame = self.slice, self.frame
        if not (each.uplink and isinstance(self.cell, NrCell)) or each.access == ALIGNED:
            return 1
        slots = self.cell.uplink.request_period_slots if each.access == DYNAMIC else each.grant_period_slots or 1
        if slots == 1 and each.access == OCCASIONS:
            return 1
        return math.ceil(slots / len(frame.pattern)) * len(frame.pattern) * frame.parts

    @property
    def blind_bits(self) -> float:
        """The size of the answer to a request, or of a configured grant: a mean packet, or a period's bits."""
        each = self.slice
        if not (each.uplink and isinstance(self.cell, NrCell)):
            return 0.0
        if each.access == DYNAMIC:
            return self.cell.uplink.first_grant_bits
        period_s = max(self.occasion_slots, self.frame.longest_pause_slots + 1) * self.cell.tti_s
        return each.packet_bits * math.ceil(each.load[0] / each.users * period_s - 1e-9 or 1)

    @property
    def need_scale(self) -> float:
        """From PRBs of whole slots, for each of the loop's slots, to PRBs of its lane."""
        frame = self.frame
        if self.slice.uplink:
            return self.slice.repetitions * frame.elements / frame.mean_elements
        return self.slice.repetitions * (frame.elements / frame.mini_elements if frame.uses_mini_slots else frame.parts)

    @property
    def waits_slots(self) -> dict[str, int]:
        """The longest that a packet alone in the cell waits for each thing before its first transmission."""
        each, frame = self.slice, self.frame
        if each.uplink and each.access == DYNAMIC:
            return {"a chance to ask": self.occasion_slots - 1, "the grant": frame.round_trips_slots[1]}
        if self.occasion_slots > 1:
            return {"its configured grant": self.occasion_slots - 1}
        return {f"the TDD pattern's next {each.direction} slot": frame.longest_pause_slots}

    @property
    def longest_unloaded_slots(self) -> int:
        """Those waits, and one transmission."""
        return sum(self.waits_slots.values()) + 1

    def longest_unloaded_text(self) -> str:
        """That delay, and its parts."""
        tti_s = self.cell.tti_s
        parts = {f"waiting for {thing}": slots * tti_s for thing, slots in self.waits_slots.items()}
        parts |= {"on the air": self.frame.span * tti_s, "of processing": self.cell.fixed_delay_s}
        listed = ", ".join(f"{1e3 * part_s:.3g} ms {what}" for what, part_s in parts.items() if part_s)
        return f"{1e3 * sum(parts.values()):.3g} ms: {listed}"

    @property
    def transmissions(self) -> int:
        """How often a transport block may be sent. HARQ counts only if a retransmission can come in time."""
        fits = self.deadline_slots > self.frame.round_trips_slots[0]
        return self.slice.repetitions + (self.cell.harq_tries - 1 if isinstance(self.cell, NrCell) and fits else 0)

    @property
    def bler_target(self) -> float:
        """`block_error_target`, with its default. Of the round trips that fit in the deadline, one is for queueing."""
        each, trips = self.slice, (self.deadline_slots - self.longest_unloaded_slots) / self.frame.round_trips_slots[1]
        tries = float(np.clip(trips, 1, self.transmissions - each.repetitions + 1))
        return each.block_error_target or bler_target(1 - each.target, tries)


def timing_mistakes(scenario: SlicingScenario) -> list[str]:
    """What keeps a slice from having a lane, or any time in it."""
    cell, slices = scenario.cell, scenario.slices
    uplink, mini = (any(getattr(each, key) for each in slices.values()) for key in ("uplink", "mini_slots"))
    if (uplink or mini) and (scenario.borrowing or isinstance(cell, PaperCell)):
        return ["the paper's cell and its borrowing have no uplink and no mini-slots. Use an NR cell that lends"]
    if isinstance(cell, NrCell):
        if uplink and "U" not in cell.pattern and "S" in cell.pattern:
            return [f'cell.pattern = "{cell.pattern}" has no uplink slot. Add a U, or give "D" for FDD']
        if mini != bool(cell.mini_slot_symbols):
            return ["mini-slots need both cell.mini_slot_symbols (2, 4 or 7) and a slice with mini_slots = true"]
        if mini and cell.subband_count > 1:
            return ["mini-slots need a wideband link. Set cell.subbands = 1"]
        if max(Timing(cell, each).frame.round_trips_slots[1] for each in slices.values()) > _LONGEST_ROUND_TRIP:
            return [f"a HARQ round trip is over {_LONGEST_ROUND_TRIP} mini-slots. Shorten cell.pattern"]
    return [
        f"slices.{name}.deadline is under one slot{', with its processing' * bool(cell.fixed_delay_s)}. "
        f"Give at least {1e3 * (timing.fixed_delay_s + cell.tti_s):.4g} ms"
        for name, each in slices.items()
        if (timing := Timing(cell, each)).deadline_slots < 1
    ]
