"""The slot loop against a slow twin that keeps real lists of packets and transport blocks, and allots PRBs singly."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np
import pytest

from bandwise.compiled.draws import random_bits, uniform
from bandwise.core.episodes import Episode
from bandwise.phy.fading import fading_db
from bandwise.phy.link import CQI_SINR_DB, cqi_at, decoding_fails, mcs_at, short_block_db
from bandwise.phy.mimo import layer_db, rank_at
from bandwise.phy.nr import CQI_EFFICIENCY, transport_block_table
from bandwise.problems.slicing.engine.building import blueprint_of
from bandwise.ran.hook import Compiled, scheduler
from bandwise.ran.queues import NEVER
from bandwise.ran.schedulers import SCHEDULERS, find_scheduler
from bandwise.ran.state import GUARANTEED, NVS

ELEMENTS = {"D": 126, "S": 78}
PRBS, STEP_SLOTS = 51, 40


@dataclass(eq=False)
class Packet:
    slot: int
    unsent: float
    begun: bool = False


@dataclass(eq=False)
class TransportBlock:
    packets: list
    mcs: int
    rank: int
    elements: int
    size: float
    due: int = 0
    transmissions: int = 0
    sinr: float = 0.0
    bits: float = 0.0


@dataclass(eq=False)
class Ue:
    number: int
    state: np.void
    slice: np.void
    olla_db: np.float32
    coming: list = field(default_factory=list)
    queue: list = field(default_factory=list)
    failed: list = field(default_factory=list)
    first: list = field(default_factory=list)  # begun and past their deadline, or else a full buffer
    average: float = 1.0
    granted_slot: int = 0
    delays: list = field(default_factory=list)
    dropped: int = 0
    used: int = 0
    received: float = 0.0
    waited: int = 0

    def unsent(self):
        return sum(packet.unsent for packet in self.first + self.queue)

    def is_due(self, now):
        return bool(self.failed) and self.failed[0].due <= now

    def delay(self, now):
        if self.slice["full_buffer"]:
            return max(now - self.granted_slot, 1)
        if any(packet.unsent for packet in self.first):
            return self.slice["deadline_slots"] + 1
        return now - next((packet.slot for packet in self.queue if packet.unsent), now) + 1

    def urgency(self, now):
        weight = 0 if self.slice["full_buffer"] else -math.log(1 - self.slice["target"])
        return weight * self.delay(now) / self.slice["deadline_slots"]

    def drop(self, count):
        self.dropped += count
        del self.queue[:count]

    def deliver(self, now):
        """In order: a packet waits for every failed block that holds a part of it or of an earlier one."""
        while self.queue and not self.queue[0].unsent:
            if any(each is self.queue[0] or each not in self.queue for block in self.failed for each in block.packets):
                break
            self.delays.append(now - self.queue.pop(0).slot + 1)

    def begin_slot(self, now):
        expired = [packet for packet in self.queue if now - packet.slot >= self.slice["deadline_slots"]]
        self.first = [packet for packet in self.first + expired if packet.begun and packet.unsent]
        self.drop(len(expired))
        self.deliver(now)
        while self.coming and self.coming[0].slot == now:
            self.queue.append(self.coming.pop(0))
        self.average *= math.exp(-0.001) if now else 1
        waiting = bool(self.queue or self.first or self.failed)
        self.waited += waiting
        return waiting


def one_at_a_time(demands, prbs, order):
    """Hand PRBs round in this order. Returns the shares, and who got the last one if that round was cut short."""
    shares, last = [0] * len(demands), None
    while prbs and (unsatisfied := [place for place in order if shares[place] < demands[place]]):
        for place in unsatisfied[:prbs]:
            shares[place] += 1
        last = unsatisfied[prbs - 1] if prbs < len(unsatisfied) else None
        prbs -= len(unsatisfied[:prbs])
    return shares, last


class Twin:
    def __init__(self, cell, schedulers, pattern, priorities):
        self.priorities, self.means, self.short_slots = priorities, np.zeros(3), np.zeros(3)
        self.link, self.schedulers, self.pattern = cell.link, schedulers, pattern
        self.grants, self.sure = cell.gnb["grants"][0], cell.slices["grants"]
        self.ues = [
            Ue(number, state.copy(), cell.slices[state["slice"]].copy(), state["olla_db"])
            for number, state in enumerate(cell.ues)
        ]
        for ue in self.ues:
            ue.first += [Packet(0, math.inf, True)] * int(ue.slice["full_buffer"])
        self.turns = [0] * len(cell.slices)

    def sinr_db(self, ue, slot):
        place = ue.state["track_start"] + ue.slice["track_speed"] * slot
        mean_db = float(ue.state["sinr_db"]) + ue.slice["gain_db"]
        return mean_db + fading_db(self.link.track_db[ue.slice["track"]], place)

    def rank(self, ue, now):
        return rank_at(self.link.ranks, self.sinr_db(ue, now // 10 * 10))

    def cqi(self, ue, now):
        return cqi_at(layer_db(self.link.layer_db, self.rank(ue, now), self.sinr_db(ue, now // 10 * 10)))

    def kind(self, now):
        return self.pattern[now % len(self.pattern)]

    def sizes(self, ue, now):
        return transport_block_table(ELEMENTS[self.kind(now)], self.rank(ue, now))[self.mcs(ue, now)]

    def repeat_slot(self, now):
        nack = next(slot for slot in itertools.count(now + 4) if self.kind(slot) == "U" or self.pattern == "D")
        return next(slot for slot in itertools.count(nack + 1) if self.kind(slot) != "U")

    def priority(self, name, ue, rivals, turn, now):
        rate = 126.0 * self.rank(ue, now) * CQI_EFFICIENCY[self.cqi(ue, now) - 1]
        mean = np.mean([each.urgency(now) for each in rivals if each.unsent()] or [0])
        return {
            "round-robin": -((ue.number - turn) % len(self.ues)),
            "proportional-fair": rate / ue.average,
            "earliest-deadline": ue.delay(now) - ue.slice["deadline_slots"],
            "max-cqi": (rate, uniform(~ue.state["key"], now)),
            "m-lwdf": (ue.urgency(now) or 1e-9) * rate / ue.average,
            "exp-pf": math.exp((ue.urgency(now) - mean) / (1 + mean**0.5)) * rate / ue.average,
            "longest_queue": min(ue.unsent(), 1e12),
        }[name]

    def demand(self, ue, now, most):
        if ue.is_due(now):
            return min(math.ceil(ue.failed[0].elements / ELEMENTS[self.kind(now)]), most)
        sizes, sums = self.sizes(ue, now), np.cumsum([0, *(each.unsent for each in ue.first + ue.queue)])
        bits = next((each for each in sums if each >= sizes[most]), sums[-1])  # whole packets, until there are enough
        return next((prbs for prbs in range(most) if sizes[prbs] >= bits), most)

    def mcs(self, ue, now):
        loss_db = short_block_db(self.link.short_block_db, float(ue.unsent()))
        return mcs_at(CQI_SINR_DB[self.cqi(ue, now)] - loss_db - ue.olla_db)

    def new_block(self, ue, now, prbs):
        room = float(self.sizes(ue, now)[prbs])
        block = TransportBlock([], self.mcs(ue, now), self.rank(ue, now), prbs * ELEMENTS[self.kind(now)], room)
        ue.average += room / 1000
        for packet in ue.first + ue.queue:
            if taken := min(packet.unsent, room):
                packet.unsent, room = packet.unsent - taken, room - taken
                block.packets.append(packet)
                block.bits, packet.begun = block.bits + taken, True
        return block

    def transmit(self, ue, now, prbs):
        block = ue.failed.pop(0) if ue.is_due(now) else self.new_block(ue, now, prbs)
        ue.used, ue.granted_slot = ue.used + prbs, now
        block.transmissions, block.due = block.transmissions + 1, self.repeat_slot(now)
        chance, loud_db, quiet_db = ue.state["bursts"].tolist()
        burst_db = loud_db if int(random_bits(ue.state["key"], now)) >> 40 < chance * 2**24 else quiet_db
        sinr_db = layer_db(self.link.layer_db, block.rank, self.sinr_db(ue, now) + burst_db)
        block.sinr += 10 ** (sinr_db / 10) * prbs * ELEMENTS[self.kind(now)] / block.elements
        sinr_db = 10 * math.log10(block.sinr) - short_block_db(self.link.short_block_db, block.size)
        failed = decoding_fails(sinr_db, block.mcs, np.uint64(random_bits(ue.state["key"], now)))
        if block.transmissions == 1:
            target = ue.slice["bler_target"]
            moved = float(ue.olla_db) + (0.5 if failed else -0.5 * target / (1 - target))
            ue.olla_db = np.float32(min(max(moved, -4), 12))
        if failed and block.transmissions < ue.slice["most_transmissions"]:
            ue.failed.append(block)
        elif not failed:
            ue.received += block.bits
        elif block.packets[-1] in ue.queue:
            ue.drop(ue.queue.index(block.packets[-1]) + 1)
        ue.deliver(now)

    def shortlist(self, number, ues, now, grants):
        """The scheduler's first UEs, as many as there are grants or as fill the cell."""
        self.shortlisted[number], name, chosen, room = len(ues) > grants, self.schedulers[number], [], PRBS
        if not self.shortlisted[number]:
            return ues
        fresh = [ue for ue in ues if ue.unsent() and not ue.is_due(now)]
        fresh.sort(key=lambda ue: self.priority(name, ue, ues, self.turns[number], now), reverse=True)
        for ue in ([ue for ue in ues if ue.is_due(now)] + fresh)[:grants]:
            chosen += [ue] * (room > 0)
            if name == "round-robin":
                self.turns[number] = ue.number + 1
            else:
                room -= self.demand(ue, now, room)
        return [ue for ue in ues if ue in chosen]

    def within_grants(self, groups, now, lends):
        spare = self.grants - np.minimum([len(ues) for ues in groups], self.sure).sum()
        for number in np.argsort(-np.array(self.priorities), kind="stable"):
            sure = min(self.sure[number], len(groups[number]))
            grants = sure + spare if lends and not self.short_slots[number] else sure
            groups[number] = self.shortlist(number, groups[number], now, grants)
            spare += sure - len(groups[number])

    def serve(self, number, ues, now, budget):
        name, turn = self.schedulers[number], self.turns[number]
        order = sorted(ues, key=lambda ue: self.priority(name, ue, ues, turn, now), reverse=True)
        if name == "round-robin":
            if self.shortlisted[number]:
                order.sort(key=lambda ue: -uniform(~ue.state["key"], now))
            shares, last = one_at_a_time([self.demand(ue, now, budget) for ue in order], budget, range(len(order)))
            self.turns[number] = turn if last is None or self.shortlisted[number] else order[last].number + 1
        else:
            order, shares = [ue for ue in ues if ue.is_due(now)] + [ue for ue in order if not ue.is_due(now)], []
            for ue in order:
                shares.append(self.demand(ue, now, budget - sum(shares)))
        for ue, prbs in zip(order, shares, strict=True):
            if prbs:
                self.transmit(ue, now, prbs)

    def budgets(self, rule, groups, shares, now):
        if rule == "isolated":
            return shares
        if rule == "borrowing":  # the second slice has the shortest deadline, and the third the longest
            moved = max(min(len(groups[1]), shares[2] - len(groups[2])), 0)
            return [shares[0], shares[1] + moved, shares[2] - moved]
        dedicated, least, most = [0] * 3, shares, [PRBS] * 3
        if rule == "quotas":
            dedicated, least, most = np.array([shares // 2, shares, np.minimum(shares + 30, 100)]) * PRBS // 100
        demands = np.minimum([sum(self.demand(ue, now, PRBS) for ue in ues) for ues in groups], most)
        if rule == "nvs":
            return self.nvs(demands, least) if self.waiting else demands
        budgets = np.minimum(demands, least)
        if rule == "guaranteed":
            return self.guaranteed(groups, demands, least, now) if self.waiting else budgets
        for priority in sorted(set(self.priorities), reverse=True):
            equals = [number for number in range(3) if self.priorities[number] == priority]
            free = PRBS - np.maximum(budgets, dedicated).sum()
            budgets += one_at_a_time(demands - budgets, free, np.roll(equals, -(now % STEP_SLOTS)))[0]
        return budgets

    def nvs(self, demands, reserved):
        budgets = np.zeros(3, int)
        for number in np.argsort(-(reserved + 1e-3) / (self.means + 1e-9), kind="stable"):
            budgets[number] = min(demands[number], PRBS - budgets.sum())
        self.means += 0.01 * (budgets - self.means)
        return budgets

    def guaranteed(self, groups, demands, floors, now):
        def place(ue):
            number = ue.state["slice"]
            oldest = max(
                (each.delay(now) for each in groups[number] if each.unsent() and not each.is_due(now)), default=0
            )
            overloaded = self.short_slots[number] > 200 and oldest >= ue.slice["deadline_slots"] - 1
            return (
                -self.priorities[number],
                overloaded,
                -math.inf if ue.is_due(now) else ue.slice["deadline_slots"] - ue.delay(now),
            )

        budgets, claimed = np.minimum(demands, floors), np.zeros(3, int)
        for ue in sorted(itertools.chain(*groups), key=place):
            number = ue.state["slice"]
            claimed[number] += self.demand(ue, now, int(budgets[number] + PRBS - budgets.sum() - claimed[number]))
            budgets[number] = max(budgets[number], claimed[number])
        crowded = np.array(self.shortlisted) & (demands >= floors) & (demands.sum() > PRBS)
        self.short_slots = (self.short_slots + 1) * ((budgets < demands) | (demands == PRBS) | crowded)
        return budgets

    def slot(self, now, rule, shares):
        self.waiting, self.shortlisted = [ue for ue in self.ues if ue.begin_slot(now)], [False] * 3
        if self.kind(now) == "U":
            return
        if rule == "pooled":
            self.serve(0, self.shortlist(0, self.waiting, now, self.grants), now, PRBS)
            return
        groups = [[ue for ue in self.waiting if ue.state["slice"] == number] for number in range(3)]
        self.within_grants(groups, now, lends=rule not in ("isolated", "borrowing"))
        for number, budget in enumerate(self.budgets(rule, groups, shares, now)):
            self.serve(number, groups[number], now, budget)


def longest_queue(ue):
    return ue.queue_bits


NAMES = [*SCHEDULERS, "longest_queue"]
RULES = {
    "isolated": {},
    "borrowing": {"borrowing": True},
    "quotas": {"quotas": {"dedicated": 0.5, "headroom": 30}},
    "pooled": {},
    **{rule: {"inter_slice": "lending"} for rule in ("lending", "guaranteed", "nvs")},
}


@pytest.mark.parametrize(("name", "rule"), list(itertools.product(NAMES, RULES)))
def test_the_kernel_serves_and_drops_exactly_the_twins_packets(running_cell, cell_with, clean_slate, name, rule):
    scheduler(longest_queue)
    seed = NAMES.index(name) * len(RULES) + list(RULES).index(rule)
    names, pattern = [name, name, NAMES[seed % len(NAMES)]], "DDDSU" if seed % 3 == 0 else "D"
    third = {"model": "full-buffer"} if seed % 2 else {"model": "periodic", "rate": "9 Mbit/s", "size": "5 kB"}
    scenario = cell_with(
        {
            "deadline": "6 ms",
            "speed": "120 km/h",
            "traffic": {"model": "poisson", "rate": "14 Mbit/s"},
            "scheduler": name,
        },
        {"deadline": "2 ms", "speed": "60 km/h", "target": 0.999, "priority": 1 + seed % 2, "scheduler": name},
        {"deadline": "20 ms", "users": 3, "traffic": third, "scheduler": names[2]},
        cell={
            "harq_tries": 2 + seed % 3,
            "diversity": 1,
            "pattern": pattern,
            "layers": 1 + seed % 4,
            "grants_per_slot": [4, 8, 99, 5, 6][seed % 5],
        },
        step="20 ms",
        **RULES[rule],
    )
    blueprint = blueprint_of(scenario)
    pool = Compiled.of(find_scheduler(name if rule == "pooled" else "earliest-deadline"))
    blueprint = blueprint._replace(schedulers=(*blueprint.schedulers[:-1], pool))
    blueprint = blueprint._replace(rule={"guaranteed": GUARANTEED, "nvs": NVS}.get(rule, blueprint.rule))
    running, generator = running_cell(blueprint, Episode(seed, "test", 0), 20), np.random.default_rng(seed)
    running.cell.ues["sinr_db"] = generator.uniform(0, 25, len(running.cell.ues))
    running.step = 1
    twin, counts = Twin(running.cell, names, pattern, [1, 1 + seed % 2, 1 - seed % 2]), 0
    for step in range(15):
        shares = scenario.shares.repair(generator.random(3) ** 2)
        shares = shares * 2 // 3 if rule in ("lending", "guaranteed") else shares
        running.simulate(None if rule == "pooled" else shares)
        running.close_step()
        counts += np.array(running.cell.counters[["dropped", "used_prbs"]].tolist())
        for ue, head in zip(twin.ues, running.cell.opening_ues["head"], strict=True):
            for slot, bits in itertools.takewhile(lambda each: each[0] != NEVER, running.cell.packets[head:].tolist()):
                ue.coming += [Packet(STEP_SLOTS * step + slot, bits)] * (slot >= 0)
        for now in range(STEP_SLOTS * step, STEP_SLOTS * (step + 1)):
            twin.slot(now, rule, shares)
    assert counts[:, 0].any()
    assert running.by_ue[:2].T.tolist() == [[ue.received, ue.waited] for ue in twin.ues]
    for number in range(3):
        own = [ue for ue in twin.ues if ue.state["slice"] == number]
        assert counts[number].tolist() == [sum(ue.dropped for ue in own), sum(ue.used for ue in own)]
        delays = np.array([delay for ue in own for delay in ue.delays], int)
        assert running.delays[number].tolist() == np.bincount(delays, minlength=running.delays.shape[1]).tolist()
