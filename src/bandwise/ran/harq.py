"""Hybrid ARQ: transport blocks that failed, each waiting to be sent again and combined with what was received.

A UE's processes are `cell.processes[index, :ue.processes]`, the one due soonest first. A UE with one due sends nothing
new, so there are never more of them than slots in a round trip.
"""

import numpy as np

from bandwise.compiled.jit import part
from bandwise.core.arrays import Record, record_type
from bandwise.ran.state import Cell

NO_PACKET = 2**30
"""The first packet of a process that holds none back, because it only repeats what is decoded."""

PROCESS = record_type(
    first=np.int32,  # the packets that it carries a part of
    last=np.int32,
    due_slot=np.int32,
    elements=np.int32,  # resource elements a layer
    rank=np.int8,
    mcs=np.int8,
    transmissions=np.int8,
    bits=np.float32,  # of packets, without padding
    loss_db=np.float32,  # for being short
    sinr=np.float32,  # linear, summed over its transmissions (Chase combining)
)


@part
def retransmission_due(cell: Cell, index: int, now: int) -> bool:
    """Whether one of a UE's failed transport blocks is due."""
    return bool(cell.ues[index].processes > 0 and cell.processes[index, 0].due_slot <= now)


@part
def remove_first(cell: Cell, index: int) -> None:
    """Take out the process that is due soonest."""
    ue = cell.ues[index]
    for place in range(1, ue.processes):
        cell.processes[index, place - 1] = cell.processes[index, place]
    ue.processes -= 1


@part
def add_process(cell: Cell, index: int, due_slot: int) -> Record:
    """Make room for a process, in order of the slot in which it is due."""
    place = cell.ues[index].processes
    cell.ues[index].processes += 1
    while place and cell.processes[index, place - 1].due_slot > due_slot:
        cell.processes[index, place] = cell.processes[index, place - 1]
        place -= 1
    cell.processes[index, place].due_slot = due_slot
    return cell.processes[index, place]


@part
def first_held(cell: Cell, index: int) -> int:
    """The first packet that cannot be delivered yet. Delivery is in order, so a failure holds back the rest."""
    ue = cell.ues[index]
    held: int = ue.unsent
    for place in range(ue.processes):
        held = min(held, cell.processes[index, place].first)
    return held
