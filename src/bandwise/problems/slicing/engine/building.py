"""From a scenario and an episode to a cell at time zero."""

import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bandwise.contract.actions import apportion
from bandwise.core.arrays import Array, Bools, Floats, Ints, Records
from bandwise.core.episodes import Split
from bandwise.core.settings import derived
from bandwise.phy.fading import SAMPLES_PER_CYCLE, TRACK_SAMPLES
from bandwise.phy.pathloss import LIGHT_MPS, from_db
from bandwise.problems.slicing.engine.handover import Travellers
from bandwise.problems.slicing.engine.links import SteadyLink, nr_link
from bandwise.problems.slicing.engine.offering import Offer, follow_logs, offer_of
from bandwise.problems.slicing.engine.shannon import ShannonLink
from bandwise.problems.slicing.link_budget import prb_rate_bps, reception_of
from bandwise.problems.slicing.quotas import quota_ratios
from bandwise.problems.slicing.radios import NrCell, PaperCell
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.timing import frame_of
from bandwise.ran.coordination import Coordination
from bandwise.ran.counters import COUNTER, FATE, UE_COUNTER
from bandwise.ran.delays import BIN_ENDS
from bandwise.ran.grants import GRANT
from bandwise.ran.harq import PROCESS
from bandwise.ran.hook import SCHEDULER, VIEW, Compiled
from bandwise.ran.interference import loud_share
from bandwise.ran.link_adaptation import SINRS_DB, most_offset_db
from bandwise.ran.nr_link import NrLink
from bandwise.ran.queues import NEVER, PACKET
from bandwise.ran.schedulers import earliest_deadline, find_scheduler, proportional_fair, round_robin
from bandwise.ran.state import (
    BORROWING,
    DYNAMIC,
    GNB,
    ISOLATED,
    LENDING,
    MOST_SUBBANDS,
    SLICE,
    THIRD,
    THIRDS,
    TURNS,
    UE,
    Cell,
    Link,
)
from bandwise.traffic.windows import Window

_LEAST_LOSS = 1e-9
_LOGGED_SINR_DB = 14.0  # a log's SINR moves, so its UEs start with the OLLA offset of a middling link
_PATIENT_SLOTS = 100
_SSB_S = 0.01


class Blueprint(NamedTuple):
    """What all the episodes of a scenario start from. Episodes are short, so it is worked out once."""

    scenario: SlicingScenario
    offer: Offer
    gnb: Records
    frame: Records
    sending: Bools
    """[direction, slot of the pattern]: where that direction has slices, and PRBs for them."""
    slices: Records
    ues: Records
    """Those of a cell with the usual number in each slice."""
    schedulers: tuple[Compiled, ...]
    """Each slice's, and last that of a pool of all."""
    seen: Records
    """With the weights of a fitted scheduler."""
    share_prbs: Ints
    quota_prbs: Ints | None
    """PRBs by [(dedicated, minimum, maximum), share, slice], where there are quotas."""
    rule: int
    """See `ran.inter_slice`."""
    branches: dict[bool, list[int]]
    """By `Slice.uplink`: the diversity of each fading track."""
    prb_rates_bps: list[Floats]
    """With many cells, for each slice: about what a PRB carries at each of `SINRS_DB`."""
    links: dict[tuple[Split, bool], SteadyLink]
    """Filled as they are needed."""
    coordination: Coordination | None = None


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
    functions = [find_scheduler(each.scheduler) for each in scenario.slices.values()]
    # srsRAN knows no deadlines.
    lacking = earliest_deadline if scenario.takes_turns else None
    schedulers = [Compiled.of(proportional_fair if each is lacking else each) for each in functions]
    branches, rates_bps = _set_links(scenario, scenario.cell, slices) if isinstance(scenario.cell, NrCell) else ({}, [])
    gnb, (frame, sending) = _gnb(scenario, slices), _lanes(scenario)
    ues = _lay_out(slices, np.array([each.users for each in scenario.slices.values()]), frame, len(sending[0]))
    rule = LENDING if scenario.lends else BORROWING if scenario.borrowing else ISOLATED
    pooled = (*schedulers, Compiled.of(earliest_deadline))
    return Blueprint(
        scenario,
        offer,
        gnb,
        frame,
        sending,
        slices,
        ues,
        pooled,
        np.zeros(1, VIEW),
        scenario.share_prbs,
        quota_prbs,
        TURNS if scenario.takes_turns else rule,
        branches,
        rates_bps,
        {},
    )


