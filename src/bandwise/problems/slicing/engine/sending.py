"""One user in one slot: how many blocks it could use, and what happens when it gets some."""

import math

import numpy as np

from bandwise.core.arrays import Record
from bandwise.core.draws import random_bits
from bandwise.core.jit import part
from bandwise.core.tabulated import EXPONENTIAL, draw, log2
from bandwise.mac.harq import adapt_margin, first_held, remove_first
from bandwise.mac.schedulers import PROPORTIONAL_FAIR, after_service
from bandwise.problems.slicing.engine.state import Cell
from bandwise.radio.fading import fading_db
from bandwise.radio.link import CQI_SINR_DB, block_fails, cqi_at, mcs_at

_NEPERS_PER_DB = math.log(10) / 10


@part
def shannon_bits(unit_bits: np.float32, user: Record, slot: int, blocks: int) -> float:
    """What `blocks`, which each carry `unit_bits` at 1 bit/s/Hz, carry under this slot's Rayleigh fade.

    The slicing paper's Eq. (7) omits the `1 +`, which makes rates negative below 0 dB.
    """
    snr = user.snr * draw(EXPONENTIAL, random_bits(user.key, slot)) / np.float32(blocks)
    return float(unit_bits * np.float32(blocks) * log2(np.float32(1) + snr))


@part
def sinr_db_at(cell: Cell, user: Record, slot: int) -> float:
    """An NR user's SINR, `slot` slots into the episode."""
    return float(user.sinr_db + fading_db(cell.track_db, user.track_start + cell.slices[user.slice].track_speed * slot))


@part
def reported_cqi(cell: Cell, user: Record) -> np.uint8:
    """The CQI measured at the last reporting instant, which is all the scheduler knows of the channel."""
    slot = cell.radio[0].measured_slot
    if user.measured_slot != slot:
        user.cqi, user.measured_slot = cqi_at(sinr_db_at(cell, user, slot)), slot
    return np.uint8(user.cqi)


@part
def must_resend(cell: Cell, index: int, now: int) -> bool:
    """Whether one of a user's failed blocks is due."""
    return bool(cell.users[index].processes > 0 and cell.processes[index, 0].due_slot <= now)


@part
def _unsent_bits(cell: Cell, user: Record, now: int, enough: float) -> float:
    bits, place = -user.sent_bits, np.uint64(user.unsent)
    while bits < enough and cell.packets[place].slot <= now:
        bits += cell.packets[place].bits
        place += np.uint64(1)
    return float(bits)


@part
def blocks_wanted(cell: Cell, index: int, now: int, most: int) -> int:
    """The fewest blocks, up to `most`, that would empty a user's queue or repeat its failed block."""
    radio, user = cell.radio[0], cell.users[index]
    if most == 0:
        return 0
    if must_resend(cell, index, now):
        return min(int(cell.processes[index, 0].blocks), most)
    if radio.shannon_bits:
        room = shannon_bits(radio.shannon_bits, user, radio.first_slot + now, most)
        bits = _unsent_bits(cell, user, now, room)
        return most if bits >= room else math.ceil(most * bits / room)
    user.mcs = mcs_at(CQI_SINR_DB[reported_cqi(cell, user)] - user.margin_db)
    room = cell.block_bits[user.mcs, np.uint64(most)]
    bits = _unsent_bits(cell, user, now, room)
    # Transport block sizes are nearly proportional to the blocks, so the first guess is seldom more than one out.
    blocks = min(math.ceil(most * bits / room), most)
    blocks += (blocks < most) & (cell.block_bits[user.mcs, np.uint64(blocks)] < bits)
    while blocks < most and cell.block_bits[user.mcs, np.uint64(blocks)] < bits:
        blocks += 1
    while blocks > 0 and cell.block_bits[user.mcs, np.uint64(blocks - 1)] >= bits:
        blocks -= 1
    return int(blocks)


@part
def _take(cell: Cell, user: Record, now: int, bits: float) -> None:
    """Move `bits` from the queue into a transport block."""
    place, bits = np.uint64(user.unsent), bits + user.sent_bits
    while cell.packets[place].slot <= now and cell.packets[place].bits <= bits:
        bits -= cell.packets[place].bits
        place += np.uint64(1)
    user.unsent, user.sent_bits = place, bits if cell.packets[place].slot <= now else 0.0


