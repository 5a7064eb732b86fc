"""From a scenario and an episode to a cell at time zero."""

import functools
import math
import threading
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Array, Floats, Ints, Records
from bandwise.core.episodes import Episode, Split
from bandwise.core.settings import derived
from bandwise.phy.fading import SAMPLES_PER_CYCLE, TRACK_SAMPLES, fading_track_db
from bandwise.phy.nr import transport_block_table
from bandwise.phy.pathloss import LIGHT_MPS, from_db
from bandwise.problems.slicing.engine.offering import Offer, follow_logs, offer_of
from bandwise.problems.slicing.engine.state import RADIO, SLICE, TALLY, USER, Cell
from bandwise.problems.slicing.quotas import quota_ratios
from bandwise.problems.slicing.radios import NrCell, PaperCell
from bandwise.problems.slicing.scenario import Slice, SlicingScenario
from bandwise.ran.delays import BIN_ENDS
from bandwise.ran.harq import PROCESS
from bandwise.ran.olla import SINRS_DB, settled_margins_db
from bandwise.ran.queues import NEVER, PACKET
from bandwise.ran.schedulers import SCHEDULERS
from bandwise.traffic.windows import Window

_DROPPED_TOGETHER = 256
_ERROR_TARGET = 0.1
_ONE_TRY_ERROR_TARGET = 0.001
_LOGGED_SINR_DB = 14.0  # a log's SINR moves, so its UEs start with the OLLA offset of a middling link


class Blueprint(NamedTuple):
    """What all the episodes of a scenario start from. Episodes are short, so it is worked out once."""

    scenario: SlicingScenario
    offer: Offer
    radio: Records
    slices: Records
    users: Records
    share_prbs: Ints
    quota_blocks: Ints | None
    """PRBs by [(dedicated, minimum, maximum), share, slice], where there are quotas."""


@derived
def blueprint_of(scenario: SlicingScenario) -> Blueprint:
    """Read a scenario's files, and lay its cell out."""
    offer, slices, quota_blocks = offer_of(scenario), _slices(scenario), None
    slices["promised_db"] = offer.promised_db
    if quotas := scenario.quotas:
        shares = np.arange(101)[:, None].repeat(len(slices), axis=1)
        quota_blocks = scenario.share_prbs[
            quota_ratios(shares, quotas.dedicated, quotas.headroom, scenario.caps_percent)
        ]
    return Blueprint(
        scenario, offer, _radio(scenario, slices), slices, _users(slices), scenario.share_prbs, quota_blocks
    )


def build_cell(blueprint: Blueprint, window: Window, steps: int) -> Cell:
    """A cell with empty queues, and UEs dropped for this episode."""
    scenario, episode, slices, users = (
        blueprint.scenario,
        window.episode,
        blueprint.slices.copy(),
        blueprint.users.copy(),
    )
    radio, words, count = scenario.cell, slices["stop_word"][-1], len(slices)
    drops = [_dropped(radio, name, each.users, episode) for name, each in scenario.slices.items()]
    for field, parts in zip(("key", "track_start", "sinr_db"), zip(*drops, strict=True), strict=True):
        users[field] = np.concatenate(parts)
    users["snr"] = from_db(users["sinr_db"])
    if isinstance(radio, NrCell):
        track_db = fading_track_db(episode.split, radio.diversity)
        for own, each in zip(slices, scenario.slices.values(), strict=True):
            part, oldest_cqi = (
                users[own["first_user"] : own["stop_user"]],
                own["track_speed"] * (radio.cqi_period_slots - 1),
            )
            margins_db = _margins_db(episode.split, radio.diversity, oldest_cqi, own["error_target"])
            part["margin_db"] = np.interp(_LOGGED_SINR_DB if each.channel else part["sinr_db"], SINRS_DB, margins_db)
        tables = track_db, transport_block_table(radio.elements, radio.layers)
    else:
        tables = np.zeros(1, np.float32), np.zeros((1, 1), np.float32)
    processes = np.zeros((len(users), radio.harq_slots if isinstance(radio, NrCell) else 0), PROCESS)
    log_db = follow_logs(scenario, blueprint.offer, window, steps, slices, users)
    return Cell(
        radio=blueprint.radio.copy(),
        slices=slices,
        tallies=np.zeros(count * (1 + scenario.exempts), TALLY),
        delays=np.zeros((count, np.searchsorted(BIN_ENDS, slices["deadline_slots"].max()) + 1), np.int64),
        users=users,
        opening_users=users.copy(),
        processes=processes,
        opening_processes=processes.copy(),
        packets=np.array([(NEVER, 0)], PACKET),
        calendar=np.zeros((scenario.step_slots, words), np.uint64),
        backlogged=np.zeros(words, np.uint64),
        waiting=np.zeros(len(users), np.uint32),
        wants=np.zeros(len(users) + count, np.int64),
        grants=np.zeros(len(users) + count, np.int64),
        keys=np.zeros(len(users)),
        track_db=tables[0],
        log_db=log_db,
        block_bits=tables[1],
    )


