"""The NR downlink: periodic CQI and rank, link adaptation, transport blocks and HARQ."""

import math
from typing import Any, NamedTuple

import numpy as np

from bandwise.compiled.draws import random_bits
from bandwise.compiled.jit import kernel, part, with_compiled_methods
from bandwise.core.arrays import Floats, Ints, Record
from bandwise.phy.fading import fading_db
from bandwise.phy.link import CQI_SINR_DB, LONG_BLOCK_BITS, cqi_at, decoding_fails, short_block_db
from bandwise.phy.mimo import layer_db, rank_at
from bandwise.phy.nr import CQI_EFFICIENCY
from bandwise.ran.arrivals import open_slice
from bandwise.ran.counters import LOST
from bandwise.ran.harq import NO_PACKET, add_process, first_held, remove_first, retransmission_due
from bandwise.ran.link_adaptation import adapt_offset, choose_mcs
from bandwise.ran.mini_slots import simulate_mini_step
from bandwise.ran.queues import deliver, drop, take, unsent_bits
from bandwise.ran.slots import serve_in_turn, simulate_step
from bandwise.ran.state import Cell

_NEPERS_PER_DB = math.log(10) / 10
_CQI_SAMPLES = 4


@kernel
def open_nr_slice(cell: Cell, *arguments: Any) -> int:
    """`open_slice` for a cell with this link."""
    return open_slice(cell, *arguments)


@kernel
def simulate_nr_step(cell: Cell, rule: int, first: int, stop: int, stop_early: bool) -> bool:
    """`simulate_step` for a cell with this link."""
    return simulate_step(cell, serve_in_turn, rule, first, stop, stop_early)


@kernel
def simulate_nr_mini_step(cell: Cell, rule: int, first: int, stop: int, stop_early: bool) -> bool:
    """The same with mini-slots."""
    return simulate_mini_step(cell, rule, first, stop, stop_early)


