"""What measured files hold once they are understood."""

from typing import NamedTuple

from bandwise.core.arrays import Floats


class Curve(NamedTuple):
    """A load curve or channel log in rows of equal length. Rows inside a long gap are absent."""

    times_s: Floats  # [row], rising, from the file's first time
    values: Floats  # [row]
    row_s: float
    notes: tuple[str, ...] = ()
    """What was merged, filled or left out to get here."""


class Packets(NamedTuple):
    """A packet trace."""

    times_s: Floats  # [packet], rising from 0
    bits: Floats  # [packet]
    notes: tuple[str, ...] = ()
