"""From a scenario and an episode to a cell at time zero."""

import functools
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bandwise.contract.actions import apportion
from bandwise.core.arrays import Array, Floats, Ints, Records
from bandwise.core.episodes import Split
from bandwise.core.settings import derived
from bandwise.phy.fading import SAMPLES_PER_CYCLE
from bandwise.phy.pathloss import LIGHT_MPS, from_db
from bandwise.problems.slicing.engine.links import SteadyLink, nr_link
from bandwise.problems.slicing.engine.offering import Offer, follow_logs, offer_of
from bandwise.problems.slicing.engine.shannon import ShannonLink
from bandwise.problems.slicing.link_budget import prb_rate_bps, reception_of
from bandwise.problems.slicing.quotas import quota_ratios
from bandwise.problems.slicing.radios import NrCell, PaperCell
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.ran.counters import COUNTER, FATE
from bandwise.ran.delays import BIN_ENDS
from bandwise.ran.grants import GRANT
from bandwise.ran.harq import PROCESS
from bandwise.ran.hook import SCHEDULER, VIEW, Compiled
from bandwise.ran.inter_slice import BORROWING, ISOLATED, LENDING
from bandwise.ran.interference import loud_share
from bandwise.ran.link_adaptation import SINRS_DB
from bandwise.ran.queues import NEVER, PACKET
from bandwise.ran.schedulers import earliest_deadline, find_scheduler, round_robin
from bandwise.ran.state import GNB, SLICE, UE, Cell, Link
from bandwise.ran.subbands import BAND
from bandwise.traffic.windows import Window

_LEAST_LOSS = 1e-9
_LOGGED_SINR_DB = 14.0  # a log's SINR moves, so its UEs start with the OLLA offset of a middling link
_CQIS = 16
_PATIENT_SLOTS = 100


class Blueprint(NamedTuple):
    """What all the episodes of a scenario start from. Episodes are short, so it is worked out once."""

    scenario: SlicingScenario
    offer: Offer
    gnb: Records
    frame: Records
    slices: Records
    ues: Records
    """Those of a cell with the usual number in each slice."""
    schedulers: tuple[Compiled, ...]
    """Each slice's, and last that of a pool of all."""
    share_prbs: Ints
    quota_prbs: Ints | None
    """PRBs by [(dedicated, minimum, maximum), share, slice], where there are quotas."""
    rule: int
    """See `ran.inter_slice`."""
    branches: list[int]
    """The diversity of each fading track."""
    prb_rates_bps: list[Floats]
    """With many cells, for each slice: about what a PRB carries at each of `SINRS_DB`."""
    links: dict[Split, SteadyLink]
    """Filled as they are needed."""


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
    branches, rates_bps = _set_links(scenario, scenario.cell, slices) if isinstance(scenario.cell, NrCell) else ([], [])
    gnb, frame = _gnb(scenario, slices), scenario.cell.frame.slots()
    ues = _lay_out(slices, np.array([each.users for each in scenario.slices.values()]))
    rule = LENDING if scenario.lends else BORROWING if scenario.borrowing else ISOLATED
    pooled = (*schedulers, Compiled.of(earliest_deadline))
    quotas_and_rule = scenario.share_prbs, quota_prbs, rule
    return Blueprint(scenario, offer, gnb, frame, slices, ues, pooled, *quotas_and_rule, branches, rates_bps, {})


def build_cell(
    blueprint: Blueprint, window: Window, steps: int, number: int, counts: Ints, placed: Mapping[str, Array]
) -> Cell:
    """A cell with empty queues. It has `counts` UEs in each slice, and `placed` has some of their fields."""
    scenario, slices = blueprint.scenario, blueprint.slices.copy()
    usual = counts.tolist() == [each.users for each in scenario.slices.values()]
    ues = blueprint.ues.copy() if usual else _lay_out(slices, counts)
    words, count, subbands = slices["stop_word"][-1], len(slices), getattr(scenario.cell, "subband_count", 1)
    for field, values in placed.items():
        ues[field] = values
    ues["sinr"], ues["coming_db"] = from_db(ues["sinr_db"]), ues["sinr_db"]
    link = _link(blueprint, window, steps, number, slices, ues)
    processes = np.zeros((len(ues), blueprint.frame["harq_slots"].max()), PROCESS)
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
        average_kept=_average_kept(scenario.cell.average_slots),
        ues=ues,
        opening_ues=ues.copy(),
        processes=processes,
        opening_processes=processes.copy(),
        packets=np.array([(NEVER, 0)], PACKET),
        calendar=np.zeros((scenario.step_slots, words), np.uint64),
        backlogged=np.zeros(words, np.uint64),
        waiting=np.zeros(len(ues), np.uint32),
        demands=np.zeros(max(len(ues), count), np.int64),
        priorities=np.zeros(max(len(ues), _CQIS)),
        seen=np.zeros(1, VIEW),
        grants=np.zeros(len(ues) + 1, GRANT),
        bands=np.zeros((len(ues) + 1, subbands * (subbands > 1)), BAND),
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