def build_cell(
    blueprint: Blueprint, window: Window, steps: int, number: int, counts: Ints, placed: Mapping[str, Array]
) -> tuple[Cell, NrLink | None]:
    """A cell with empty queues, and any uplink. `counts` are each slice's UEs, and `placed` some of their fields."""
    scenario, slices = blueprint.scenario, blueprint.slices.copy()
    usual = counts.tolist() == [each.users for each in scenario.slices.values()]
    ues = blueprint.ues.copy() if usual else _lay_out(slices, counts, blueprint.frame, len(blueprint.sending[0]))
    count = len(slices)
    for field, values in placed.items():
        ues[field] = values
    ues["sinr"], ues["coming_db"] = from_db(ues["sinr_db"]), ues["sinr_db"]
    link, uplink = _links(blueprint, window, steps, number, slices, ues)
    longest_slots = slices["deadline_slots"].max(initial=1, where=~slices["full_buffer"])
    gnb, schedulers = blueprint.gnb.copy(), scheduler_records(blueprint)
    gnb["reads"] = np.bitwise_or.reduce(schedulers["reads"])
    cell = Cell(
        gnb=gnb,
        frame=blueprint.frame,
        link=link,
        slices=slices,
        opening_slices=slices.copy(),
        schedulers=schedulers,
        average_kept=_average_kept(scenario.cell.average_slots * scenario.cell.frame.parts),
        packets=np.array([(NEVER, 0)], PACKET),
        seen=blueprint.seen.copy(),
        **_sized_by_ues(blueprint, slices, ues),
        counters=np.zeros(count * (1 + scenario.exempts), COUNTER),
        delays=np.zeros((count, np.searchsorted(BIN_ENDS, longest_slots) + 1), np.int64),
        fates=np.zeros(0, FATE),
        grant_log=np.zeros(0, GRANT),
    )
    return cell, uplink


def with_other_ues(blueprint: Blueprint, cell: Cell, travellers: Travellers) -> Cell:
    """A cell between two steps, with these UEs in place of its own."""
    counts = np.bincount(travellers.ues["slice"], minlength=len(cell.slices))
    places = _lay_out(cell.slices, counts, blueprint.frame, len(blueprint.sending[0]))
    travellers.ues[["word", "bit"]] = places[["word", "bit"]]
    travellers.shift(np.cumsum([0, *map(len, travellers.queues)])[:-1])
    arrays = _sized_by_ues(blueprint, cell.slices, travellers.ues) | {"processes": travellers.processes}
    return cell._replace(packets=np.concatenate([*travellers.queues, np.array([(NEVER, 0)], PACKET)]), **arrays)


def _sized_by_ues(blueprint: Blueprint, slices: Records, ues: Records) -> dict[str, Any]:
    """Those fields of a `Cell`."""
    scenario, count, words = blueprint.scenario, len(ues), slices["stop_word"][-1]
    subbands, processes = getattr(scenario.cell, "subband_count", 1), (count, blueprint.frame["harq_slots"].max() + 1)
    return {
        "ues": ues,
        "opening_ues": ues.copy(),
        "processes": np.zeros(processes, PROCESS),
        "opening_processes": np.zeros(processes, PROCESS),
        "calendar": np.zeros((scenario.step_slots, words), np.uint64),
        "backlogged": np.zeros(words, np.uint64),
        "waiting": np.zeros(count, np.uint32),
        "demands": np.zeros(max(count, len(slices)), np.int64),
        "priorities": np.zeros(count + 1),
        "grants": np.zeros(count + 1, GRANT),
        "held": np.zeros((count + 1) * (scenario.cell.frame.parts > 1), GRANT),
        "bands": np.zeros((count + 1, subbands * (subbands > 1)), np.int32),
        "ue_counters": np.zeros(count * scenario.measures_ues, UE_COUNTER),
        "thirds": np.zeros((count * bool(blueprint.coordination and blueprint.coordination.handicap), THIRDS), THIRD),
    }


def scheduler_records(blueprint: Blueprint) -> Records:
    """For `Cell.schedulers`."""
    scenario, records = blueprint.scenario, [each.record for each in blueprint.schedulers]
    for number, each in enumerate(blueprint.schedulers[:-1]):
        if isinstance(scenario.cell, PaperCell) and each.function is round_robin:
            records[number] = 0, 0, 0, True
    return np.array(records, SCHEDULER)


