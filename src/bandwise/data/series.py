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
    start_s: float = 0.0
    """Where `times_s` is 0 on the file's own clock: Unix time for dates, seconds since midnight for times of day, the
    first time for elapsed times, and 0 with `step` or `gap`. A row's time is the start of its interval."""
    unit_bps: float | None = None
    """The bit/s that a value of 1 stands for. `None` unless this is a load in a clear unit of rate or volume."""


class Packets(NamedTuple):
    """A packet trace."""

    times_s: Floats  # [packet], rising from 0
    bits: Floats  # [packet]
    notes: tuple[str, ...] = ()
