"""One user in one slot: how many blocks it could use, and what happens when it gets some."""

import math

import numpy as np

from bandwise.compiled.draws import random_bits
from bandwise.compiled.jit import part
from bandwise.compiled.tabulated import EXPONENTIAL, draw, log2
from bandwise.core.arrays import Record
from bandwise.phy.fading import fading_db
from bandwise.phy.link import CQI_SINR_DB, block_fails, cqi_at, mcs_at
from bandwise.problems.slicing.engine.state import Cell
from bandwise.ran.delays import delay_bin
from bandwise.ran.harq import first_held, remove_first
from bandwise.ran.olla import adapt_margin
from bandwise.ran.schedulers import PROPORTIONAL_FAIR, after_service

_NEPERS_PER_DB = math.log(10) / 10


@part
def shannon_bits(unit_bits: np.float32, user: Record, slot: int, blocks: int) -> float:
    """What `blocks`, which each carry `unit_bits` at 1 bit/s/Hz, carry under this slot's Rayleigh fade.

    The slicing paper's Eq. (7) omits the `1 +`, which makes rates negative below 0 dB.
    """
    snr = user.snr * draw(EXPONENTIAL, random_bits(user.key, slot)) / np.float32(blocks)
    return float(unit_bits * np.float32(blocks) * log2(np.float32(1) + snr))


@part
def logged_db(cell: Cell, user: Record, slot: int) -> float:
    """What a channel log gives a UE, `slot` slots into the episode."""
    own = cell.slices[user.slice]
    return float(cell.log_db[own.log_first + int(user.log_start + own.log_speed * (slot + 0.5)) % own.log_rows])


@part
def sinr_db_at(cell: Cell, user: Record, slot: int) -> float:
    """An NR user's SINR, `slot` slots into the episode."""
    own = cell.slices[user.slice]
    mean_db = logged_db(cell, user, slot) if own.log_rows else user.sinr_db
    return float(mean_db + fading_db(cell.track_db, user.track_start + own.track_speed * slot))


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
    bits, place = user.late_bits - user.sent_bits, np.uint64(user.unsent)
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
def _take(cell: Cell, user: Record, now: int, bits: float) -> float:
    """Move up to `bits` from the queue into a transport block. Returns how many there were."""
    place, room = np.uint64(user.unsent), bits + user.sent_bits
    while cell.packets[place].slot <= now and cell.packets[place].bits <= room:
        room -= cell.packets[place].bits
        place += np.uint64(1)
    user.unsent, user.sent_bits = place, room if cell.packets[place].slot <= now else 0.0
    return float(bits - room + user.sent_bits)


@part
def drop_until(cell: Cell, user: Record, head: int) -> None:
    """Count a UE's packets before `head` as late or lost, and take them out of its queue."""
    head = max(head, user.head)
    cell.tallies[user.row].dropped += head - user.head
    user.head = head
    if user.unsent < head:
        user.unsent, user.sent_bits = head, 0.0


@part
def is_waiting(cell: Cell, user: Record, now: int) -> bool:
    """Whether a UE has anything to send, or to send again."""
    return bool((cell.packets[np.uint64(user.head)].slot <= now) | (user.late_bits > 0) | (user.processes > 0))


@part
def deliver(cell: Cell, user: Record, number: int, until: int, now: int, granted_bits: float) -> None:
    """Count a user's packets before `until` as served in slice `number`, and note whether its queue is now empty."""
    own, tally = cell.slices[number], cell.tallies[user.row]
    place = np.uint64(user.head)
    while place < np.uint64(until):
        packet = cell.packets[place]
        waited = now - packet.slot
        # A packet that leaves in its first slot saw the granted rate; any other, its size over its delay.
        tally.timely += (granted_bits if waited == 0 else packet.bits) >= own.min_bits_per_slot * (waited + 1)
        tally.served += 1
        tally.served_bits += packet.bits
        tally.delay_slots += waited + 1
        cell.delays[number, np.uint64(delay_bin(waited + 1))] += 1
        place += np.uint64(1)
    user.head = place
    cell.backlogged[user.word] &= ~(user.bit * np.uint64(not is_waiting(cell, user, now)))


@part
def send_bits(cell: Cell, user: Record, number: int, now: int, bits: float) -> float:
    """The paper's link: the whole granted rate, without errors. Returns the bits carried."""
    carried = _take(cell, user, now, bits)
    deliver(cell, user, number, user.unsent, now, bits)
    return carried


@part
def _send_nr(cell: Cell, index: int, now: int, blocks: int) -> float:
    """A new transport block, or the repeat of one that failed. Returns the new bits granted."""
    radio, user = cell.radio[0], cell.users[index]
    own, slot = cell.slices[user.slice], radio.first_slot + now
    sinr_db, bits = sinr_db_at(cell, user, slot), 0.0
    if must_resend(cell, index, now):
        old = cell.processes[index, 0]
        first, last, mcs, tries, size = old.first, old.last, old.mcs, old.tries + 1, old.blocks
        payload = float(old.bits)
        sinr_db = math.log(old.sinr + math.exp(sinr_db * _NEPERS_PER_DB) * blocks / size) / _NEPERS_PER_DB
        user.processes = remove_first(cell.processes, index, user.processes)
    else:
        mcs = user.mcs
        first, tries, size, bits = user.unsent, 1, blocks, float(cell.block_bits[mcs, blocks])
        late = min(user.late_bits, bits)
        user.late_bits -= late
        payload = late + _take(cell, user, now, bits - late)
        last = user.unsent - (user.sent_bits == 0)
    failed = block_fails(sinr_db, mcs, random_bits(user.key, slot))
    if tries == 1:
        adapt_margin(user, failed, own.error_target)
        cell.tallies[user.slice].sent += 1
        cell.tallies[user.slice].errors += failed
    cell.tallies[user.slice].carried_bits += 0.0 if failed else payload
    if failed and tries < own.tries:
        new = cell.processes[index, user.processes]
        new.first, new.last, new.mcs, new.tries, new.blocks = first, last, mcs, tries, size
        new.due_slot, new.sinr, new.bits = now + radio.round_trip_slots, math.exp(sinr_db * _NEPERS_PER_DB), payload
        user.processes += 1
    elif failed:
        drop_until(cell, user, last + 1)
    deliver(cell, user, user.slice, first_held(cell.processes, index, user.processes, user.unsent), now, bits)
    return bits


@part
def send(cell: Cell, index: int, now: int, blocks: int) -> None:
    """Use a grant of one or more blocks, after `blocks_wanted` has chosen the MCS."""
    radio, user = cell.radio[0], cell.users[index]
    if radio.shannon_bits:
        bits = shannon_bits(radio.shannon_bits, user, radio.first_slot + now, blocks)
        cell.tallies[user.slice].carried_bits += send_bits(cell, user, user.slice, now, bits)
    else:
        bits = _send_nr(cell, index, now, blocks)
    cell.tallies[user.slice].granted_bits += bits
    cell.tallies[user.slice].used_blocks += blocks
    if cell.slices[user.slice].scheduler == PROPORTIONAL_FAIR:
        user.log_average = after_service(user.log_average, bits, radio.first_slot + now)
