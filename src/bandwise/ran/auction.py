"""Giving out sub-bands by priority. Each UE bids for its best free one, the highest bid wins, and so on.

A bid for a sub-band that is gone is made anew only when it comes to the top. So a scheduler is asked about once a UE.
"""

import numpy as np

from bandwise.compiled.jit import part
from bandwise.core.arrays import Record
from bandwise.phy.link import CQI_SINR_DB
from bandwise.ran.allocator import FIRST
from bandwise.ran.harq import retransmission_due
from bandwise.ran.nr_link import NrLink, prb_bits, report_subbands, reported_cqi, size_grant
from bandwise.ran.priorities import QUALITY, ask, choose_bler_target, describe
from bandwise.ran.queues import has_new_data
from bandwise.ran.state import MOST_SUBBANDS, Cell

# A bid is one integer, which compares several times as fast as its parts: from the top, priority, CQI and sub-band.
_NO_BID = -(2**63)
_BAND_BITS, _CQI_BITS = 5, 4
_LAST_BAND, _LAST_CQI, _CHOICE = 2**_BAND_BITS - 1, 2**_CQI_BITS - 1, 2 ** (_BAND_BITS + _CQI_BITS) - 1


@part
def open_bids(cell: Cell, link: NrLink, own: Record, scheduler: Record, now: int) -> None:
    """Give each of a slice's waiting UEs an empty grant, and a bid in `cell.demands`."""
    for entry in range(own.start, own.stop):
        index, grant = cell.waiting[entry], cell.grants[entry]
        grant.ue, grant.prbs, grant.sinr_db, grant.symbols = index, 0, 0, cell.frame[cell.gnb[0].phase].symbols
        grant.subbands = 0
        reported_cqi(link, cell, cell.ues[index])
        report_subbands(link, cell, cell.ues[index], index)
        cell.demands[entry] = _NO_BID
        if retransmission_due(cell, index, now) or has_new_data(cell, cell.ues[index], now):
            _bid(cell, link, scheduler, entry, now)


@part
def sell(cell: Cell, link: NrLink, first: int, stop: int, scheduler: Record, grants: int, now: int) -> int:
    """Let some slices spend their `budget` of PRBs and their `open_grants`. Returns what is left of `grants`."""
    gnb = cell.gnb[0]
    while gnb.unsold_prbs:
        entry, number, rival = _highest(cell, first, stop, grants)
        if entry < 0:
            break
        own, grant = cell.slices[number], cell.grants[entry]
        # Only this UE's bid changes while it stays on top, so the others need no second look.
        while (cell.demands[entry] > rival) & (own.budget > 0) & (gnb.unsold_prbs > 0):
            band = ~cell.demands[entry] & _LAST_BAND
            if not gnb.unsold[band]:
                _bid(cell, link, scheduler, entry, now)
                continue
            if not grant.prbs:
                own.open_grants, grants = own.open_grants - 1, grants - 1
                if gnb.auctions:
                    choose_bler_target(cell, scheduler, grant.ue, now)
            if _extend(cell, link, own, entry, band, now):
                cell.demands[entry] = _NO_BID
    return grants


@part
def _highest(cell: Cell, first: int, stop: int, grants: int) -> tuple[int, int, int]:
    """The entry with the highest bid that can be met, or -1; its slice; and the bid that it must stay above."""
    highest, second, best, its_slice = _NO_BID, _NO_BID, -1, 0
    for number in range(first, stop):
        own, before = cell.slices[number], best
        any_ue = (grants > 0) & (own.open_grants > 0)
        for entry in range(own.start, own.stop if own.budget else 0):
            bid = cell.demands[entry] if any_ue | (cell.grants[entry].prbs > 0) else _NO_BID
            second = max(second, min(highest, bid))
            highest, best = max(highest, bid), entry if bid > highest else best
        its_slice = number if best != before else its_slice
    return best, its_slice, second - (second == highest)


@part
def _best_free(gnb: Record, ue: Record) -> int:
    """The CQI and sub-band of a bid. The loop has a fixed length and narrow types, so it takes a few instructions."""
    best = np.int16(0)
    for band in range(MOST_SUBBANDS):
        shown = max(np.int16(ue.subband_cqis[band] - gnb.handicaps[band]), np.int16(1))
        best = max(best, np.int16(shown << _BAND_BITS | _LAST_BAND - band if gnb.unsold[band] else 0))
    return int(best)


@part
def _bid(cell: Cell, link: NrLink, scheduler: Record, entry: int, now: int) -> None:
    gnb, index, old = cell.gnb[0], cell.waiting[entry], cell.demands[entry]
    ue, view = cell.ues[index], cell.seen[0]
    choice = _best_free(gnb, ue)
    cqi = choice >> _BAND_BITS
    if old != _NO_BID and (old >> _BAND_BITS & _LAST_CQI == cqi or not scheduler.reads & QUALITY):
        cell.demands[entry] = old & ~_CHOICE | choice
        return
    priority = FIRST
    if not (gnb.lone_bidder or retransmission_due(cell, index, now)):
        describe(cell, scheduler, index, now)
        view.cqi, view.rate_bps = cqi, prb_bits(link, cqi, ue.rank) * (gnb.prbs / gnb.slot_s)
        priority = ask(cell, scheduler)
    # A float's bits rise with it, once those of a negative one are flipped.
    bits = int(np.float64(priority + 0.0).view(np.int64))
    cell.demands[entry] = (bits ^ bits >> 63 & ~_NO_BID) & ~_CHOICE | choice


@part
def _extend(cell: Cell, link: NrLink, own: Record, entry: int, band: int, now: int) -> bool:
    """Add what a UE needs of a sub-band to its grant. Returns whether it left some, and so needs no more.

    Until the grant is sent, its `sinr_db` is the sum over its PRBs of what their CQIs stand for.
    """
    grant, free = cell.grants[entry], cell.gnb[0].unsold
    had, offered, reported_db = (
        grant.prbs,
        min(np.int64(free[band]), own.budget),
        CQI_SINR_DB[cell.ues[grant.ue].subband_cqis[band]],
    )
    size_grant(link, cell, grant, (grant.sinr_db + offered * reported_db) / (had + offered), now, had + offered)
    taken = max(grant.prbs - had, 0)
    grant.prbs, grant.sinr_db = had + taken, grant.sinr_db + taken * reported_db
    cell.bands[entry, band] = taken + cell.bands[entry, band] * (grant.subbands >> band & 1)
    grant.subbands |= (taken > 0) << band
    free[band] -= taken
    own.budget -= taken
    cell.gnb[0].unsold_prbs -= taken
    return bool(taken < offered)
