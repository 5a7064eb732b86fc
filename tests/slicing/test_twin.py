"""The NR slot loop against a slow twin that keeps real lists of packets and of transport blocks."""

import math
from dataclasses import dataclass, field

import numpy as np
import pytest

from bandwise.compiled.draws import random_bits
from bandwise.core.episodes import Episode
from bandwise.phy.fading import fading_db
from bandwise.phy.link import CQI_SINR_DB, block_fails, cqi_at, mcs_at
from bandwise.phy.nr import transport_block_table
from bandwise.problems.slicing.engine.building import blueprint_of
from bandwise.problems.slicing.engine.running import RunningCell
from bandwise.ran.queues import NEVER

SIZES = transport_block_table(156, 1)


@dataclass(eq=False)
class Packet:
    slot: int
    unsent: float
    begun: bool = False


@dataclass(eq=False)
class Block:
    packets: list
    mcs: int
    size: int
    due: int = 0
    tries: int = 0
    sinr: float = 0.0
    bits: float = 0.0


@dataclass
class User:
    state: np.void
    margin_db: np.float32
    coming: list = field(default_factory=list)
    queue: list = field(default_factory=list)
    failed: list = field(default_factory=list)
    late: list = field(default_factory=list)  # begun, and past their deadline


class Twin:
    """One slice, earliest deadline first."""

    def __init__(self, cell):
        self.track, self.slice = cell.track_db, cell.slices[0].copy()
        self.users = [User(state.copy(), state["margin_db"]) for state in cell.users]
        self.delays, self.dropped, self.used, self.carried = [], 0, 0, 0.0

    def sinr_db(self, user, slot):
        return float(user.state["sinr_db"]) + fading_db(
            self.track, user.state["track_start"] + self.slice["track_speed"] * slot
        )

    def drop(self, user, count):
        self.dropped += count
        del user.queue[:count]

    def deliver(self, user, now):
        """In order: a packet waits for every failed block that holds a part of it or of an earlier one."""
        while user.queue and not user.queue[0].unsent:
            if any(each is user.queue[0] or each not in user.queue for block in user.failed for each in block.packets):
                break
            self.delays.append(now - user.queue.pop(0).slot + 1)

    def urgency(self, user, now):
        if user.failed and user.failed[0].due <= now:
            return -math.inf
        if any(packet.unsent for packet in user.late):
            return now - self.slice["deadline_slots"]
        return next((packet.slot for packet in user.queue if packet.unsent), math.inf)

    def new_block(self, user, now, free):
        mcs = mcs_at(CQI_SINR_DB[cqi_at(self.sinr_db(user, now // 10 * 10))] - user.margin_db)
        waiting = sum(packet.unsent for packet in user.late + user.queue)
        block = Block([], mcs, next((size for size in range(free) if SIZES[mcs, size] >= waiting), free))
        room = float(SIZES[mcs, block.size])
        for packet in user.late + user.queue:
            if taken := min(packet.unsent, room):
                packet.unsent, room = packet.unsent - taken, room - taken
                block.packets.append(packet)
                block.bits, packet.begun = block.bits + taken, True
        return block

    def slot(self, now, free):
        for user in self.users:
            expired = [packet for packet in user.queue if now - packet.slot >= self.slice["deadline_slots"]]
            user.late = [packet for packet in user.late + expired if packet.begun and packet.unsent]
            self.drop(user, len(expired))
            self.deliver(user, now)
            while user.coming and user.coming[0].slot == now:
                user.queue.append(user.coming.pop(0))
        for user in sorted(self.users, key=lambda user: self.urgency(user, now)):
            if not free or (urgency := self.urgency(user, now)) == math.inf:
                break
            block = user.failed.pop(0) if urgency == -math.inf else self.new_block(user, now, free)
            blocks = min(block.size, free)
            free, self.used = free - blocks, self.used + blocks
            block.tries, block.due = block.tries + 1, now + 4
            block.sinr += 10 ** (self.sinr_db(user, now) / 10) * blocks / block.size
            failed = block_fails(10 * math.log10(block.sinr), block.mcs, np.uint64(random_bits(user.state["key"], now)))
            if block.tries == 1:
                target = self.slice["error_target"]
                moved = float(user.margin_db) + (0.5 if failed else -0.5 * target / (1 - target))
                user.margin_db = np.float32(min(max(moved, -4), 12))
            if failed and block.tries < self.slice["tries"]:
                user.failed.append(block)
            elif not failed:
                self.carried += block.bits
            elif block.packets[-1] in user.queue:
                self.drop(user, user.queue.index(block.packets[-1]) + 1)
            self.deliver(user, now)


@pytest.mark.parametrize(
    ("deadline", "tries", "speed"), [("2 ms", 4, 60), ("6 ms", 4, 3), ("20 ms", 2, 120), ("40 ms", 4, 120)]
)
def test_the_kernel_serves_and_drops_exactly_the_twins_packets(cell_with, deadline, tries, speed):
    scenario = cell_with({"deadline": deadline, "speed": f"{speed} km/h"}, cell={"harq_tries": tries, "diversity": 1})
    running = RunningCell(blueprint_of(scenario), Episode(4, "test", 0), 12)
    twin, dropped, used, carried = Twin(running.cell), 0, 0, 0.0
    for step, blocks in enumerate([12, 2, 30, 5, 1, 8] * 2):
        running.play(np.array([blocks]))
        running.close_step()
        dropped, used = np.add((dropped, used), running.cell.tallies[["dropped", "used_blocks"]][0].tolist())
        carried += running.cell.tallies["carried_bits"][0]
        for user, head in zip(twin.users, running.cell.opening_users["head"], strict=True):
            for slot, bits in running.cell.packets[head:].tolist():
                if slot == NEVER:
                    break
                if slot >= 0:
                    user.coming.append(Packet(200 * step + slot, bits))
        for now in range(200 * step, 200 * (step + 1)):
            twin.slot(now, blocks)
    assert dropped > 0
    assert (dropped, used, carried) == (twin.dropped, twin.used, twin.carried)
    assert running.delays[0].tolist() == np.bincount(twin.delays, minlength=running.delays.shape[1]).tolist()
