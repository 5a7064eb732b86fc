"""Serving UEs on a frequency-selective link.

The inter-slice rule still gives budgets by wideband CQI. Slices then choose their PRBs, the smallest budget first, and
pass on what they do not need. A UE gets one transport block, whose SINR is the mean in dB over its PRBs.
"""

import numpy as np

from bandwise.compiled.jit import kernel, part
from bandwise.core.arrays import Record, record_type
from bandwise.phy.fading import fading_db
from bandwise.phy.link import CQI_SINR_DB
from bandwise.ran.allocator import FIRST, begin_allocation, next_grant
from bandwise.ran.harq import retransmission_due
from bandwise.ran.inter_slice import LENDING, POOLED, kept_prbs, scheduler_of
from bandwise.ran.nr_link import NrLink, prb_bits, report_subbands, reported_cqi, send, size_grant, unfaded_db
from bandwise.ran.priorities import QUALITY, ask, describe, prepare_view
from bandwise.ran.queues import has_new_data
from bandwise.ran.slots import count_grant, has_work, simulate_step
from bandwise.ran.state import Cell

# One UE on one sub-band. In the last row it is the cell's: the highest bid, whose it is, and the free PRBs.
# A bid is one integer, which compares several times as fast as its parts: from the top, priority, CQI and sub-band.
BAND = record_type(bid=np.int64, prbs=np.int32, place=np.int32)
_NO_BID = -(2**63)
_BAND_BITS, _CQI_BITS = 5, 4
_LAST_BAND = 2**_BAND_BITS - 1


@kernel
def simulate_subband_step(cell: Cell, rule: int, first: int, stop: int, stop_early: bool) -> bool:
    """`simulate_step` for a cell with sub-bands."""
    return simulate_step(cell, _serve, rule, first, stop, stop_early)


@part
def _serve(cell: Cell, first: int, stop: int, now: int) -> None:
    gnb, spare = cell.gnb[0], cell.gnb[0].prbs
    shared = gnb.rule == POOLED or gnb.rule >= LENDING
    _free_first(cell, gnb.prbs)
    for number in range(first, stop):
        spare -= max(cell.slices[number].budget, kept_prbs(cell, cell.slices[number]))
    for _ in range(first, stop):
        number = _smallest_budget(cell, first, stop)
        if number < 0:
            return
        own, scheduler = cell.slices[number], scheduler_of(cell, number)
        if not shared:
            # Every stretch of the band fades alike, so each wall may be numbered from its own first PRB.
            _free_first(cell, own.budget)
        held = max(own.budget, own.dedicated_prbs)
        budget = own.budget = min(held + spare, own.max_prbs) if gnb.rule >= LENDING else own.budget
        if gnb.subband_cqi and not scheduler.shares_equally:
            _place_by_priority(cell, cell.link, own, scheduler, now)  # type: ignore[arg-type]
        else:
            _place_in_order(cell, own, scheduler, now)
        for place in range(own.stop - own.start):
            _transmit(cell, cell.link, cell.grants[own.start + place], place, now)  # type: ignore[arg-type]
        spare, own.budget = spare + held - max(budget - own.budget, own.dedicated_prbs), 0


@part
def _smallest_budget(cell: Cell, first: int, stop: int) -> int:
    """Of the slices with work. So a slice that floods the cell cannot take another's best sub-bands."""
    best = -1
    for number in range(first, stop):
        if has_work(cell.slices[number]) and (best < 0 or cell.slices[number].budget < cell.slices[best].budget):
            best = number
    return best


