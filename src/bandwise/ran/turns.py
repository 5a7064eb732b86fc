"""The inter-slice rule of srsRAN and OCUDU, in which slices take turns and a UE gets one grant a slot.

All slices have a turn up to their minimums, and then one up to their maximums. So a slice whose only waiting UE took
the first turn cannot use the second, and its minimum acts as a maximum.
"""

from bandwise.compiled.jit import kernel, part
from bandwise.core.arrays import Record
from bandwise.ran.allocator import LAST, demand_of, rank_waiting, take_highest
from bandwise.ran.harq import retransmission_due
from bandwise.ran.slots import count_grant, simulate_step
from bandwise.ran.state import DYNAMIC, Cell
from bandwise.ran.uplink import enter_occasions

_MEAN_WEIGHT, _MOST_MEAN, _MOST_WAIT_SLOTS, _MOST_SLICES = 0.1, 127, 255, 64
_MOST_GRANTS, _LEAST_PRBS, _SUBHEADER_BITS = 16, 2, 24.0


@kernel
def simulate_step_in_turns(cell: Cell, rule: int, first: int, stop: int, stop_early: bool) -> bool:
    """`simulate_step` under this rule, for either direction of an NR cell."""
    if cell.link.direction():
        enter_occasions(cell)
    return simulate_step(cell, _serve, rule, first, stop, stop_early)


@part
def _serve(cell: Cell, first: int, stop: int, now: int) -> None:
    gnb, slot = cell.gnb[0], cell.gnb[0].first_slot + now
    gnb.free_prbs, gnb.made_grants = gnb.prbs, 0
    if cell.link.direction():
        _answer_requests(cell, now)
    elif slot % gnb.ssb_slots == 0:
        gnb.free_prbs = max(gnb.prbs - gnb.ssb_prbs, 0)
    count, guaranteed = _in_order(cell, slot), 0
    for place in range(count):
        guaranteed = place + 1 if cell.slices[cell.demands[place]].min_prbs else guaranteed
    # The last turn of the first round is joined to the first of the second, if they are one slice's.
    joined = guaranteed - 1
    for place in range(guaranteed - 1):
        own = cell.slices[cell.demands[place]]
        joined = -1 if own.min_prbs == 0 or own.min_prbs < own.max_prbs else joined
    for turn in range(2 * count):
        place = turn - count * (turn >= count)
        own, top = cell.slices[cell.demands[place]], 0
        if turn < count:
            top = own.max_prbs if place == joined else own.min_prbs
        elif place != joined and own.min_prbs < own.max_prbs and own.claimed >= own.min_prbs:
            top = own.max_prbs
        if top and own.stop > own.start and gnb.made_grants < gnb.cces // 4:
            _take_turn(cell, own, cell.schedulers[cell.demands[place]], _room(cell, own, top), now)
    for place in range(count):
        own = cell.slices[cell.demands[place]]
        if own.claimed:
            own.mean_prbs = (1 - _MEAN_WEIGHT) * _mean_prbs(own, slot) + _MEAN_WEIGHT * own.claimed
            own.granted_slot = slot


@part
def _in_order(cell: Cell, slot: int) -> int:
    """Count the direction's slices, and list them in `cell.demands`: by priority, longest wait, then lowest mean."""
    count = 0
    for number in range(len(cell.slices)):
        own = cell.slices[number]
        own.claimed = 0
        if own.lane == cell.gnb[0].lane and own.stop_ue > own.first_ue:
            key = own.priority_class * (_MOST_WAIT_SLOTS + 1) + max(_MOST_WAIT_SLOTS - slot + own.granted_slot, 0)
            key = (key * (_MOST_MEAN + 1) + min(int(_mean_prbs(own, slot) + 0.5), _MOST_MEAN)) * _MOST_SLICES + number
            place = count
            while place and cell.demands[place - 1] > key:
                cell.demands[place] = cell.demands[place - 1]
                place -= 1
            cell.demands[place] = key
            count += 1
    for place in range(count):
        cell.demands[place] %= _MOST_SLICES
    return count


@part
def _mean_prbs(own: Record, slot: int) -> float:
    """It is stored as it stood in the slot after the last grant, and has only decayed since."""
    return float(own.mean_prbs * (1 - _MEAN_WEIGHT) ** min(max(slot - own.granted_slot - 1, 0), _MOST_WAIT_SLOTS))


@part
def _room(cell: Cell, own: Record, top: int) -> int:
    gnb, taken = cell.gnb[0], own.claimed - max(own.dedicated_prbs, own.claimed)
    for number in range(len(cell.slices)):
        other = cell.slices[number]
        taken += max(other.dedicated_prbs, other.claimed) * (other.lane == gnb.lane)
    return int(min(top - own.claimed, gnb.free_prbs, gnb.prbs - taken))


@part
def _take_turn(cell: Cell, own: Record, scheduler: Record, room: int, now: int) -> None:
    gnb, count = cell.gnb[0], own.stop - own.start
    if room <= 0:
        return
    rank_waiting(cell, own, scheduler, own.stop, now)
    for place in range(count):
        if cell.ues[cell.waiting[own.start + place]].granted_slot == gnb.first_slot + now:
            cell.priorities[place] = LAST
    while room > 0 and _can_grant(gnb):
        place = take_highest(cell.priorities, count)
        if place < 0:
            return
        prbs = _grant(cell, own.start + place, room, now)
        room, own.claimed, own.turn = room - prbs, own.claimed + prbs, cell.waiting[own.start + place] + 1


@part
def _answer_requests(cell: Cell, now: int) -> None:
    """A UE's first grant after a scheduling request is signalling, which is outside all quotas."""
    gnb = cell.gnb[0]
    for entry in range(cell.slices[len(cell.slices) - 1].stop):
        ue = cell.ues[cell.waiting[entry]]
        asks = cell.slices[ue.slice].access == DYNAMIC and gnb.first_slot + cell.packets[ue.unsent].slot >= ue.known_to
        if asks and not (ue.extra_bits or retransmission_due(cell, cell.waiting[entry], now)) and _can_grant(gnb):
            _grant(cell, entry, gnb.free_prbs, now)


@part
def _can_grant(gnb: Record) -> bool:
    return bool(gnb.free_prbs > 0 and gnb.made_grants < min(_MOST_GRANTS, gnb.cces // 2))


@part
def _grant(cell: Cell, entry: int, room: int, now: int) -> int:
    """Transmit to a waiting UE, and return the PRBs that took."""
    gnb, grant, ue = cell.gnb[0], cell.grants[entry], cell.ues[cell.waiting[entry]]
    extra_bits = ue.extra_bits
    ue.extra_bits += _SUBHEADER_BITS * (1 - cell.link.direction())
    grant.prbs = max(demand_of(cell, grant, entry, now, room), min(_LEAST_PRBS, room))
    ue.extra_bits = extra_bits
    cell.link.transmit(cell, grant, now, 0.0)
    count_grant(cell, grant, now)
    gnb.free_prbs, gnb.made_grants = gnb.free_prbs - grant.prbs, gnb.made_grants + 1
    return int(grant.prbs)