def _links(
    blueprint: Blueprint, window: Window, steps: int, number: int, slices: Records, ues: Records
) -> tuple[Link, NrLink | None]:
    """The scenario's kind of downlink and any uplink, with each UE set up for its own."""
    scenario, cell, split = blueprint.scenario, blueprint.scenario.cell, window.episode.split
    if isinstance(cell, PaperCell):
        return ShannonLink(np.float32(cell.rate_gain * cell.block_hz * cell.slot_s)), None
    log_db, links = follow_logs(scenario, blueprint.offer, window, steps, number, slices, ues), {}
    for uplink, branches in blueprint.branches.items():
        if (split, uplink) not in blueprint.links:
            own = blueprint.slices[blueprint.slices["lane"] >> 1 == uplink]
            blueprint.links[split, uplink] = nr_link(cell.in_direction(uplink), own, branches, split)
        links[uplink] = blueprint.links[split, uplink].link._replace(log_db=log_db)
    offsets_db = {uplink: iter(blueprint.links[split, uplink].offsets_db) for uplink in links}
    parts, loud_db = slices[["first_ue", "stop_ue", "gain_db", "bler_target"]].tolist(), ues["bursts"][:, 1]
    for (first, stop, gain_db, target), each in zip(parts, scenario.slices.values(), strict=True):
        sinr_db = _LOGGED_SINR_DB if each.channel else ues["sinr_db"][first:stop] + gain_db
        steady_db = np.interp(sinr_db, SINRS_DB, next(offsets_db[each.uplink]))
        ues["olla_db"][first:stop] = steady_db - loud_share(target) * loud_db[first:stop]
        ues["track_start"][first:stop] *= links[each.uplink].track_db.shape[1] // TRACK_SAMPLES
    return links.get(False) or links[True], links.get(True)


def _set_links(scenario: SlicingScenario, cell: NrCell, slices: Records) -> tuple[dict[bool, list[int]], list[Floats]]:
    """Fill in what the NR link needs of each slice. Returns `branches` and `prb_rates_bps` for a `Blueprint`."""
    own, branches = scenario.slices.values(), {}
    receptions = [reception_of(cell.in_direction(each.uplink), each.channel, each.packet_bits) for each in own]
    diversities, slices["gain_db"], slices["coverage_db"] = np.transpose(receptions)
    slices["coverage_db"] -= slices["repetition_db"]
    doppler_hz = np.array([each.speed_mps for each in own]) * cell.carrier_hz / LIGHT_MPS
    slices["track_speed"] = doppler_hz * cell.tti_s * SAMPLES_PER_CYCLE
    for uplink in {each.uplink for each in own}:
        chosen = slices["lane"] >> 1 == uplink
        found, slices["track"][chosen] = np.unique(diversities[chosen].astype(int), return_inverse=True)
        branches[uplink] = found.tolist()
    # Shares of the grants must not follow traffic, or one slice's growth would cost another. Urgent packets cannot
    # wait to be sent together, so they need more.
    wanted = np.minimum(slices["deadline_slots"], _PATIENT_SLOTS * cell.frame.parts) ** -0.25
    for lane in set(slices["lane"][slices["access"] == DYNAMIC]):
        ones = np.ones((chosen := (slices["lane"] == lane) & (slices["access"] == DYNAMIC)).sum(), np.int64)
        slices["grants"][chosen] = apportion(wanted[chosen], max(cell.grants, len(ones)), ones, cell.grants * ones)
    rates_bps = [
        prb_rate_bps(
            cell.in_direction(each.uplink), reception._replace(coverage_db=-math.inf), scenario.timing(each), SINRS_DB
        )
        for reception, each in zip(receptions, own, strict=True)
        if scenario.cell_count > 1
    ]
    return branches, rates_bps


def _lanes(scenario: SlicingScenario) -> tuple[Records, Bools]:
    """`frame` and `sending` for a `Blueprint`."""
    frames = [frame_of(scenario.cell, uplink, mini) for uplink in (False, True) for mini in (False, True)]
    used = [[any(each.uplink == uplink for each in scenario.slices.values())] for uplink in (False, True)]
    sending = [(each.slots()["symbols"][:: each.parts] > 0).repeat(each.parts) for each in frames[::2]]
    return np.concatenate([each.slots() for each in frames]), np.logical_and(sending, used)


