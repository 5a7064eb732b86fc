"""Serving UEs on a frequency-selective link. A UE gets one transport block, whose SINR is the mean in dB over its PRBs.

Under most rules the budgets still follow from the wideband CQI. Slices then choose their PRBs, the smallest budget
first, and pass on what they do not need. With one scheduler for all UEs, they all bid together.
"""

import numpy as np

from bandwise.compiled.bits import lowest_one
from bandwise.compiled.draws import random_bits
from bandwise.compiled.jit import kernel, part
from bandwise.core.arrays import Record
from bandwise.phy.fading import fading_db
from bandwise.ran.allocator import begin_allocation, next_grant
from bandwise.ran.auction import open_bids, sell
from bandwise.ran.inter_slice import kept_prbs, scheduler_of
from bandwise.ran.nr_link import NrLink, burst_db, send, unfaded_db
from bandwise.ran.priorities import head_delay_slots, prepare_view
from bandwise.ran.queues import has_new_data
from bandwise.ran.slots import count_grant, has_work, simulate_step
from bandwise.ran.state import LENDING, MOST_SUBBANDS, POOLED, THIRDS, Cell

_OVERLOAD_LOSS, _OVERLOAD_PACKETS = 0.1, 10
_HARMLESS_LOSS = 0.001
_ONE = np.uint64(1)


@kernel
def simulate_subband_step(cell: Cell, rule: int, first: int, stop: int, stop_early: bool) -> bool:
    """`simulate_step` for a cell with sub-bands."""
    for third in range(THIRDS):
        cell.gnb[0].third_prbs[third] = 0
    return simulate_step(cell, _serve, rule, first, stop, stop_early)


@part
def _serve(cell: Cell, first: int, stop: int, now: int) -> None:
    if cell.gnb[0].auctions:
        _serve_together(cell, cell.link, now)  # type: ignore[arg-type]
    else:
        _serve_in_turn(cell, cell.link, first, stop, now)  # type: ignore[arg-type]


@part
def _serve_together(cell: Cell, link: NrLink, now: int) -> None:
    """Each slice first spends its floor and the grants that it is sure of. The rest goes class by class."""
    gnb, count = cell.gnb[0], len(cell.slices)
    scheduler, waiting, grants, rank = cell.schedulers[count], cell.slices[count - 1].stop, gnb.grants, -1
    _free_first(cell, gnb.prbs)
    prepare_view(cell, 0, waiting, scheduler, now)
    calm, gnb.lone_bidder = True, waiting == 1
    for number in range(count):
        open_bids(cell, link, cell.slices[number], scheduler, now)
        calm &= not _rank(cell, number) & 1
    while rank < 2 * count and gnb.unsold_prbs:
        coming = 2 * count
        for number in range(count):
            own, its_rank = cell.slices[number], _rank(cell, number)
            if rank < 0:
                own.claimed = own.budget = 0 if calm and _can_wait(cell, number, now) else own.min_prbs
                own.open_grants = own.grants
            else:
                own.claimed -= own.budget
                own.budget, own.open_grants = (own.max_prbs - own.claimed) * (its_rank == rank), grants
                own.claimed += own.budget
            coming = min(coming, its_rank) if its_rank > rank else coming
        grants, rank = sell(cell, link, 0, count, scheduler, grants if rank >= 0 else max(grants, count), now), coming
    for entry in range(waiting):
        _transmit(cell, link, entry, now)


@part
def _can_wait(cell: Cell, number: int, now: int) -> bool:
    """Whether a patient slice has lost next to nothing in this step, and has half of every deadline left."""
    own = cell.slices[number]
    if not own.patient or cell.counters[number].dropped > _HARMLESS_LOSS * own.last_arrived:
        return False
    for entry in range(own.start, own.stop):
        ue = cell.ues[cell.waiting[entry]]
        if has_new_data(cell, ue, now) and 2 * head_delay_slots(cell, ue, now) >= own.deadline_slots:
            return False
    return True


@part
def _rank(cell: Cell, number: int) -> int:
    """Its class, the lowest first. A slice in overload has the most urgent packets, and would take every free PRB."""
    count = cell.counters[number]
    overloaded = count.dropped - cell.slices[number].unreached > _OVERLOAD_LOSS * count.delivered + _OVERLOAD_PACKETS
    return int(2 * cell.slices[number].priority_class + overloaded)


@part
def _serve_in_turn(cell: Cell, link: NrLink, first: int, stop: int, now: int) -> None:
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
            own.open_grants, gnb.lone_bidder = own.stop - own.start, own.stop - own.start == 1
            prepare_view(cell, own.start, own.stop, scheduler, now)
            open_bids(cell, link, own, scheduler, now)
            sell(cell, link, number, number + 1, scheduler, own.open_grants, now)
        else:
            _place_in_order(cell, own, scheduler, now)
        for entry in range(own.start, own.stop):
            _transmit(cell, link, entry, now)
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
    gnb = cell.gnb[0]
    if prbs <= gnb.prbs:
        for band in range(MOST_SUBBANDS):
            gnb.unsold[band] = min(gnb.band_ends[band + 1], np.int16(prbs)) - min(gnb.band_ends[band], np.int16(prbs))
    else:
        # Training also tries a slice on more PRBs than the cell has. Its sub-bands then widen alike.
        for band in range(MOST_SUBBANDS):
            gnb.unsold[band] = gnb.band_ends[band + 1] * prbs // gnb.prbs - gnb.band_ends[band] * prbs // gnb.prbs
    gnb.unsold_prbs = prbs


@part
def _place_in_order(cell: Cell, own: Record, scheduler: Record, now: int) -> None:
    """Wideband grants, each on the next free PRBs."""
    free = cell.gnb[0].unsold
    begin_allocation(cell, own, scheduler, now)
    for entry in range(own.start, own.stop):
        left = cell.grants[entry].prbs if next_grant(cell, own, scheduler, entry, now) else 0
        cell.gnb[0].unsold_prbs -= left
        cell.grants[entry].subbands = 0
        for band in range(cell.bands.shape[1]):
            cell.bands[entry, band] = taken = min(left, free[band])
            cell.grants[entry].subbands |= (taken > 0) << band
            free[band], left = free[band] - taken, left - taken


@part
def _transmit(cell: Cell, link: NrLink, entry: int, now: int) -> None:
    grant = cell.grants[entry]
    if grant.prbs:
        gnb, ue = cell.gnb[0], cell.ues[grant.ue]
        mean_db, position = unfaded_db(link, cell, ue, gnb.first_slot + now)
        row, fades_db, luck = cell.bands[entry], 0.0, random_bits(ue.key, gnb.first_slot + now)
        left = np.uint64(grant.subbands)
        while left:
            band, left = lowest_one(left), left & left - _ONE
            fades_db += row[band] * fading_db(link.subband_db[:, band], position)
            if len(cell.thirds):
                heard = cell.thirds[grant.ue, gnb.band_thirds[band]]
                fades_db += row[band] * (heard.gain_db + burst_db(heard, luck))
                gnb.third_prbs[gnb.band_thirds[band]] += row[band]
        even_db = 0.0 if len(cell.thirds) else burst_db(ue, luck)
        send(link, cell, grant, mean_db + fades_db / grant.prbs + even_db, luck, now)
        count_grant(cell, grant, now)