def _link(blueprint: Blueprint, window: Window, steps: int, number: int, slices: Records, ues: Records) -> Link:
    """The scenario's kind of link, with each UE set up for it."""
    scenario, cell, split = blueprint.scenario, blueprint.scenario.cell, window.episode.split
    if isinstance(cell, PaperCell):
        return ShannonLink(np.float32(cell.rate_gain * cell.block_hz * cell.slot_s))
    if split not in blueprint.links:
        blueprint.links[split] = nr_link(cell, blueprint.slices, blueprint.branches, split)
    link, offsets_db = blueprint.links[split]
    parts, loud_db = slices[["first_ue", "stop_ue", "gain_db", "bler_target"]].tolist(), ues["bursts"][:, 1]
    for (first, stop, gain_db, target), each, own_db in zip(parts, scenario.slices.values(), offsets_db, strict=True):
        sinr_db = _LOGGED_SINR_DB if each.channel else ues["sinr_db"][first:stop] + gain_db
        ues["olla_db"][first:stop] = np.interp(sinr_db, SINRS_DB, own_db) - loud_share(target) * loud_db[first:stop]
    return link._replace(log_db=follow_logs(scenario, blueprint.offer, window, steps, number, slices, ues))


def _set_links(scenario: SlicingScenario, cell: NrCell, slices: Records) -> tuple[list[int], list[Floats]]:
    """Fill in what the NR link needs of each slice. Returns the last two tables of a `Blueprint`."""
    own = scenario.slices.values()
    receptions = [reception_of(cell, each.channel, each.packet_bits) for each in own]
    branches, slices["track"] = np.unique([each.branches for each in receptions], return_inverse=True)
    _, slices["gain_db"], slices["coverage_db"] = zip(*receptions, strict=True)
    doppler_hz = np.array([each.speed_mps for each in own]) * cell.carrier_hz / LIGHT_MPS
    slices["track_speed"] = doppler_hz * cell.slot_s * SAMPLES_PER_CYCLE
    # Shares of the grants must not follow traffic, or one slice's growth would cost another. Urgent packets cannot
    # wait to be sent together, so they need more.
    wanted = np.minimum(slices["deadline_slots"], _PATIENT_SLOTS) ** -0.25
    ones = np.ones(len(own), np.int64)
    slices["grants"] = apportion(wanted, max(cell.grants, len(own)), ones, cell.grants * ones)
    rates_bps = [
        prb_rate_bps(cell, reception._replace(coverage_db=-math.inf), float(target), SINRS_DB)
        for reception, target in zip(receptions, slices["bler_target"], strict=True)
        if scenario.cell_count > 1
    ]
    return branches.tolist(), rates_bps


def _gnb(scenario: SlicingScenario, slices: Records) -> Records:
    cell, gnb = scenario.cell, np.zeros(1, GNB)
    by_urgency = np.argsort(slices["deadline_slots"], kind="stable")
    gnb["slots"], gnb["prbs"], gnb["slot_s"] = scenario.step_slots, cell.total_prbs, cell.slot_s
    gnb["average_weight"] = 1 / cell.average_slots
    gnb["borrower"], gnb["lender"], gnb["lender_floor"] = by_urgency[0], by_urgency[-1], scenario.borrowing_floor
    if isinstance(cell, NrCell):
        gnb["cqi_period_slots"], gnb["subband_cqi"] = cell.cqi_period_slots, cell.subband_cqi
        gnb["finishes_late"], gnb["exact_demands"], gnb["coupled"] = (
            True,
            cell.subband_count == 1,
            scenario.cell_count > 1,
        )
        gnb["grants"], gnb["lends_grants"] = cell.grants, scenario.lends
        gnb["sure_grants"] = slices["grants"].min()
    else:
        gnb["cqi_period_slots"], gnb["sure_grants"], slices["coverage_db"] = 1, scenario.ue_count, -math.inf
    return gnb


@functools.lru_cache(8)
def _average_kept(slots: int) -> Floats:
    return np.exp(-np.arange(1024) / slots)


def _slices(scenario: SlicingScenario) -> Records:
    slices = np.zeros(len(scenario.slices), SLICE)
    for own, each in zip(slices, scenario.slices.values(), strict=True):
        own["full_buffer"], own["target"] = each.full_buffer, each.target
        own["deadline_slots"] = scenario.deadline_slots(each)
        if each.has_deadline:
            own["urgency_per_slot"] = -math.log(max(1 - each.target, _LEAST_LOSS)) / own["deadline_slots"]
        own["min_bits_per_slot" if each.has_deadline else "min_ue_bits_per_slot"] = (
            each.min_rate_bps * scenario.cell.slot_s
        )
        own["most_transmissions"], own["bler_target"] = scenario.transmissions(each), scenario.bler_target(each)
    precedence = np.array([each.precedence for each in scenario.slices.values()])
    slices["priority_class"] = (precedence > precedence[:, None]).sum(axis=1)
    slices["equals"], slices["nth_in_priority"] = (
        (precedence == precedence[:, None]).sum(axis=1),
        np.argsort(-precedence, kind="stable"),
    )
    slices["max_prbs"] = scenario.share_prbs[scenario.caps]
    return slices


def _lay_out(slices: Records, counts: Ints) -> Records:
    """Give each slice its UEs, and return them."""
    words = -(-counts // 64)
    slices["stop_ue"], slices["stop_word"] = counts.cumsum(), words.cumsum()
    slices["first_ue"], slices["first_word"] = slices["stop_ue"] - counts, slices["stop_word"] - words
    ues = np.zeros(counts.sum(), UE)
    ues["slice"] = owners = np.arange(len(slices)).repeat(counts)
    word, bit = np.divmod(np.arange(len(ues)) - slices["first_ue"][owners], 64)
    ues["word"], ues["bit"] = word + slices["first_word"][owners], 1 << bit.astype(np.uint64)
    ues["cqi_slot"], ues["subband_cqi_slot"], ues["average_bits"] = -1, -1, 1.0
    return ues
