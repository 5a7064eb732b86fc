"""What cells settle among themselves once a step: attachment offsets, power, and the third that each fills first.

One set of weights, a `core.residual.Residual`, serves every cell. It reads what gNBs exchange: their loads, and whom
their UEs hear.
"""

from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Bools, Floats, Ints
from bandwise.core.residual import Residual
from bandwise.phy.layouts import Links
from bandwise.phy.pathloss import from_db
from bandwise.ran.interference import Attached, attach
from bandwise.ran.state import THIRDS

INPUTS = (
    "need",  # the share of its PRBs that its traffic needs, up to `_MOST_NEED`
    "heard",  # the mean need of the cells that interfere with its UEs
    "harmed",  # and of those whose UEs it interferes with
    "offset",  # over `LIMIT_DB`
    "power",  # likewise; 0 is full power
    "one",
)
OFFSET, POWER = range(2)
LIMIT_DB, MOST_MOVE_DB = 9.0, 1.5
_MOST_NEED = 2.0
_HYSTERESIS = 10**0.1


class Coordination(NamedTuple):
    """How cells are coordinated."""

    weights: Floats
    handicap: int
    """The CQIs by which a cell's scheduler is shown all but its first third as worse. With 0 there is no order."""


def inputs_of(attached: Attached, needs: Floats, levers_db: Floats) -> Floats:
    """The `INPUTS` of each cell, whose offset and power are `levers_db` [cell, lever]."""
    needs = np.minimum(needs, _MOST_NEED)
    return np.column_stack([needs, *around(attached, needs), levers_db / LIMIT_DB, np.ones(len(needs))])


def moved_db(weights: Floats, inputs: Floats) -> Floats:
    """Each cell's next offset and power."""
    moves_db = np.clip(Residual.of(weights).scores(inputs), -MOST_MOVE_DB, MOST_MOVE_DB)
    return np.asarray(np.clip(inputs[:, -3:-1] * LIMIT_DB + moves_db, -LIMIT_DB, (LIMIT_DB, 0.0)))


def reattached(links: Links, serving: Ints, movable: Bools, stated_db: Floats, levers_db: Floats) -> Attached:
    """UEs under new offsets and powers. The offsets add to the `stated_db`, and power does not move a UE."""
    favours = np.where(links.cells == serving[:, None], np.where(movable, _HYSTERESIS, 1e20)[:, None], 1.0)
    attached = attach(links, stated_db + levers_db[:, OFFSET], favours)
    powers = from_db(levers_db[:, POWER])
    gains = (attached.gains * powers[attached.neighbours]).astype(attached.gains.dtype)
    return attached._replace(signal=attached.signal * powers[attached.cells], gains=gains)


def around(attached: Attached, values: Floats) -> tuple[Floats, Floats]:
    """For each cell, the mean of the others' values: as its UEs hear them, and as their UEs hear it."""
    cells, shares = len(values), attached.gains / (attached.signal[:, None] + attached.gains)

    def mean(of: Ints, weights: Floats, weighted: Floats) -> Floats:
        return np.bincount(of.ravel(), weighted.ravel(), cells) / (
            np.bincount(of.ravel(), weights.ravel(), cells) + 1e-9
        )

    return (
        mean(attached.cells, shares.sum(axis=1), np.einsum("ul,ul->u", shares, values[attached.neighbours])),
        mean(attached.neighbours, shares, shares * values[attached.cells, None]),
    )


def first_thirds(attached: Attached, loads: Floats, before: Ints, step: int) -> Ints:
    """The third that a cell's neighbours use least, from `loads` [third, cell].

    Cells take turns to choose. If all chose at once, they would chase each other.
    """
    quietest = np.argmin([sum(around(attached, each)) for each in loads], axis=0)
    return np.where((np.arange(len(before)) + step) % (THIRDS + 1) == 0, quietest, before)
