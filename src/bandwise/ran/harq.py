"""Hybrid ARQ: transport blocks that failed, each waiting to be sent again and combined with its earlier tries."""

import numpy as np

from bandwise.compiled.jit import inline
from bandwise.core.arrays import Records, record_type

PROCESS = record_type(
    first=np.int32,  # the packets that it carries a part of
    last=np.int32,
    due_slot=np.int32,
    blocks=np.int16,
    mcs=np.int8,
    tries=np.int8,
    bits=np.float32,  # of packets, without padding
    sinr=np.float32,  # linear, summed over its tries (Chase combining)
)
# A user's processes are `processes[user, :count]`, the one due soonest first. A user with one due sends nothing
# new, so there are never more of them than slots in a round trip.


@inline
def remove_first(processes: Records, user: int, count: int) -> int:
    """Take out the process that is due soonest. Returns the new count."""
    for place in range(1, count):
        processes[user, place - 1] = processes[user, place]
    return count - 1


@inline
def first_held(processes: Records, user: int, count: int, unsent: int) -> int:
    """The first packet that cannot be delivered yet. Delivery is in order, so a failed block holds back the rest."""
    for place in range(count):
        unsent = min(unsent, processes[user, place].first)
    return unsent
