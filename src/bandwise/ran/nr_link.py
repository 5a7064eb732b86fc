"""The NR downlink: periodic CQI, link adaptation, transport blocks and HARQ."""

import math
from typing import Any, NamedTuple

from bandwise.compiled.draws import random_bits
from bandwise.compiled.jit import kernel, part, with_compiled_methods
from bandwise.core.arrays import Floats, Record
from bandwise.phy.fading import fading_db
from bandwise.phy.link import cqi_at, decoding_fails
from bandwise.phy.nr import CQI_EFFICIENCY
from bandwise.ran.arrivals import open_slice
from bandwise.ran.counters import LOST
from bandwise.ran.harq import first_held, remove_first, retransmission_due
from bandwise.ran.link_adaptation import adapt_offset, choose_mcs
from bandwise.ran.queues import deliver, drop, take, unsent_bits
from bandwise.ran.slots import serve_by_grants, simulate_step
from bandwise.ran.state import Cell

_NEPERS_PER_DB = math.log(10) / 10
_CQI_SAMPLES = 4


@kernel
def open_nr_slice(*arguments: Any) -> int:
    """`open_slice` for a cell with this link."""
    return open_slice(*arguments)


@kernel
def simulate_nr_step(cell: Cell, rule: int, first: int, stop: int, stop_early: bool) -> bool:
    """`simulate_step` for a cell with this link."""
    return simulate_step(cell, serve_by_grants, rule, first, stop, stop_early)


@with_compiled_methods
class NrLink(NamedTuple):
    """See `state.Link`."""

    track_db: Floats  # see phy.fading
    log_db: Floats  # the rows of all channel logs, as each layer's SINR
    tbs_bits: Floats  # [MCS, PRBs]
    rank: int
    elements: float  # resource elements with data in a PRB, over all layers

    def mean_sinr_db(self, cell: Cell, ue: Record) -> float:
        gnb, own, total_db = cell.gnb[0], cell.slices[ue.slice], 0.0
        if not own.log_rows:
            return float(ue.sinr_db)
        rows = min(math.ceil(own.log_speed * gnb.slots - 1e-9), gnb.slots)
        for row in range(rows):
            total_db += _logged_db(self, own, ue, gnb.first_slot + gnb.slots * (2 * row + 1) // (2 * rows))
        return float(total_db / rows)

    def expected(self, cell: Cell, ue: Record) -> tuple[float, float]:
        gnb, mean_cqi, prbs_per_bit = cell.gnb[0], 0.0, 0.0
        for sample in range(_CQI_SAMPLES):
            cqi = cqi_at(_sinr_db(self, cell, ue, gnb.first_slot + gnb.slots * sample // _CQI_SAMPLES))
            mean_cqi += cqi / _CQI_SAMPLES
            prbs_per_bit += 1 / (_CQI_SAMPLES * self.elements * CQI_EFFICIENCY[cqi - 1])
        return mean_cqi, prbs_per_bit

    def quality(self, cell: Cell, ue: Record, now: int) -> tuple[int, float]:
        cqi = _reported_cqi(self, cell, ue)
        return cqi, self.elements * CQI_EFFICIENCY[cqi - 1]

    def request(self, cell: Cell, grant: Record, now: int, most: int) -> None:
        ue, grant.rank = cell.ues[grant.ue], self.rank
        if retransmission_due(cell, grant.ue, now):
            failed = cell.processes[grant.ue, 0]
            grant.prbs, grant.mcs, grant.transmission = min(failed.prbs, most), failed.mcs, failed.transmissions + 1
            return
        grant.mcs, grant.transmission = choose_mcs(ue, _reported_cqi(self, cell, ue)), 1
        sizes = self.tbs_bits[grant.mcs]
        grant.prbs = _fewest_prbs(sizes, unsent_bits(cell, ue, now, sizes[most]), most)

    def transmit(self, cell: Cell, grant: Record, now: int) -> None:
        gnb, index, ue = cell.gnb[0], grant.ue, cell.ues[grant.ue]
        own, counter, slot = cell.slices[ue.slice], cell.counters[ue.slice], gnb.first_slot + now
        sinr_db = _sinr_db(self, cell, ue, slot)
        if grant.transmission > 1:
            old = cell.processes[index, 0]
            first, last, prbs, payload, grant.bits = old.first, old.last, old.prbs, float(old.bits), 0.0
            sinr_db = math.log(old.sinr + math.exp(sinr_db * _NEPERS_PER_DB) * grant.prbs / prbs) / _NEPERS_PER_DB
            remove_first(cell, index)
        else:
            first, prbs, grant.bits = ue.unsent, grant.prbs, self.tbs_bits[grant.mcs, grant.prbs]
            payload = take(cell, ue, now, grant.bits)
            last = ue.unsent - (ue.sent_bits == 0)
        failed = decoding_fails(sinr_db, grant.mcs, random_bits(ue.key, slot))
        grant.failed, grant.sinr_db = failed, sinr_db
        if grant.transmission == 1:
            adapt_offset(ue, failed, own.bler_target)
            counter.first_transmissions += 1
            counter.errors += failed
        ue.received_bits += 0.0 if failed else payload
        if failed and grant.transmission < own.most_transmissions:
            new = cell.processes[index, ue.processes]
            new.first, new.last, new.mcs, new.transmissions, new.prbs = first, last, grant.mcs, grant.transmission, prbs
            new.due_slot, new.sinr, new.bits = now + gnb.harq_slots, math.exp(sinr_db * _NEPERS_PER_DB), payload
            ue.processes += 1
        elif failed:
            drop(cell, ue, last + 1, now, LOST)
        deliver(cell, ue, first_held(cell, index), now, grant.bits)


@part
def _logged_db(link: NrLink, own: Record, ue: Record, slot: int) -> float:
    return float(link.log_db[own.log_first + int(ue.log_start + own.log_speed * (slot + 0.5)) % own.log_rows])


@part
def _sinr_db(link: NrLink, cell: Cell, ue: Record, slot: int) -> float:
    """A UE's SINR, `slot` slots into the episode."""
    own = cell.slices[ue.slice]
    mean_db = _logged_db(link, own, ue, slot) if own.log_rows else ue.sinr_db
    return float(mean_db + fading_db(link.track_db, ue.track_start + own.track_speed * slot))


@part
def _reported_cqi(link: NrLink, cell: Cell, ue: Record) -> int:
    """The CQI measured at the last reporting instant, which is all that the gNB knows of the channel."""
    slot = cell.gnb[0].cqi_slot
    if ue.cqi_slot != slot:
        ue.cqi, ue.cqi_slot = cqi_at(_sinr_db(link, cell, ue, slot)), slot
    return int(ue.cqi)


@part
def _fewest_prbs(sizes: Floats, bits: float, most: int) -> int:
    """Transport block sizes are nearly proportional to the PRBs, so the first guess is seldom more than one out."""
    room = sizes[most]
    prbs: int = math.ceil(most * min(bits, room) / room)
    prbs += (prbs < most) & (sizes[prbs] < bits)
    while prbs < most and sizes[prbs] < bits:
        prbs += 1
    while prbs > 0 and sizes[prbs - 1] >= bits:
        prbs -= 1
    return int(prbs)
