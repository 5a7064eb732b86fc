"""The NR uplink: what the gNB knows of a UE's queue, and what a UE's power can fill. The rest is `nr_link`'s.

With dynamic grants, a UE whose data is unknown asks at its next occasion, and gets a grant of a fixed size. Each
transmission carries a buffer report. Configured grants need neither, and have an MCS that cannot follow the fading.
"""

import math
from typing import NamedTuple

from bandwise.compiled.jit import kernel, part, with_compiled_methods
from bandwise.core.arrays import Record
from bandwise.phy.link import COVERAGE_DB, CQI_SINR_DB, cqi_at, short_block_db
from bandwise.ran.harq import retransmission_due
from bandwise.ran.link_adaptation import choose_mcs
from bandwise.ran.mini_slots import simulate_mini_step
from bandwise.ran.nr_link import NrLink, fewest_prbs, reported_cqi, size_grant, unfaded_db
from bandwise.ran.queues import has_new_data, unsent_bits
from bandwise.ran.slots import serve_in_turn, simulate_step
from bandwise.ran.state import ALIGNED, DYNAMIC, OCCASIONS, Cell

_REFINEMENTS = 4


@kernel
def simulate_uplink_step(cell: Cell, rule: int, first: int, stop: int, stop_early: bool) -> bool:
    """`simulate_step` for the uplink slices."""
    enter_occasions(cell)
    return simulate_step(cell, serve_in_turn, rule, first, stop, stop_early)


@kernel
def simulate_uplink_mini_step(cell: Cell, rule: int, first: int, stop: int, stop_early: bool) -> bool:
    """The same with mini-slots."""
    enter_occasions(cell)
    return simulate_mini_step(cell, rule, first, stop, stop_early)


@with_compiled_methods
class UplinkLink(NamedTuple):
    """See `state.Link`. A UE's `sinr_db` is that of one PRB, and holds up to its `powered_prbs`."""

    nr: NrLink

    def direction(self) -> int:
        return 1

    def may_send(self, cell: Cell, index: int, now: int) -> bool:
        gnb, ue = cell.gnb[0], cell.ues[index]
        own = cell.slices[ue.slice]
        if retransmission_due(cell, index, now):
            return True
        if own.access == OCCASIONS:
            return bool((gnb.first_slot + now - ue.occasion) % own.occasion_slots == 0)
        if own.access == ALIGNED or not has_new_data(cell, ue, now):
            return has_new_data(cell, ue, now)
        heard_slot = gnb.first_slot + now - cell.frame[gnb.phase].report_slots
        _read_reports(ue, heard_slot)
        arrival = gnb.first_slot + cell.packets[ue.unsent].slot
        if ue.extra_bits or arrival < ue.known_to:
            return True
        return bool(arrival >= ue.told_to and arrival + (ue.occasion - arrival) % own.occasion_slots <= heard_slot)

    def quality(self, cell: Cell, ue: Record, now: int) -> tuple[int, float]:
        return self.nr.quality(cell, ue, now)

    def mean_quality(self, cell: Cell, ue: Record) -> tuple[int, float]:
        return self.nr.mean_quality(cell, ue)

    def request(self, cell: Cell, grant: Record, now: int, most: int) -> None:
        gnb, ue = cell.gnb[0], cell.ues[grant.ue]
        own = cell.slices[ue.slice]
        if retransmission_due(cell, grant.ue, now):
            size_grant(self.nr, cell, grant, 0.0, now, most)
            return
        if own.access == DYNAMIC:
            cqi, until = reported_cqi(self.nr, cell, ue), ue.known_to - 1 - gnb.first_slot
        else:
            cqi, until = cqi_at(unfaded_db(self.nr, cell, ue, gnb.first_slot + now)[0]), now
        bits = unsent_bits(cell, ue, until, self.nr.tbs_bits[0, 0, -1, most])
        bits = bits if bits > 0 and own.access != OCCASIONS else own.blind_bits
        reported_db = CQI_SINR_DB[cqi] + own.repetition_db - short_block_db(self.nr.short_block_db, bits)
        if _fit(self.nr, cell, grant, reported_db, bits, min(most, int(ue.powered_prbs))) or most <= ue.powered_prbs:
            return
        # More PRBs carry more, though each has less power, until even the lowest MCS would fail.
        most = min(most, int(ue.powered_prbs * max(10 ** ((reported_db - ue.olla_db - COVERAGE_DB) / 10), 1.0)))
        for _ in range(_REFINEMENTS):
            _fit(self.nr, cell, grant, reported_db - spreading_db(ue, most), bits, most)
            if grant.prbs == most:
                return
            most = grant.prbs

    def transmit(self, cell: Cell, grant: Record, now: int, loss_db: float) -> None:
        ue, slot = cell.ues[grant.ue], cell.gnb[0].first_slot + now
        if grant.transmission == 1:
            ue.told_from, ue.told_to = ue.told_from if ue.told_to > ue.known_to else slot, slot + 1
        self.nr.transmit(cell, grant, now, loss_db + spreading_db(ue, grant.prbs))


@part
def spreading_db(ue: Record, prbs: int) -> float:
    """What each PRB loses when a UE at its power limit spreads that over its grant."""
    return 10 * math.log10(prbs / ue.powered_prbs) if prbs > ue.powered_prbs else 0.0


@part
def _fit(link: NrLink, cell: Cell, grant: Record, reported_db: float, bits: float, most: int) -> bool:
    """Size a new grant, and return whether it holds all the bits."""
    grant.rank, grant.mcs, grant.transmission = 1, choose_mcs(cell.ues[grant.ue], reported_db), 1
    sizes = link.tbs_bits[cell.frame[cell.gnb[0].phase].kind, 0, grant.mcs]
    grant.prbs = fewest_prbs(sizes, bits, most)
    return bool(sizes[grant.prbs] >= bits)


@part
def _read_reports(ue: Record, heard_slot: int) -> None:
    """Take in the buffer reports up to a slot. Of several on their way, it is as if one came in each slot."""
    if ue.told_to > ue.known_to and ue.told_from <= heard_slot:
        ue.told_from = ue.known_to = min(ue.told_to, heard_slot + 1)


@part
def enter_occasions(cell: Cell) -> None:
    """A UE with a configured grant waits at each of its occasions, with data or without."""
    gnb = cell.gnb[0]
    for number in range(len(cell.slices)):
        own = cell.slices[number]
        for index in range(own.first_ue, own.stop_ue if own.access == OCCASIONS else 0):
            ue = cell.opening_ues[index]
            for now in range((ue.occasion - gnb.first_slot) % own.occasion_slots, gnb.slots, own.occasion_slots):
                cell.calendar[now, ue.word] |= ue.bit
