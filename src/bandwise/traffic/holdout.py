"""Cutting a measured trace into blocks, and keeping a third of them for testing.

Blocks are weeks if the trace has six, else days if it has six, else ninths.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple, TypeVar

import numpy as np
from pydantic import Field

from bandwise.core.arrays import Floats
from bandwise.core.episodes import Episode, Split
from bandwise.core.settings import Settings
from bandwise.traffic.series import Curve

T = TypeVar("T")
Holdout = Annotated[
    Literal["interleaved", "last", 1, 2, 3],
    Field(description='Test on every third block from block 1, 2 or 3 ("interleaved"), or on the "last" third.'),
]

DAY_S = 86_400.0
WEEK_S = 7 * DAY_S
LEAST_CALENDAR_BLOCKS = 6
PARTS = 9


class Blocks(NamedTuple):
    """A curve's values, block by block."""

    training: list[Floats]
    held_out: list[Floats]

    def of(self, split: Split) -> list[Floats]:
        """The blocks that a split may use."""
        return self.held_out if split == "test" else self.training


def calendar_edges_s(span_s: float, block_s: float) -> Floats | None:
    """Where whole weeks or days start, then the end. A remainder under half a block joins the one before."""
    if span_s < LEAST_CALENDAR_BLOCKS * block_s:
        return None
    return np.append(np.arange(int(span_s / block_s + 0.5)) * block_s, span_s)


def edges_s(span_s: float) -> Floats:
    """Where each block of a trace this long starts, then where the last ends."""
    for block_s in (WEEK_S, DAY_S):
        if (edges := calendar_edges_s(span_s, block_s)) is not None:
            return edges
    return np.linspace(0.0, span_s, PARTS + 1)


def hold_out(blocks: Sequence[T], holdout: Holdout) -> tuple[list[T], list[T]]:
    """The training blocks and the held-out ones: every third, or the last third."""
    count = len(blocks)
    first = holdout - 1 if isinstance(holdout, int) else 2
    held = range(count - count // 3, count) if holdout == "last" else range(first, count, 3)
    return [block for index, block in enumerate(blocks) if index not in held], [blocks[index] for index in held]


def row_ranges(curve: Curve) -> list[range]:
    """The rows of each block. Weeks and days that lie wholly inside a gap do not count."""
    for block_s in (WEEK_S, DAY_S):
        if (edges := calendar_edges_s(float(curve.times_s[-1]) + curve.row_s, block_s)) is not None:
            cuts = np.unique(np.searchsorted(curve.times_s, edges))
            if len(cuts) > LEAST_CALENDAR_BLOCKS:
                break
    else:
        cuts = np.unique(np.arange(PARTS + 1) * len(curve.values) // PARTS)
    return [range(start, stop) for start, stop in pairwise(cuts)]


def cut(curve: Curve, holdout: Holdout) -> Blocks:
    """A curve's training and held-out blocks."""
    return Blocks(*hold_out([curve.values[rows.start : rows.stop] for rows in row_ranges(curve)], holdout))


def block_of(scenario: Settings, episode: Episode) -> int | None:
    """The block of measured data that an episode draws on, or `None` if the scenario has no measured data."""
    counts = [table.block_count(episode.split) for _, table in scenario.tables() if hasattr(table, "block_count")]
    least = min((count for count in counts if count is not None), default=None)
    return None if least is None else episode.number % least
