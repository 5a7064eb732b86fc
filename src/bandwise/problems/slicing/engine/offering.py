"""What one episode offers the cell, whatever is decided: each slice's load and measured channel, step by step."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Floats, Ints, Records
from bandwise.core.episodes import Episode
from bandwise.problems.slicing.engine.dropping import sample_locations
from bandwise.problems.slicing.link_budget import logged_sinr_db
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.traffic.arrivals import SOURCE, Law
from bandwise.traffic.sources import Sources
from bandwise.traffic.windows import Load, Timetable, Window

_LOCATIONS = 20_000


class Offer(NamedTuple):
    """What all the episodes of a scenario share."""

    sources: list[Sources]  # [slice]
    packets_per_step: float
    timetable: Timetable
    pieces: list[int]  # [slice]: parts of a step with a load of their own, where a profile's rows are shorter
    log_db: Floats  # the loops of all channel logs, as SINR
    loop_rows_s: dict[int, float]
    loops: dict[int, list[range]]  # by slice, its rows in `log_db`: for training, then for each held-out period
    promised_db: list[float]  # [slice]: the least mean SINR to which the SLA is promised


def offer_of(scenario: SlicingScenario) -> Offer:
    """Read a scenario's files, and put them on one clock."""
    slices = list(scenario.slices.values())
    sources = [Sources(each.offered, each.users, scenario.cell.tti_s) for each in slices]
    loads = [Load(name, each.profile, each.load[1]) for name, each in scenario.slices.items()]
    logs = [each.channel for each in slices]
    timetable = Timetable(scenario, scenario.step_s, scenario.evaluation.episodes, loads, logs)
    rows_s = [timetable.profiles[at].curve.row_s if at in timetable.profiles else math.inf for at in range(len(slices))]
    pieces = [min(max(round(timetable.step_s / row_s), 1), scenario.step_slots) for row_s in rows_s]
    rows: list[Floats] = [np.zeros(0, np.float32)]
    loops: dict[int, list[range]] = {}
    for number, log in enumerate(logs):
        if log and number not in timetable.logs:
            for values in (log.loops().training, *log.loops().held_out):
                first = sum(map(len, rows))
                loops.setdefault(number, []).append(range(first, first + len(values)))
                rows.append(logged_sinr_db(log, values))
    loop_rows_s = {number: log.loops().row_s for number, log in enumerate(logs) if log}
    promised_db = [_promised_db(scenario, name) for name in scenario.slices]
    return Offer(
        sources, scenario.packets_per_step, timetable, pieces, np.concatenate(rows), loop_rows_s, loops, promised_db
    )


def _promised_db(scenario: SlicingScenario, name: str) -> float:
    """The mean SINR that a slice's `coverage` of all locations reach. A log's locations are its steps."""
    each = scenario.slices[name]
    if each.best_effort:
        return math.inf
    if each.coverage == 1:
        return -math.inf
    if each.channel:
        curve = each.channel.read()
        rows = min(max(round(scenario.step_s / curve.row_s), 1), len(curve.values))
        sinr_db = logged_sinr_db(each.channel, curve.values[: len(curve.values) // rows * rows])
        sinr_db = sinr_db.reshape(-1, rows).mean(axis=1)
    else:
        sinr_db = sample_locations(scenario, _LOCATIONS, scenario.cell.neighbour_load, each.uplink).sinr_db
    return float(np.quantile(sinr_db, 1 - each.coverage, method="lower")) - 1e-3


def stream_of(kind: str, name: str, cell: int) -> str:
    """The name of a slice's random stream in one cell."""
    return f"{kind}{cell or ''}/{name}"


def start_sources(offer: Offer, names: Iterable[str], episode: Episode, counts: Ints) -> tuple[Records, list[Law]]:
    """The traffic of UEs with the `counts` [cell, slice] at the start of an episode, and each slice's law."""
    sources, laws = np.zeros(counts.sum(), SOURCE), []
    parts = np.split(sources, counts.cumsum()[:-1])
    for number, (own, name) in enumerate(zip(offer.sources, names, strict=True)):
        for cell, part in enumerate(parts[number :: counts.shape[1]]):
            law = own.start(part, episode, stream_of("traffic", name, cell))
        laws.append(law)
    return sources, laws


def load_scales(scenario: SlicingScenario, window: Window, steps: int) -> Floats:
    """What multiplies each slice's mean rate [step, slice], from the step before the window to its end."""
    columns = [window.scales(number, -1, steps + 1, f"profile/{name}") for number, name in enumerate(scenario.slices)]
    return np.stack(columns, axis=1)


def follow_logs(
    scenario: SlicingScenario, offer: Offer, window: Window, steps: int, cell: int, slices: Records, ues: Records
) -> Floats:
    """Point each slice that has a channel log at its rows, and each of its UEs at its first. Returns all the rows."""
    episode, log_db, slots = window.episode, offer.log_db, scenario.step_slots
    for number, (name, each) in enumerate(scenario.slices.items()):
        own = slices[number]
        if not each.channel:
            continue
        if placed := offer.timetable.logs.get(number):
            # All the UEs hear the row of the clock's time. The rows begin with the steps that are not scored.
            lead, per_step = (
                1 + scenario.settling_steps,
                min(math.ceil(window.timetable.step_s / placed.curve.row_s), slots),
            )
            values = window.means(placed, np.arange(-lead * per_step, steps * per_step) / per_step, 1 / per_step)
            rows, own["log_speed"] = range(len(log_db), len(log_db) + len(values)), per_step / slots
            log_db = np.concatenate([log_db, logged_sinr_db(each.channel, values)])
        else:
            training, *held_out = offer.loops[number]
            rows = held_out[episode.number % len(held_out)] if episode.split == "test" else training
            own["log_speed"] = scenario.cell.tti_s / offer.loop_rows_s[number]
            starts = episode.generator(stream_of("channel", name, cell)).integers(
                len(rows), size=own["stop_ue"] - own["first_ue"]
            )
            ues["log_start"][own["first_ue"] : own["stop_ue"]] = starts
        own["log_first"], own["log_rows"] = rows.start, len(rows)
    return log_db
