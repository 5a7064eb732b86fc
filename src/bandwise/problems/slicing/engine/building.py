"""From a scenario and an episode to a cell at time zero."""

import functools
import math
from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Array, Floats, Ints, Records
from bandwise.core.episodes import Episode, Split
from bandwise.core.settings import derived
from bandwise.phy.fading import SAMPLES_PER_CYCLE, TRACK_SAMPLES, fading_track_db
from bandwise.phy.link import COVERAGE_DB
from bandwise.phy.nr import transport_block_table
from bandwise.phy.pathloss import LIGHT_MPS, from_db
from bandwise.problems.slicing.engine.offering import Offer, follow_logs, offer_of
from bandwise.problems.slicing.engine.shannon import ShannonLink
from bandwise.problems.slicing.quotas import quota_ratios
from bandwise.problems.slicing.radios import NrCell, PaperCell
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.ran.counters import COUNTER, FATE
from bandwise.ran.delays import BIN_ENDS
from bandwise.ran.frame import downlink_symbols
from bandwise.ran.grants import GRANT
from bandwise.ran.harq import PROCESS
from bandwise.ran.hook import SCHEDULER, VIEW, Compiled
from bandwise.ran.inter_slice import BORROWING, ISOLATED, LENDING
from bandwise.ran.link_adaptation import SINRS_DB, steady_offsets_db
from bandwise.ran.nr_link import NrLink
from bandwise.ran.queues import NEVER, PACKET
from bandwise.ran.schedulers import earliest_deadline, find_scheduler, round_robin
from bandwise.ran.state import GNB, SLICE, UE, Cell, Link
from bandwise.traffic.windows import Window

_DROPPED_TOGETHER = 256
_LEAST_LOSS = 1e-9
_LOGGED_SINR_DB = 14.0  # a log's SINR moves, so its UEs start with the OLLA offset of a middling link


class Blueprint(NamedTuple):
    """What all the episodes of a scenario start from. Episodes are short, so it is worked out once."""

    scenario: SlicingScenario
    offer: Offer
    gnb: Records
    frame: Ints
    slices: Records
    ues: Records
    schedulers: tuple[Compiled, ...]
    """Each slice's, and last that of a pool of all."""
    share_prbs: Ints
    quota_prbs: Ints | None
    """PRBs by [(dedicated, minimum, maximum), share, slice], where there are quotas."""
    rule: int
    """See `ran.inter_slice`."""


@derived
def blueprint_of(scenario: SlicingScenario) -> Blueprint:
    """Read a scenario's files, and lay its cell out."""
    offer, slices, quota_prbs = offer_of(scenario), _slices(scenario), None
    slices["promised_db"] = offer.promised_db
    if quotas := scenario.quotas:
        shares = np.arange(101)[:, None].repeat(len(slices), axis=1)
        quota_prbs = scenario.share_prbs[
            quota_ratios(shares, quotas.dedicated, quotas.headroom * scenario.lends, scenario.caps)
        ]
    schedulers = [Compiled.of(find_scheduler(each.scheduler)) for each in scenario.slices.values()]
    gnb, frame, ues = _gnb(scenario, slices), downlink_symbols(scenario.cell.pattern), _ues(slices)
    rule = LENDING if scenario.lends else BORROWING if scenario.borrowing else ISOLATED
    pooled = (*schedulers, Compiled.of(earliest_deadline))
    return Blueprint(scenario, offer, gnb, frame, slices, ues, pooled, scenario.share_prbs, quota_prbs, rule)


def build_cell(blueprint: Blueprint, window: Window, steps: int) -> Cell:
    """A cell with empty queues, and UEs dropped for this episode."""
    scenario, slices, ues = blueprint.scenario, blueprint.slices.copy(), blueprint.ues.copy()
    words, count = slices["stop_word"][-1], len(slices)
    drops = [_dropped(scenario.cell, name, each.users, window.episode) for name, each in scenario.slices.items()]
    for field, parts in zip(("key", "track_start", "sinr_db"), zip(*drops, strict=True), strict=True):
        ues[field] = np.concatenate(parts)
    ues["sinr"] = from_db(ues["sinr_db"])
    link = _link(blueprint, window, steps, slices, ues)
    processes = np.zeros((len(ues), blueprint.gnb["harq_slots"][0]), PROCESS)
    longest_slots = slices["deadline_slots"].max(initial=1, where=~slices["full_buffer"])
    gnb, schedulers = blueprint.gnb.copy(), scheduler_records(blueprint)
    gnb["reads"] = np.bitwise_or.reduce(schedulers["reads"])
    return Cell(
        gnb=gnb,
        frame=blueprint.frame,
        link=link,
        slices=slices,
        opening_slices=slices.copy(),
        schedulers=schedulers,
        ues=ues,
        opening_ues=ues.copy(),
        processes=processes,
        opening_processes=processes.copy(),
        packets=np.array([(NEVER, 0)], PACKET),
        calendar=np.zeros((scenario.step_slots, words), np.uint64),
        backlogged=np.zeros(words, np.uint64),
        waiting=np.zeros(len(ues), np.uint32),
        demands=np.zeros(len(ues), np.int64),
        priorities=np.zeros(len(ues)),
        seen=np.zeros(1, VIEW),
        grants=np.zeros(len(ues) + 1, GRANT),
        counters=np.zeros(count * (1 + scenario.exempts), COUNTER),
        delays=np.zeros((count, np.searchsorted(BIN_ENDS, longest_slots) + 1), np.int64),
        fates=np.zeros(0, FATE),
        grant_log=np.zeros(0, GRANT),
    )


