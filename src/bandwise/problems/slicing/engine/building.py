"""From a scenario and an episode to a cell at time zero."""

import math

import numpy as np

from bandwise.core.arrays import Records
from bandwise.core.episodes import Episode
from bandwise.mac.harq import PROCESS
from bandwise.mac.queues import NEVER, PACKET
from bandwise.mac.schedulers import SCHEDULERS
from bandwise.problems.slicing.engine.state import DELAY_BINS, RADIO, SLICE, TALLY, USER, Cell
from bandwise.problems.slicing.radios import NrCell
from bandwise.problems.slicing.scenario import Slice, SlicingScenario
from bandwise.radio.fading import SAMPLES_PER_CYCLE, TRACK_SAMPLES, fading_track_db
from bandwise.radio.link import backoff_db
from bandwise.radio.nr import transport_block_table
from bandwise.radio.pathloss import LIGHT_MPS, from_db

_ERROR_TARGET = 0.1
_ONE_TRY_ERROR_TARGET = 0.001
# Outer-loop adaptation moves only on errors, so a link that must hardly ever fail starts with room for a stale CQI.
_STALE_CQI_MARGIN_DB = 2.0


def build_cell(scenario: SlicingScenario, episode: Episode) -> Cell:
    """A cell with empty queues, and users dropped for this episode."""
    radio, slices = scenario.cell, _slices(scenario)
    users, words, count = _users(scenario, slices, episode), slices["stop_word"][-1], len(slices)
    if isinstance(radio, NrCell):
        tables = fading_track_db(episode.seed, radio.diversity), transport_block_table(radio.elements, radio.layers)
    else:
        tables = np.zeros(1, np.float32), np.zeros((1, 1), np.float32)
    processes = np.zeros((len(users), radio.harq_slots if isinstance(radio, NrCell) else 0), PROCESS)
    return Cell(
        radio=_radio(scenario, slices),
        slices=slices,
        tallies=np.zeros(count, TALLY),
        delays=np.zeros((count, DELAY_BINS), np.int64),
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
        block_bits=tables[1],
    )


def _radio(scenario: SlicingScenario, slices: Records) -> Records:
    cell, radio = scenario.cell, np.zeros(1, RADIO)
    by_urgency = np.argsort(slices["deadline_slots"], kind="stable")
    radio["slots"], radio["blocks"] = scenario.step_slots, cell.total_blocks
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
        own["deadline_slots"] = deadline_slots = scenario.deadline_slots(each)
        own["delay_shift"] = (deadline_slots // DELAY_BINS).bit_length()
        own["min_bits_per_slot"] = each.min_rate_bps * scenario.cell.slot_s
        own["tries"] = tries = tries_in_time(scenario, each)
        own["error_target"] = each.block_error_target or (_ERROR_TARGET if tries > 1 else _ONE_TRY_ERROR_TARGET)
        if isinstance(scenario.cell, NrCell):
            doppler_hz = each.speed_mps * scenario.cell.carrier_hz / LIGHT_MPS
            own["track_speed"] = doppler_hz * scenario.cell.slot_s * SAMPLES_PER_CYCLE
    return slices


def _users(scenario: SlicingScenario, slices: Records, episode: Episode) -> Records:
    users = np.zeros(scenario.user_count, USER)
    for number, (name, own) in enumerate(zip(scenario.slices, slices, strict=True)):
        part, generator = users[own["first_user"] : own["stop_user"]], episode.generator(f"users/{name}")
        part["slice"], part["key"] = number, generator.integers(2**63, size=len(part))
        words, bits = np.divmod(np.arange(len(part), dtype=np.uint64), 64)
        part["word"], part["bit"], part["measured_slot"] = words + int(own["first_word"]), 1 << bits, -1
        part["track_start"] = generator.uniform(0, TRACK_SAMPLES, len(part))
        part["sinr_db"] = scenario.cell.mean_sinr_db(len(part), generator)
        part["snr"] = from_db(part["sinr_db"])
        part["margin_db"] = backoff_db(own["error_target"]) + _STALE_CQI_MARGIN_DB * (own["error_target"] < 0.01)
    return users