@part
def drop_until(cell: Cell, index: int, head: int) -> None:
    """Give up a user's packets before `head`, and the failed blocks that carried nothing else."""
    user = cell.users[index]
    cell.tallies[user.slice].dropped += head - user.head
    user.head = head
    if user.unsent < head:
        user.unsent, user.sent_bits = head, 0.0
    kept = 0
    for place in range(user.processes):
        if cell.processes[index, place].last >= head:
            cell.processes[index, kept] = cell.processes[index, place]
            kept += 1
    user.processes = kept


@part
def deliver(cell: Cell, user: Record, number: int, until: int, now: int, granted_bits: float) -> None:
    """Count a user's packets before `until` as served in slice `number`, and note whether its queue is now empty."""
    own, tally = cell.slices[number], cell.tallies[number]
    place = np.uint64(user.head)
    while place < np.uint64(until):
        packet = cell.packets[place]
        waited = now - packet.slot
        # A packet that leaves in its first slot saw the granted rate; any other, its size over its delay.
        tally.timely += (granted_bits if waited == 0 else packet.bits) >= own.min_bits_per_slot * (waited + 1)
        tally.served += 1
        tally.served_bits += packet.bits
        tally.delay_slots += waited + 1
        cell.delays[number, np.uint64(waited >> own.delay_shift)] += 1
        place += np.uint64(1)
    user.head = place
    cell.backlogged[user.word] &= ~(user.bit * np.uint64(cell.packets[place].slot > now))


@part
def send_bits(cell: Cell, user: Record, number: int, now: int, bits: float) -> None:
    """The paper's link: the whole granted rate, without errors."""
    _take(cell, user, now, bits)
    deliver(cell, user, number, user.unsent, now, bits)


@part
def _send_nr(cell: Cell, index: int, now: int, blocks: int) -> float:
    """A new transport block, or the repeat of one that failed. Returns the new bits granted."""
    radio, user = cell.radio[0], cell.users[index]
    own, slot = cell.slices[user.slice], radio.first_slot + now
    sinr_db, bits = sinr_db_at(cell, user, slot), 0.0
    if must_resend(cell, index, now):
        old = cell.processes[index, 0]
        first, last, mcs, tries, size = old.first, old.last, old.mcs, old.tries + 1, old.blocks
        sinr_db = math.log(old.sinr + math.exp(sinr_db * _NEPERS_PER_DB) * blocks / size) / _NEPERS_PER_DB
        user.processes = remove_first(cell.processes, index, user.processes)
    else:
        mcs = user.mcs
        first, tries, size, bits = user.unsent, 1, blocks, float(cell.block_bits[mcs, blocks])
        _take(cell, user, now, bits)
        last = user.unsent - (user.sent_bits == 0)
    failed = block_fails(sinr_db, mcs, random_bits(user.key, slot))
    if tries == 1:
        adapt_margin(user, failed, own.error_target)
        cell.tallies[user.slice].sent += 1
        cell.tallies[user.slice].errors += failed
    if failed and tries < own.tries:
        new = cell.processes[index, user.processes]
        new.first, new.last, new.mcs, new.tries, new.blocks = first, last, mcs, tries, size
        new.due_slot, new.sinr = now + radio.round_trip_slots, math.exp(sinr_db * _NEPERS_PER_DB)
        user.processes += 1
    elif failed:
        drop_until(cell, index, last + 1)
    deliver(cell, user, user.slice, first_held(cell.processes, index, user.processes, user.unsent), now, bits)
    return bits


@part
def send(cell: Cell, index: int, now: int, blocks: int) -> None:
    """Use a grant of one or more blocks, after `blocks_wanted` has chosen the MCS."""
    radio, user = cell.radio[0], cell.users[index]
    if radio.shannon_bits:
        bits = shannon_bits(radio.shannon_bits, user, radio.first_slot + now, blocks)
        send_bits(cell, user, user.slice, now, bits)
    else:
        bits = _send_nr(cell, index, now, blocks)
    cell.tallies[user.slice].granted_bits += bits
    cell.tallies[user.slice].used_blocks += blocks
    if cell.slices[user.slice].scheduler == PROPORTIONAL_FAIR:
        user.log_average = after_service(user.log_average, bits, radio.first_slot + now)