def scheduler_records(blueprint: Blueprint) -> Records:
    """For `Cell.schedulers`."""
    scenario, records = blueprint.scenario, [each.as_record() for each in blueprint.schedulers]
    for number, each in enumerate(blueprint.schedulers[:-1]):
        if isinstance(scenario.cell, PaperCell) and each.function is round_robin:
            records[number] = 0, 0, True
    return np.array(records, SCHEDULER)


def _link(blueprint: Blueprint, window: Window, steps: int, slices: Records, ues: Records) -> Link:
    """The scenario's kind of link, with each UE set up for it."""
    scenario, cell, split = blueprint.scenario, blueprint.scenario.cell, window.episode.split
    if isinstance(cell, PaperCell):
        return ShannonLink(np.float32(cell.rate_gain * cell.block_hz * cell.slot_s))
    for own, each in zip(slices, scenario.slices.values(), strict=True):
        part, oldest_cqi = ues[own["first_ue"] : own["stop_ue"]], own["track_speed"] * (cell.cqi_period_slots - 1)
        offsets_db = _offsets_db(split, cell.diversity, oldest_cqi, own["bler_target"])
        part["olla_db"] = np.interp(_LOGGED_SINR_DB if each.channel else part["sinr_db"], SINRS_DB, offsets_db)
    log_db = follow_logs(scenario, blueprint.offer, window, steps, slices, ues)
    sizes = transport_block_table(cell.elements, cell.layers)
    return NrLink(
        fading_track_db(split, cell.diversity), log_db, sizes, cell.layers, float(cell.elements * cell.layers)
    )


def _gnb(scenario: SlicingScenario, slices: Records) -> Records:
    cell, gnb = scenario.cell, np.zeros(1, GNB)
    by_urgency = np.argsort(slices["deadline_slots"], kind="stable")
    gnb["slots"], gnb["prbs"], gnb["slot_s"] = scenario.step_slots, cell.total_prbs, cell.slot_s
    gnb["borrower"], gnb["lender"], gnb["lender_floor"] = by_urgency[0], by_urgency[-1], scenario.borrowing_floor
    if isinstance(cell, NrCell):
        gnb["cqi_period_slots"], gnb["harq_slots"] = cell.cqi_period_slots, cell.harq_slots
        gnb["coverage_db"], gnb["finishes_late"], gnb["exact_demands"] = COVERAGE_DB, True, True
    else:
        gnb["cqi_period_slots"], gnb["coverage_db"] = 1, -math.inf
    return gnb


def _slices(scenario: SlicingScenario) -> Records:
    slices, ue, word = np.zeros(len(scenario.slices), SLICE), 0, 0
    for own, each in zip(slices, scenario.slices.values(), strict=True):
        own["first_ue"], own["first_word"] = ue, word
        ue, word = ue + each.users, word + math.ceil(each.users / 64)
        own["stop_ue"], own["stop_word"] = ue, word
        own["full_buffer"], own["target"] = each.full_buffer, each.target
        own["deadline_slots"] = scenario.deadline_slots(each)
        if each.has_deadline:
            own["urgency_per_slot"] = -math.log(max(1 - each.target, _LEAST_LOSS)) / own["deadline_slots"]
        own["min_bits_per_slot" if each.has_deadline else "min_ue_bits_per_slot"] = (
            each.min_rate_bps * scenario.cell.slot_s
        )
        own["most_transmissions"], own["bler_target"] = scenario.transmissions(each), scenario.bler_target(each)
        if isinstance(scenario.cell, NrCell):
            doppler_hz = each.speed_mps * scenario.cell.carrier_hz / LIGHT_MPS
            own["track_speed"] = doppler_hz * scenario.cell.slot_s * SAMPLES_PER_CYCLE
    precedence = np.array([each.precedence for each in scenario.slices.values()])
    slices["priority_class"] = (precedence > precedence[:, None]).sum(axis=1)
    slices["equals"], slices["nth_in_priority"] = (
        (precedence == precedence[:, None]).sum(axis=1),
        np.argsort(-precedence, kind="stable"),
    )
    slices["max_prbs"] = scenario.share_prbs[scenario.caps]
    return slices


def _ues(slices: Records) -> Records:
    ues = np.zeros(slices["stop_ue"][-1], UE)
    for number, own in enumerate(slices):
        part = ues[own["first_ue"] : own["stop_ue"]]
        words, bits = np.divmod(np.arange(len(part), dtype=np.uint64), 64)
        part["word"], part["bit"] = words + int(own["first_word"]), 1 << bits
        part["slice"], part["cqi_slot"], part["average_bits"] = number, -1, 1.0
    return ues


@functools.lru_cache(256)
def _offsets_db(split: Split, diversity: int, oldest_cqi: float, target: float) -> Floats:
    return steady_offsets_db(fading_track_db(split, diversity), oldest_cqi, target)


def _dropped(cell: NrCell | PaperCell, name: str, count: int, episode: Episode) -> list[Array]:
    """Each UE's random key, its start on the fading track and its mean SINR.

    Several episodes' UEs are dropped at once, since a few hundred cost hardly more than ten.
    """
    together = max(_DROPPED_TOGETHER // count, 1)
    batch, place = divmod(episode.number, together)
    drop = _drop if together > 1 else _drop.__wrapped__
    return [each[place] for each in drop(cell, name, (together, count), Episode(episode.seed, episode.split, batch))]


@functools.lru_cache(1024)
def _drop(cell: NrCell | PaperCell, name: str, shape: tuple[int, int], batch: Episode) -> tuple[Array, ...]:
    generator = batch.generator(f"users/{name}")
    keys, starts = generator.integers(2**63, size=shape), generator.uniform(0, TRACK_SAMPLES, shape)
    return keys, starts, cell.mean_sinr_db(math.prod(shape), generator).reshape(shape)