def _gnb(scenario: SlicingScenario, slices: Records) -> Records:
    cell, gnb = scenario.cell, np.zeros(1, GNB)
    by_urgency = np.argsort(slices["deadline_slots"], kind="stable")
    gnb["slots"], gnb["prbs"], gnb["slot_s"] = scenario.step_slots, cell.total_prbs, cell.tti_s
    parts = cell.frame.parts
    gnb["parts"], gnb["pattern_slots"] = parts, len(cell.frame.slots())
    gnb["average_weight"] = 1 / (cell.average_slots * parts)
    gnb["borrower"], gnb["lender"], gnb["lender_floor"] = by_urgency[0], by_urgency[-1], scenario.borrowing_floor
    if isinstance(cell, NrCell):
        gnb["cqi_period_slots"], gnb["subband_cqi"] = cell.cqi_period_slots * parts, cell.subband_cqi
        bands = np.minimum(np.arange(MOST_SUBBANDS + 1), cell.subband_count)
        gnb["band_ends"], gnb["band_thirds"] = cell.total_prbs * bands // bands[-1], THIRDS * bands[:-1] // bands[-1]
        gnb["preempts"] = cell.preemption
        gnb["finishes_late"], gnb["exact_demands"] = True, cell.subband_count == 1
        gnb["coupled"] = scenario.cell_count > 1
        gnb["grants"], gnb["lends_grants"] = cell.grants, scenario.lends
        gnb["sure_grants"] = slices["grants"].min()
        gnb["cces"], gnb["ssb_slots"], gnb["ssb_prbs"] = (
            cell.cces,
            round(_SSB_S / cell.slot_s),
            20 + (cell.pattern == "D"),
        )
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
            each.min_rate_bps * scenario.cell.tti_s
        )
        timing = scenario.timing(each)
        own["most_transmissions"], own["bler_target"] = timing.transmissions, timing.bler_target
        own["harq_s"] = timing.frame.round_trips_slots[1] * scenario.cell.tti_s
        own["lane"], own["access"] = 2 * each.uplink + each.mini_slots, each.access
        own["repetitions"], own["repetition_db"] = each.repetitions, 10 * math.log10(each.repetitions)
        own["occasion_slots"], own["blind_bits"] = timing.occasion_slots, timing.blind_bits
        own["most_olla_db"], own["need_scale"] = most_offset_db(own["bler_target"]), timing.need_scale
    precedence = np.array([each.precedence for each in scenario.slices.values()])
    slices["priority_class"] = (precedence > precedence[:, None]).sum(axis=1)
    slices["equals"], slices["nth_in_priority"] = (
        (precedence == precedence[:, None]).sum(axis=1),
        np.argsort(-precedence, kind="stable"),
    )
    slices["max_prbs"] = scenario.share_prbs[scenario.caps]
    return slices


def _lay_out(slices: Records, counts: Ints, frame: Records, pattern_slots: int) -> Records:
    """Give each slice its UEs, and return them. Their occasions are spread evenly over the slots that can have one."""
    words = -(-counts // 64)
    slices["stop_ue"], slices["stop_word"] = counts.cumsum(), words.cumsum()
    slices["first_ue"], slices["first_word"] = slices["stop_ue"] - counts, slices["stop_word"] - words
    ues = np.zeros(counts.sum(), UE)
    ues["slice"] = owners = np.arange(len(slices)).repeat(counts)
    word, bit = np.divmod(np.arange(len(ues)) - slices["first_ue"][owners], 64)
    ues["word"], ues["bit"] = word + slices["first_word"][owners], 1 << bit.astype(np.uint64)
    ues["cqi_slot"], ues["subband_cqi_slot"], ues["average_bits"], ues["bler_odds"] = -1, -1, 1.0, 1.0
    for own, count in zip(slices[slices["lane"] > 1], counts[slices["lane"] > 1], strict=True):
        lane = frame["symbols"].reshape(-1, pattern_slots)[own["lane"]]
        slots = np.flatnonzero(np.resize(lane, max(own["occasion_slots"], pattern_slots)))
        ues["occasion"][own["first_ue"] : own["stop_ue"]] = slots[
            (2 * np.arange(count) + 1) * len(slots) // (2 * count)
        ]
    return ues
