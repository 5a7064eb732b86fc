"""The slicing paper's link, and its round robin: Shannon rates, a new Rayleigh fade in each slot, and no errors."""

import math
from typing import Any, NamedTuple

import numpy as np

from bandwise.compiled.draws import random_bits
from bandwise.compiled.jit import kernel, part, with_compiled_methods
from bandwise.compiled.tabulated import EXPONENTIAL, draw, log2
from bandwise.core.arrays import Record
from bandwise.ran.arrivals import open_slice
from bandwise.ran.counters import log_grant
from bandwise.ran.inter_slice import scheduler_of
from bandwise.ran.queues import deliver, take, unsent_bits
from bandwise.ran.slots import has_work, serve_by_grants, simulate_step
from bandwise.ran.state import Cell


@kernel
def open_shannon_slice(cell: Cell, *arguments: Any) -> int:
    """`open_slice` for a cell with this link."""
    return open_slice(cell, *arguments)


@kernel
def simulate_shannon_step(cell: Cell, rule: int, first: int, stop: int, stop_early: bool) -> bool:
    """`simulate_step` for a cell with this link."""
    return simulate_step(cell, _serve, rule, first, stop, stop_early)


@with_compiled_methods
class ShannonLink(NamedTuple):
    """See `ran.state.Link`. It knows the fade exactly, and has no CQI or MCS."""

    unit_bits: np.float32  # that a PRB carries in a slot at 1 bit/s/Hz

    def direction(self) -> int:
        return 0

    def may_send(self, cell: Cell, index: int, now: int) -> bool:
        return True

    def mean_sinr_db(self, cell: Cell, ue: Record, index: int) -> float:
        return float(ue.sinr_db)

    def expected(self, cell: Cell, ue: Record) -> tuple[float, float]:
        return 0.0, 1 / (float(self.unit_bits) * math.log2(1.0 + ue.sinr))

    def quality(self, cell: Cell, ue: Record, now: int) -> tuple[int, float]:
        return 0, _capacity_bits(self, ue, cell.gnb[0].first_slot + now, 1) + 1e-9

    def mean_quality(self, cell: Cell, ue: Record) -> tuple[int, float]:
        return 0, 1 / self.expected(cell, ue)[1]

    def request(self, cell: Cell, grant: Record, now: int, most: int) -> None:
        ue = cell.ues[grant.ue]
        room = _capacity_bits(self, ue, cell.gnb[0].first_slot + now, most)
        bits = unsent_bits(cell, ue, now, room)
        grant.prbs = most if bits >= room else math.ceil(most * bits / room)

    def transmit(self, cell: Cell, grant: Record, now: int, loss_db: float) -> None:
        ue = cell.ues[grant.ue]
        grant.bits = _capacity_bits(self, ue, cell.gnb[0].first_slot + now, grant.prbs)
        _send(cell, ue, now, grant.bits)


@part
def _capacity_bits(link: ShannonLink, ue: Record, slot: int, prbs: int) -> float:
    """The slicing paper's Eq. (7) omits the `1 +`, which makes rates negative below 0 dB."""
    snr = ue.sinr * draw(EXPONENTIAL, random_bits(ue.key, slot)) / np.float32(prbs)
    return float(link.unit_bits * np.float32(prbs) * log2(np.float32(1) + snr))


@part
def _send(cell: Cell, ue: Record, now: int, bits: float) -> None:
    ue.received_bits += take(cell, ue, now, bits)
    deliver(cell, ue, ue.unsent, now, bits)


@part
def _serve(cell: Cell, first: int, stop: int, now: int) -> None:
    """In this cell, a slice's round robin has no address."""
    for number in range(first, stop):
        own, scheduler = cell.slices[number], scheduler_of(cell, number)
        if has_work(own) and scheduler.address:
            serve_by_grants(cell, own, scheduler, now)
        elif has_work(own):
            _grant_everything(cell, own, now)


@part
def _grant_everything(cell: Cell, own: Record, now: int) -> None:
    """The paper's round robin: equal shares whatever the need, and the rest in turn."""
    start, count, slot = own.start, own.stop - own.start, cell.gnb[0].first_slot + now
    each, turn, next_ue = np.int64(np.uint32(own.budget) // np.uint32(count)), 0, np.uint32(own.turn)
    spare = own.budget - each * count
    for place in range(count):
        turn += cell.waiting[start + place] < next_ue
    # All rates first, then all queues: the draws' long chains of arithmetic then overlap instead of stalling.
    for place in range(count):
        behind = place - turn
        grant = cell.grants[start + place]
        grant.ue, grant.prbs = cell.waiting[start + place], each + (behind + count * (behind < 0) < spare)
        grant.bits = _capacity_bits(cell.link, cell.ues[grant.ue], slot, grant.prbs) if grant.prbs else 0.0  # type: ignore[arg-type]
    granted_bits, counter = 0.0, cell.counters[cell.ues[cell.grants[start].ue].slice]
    for place in range(count):
        grant = cell.grants[start + place]
        granted_bits += grant.bits
        _send(cell, cell.ues[grant.ue], now, grant.bits)
    counter.granted_bits += granted_bits
    counter.used_prbs += own.budget
    for place in range(count if len(cell.grant_log) else 0):
        if cell.grants[start + place].prbs:
            log_grant(cell, cell.grants[start + place], now)
    if spare:
        own.turn = cell.waiting[own.start + (turn + spare - 1) % count] + 1