def _radio(scenario: SlicingScenario, slices: Records) -> Records:
    cell, radio = scenario.cell, np.zeros(1, RADIO)
    by_urgency = np.argsort(slices["deadline_slots"], kind="stable")
    radio["slots"], radio["blocks"] = scenario.step_slots, cell.total_prbs
    radio["borrower"], radio["lender"], radio["lender_floor"] = by_urgency[0], by_urgency[-1], scenario.borrowing_floor
    if isinstance(cell, NrCell):
        radio["downlink"] = sum(1 << place for place, kind in enumerate(cell.pattern) if kind == "D")
        radio["pattern_slots"], radio["elements"] = len(cell.pattern), cell.elements * cell.layers
        radio["report_slots"], radio["round_trip_slots"] = cell.cqi_period_slots, cell.harq_slots
    else:
        radio["downlink"] = radio["pattern_slots"] = radio["report_slots"] = 1
        radio["shannon_bits"] = cell.rate_gain * cell.block_hz * cell.slot_s
    return radio


def tries_in_time(scenario: SlicingScenario, of: Slice) -> int:
    """How often a block may be sent: once, if its repeat would come after the deadline."""
    cell = scenario.cell
    return cell.harq_tries if isinstance(cell, NrCell) and scenario.deadline_slots(of) > cell.harq_slots else 1


def _slices(scenario: SlicingScenario) -> Records:
    slices, user, word = np.zeros(len(scenario.slices), SLICE), 0, 0
    for own, each in zip(slices, scenario.slices.values(), strict=True):
        own["first_user"], own["first_word"] = user, word
        user, word = user + each.users, word + math.ceil(each.users / 64)
        own["stop_user"], own["stop_word"] = user, word
        own["scheduler"], own["target"] = SCHEDULERS[each.scheduler], each.target
        own["deadline_slots"] = scenario.deadline_slots(each)
        own["min_bits_per_slot"] = each.min_rate_bps * scenario.cell.slot_s
        own["tries"] = tries = tries_in_time(scenario, each)
        own["error_target"] = each.block_error_target or (_ERROR_TARGET if tries > 1 else _ONE_TRY_ERROR_TARGET)
        if isinstance(scenario.cell, NrCell):
            doppler_hz = each.speed_mps * scenario.cell.carrier_hz / LIGHT_MPS
            own["track_speed"] = doppler_hz * scenario.cell.slot_s * SAMPLES_PER_CYCLE
    return slices


def _users(slices: Records) -> Records:
    users = np.zeros(slices["stop_user"][-1], USER)
    for number, own in enumerate(slices):
        part = users[own["first_user"] : own["stop_user"]]
        words, bits = np.divmod(np.arange(len(part), dtype=np.uint64), 64)
        part["word"], part["bit"] = words + int(own["first_word"]), 1 << bits
        part["slice"], part["measured_slot"] = number, -1
    return users


@functools.lru_cache(256)
def _margins_db(split: Split, diversity: int, oldest_cqi: float, target: float) -> Floats:
    return settled_margins_db(fading_track_db(split, diversity), oldest_cqi, target)


def _dropped(radio: NrCell | PaperCell, name: str, users: int, episode: Episode) -> list[Array]:
    """Each UE's random key, its start on the fading track and its mean SINR.

    Several episodes' UEs are dropped at once, since a few hundred cost hardly more than ten.
    """
    together = max(_DROPPED_TOGETHER // users, 1)
    batch, place = divmod(episode.number, together)
    latest = (
        _latest_drop(threading.get_ident(), radio, name, users, episode.seed, episode.split) if together > 1 else {}
    )
    if batch not in latest:
        generator, shape = episode._replace(number=batch).generator(f"users/{name}"), (together, users)
        keys, starts = generator.integers(2**63, size=shape), generator.uniform(0, TRACK_SAMPLES, shape)
        latest.clear()
        latest[batch] = keys, starts, radio.mean_sinr_db(together * users, generator).reshape(shape)
    return [each[place] for each in latest[batch]]


@functools.lru_cache(1024)
def _latest_drop(*_whose: Hashable) -> dict[int, tuple[Array, ...]]:
    """Where a thread keeps a slice's last batch of UEs, by its number."""
    return {}
