"""Whether a policy keeps each slice's guarantee while another slice floods."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bandwise.contract.slices import Floods
from bandwise.core.arrays import Floats
from bandwise.evaluate.display import value_text
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.statistics import estimate_difference

MARGIN = 0.002
"""The share of its packets that a slice may lose beyond what it would lose behind its wall."""
FLOOD_NOTE = (
    "Floods are tried on a few short episodes. A guarantee is broken where a slice clearly loses over 0.2 points more "
    "packets than behind a wall at its floor and, unless that floor is stated, than with no flood."
)


class Harm(NamedTuple):
    """What one flood does, under one policy, to the slice that loses most, or whose guarantee it breaks most."""

    flooder: str
    slice: str
    loss: float
    wall_loss: float
    broken: bool
    kept: bool
    """Neither is true where the mean excess is over the margin, but not clearly."""


def harms_under(floods: Floods[Any], wall: Entry, calm: Entry, flooded: Mapping[str, Entry]) -> list[Harm]:
    """One for each flood, the worst first. A guarantee is broken if the excess is clear, with episodes as the units."""
    found = []
    for flooder, entry in flooded.items():
        options = []
        for name in floods.judged:
            loss, *bars = (_losses(each, name) for each in (entry, wall, calm))
            if name != flooder and loss[..., 1].any():
                excesses = [estimate_difference(loss, bar) for bar in bars[: 1 if name in floods.stated else 2]]
                broken = all(each.low > MARGIN for each in excesses)
                kept = not all(each.mean > MARGIN for each in excesses)
                harm = Harm(flooder, name, _mean(loss), _mean(bars[0]), broken, kept)
                options.append((broken, not kept, harm.loss - (not kept) * harm.wall_loss, harm))
        found += [max(options)] if options else []
    return [harm for *_, harm in sorted(found, reverse=True)]


def _losses(entry: Entry, name: str) -> Floats:
    return entry.samples[0].tallies[f"loss.{name}"][None]


def _mean(tallies: Floats) -> float:
    return float(tallies[..., 0].sum() / np.maximum(tallies[..., 1].sum(), 1e-300))


def flood_rows(harms: Mapping[str, Sequence[Harm]], every_flood: bool) -> list[list[str]]:
    """Headings, then a row for each policy's worst flood, or for each of its floods. Empty if there were none."""
    rows = [
        [
            policy,
            each.flooder,
            each.slice,
            *(value_text(x, "%") for x in (each.loss, each.wall_loss)),
            "broken" if each.broken else "kept" if each.kept else "unclear",
        ]
        for policy, own in harms.items()
        for each in (own if every_flood else own[:1])
    ]
    headings = [
        "Policy",
        "Flood by" if every_flood else "Worst flood",
        "Hits most",
        "Its loss",
        "Behind its wall",
        "Guarantee",
    ]
    return [headings, *rows] if rows else []