@part
def _free_first(cell: Cell, prbs: int) -> None:
    bands, start = cell.bands[len(cell.bands) - 1], 0
    for band in range(len(bands)):
        end = min(int(np.uint32(cell.gnb[0].prbs * (band + 1)) // np.uint32(len(bands))), prbs)
        bands[band].prbs, start = end - start, end


@part
def _place_in_order(cell: Cell, own: Record, scheduler: Record, now: int) -> None:
    """Wideband grants, each on the next free PRBs."""
    bands, count = cell.bands[len(cell.bands) - 1], own.stop - own.start
    begin_allocation(cell, own, scheduler, now)
    for place in range(count):
        left = cell.grants[own.start + place].prbs if next_grant(cell, own, scheduler, own.start + place, now) else 0
        for band in range(len(bands)):
            cell.bands[place, band].prbs = taken = min(left, bands[band].prbs)
            bands[band].prbs, left = bands[band].prbs - taken, left - taken


@part
def _place_by_priority(cell: Cell, link: NrLink, own: Record, scheduler: Record, now: int) -> None:
    """The highest priority of any UE on any free sub-band wins it, again and again. Equals go by CQI."""
    bands, count = cell.bands[len(cell.bands) - 1], own.stop - own.start
    prepare_view(cell, own.start, own.stop, scheduler, now)
    for place in range(count):
        _rank(cell, link, own, scheduler, place, now)
    for band in range(len(bands)):
        _find_winner(cell, band, count)
    while own.budget > 0:
        highest = _NO_BID
        for band in range(len(bands)):
            highest = max(highest, bands[band].bid)
        if highest == _NO_BID:
            return
        best = ~highest & _LAST_BAND
        place = bands[best].place
        satisfied = _extend(cell, link, own, place, best, now)
        for band in range(len(bands) if satisfied else 0):
            cell.bands[place, band].bid = _NO_BID
            if bands[band].place == place:
                _find_winner(cell, band, count)
        bands[best].bid = bands[best].bid if bands[best].prbs else _NO_BID


@part
def _rank(cell: Cell, link: NrLink, own: Record, scheduler: Record, place: int, now: int) -> None:
    """Ask the scheduler once for each CQI that a UE has on some sub-band, or only once if it does not read that."""
    gnb, index, grant = cell.gnb[0], cell.waiting[own.start + place], cell.grants[own.start + place]
    ue, view, row = cell.ues[index], cell.seen[0], cell.bands[place]
    grant.ue, grant.prbs, grant.sinr_db, grant.symbols = index, 0, 0, cell.frame[gnb.phase].symbols
    reported_cqi(link, cell, ue)
    report_subbands(link, cell, ue)
    due = retransmission_due(cell, index, now)
    asking, known = not due and has_new_data(cell, ue, now), 0
    if asking:
        describe(cell, own, scheduler, index, now)
    for band in range(len(row)):
        cqi = ue.subband_cqis[band]
        heard = cqi if scheduler.reads & QUALITY else 0
        if asking and not known >> heard & 1:
            view.cqi, view.rate_bps = cqi, prb_bits(link, cqi, ue.rank) * (gnb.prbs / gnb.slot_s)
            cell.priorities[heard], known = ask(cell, scheduler), known | 1 << heard
        bid = _bid(cell.priorities[heard] if asking else FIRST, cqi, band)
        row[band].bid, row[band].prbs = bid if asking or due else _NO_BID, 0


@part
def _bid(priority: float, cqi: int, band: int) -> int:
    """A float's bits rise with it, once those of a negative one are flipped. Its last few make room for the rest."""
    bits = int(np.float64(priority + 0.0).view(np.int64))
    bits ^= bits >> 63 & ~_NO_BID
    return int((bits >> (_BAND_BITS + _CQI_BITS) << _CQI_BITS | np.int64(cqi)) << _BAND_BITS | _LAST_BAND - band)


@part
def _find_winner(cell: Cell, band: int, count: int) -> None:
    winner, highest, best = cell.bands[len(cell.bands) - 1, band], _NO_BID, -1
    for place in range(count if winner.prbs else 0):
        bid = cell.bands[place, band].bid
        highest, best = max(highest, bid), place if bid > highest else best
    winner.bid, winner.place = highest, best


@part
def _extend(cell: Cell, link: NrLink, own: Record, place: int, band: int, now: int) -> bool:
    """Add what a UE needs of a sub-band to its grant. Returns whether it left some, and so needs no more.

    Until the grant is sent, its `sinr_db` is the sum over its PRBs of what their CQIs stand for.
    """
    grant, free = cell.grants[own.start + place], cell.bands[len(cell.bands) - 1, band]
    had, offered, reported_db = (
        grant.prbs,
        min(free.prbs, own.budget),
        CQI_SINR_DB[cell.ues[grant.ue].subband_cqis[band]],
    )
    size_grant(link, cell, grant, (grant.sinr_db + offered * reported_db) / (had + offered), now, had + offered)
    cell.bands[place, band].prbs = taken = max(grant.prbs - had, 0)
    grant.prbs, grant.sinr_db = had + taken, grant.sinr_db + taken * reported_db
    free.prbs, own.budget = free.prbs - taken, own.budget - taken
    return bool(taken < offered)


@part
def _transmit(cell: Cell, link: NrLink, grant: Record, place: int, now: int) -> None:
    if grant.prbs:
        mean_db, position = unfaded_db(link, cell, cell.ues[grant.ue], cell.gnb[0].first_slot + now)
        row, fades_db, used = cell.bands[place], 0.0, 0
        for band in range(len(row)):
            if row[band].prbs:
                fades_db += row[band].prbs * fading_db(link.subband_db[:, band], position)
                used |= 1 << band
        grant.subbands = used
        send(link, cell, grant, mean_db + fades_db / grant.prbs, now)
        count_grant(cell, grant, now)
