"""Which compiled loops run a cell. Each is compiled when it is first called."""

from collections.abc import Callable
from typing import NamedTuple

from bandwise.compiled.typed import typed_like
from bandwise.problems.slicing.engine.shannon import ShannonLink, open_shannon_slice, simulate_shannon_step
from bandwise.ran.nr_link import NrLink, open_nr_slice, simulate_nr_mini_step, simulate_nr_step
from bandwise.ran.state import Cell
from bandwise.ran.subbands import simulate_subband_step
from bandwise.ran.uplink import UplinkLink, simulate_uplink_mini_step, simulate_uplink_step

Loop = Callable[[Cell, int, int, int, bool], bool]


class Kernels(NamedTuple):
    """The last three turn the cell into their argument: with its own link, its uplink's `NrLink`, and `UplinkLink`."""

    open_slice: Callable[..., int]
    downlink: Loop
    uplink: Loop
    as_argument: Callable[[Cell], Cell]
    for_uplink_arrivals: Callable[[Cell], Cell]
    for_uplink: Callable[[Cell], Cell]


def kernels_for(cell: Cell, uplink: NrLink | None) -> Kernels:
    """They serve for as long as each of its arrays is only replaced by one of its kind."""
    open_slice, downlink = open_nr_slice, simulate_subband_step if cell.bands.size else simulate_nr_step
    if isinstance(cell.link, ShannonLink):
        open_slice, downlink = open_shannon_slice, simulate_shannon_step
    loops = (simulate_nr_mini_step, simulate_uplink_mini_step) if cell.held.size else (downlink, simulate_uplink_step)
    own = arrivals = sending = typed_like(cell)
    if uplink:
        arrivals, sending = (typed_like(cell._replace(link=each)) for each in (uplink, UplinkLink(uplink)))  # type: ignore[arg-type]
    return Kernels(open_slice, *loops, own, arrivals, sending)
