"""The slot loop of a cell with mini-slots, and downlink pre-emption.

Slices that use whole slots get their grants first, which are held until the slot ends. In each mini-slot the others
then get what is free. Without pre-emption their minimums are kept free for them. With it they may overwrite the PRBs
that a slice holds beyond its own minimum.
"""

from bandwise.compiled.jit import part
from bandwise.phy.link import erasure_db
from bandwise.ran.allocator import begin_allocation, next_grant, take_highest
from bandwise.ran.inter_slice import scheduler_of
from bandwise.ran.priorities import prepare_view, priority_of
from bandwise.ran.slots import begin_slot, begin_step, count_grant, end_step, has_work, is_lost, schedule, serve_in_turn
from bandwise.ran.state import GUARANTEED, ISOLATED, POOLED, Cell


@part
def simulate_mini_step(cell: Cell, rule: int, first: int, stop: int, stop_early: bool) -> bool:
    """See `slots.simulate_step`."""
    gnb, whole = cell.gnb[0], 2 * cell.link.direction()
    preempts = gnb.preempts and not whole and rule != ISOLATED
    phase, protected = begin_step(cell, rule, first, stop), 0
    for now in range(gnb.slots):
        phase, place = begin_slot(cell, now, phase), now % gnb.parts
        if place == 0:
            gnb.held_grants = gnb.held_prbs = 0
            _enter(cell, whole, phase, _reserved(cell, whole + 1, preempts))
            schedule(cell, _hold, first, stop, now, gnb.parts)
            protected = _protected(cell, whole, preempts)
        _enter(cell, whole + 1, phase, protected)
        schedule(cell, _serve_and_preempt, first, stop, now, 1)
        if place == gnb.parts - 1:
            _enter(cell, whole, phase - place, 0)
            _send_held(cell, now - place)
        if stop_early and is_lost(cell.slices[first], cell.counters[first]):
            return False
    return end_step(cell, first, stop)


@part
def _enter(cell: Cell, lane: int, phase: int, taken_prbs: int) -> None:
    gnb = cell.gnb[0]
    gnb.lane, gnb.phase = lane, lane * gnb.pattern_slots + phase
    gnb.free_prbs = gnb.prbs if gnb.rule == ISOLATED else max(gnb.prbs - taken_prbs, 0)


@part
def _reserved(cell: Cell, lane: int, preempts: bool) -> int:
    """The PRBs that are kept free for a lane's slices."""
    prbs = 0
    for number in range(len(cell.slices)):
        own = cell.slices[number]
        own.held_prbs = 0
        prbs += (own.dedicated_prbs if preempts else own.min_prbs) * (own.lane == lane)
    return prbs


@part
def _protected(cell: Cell, lane: int, preempts: bool) -> int:
    """The PRBs of a lane's slices that no mini-slot may have."""
    prbs = 0
    for number in range(len(cell.slices)):
        own = cell.slices[number]
        held = min(own.held_prbs, own.min_prbs) if preempts else own.held_prbs
        prbs += max(held, own.dedicated_prbs) * (own.lane == lane)
    return prbs


@part
def _hold(cell: Cell, first: int, stop: int, now: int) -> None:
    """Allocate as `serve_in_turn` does, but keep the grants."""
    gnb = cell.gnb[0]
    for number in range(first, stop):
        own, scheduler = cell.slices[number], scheduler_of(cell, number)
        if not has_work(own):
            continue
        begin_allocation(cell, own, scheduler, now)
        for entry in range(own.start, own.stop):
            if own.budget and next_grant(cell, own, scheduler, entry, now):
                grant = cell.grants[entry]
                grant.preempted = 0
                cell.held[gnb.held_grants] = grant
                cell.slices[cell.ues[grant.ue].slice].held_prbs += grant.prbs
                gnb.held_grants += 1
                gnb.held_prbs += grant.prbs


@part
def _serve_and_preempt(cell: Cell, first: int, stop: int, now: int) -> None:
    gnb = cell.gnb[0]
    over = gnb.held_prbs - gnb.prbs
    for number in range(first, stop):
        over += cell.slices[number].budget
    serve_in_turn(cell, first, stop, now)
    for number in range(first, stop):
        over -= cell.slices[number].budget
    if over > 0 and gnb.rule != ISOLATED:
        _preempt(cell, over, now)


@part
def _preempt(cell: Cell, prbs: int, now: int) -> None:
    """Overwrite some PRBs for a mini-slot. Each held grant's scheduler is asked again, and the lowest answer loses."""
    gnb = cell.gnb[0]
    for number in range(len(cell.slices)):
        cell.slices[number].claimed = cell.slices[number].min_prbs
    for place in range(gnb.held_grants):
        cell.waiting[place] = cell.held[place].ue
    for place in range(gnb.held_grants):
        grant = cell.held[place]
        number = cell.ues[grant.ue].slice
        scheduler = cell.schedulers[len(cell.slices) if gnb.rule == POOLED or gnb.rule == GUARANTEED else number]
        prepare_view(cell, 0, gnb.held_grants, scheduler, now)
        cell.seen[0].granted_prbs = grant.prbs
        cell.priorities[place] = -priority_of(cell, scheduler, grant.ue, now)
    cell.seen[0].granted_prbs = 0
    for _ in range(gnb.held_grants):
        grant = cell.held[take_highest(cell.priorities, gnb.held_grants)]
        own = cell.slices[cell.ues[grant.ue].slice]
        taken = max(min(prbs, grant.prbs, own.held_prbs - own.claimed), 0)
        grant.preempted += taken * cell.frame[gnb.phase].symbols / (grant.prbs * grant.symbols)
        own.claimed, prbs = own.claimed + taken, prbs - taken
        cell.counters[cell.ues[grant.ue].slice].used_prbs -= taken


@part
def _send_held(cell: Cell, start: int) -> None:
    """Transmit the slot's grants, as of its start. The rest of its length is a constant part of their delay."""
    gnb = cell.gnb[0]
    for place in range(gnb.held_grants):
        grant = cell.held[place]
        cell.link.transmit(cell, grant, start, erasure_db(grant.mcs, grant.preempted) if grant.preempted else 0.0)
        count_grant(cell, grant, start)
        cell.counters[cell.ues[grant.ue].slice].used_prbs += grant.prbs * (gnb.parts - 1)