@with_compiled_methods
class NrLink(NamedTuple):
    """See `state.Link`."""

    track_db: Floats  # [track, sample]; see phy.fading
    subband_db: Floats  # [sample, sub-band], whose mean is the only track; empty on a wideband link
    log_db: Floats  # the rows of all channel logs
    tbs_bits: Floats  # [kind of slot, rank - 1, MCS, PRBs]
    layer_db: Floats  # see phy.mimo
    ranks: Ints
    short_block_db: Floats  # see phy.link
    elements: float  # resource elements with data in a PRB of a downlink slot

    def direction(self) -> int:
        return 0

    def may_send(self, cell: Cell, index: int, now: int) -> bool:
        return True

    def mean_sinr_db(self, cell: Cell, ue: Record, index: int) -> float:
        gnb, own, total_db = cell.gnb[0], cell.slices[ue.slice], 0.0
        if gnb.coupled and not own.log_rows:
            # The last report was measured under the old interference, whether or not the gNB has read it yet.
            if gnb.first_slot % gnb.cqi_period_slots:
                reported_cqi(self, cell, ue)
                report_subbands(self, cell, ue, index)
            return float(ue.coming_db)
        if not own.log_rows:
            return float(ue.sinr_db)
        rows = min(math.ceil(own.log_speed * gnb.slots - 1e-9), gnb.slots)
        for row in range(rows):
            total_db += _logged_db(self, own, ue, gnb.first_slot + gnb.slots * (2 * row + 1) // (2 * rows))
        return float(total_db / rows)

    def expected(self, cell: Cell, ue: Record) -> tuple[float, float]:
        gnb, mean_cqi, prbs_per_bit = cell.gnb[0], 0.0, 0.0
        for sample in range(_CQI_SAMPLES):
            cqi, rank = _measure(self, cell, ue, gnb.first_slot + gnb.slots * sample // _CQI_SAMPLES)
            mean_cqi += cqi / _CQI_SAMPLES
            prbs_per_bit += 1 / (_CQI_SAMPLES * prb_bits(self, cqi, rank))
        return mean_cqi, prbs_per_bit

    def quality(self, cell: Cell, ue: Record, now: int) -> tuple[int, float]:
        cqi = reported_cqi(self, cell, ue)
        return cqi, prb_bits(self, cqi, ue.rank)

    def mean_quality(self, cell: Cell, ue: Record) -> tuple[int, float]:
        cqi, rank = _report_at(self, ue.sinr_db + cell.slices[ue.slice].gain_db)
        return cqi, prb_bits(self, cqi, rank)

    def request(self, cell: Cell, grant: Record, now: int, most: int) -> None:
        size_grant(self, cell, grant, CQI_SINR_DB[reported_cqi(self, cell, cell.ues[grant.ue])], now, most)

    def transmit(self, cell: Cell, grant: Record, now: int, loss_db: float) -> None:
        ue, slot = cell.ues[grant.ue], cell.gnb[0].first_slot + now
        luck = random_bits(ue.key, slot)
        send(self, cell, grant, _faded_db(self, cell, ue, slot) - loss_db + burst_db(ue, luck), luck, now)


@part
def size_grant(link: NrLink, cell: Cell, grant: Record, reported_db: float, now: int, most: int) -> None:
    """`request`, for PRBs whose CQI stands for this SINR."""
    ue, slot = cell.ues[grant.ue], cell.frame[cell.gnb[0].phase]
    if retransmission_due(cell, grant.ue, now):
        failed = cell.processes[grant.ue, 0]
        grant.prbs = min((failed.elements + slot.elements - 1) // slot.elements, most)
        grant.rank, grant.mcs, grant.transmission = failed.rank, failed.mcs, failed.transmissions + 1
        return
    loss_db = short_block_db(link.short_block_db, unsent_bits(cell, ue, now, LONG_BLOCK_BITS))
    loss_db -= cell.slices[ue.slice].repetition_db
    grant.rank, grant.mcs, grant.transmission = ue.rank, choose_mcs(ue, reported_db - loss_db), 1
    sizes = link.tbs_bits[slot.kind, ue.rank - 1, grant.mcs]
    grant.prbs = fewest_prbs(sizes, unsent_bits(cell, ue, now, sizes[most]), most)


@part
def burst_db(heard: Record, luck: np.uint64) -> float:
    """What the neighbours add to the SINR in one slot. It takes the high bits of `luck`, and decoding the low ones."""
    return float(heard.bursts[1 + (np.int64(luck >> np.uint64(40)) >= heard.bursts[0] * 2.0**24)])


@part
def send(link: NrLink, cell: Cell, grant: Record, single_db: float, luck: np.uint64, now: int) -> None:
    """`transmit`, on PRBs where a single layer would have this SINR."""
    gnb, index, ue = cell.gnb[0], grant.ue, cell.ues[grant.ue]
    own, counter, slot = cell.slices[ue.slice], cell.counters[ue.slice], cell.frame[gnb.phase]
    sinr_db, elements = layer_db(link.layer_db, grant.rank, single_db), grant.prbs * slot.elements
    if grant.transmission > 1:
        old = cell.processes[index, 0]
        first, last, payload, loss_db, grant.bits = old.first, old.last, float(old.bits), float(old.loss_db), 0.0
        sinr_db = math.log(old.sinr + math.exp(sinr_db * _NEPERS_PER_DB) * elements / old.elements) / _NEPERS_PER_DB
        elements = old.elements
        remove_first(cell, index)
    else:
        first, grant.bits = ue.unsent, link.tbs_bits[slot.kind, grant.rank - 1, grant.mcs, grant.prbs]
        payload, loss_db = take(cell, ue, now, grant.bits), short_block_db(link.short_block_db, grant.bits)
        last = ue.unsent - (ue.sent_bits == 0)
    failed = payload > 0 and decoding_fails(sinr_db - loss_db, grant.mcs, luck)
    grant.failed, grant.sinr_db, repeats = failed, sinr_db, grant.transmission < own.repetitions
    if grant.transmission <= own.repetitions and payload > 0 and not (failed and repeats):
        adapt_offset(ue, own, failed)
        counter.first_transmissions += 1
        counter.errors += failed
    ue.received_bits += 0.0 if failed else payload
    if repeats or (failed and grant.transmission < own.most_transmissions):
        new = add_process(cell, index, now + (slot.next_slots if repeats else slot.harq_slots))
        new.first, new.last, new.bits = first if failed else NO_PACKET, last, payload * failed
        new.mcs, new.rank, new.transmissions = grant.mcs, grant.rank, grant.transmission
        new.elements, new.loss_db, new.sinr = elements, loss_db, math.exp(sinr_db * _NEPERS_PER_DB)
    elif failed:
        drop(cell, ue, last + 1, now, LOST)
    deliver(cell, ue, first_held(cell, index), now, grant.bits)


@part
def prb_bits(link: NrLink, cqi: int, rank: int) -> float:
    """What one PRB of a downlink slot carries at a CQI."""
    return float(link.elements * rank * CQI_EFFICIENCY[cqi - 1])


@part
def _logged_db(link: NrLink, own: Record, ue: Record, slot: int) -> float:
    return float(link.log_db[own.log_first + int(ue.log_start + own.log_speed * (slot + 0.5)) % own.log_rows])


@part
def unfaded_db(link: NrLink, cell: Cell, ue: Record, slot: int) -> tuple[float, float]:
    """A UE's SINR on one layer before fading, and its place on the fading track, `slot` slots into the episode."""
    own = cell.slices[ue.slice]
    mean_db = _logged_db(link, own, ue, slot) if own.log_rows else ue.sinr_db
    return mean_db + own.gain_db, ue.track_start + own.track_speed * slot


@part
def _faded_db(link: NrLink, cell: Cell, ue: Record, slot: int) -> float:
    mean_db, place = unfaded_db(link, cell, ue, slot)
    return mean_db + fading_db(link.track_db[cell.slices[ue.slice].track], place)


@part
def _measure(link: NrLink, cell: Cell, ue: Record, slot: int) -> tuple[int, int]:
    """The CQI and the rank that a UE would report."""
    return _report_at(link, _faded_db(link, cell, ue, slot))


@part
def _report_at(link: NrLink, single_db: float) -> tuple[int, int]:
    rank = rank_at(link.ranks, single_db)
    return cqi_at(layer_db(link.layer_db, rank, single_db)), rank


@part
def reported_cqi(link: NrLink, cell: Cell, ue: Record) -> int:
    """The CQI measured at the last reporting instant, which with `ue.rank` is all that the gNB knows of the channel."""
    slot = cell.gnb[0].cqi_slot
    if ue.cqi_slot != slot:
        (ue.cqi, ue.rank), ue.cqi_slot = _measure(link, cell, ue, slot), slot
    return int(ue.cqi)


@part
def report_subbands(link: NrLink, cell: Cell, ue: Record, index: int) -> None:
    """Bring `ue.subband_cqis` up to the last reporting instant, after `reported_cqi`. They are for its rank."""
    slot = cell.gnb[0].cqi_slot
    if ue.subband_cqi_slot != slot:
        (mean_db, place), ue.subband_cqi_slot = unfaded_db(link, cell, ue, slot), slot
        rank, cqis = ue.rank, ue.subband_cqis
        for band in range(link.subband_db.shape[1]):
            single_db = mean_db + fading_db(link.subband_db[:, band], place)
            single_db += cell.thirds[index, cell.gnb[0].band_thirds[band]].gain_db if len(cell.thirds) else 0.0
            cqis[band] = cqi_at(layer_db(link.layer_db, rank, single_db))


@part
def fewest_prbs(sizes: Floats, bits: float, most: int) -> int:
    """Transport block sizes are nearly proportional to the PRBs, so the first guess is seldom more than one out."""
    room = sizes[most]
    if bits > room:
        return most
    prbs: int = math.ceil(most * bits / room)
    prbs += (prbs < most) & (sizes[prbs] < bits)
    while prbs < most and sizes[prbs] < bits:
        prbs += 1
    while prbs > 0 and sizes[prbs - 1] >= bits:
        prbs -= 1
    return int(prbs)
