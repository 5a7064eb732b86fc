"""After a step: each slice's report, and the episode's running totals."""

import numpy as np

from bandwise.compiled.jit import kernel, part
from bandwise.core.arrays import Floats, Ints
from bandwise.problems.slicing.reports import (
    ARRIVED,
    ARRIVED_BITS,
    BACKLOG_BITS,
    CQI,
    DELAY,
    FAILED,
    GRANTED,
    MISSED,
    NEEDED,
    SERVED,
    THROUGHPUT_BITS,
    USED,
)
from bandwise.ran.queues import NEVER
from bandwise.ran.state import Cell

BY_UE = ("received_bits", "waiting_slots", "sinr_db", "arrived", "failed")


@kernel
def close_step(cell: Cell, report: Floats, delays: Ints, by_ue: Floats) -> None:
    """Accept the step as it was last simulated, and fill in `report` [slice, field].

    Its delays are added to `delays`, and each UE's results to `by_ue`, whose rows are `BY_UE`.
    """
    gnb = cell.gnb[0]
    for number in range(len(cell.slices)):
        own, count, backlog_bits = cell.slices[number], cell.counters[number], 0.0
        for index in range(own.first_ue, own.stop_ue):
            ue = cell.ues[index]
            count.received_bits += ue.received_bits
            by_ue[0, index] += ue.received_bits
            by_ue[1, index] += ue.waiting_slots
            by_ue[2, index] += ue.sinr_db
            by_ue[3, index] += ue.arrived
            by_ue[4, index] += ue.failed
            backlog_bits += 0.0 if own.full_buffer else ue.extra_bits - ue.sent_bits
            packet = ue.unsent
            while cell.packets[packet].slot != NEVER:
                backlog_bits += cell.packets[packet].bits
                packet += 1
        if own.full_buffer:
            count.delivered_bits = count.received_bits
        ended = count.delivered + count.dropped
        report[number, ARRIVED] = own.arrived
        report[number, ARRIVED_BITS] = count.received_bits if own.full_buffer else own.arrived_bits
        report[number, NEEDED], report[number, CQI] = own.needed_prbs, own.mean_cqi
        report[number, SERVED], report[number, THROUGHPUT_BITS] = count.delivered, count.received_bits
        report[number, USED], report[number, GRANTED] = count.used_prbs / gnb.slots, own.min_prbs
        report[number, DELAY] = (
            count.delay_slots / (count.delivered * own.deadline_slots) if count.delivered else np.nan
        )
        report[number, FAILED] = (count.too_slow + count.dropped) / ended if ended else 0.0
        report[number, MISSED], report[number, BACKLOG_BITS] = 1 - own.met, backlog_bits
        for place in range(delays.shape[1]):
            delays[number, place] += cell.delays[number, place]
        own.last_arrived, own.last_load = own.arrived, _load(cell, own.lane >> 1)
    gnb.first_slot += gnb.slots


@part
def _load(cell: Cell, direction: int) -> float:
    """The share of a direction's PRBs that the step used."""
    gnb, used, sending = cell.gnb[0], 0.0, 0
    for number in range(len(cell.slices)):
        used += cell.counters[number].used_prbs * (cell.slices[number].lane >> 1 == direction)
    for place in range(gnb.pattern_slots):
        sending += gnb.parts * (cell.frame[2 * direction * gnb.pattern_slots + place].symbols > 0)
    return float(min(used * gnb.pattern_slots / (max(sending, 1) * gnb.slots * gnb.prbs), 1.0))
