"""What is counted in a step, for each slice and, on request, for each packet and grant."""

import numpy as np

from bandwise.compiled.jit import part
from bandwise.core.arrays import Record, record_type
from bandwise.ran.state import Cell

# All are doubles, so that they can be summed as one array.
COUNTS = (
    "delivered",  # packets, by their deadline
    "too_slow",  # those of them that were under `min_rate`
    "dropped",  # packets late or lost
    "delivered_bits",
    "received_bits",  # in transport blocks that were decoded, late packets' included
    "granted_bits",
    "used_prbs",
    "delay_slots",
    "first_transmissions",
    "errors",  # among those
    "uncovered",  # UEs
    "rated_ues",  # best-effort UEs that had data, where a throughput is promised
    "slow_ues",  # those that got less
)
COUNTER = record_type(**dict.fromkeys(COUNTS, np.float64))
UE_COUNTER = record_type(
    **dict.fromkeys(("prbs", "block_bits", "received_bits", "acks", "nacks", "mcs", "ranks"), np.float64),  # sums
    sdus=np.float64,  # packets whose last bit went into a PDU
    sdu_bits=np.float64,
    latency_slots=np.float64,  # from their arrivals to then
    counted=np.int64,  # the first packet that is not among them
)
_LEAST_RATED_SLOTS = 10  # a UE that waited less was not kept waiting, however few its bits

FATES = ("waiting", "delivered", "too slow", "late", "lost", "out of coverage")
WAITING, DELIVERED, TOO_SLOW, LATE, LOST, OUT_OF_COVERAGE = range(len(FATES))
FATE = record_type(slot=np.int32, fate=np.int8)


@part
def clear_counters(cell: Cell, number: int) -> None:
    """Start a slice's counts. The packets of its UEs out of coverage are lost from the outset."""
    own = cell.slices[number]
    for row in range(number, len(cell.counters), len(cell.slices)):
        count = cell.counters[row]
        count.delivered = count.too_slow = count.delivered_bits = count.received_bits = count.granted_bits = 0
        count.used_prbs = count.delay_slots = count.first_transmissions = count.errors = count.rated_ues = (
            count.slow_ues
        ) = 0
        count.dropped = own.unreached if row == number else own.unreached_exempt
    cell.counters[number].uncovered = own.uncovered
    for place in range(cell.delays.shape[1]):
        cell.delays[number, place] = 0
    for index in range(own.first_ue, own.stop_ue if len(cell.ue_counters) else 0):
        its = cell.ue_counters[index]
        its.prbs = its.block_bits = its.received_bits = its.acks = its.nacks = its.mcs = its.ranks = 0
        its.sdus = its.sdu_bits = its.latency_slots = 0
        its.counted = cell.opening_ues[index].unsent


@part
def count_for_ue(cell: Cell, grant: Record, now: int) -> None:
    """Count a grant as a gNB's MAC and RLC do. A packet arrives, on average, half a slot before it can leave."""
    ue, count = cell.ues[grant.ue], cell.ue_counters[grant.ue]
    deadline_slots = cell.slices[ue.slice].deadline_slots
    count.prbs += grant.prbs
    count.block_bits += grant.bits
    count.nacks += grant.failed
    count.acks += not grant.failed
    count.mcs += grant.mcs
    count.ranks += grant.rank
    for place in range(count.counted, ue.unsent):
        waited = now - cell.packets[place].slot
        if waited < deadline_slots:
            count.sdus += 1
            count.sdu_bits += cell.packets[place].bits
            count.latency_slots += waited + 0.5
    count.counted, count.received_bits = ue.unsent, ue.received_bits


@part
def meets_target(cell: Cell, number: int) -> bool:
    """Whether enough of a slice's packets were in time or, with best effort, enough of its UEs were fast enough."""
    own, count = cell.slices[number], cell.counters[number]
    for index in range(own.first_ue, own.stop_ue if own.min_ue_bits_per_slot else 0):
        ue = cell.ues[index]
        count.rated_ues += ue.waiting_slots > 0
        count.slow_ues += (
            ue.waiting_slots >= _LEAST_RATED_SLOTS and ue.received_bits < own.min_ue_bits_per_slot * ue.waiting_slots
        )
    good = count.delivered - count.too_slow + count.rated_ues - count.slow_ues
    return bool(good >= own.target * (count.delivered + count.dropped + count.rated_ues) - 1e-9)


@part
def log_fates(cell: Cell, first: int, stop: int, now: int, fate: int) -> None:
    """Record how some packets ended, if packets are recorded."""
    if len(cell.fates):
        for place in range(first, stop):
            cell.fates[place].slot, cell.fates[place].fate = now, fate


@part
def log_grant(cell: Cell, grant: Record, now: int) -> None:
    """Record a grant, if grants are recorded. Those that do not fit are only counted."""
    if len(cell.grant_log):
        gnb, grant.slot = cell.gnb[0], now
        cell.grant_log[min(gnb.logged_grants, len(cell.grant_log) - 1)] = grant
        gnb.logged_grants += 1
