"""Each UE's packets, drawn or replayed in compiled code."""

from typing import NamedTuple

import numpy as np

from bandwise.compiled.draws import random_bits
from bandwise.compiled.jit import inline
from bandwise.compiled.tabulated import draw
from bandwise.core.arrays import Floats, Record, Records, record_type

SOURCE = record_type(
    key=np.int64,
    number=np.int64,  # of the next packet; in a replay, its place in the loop
    due_slots=np.float64,  # until the next packet, at normal speed
)


class Law(NamedTuple):
    """Gaps and sizes of one UE's packets: quantile tables, or else a loop to replay."""

    gap_slots: Floats  # [knot, 2]
    size_bits: Floats  # [knot, 2]
    jitter_slots: Floats  # [knot, 2]; empty unless packets stray from a fixed beat
    loop: Floats  # [packet, (gap after it in slots, bits)]; empty unless replaying


@inline
def emit(source: Record, law: Law, speed: float, first: int, slots: int, packets: Records, end: int) -> int:
    """Write the packets of `slots` slots from `first` on, at index `end`. Returns the new end, or -1 if out of room.

    `speed` stretches the source's own clock, so it scales any law's rate and keeps its shape.
    """
    due, number, horizon, slowness = source.due_slots, source.number, slots * speed, 1 / speed
    while due < horizon:
        if end >= len(packets):
            return -1
        packet = packets[end]
        packet.slot = first + min(int(due * slowness), slots - 1)
        if len(law.loop):
            due += law.loop[number, 0]
            packet.bits = law.loop[number, 1]
            number = number + 1 if number + 1 < len(law.loop) else 0
        else:
            bits = random_bits(source.key, number)
            due += draw(law.gap_slots, bits)
            packet.bits = draw(law.size_bits, bits >> np.uint64(32))
            number += 1
            if len(law.jitter_slots):
                due += draw(law.jitter_slots, random_bits(source.key, number)) - draw(law.jitter_slots, bits)
        end += 1
    source.due_slots, source.number = due - horizon, number
    return end
