"""Packet queues that cannot overflow.

Arrivals are drawn ahead into one array, each queue's in time order and ended by a packet that never comes.
A queue is then just an index: it holds the packets from its head that have arrived by now.
"""

import numpy as np

from bandwise.compiled.jit import inline
from bandwise.core.arrays import Records, record_type

PACKET = record_type(slot=np.int32, bits=np.float32)
NEVER = 2**31 - 1


@inline
def first_in_time(packets: Records, head: int, now: int, deadline_slots: int) -> int:
    """The first packet from `head` on that can still meet its deadline. Its first slot counts as delay."""
    while packets[head].slot <= now - deadline_slots:
        head += 1
    return head
