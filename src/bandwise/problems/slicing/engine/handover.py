"""UEs that change cells between two steps. Each takes along its queue, its HARQ processes and its coming traffic."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Array, Floats, Ints, Records
from bandwise.ran.queues import NEVER
from bandwise.ran.state import Cell


class Travellers(NamedTuple):
    """Some UEs, with all their state. Places in `packets` count from the head of each one's own queue."""

    ues: Records
    processes: Records
    sources: Records
    totals: Floats  # [UE, `reporting.BY_UE`]
    queues: Array  # of arrays of packets, each with its end mark

    @staticmethod
    def of(cell: Cell, sources: Records, by_ue: Floats) -> Travellers:
        """All the UEs of a cell whose step is closed."""
        heads, ends = cell.ues["head"], np.flatnonzero(cell.packets["slot"] == NEVER)
        queues = (cell.packets[head : ends[ends.searchsorted(head)] + 1] for head in heads)
        found = Travellers(cell.ues.copy(), cell.processes.copy(), sources, by_ue.T, np.fromiter(queues, object))
        found.shift(-heads)
        return found

    @staticmethod
    def gathered(parts: Sequence[Travellers], order: Ints) -> Travellers:
        """Those of all cells, in a new order."""
        return Travellers._make(np.concatenate(each)[order] for each in zip(*parts, strict=True))

    def take(self, ues: slice) -> Travellers:
        """Some of them."""
        return Travellers._make(each[ues] for each in self)

    def shift(self, places: Ints) -> None:
        """Move each UE's places in `packets`."""
        for field in ("head", "unsent"):
            self.ues[field] += places
        for field in ("first", "last"):
            self.processes[field] += places[:, None]
