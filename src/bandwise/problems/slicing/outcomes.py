"""What an episode came to. With many cells, rates and shares are those of the average cell."""

import dataclasses

import numpy as np

from bandwise.contract.outcome import Columns, Histogram, Outcome, Tally
from bandwise.core.arrays import Array, Floats
from bandwise.phy.geometry import as_positions
from bandwise.problems.slicing.engine.network import RunningNetwork
from bandwise.problems.slicing.engine.recording import ue_table
from bandwise.problems.slicing.ledger import Ledger
from bandwise.problems.slicing.reports import FAILED, FIELDS, GRANTED, MISSED, NEEDED
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.scoring import judged_counts
from bandwise.ran.counters import COUNTS
from bandwise.ran.delays import BIN_ENDS

HOURS = 24
_BINS_PER_OCTAVE, _BINS_PER_DB = 64, 20
_MOST_MAPPED_UES = 3000
_DROPPED, _RATED, _SLOW, _USED = map(COUNTS.index, ("dropped", "rated_ues", "slow_ues", "used_prbs"))
_DELIVERED, _DELAY = COUNTS.index("delivered"), COUNTS.index("delay_slots")
_DRAWN = {"needed": NEEDED, "granted": GRANTED, "failed": FAILED, "missed": MISSED}


def outcome_of(ledger: Ledger, network: RunningNetwork) -> Outcome:
    """The metrics so far, overall and for each slice."""
    scenario, steps, window, cells = network.scenario, ledger.steps, network.window, network.cells
    totals = {"utility": ledger.utility, "reward": ledger.reward, "spectral_efficiency": ledger.efficiency}
    tallies = {
        "sla_miss": Tally(sum(ledger.violations), sum(ledger.judged)),
        **{name: Tally(total, steps) for name, total in totals.items()},
    }
    counts, delays = ledger.counts.sum(axis=0), np.sum([each.delays for each in cells], axis=0)
    promised = counts[: len(scenario.slices)]
    offered = counts.reshape(-1, *promised.shape).sum(axis=0)
    in_sla = promised[[each.flood == 1 for each in scenario.slices.values()]].sum(axis=0)
    in_sla[[_RATED, _SLOW]] = 0
    # A late or lost packet counts as one slot past its deadline, which is the least that its delay can be.
    late_slots = cells[0].cell.slices["deadline_slots"] + 1
    fixed_s = np.array([scenario.timing(each).fixed_delay_s for each in scenario.slices.values()])
    delivered_s = offered[:, _DELAY] * scenario.cell.tti_s + offered[:, _DELIVERED] * fixed_s
    delays_s = np.column_stack([delivered_s, offered[:, _DROPPED] * (late_slots * scenario.cell.tti_s + fixed_s)])
    tallies |= _tallies(scenario, steps, offered.sum(axis=0), in_sla, scenario.ue_count, delays_s.sum(axis=0))
    if network.sending.all():  # two carriers
        tallies["block_use"] = Tally(tallies["block_use"][0], 2 * tallies["block_use"][1])
    if len(cells) > 1:
        tallies["handovers"] = Tally(network.handovers, steps * scenario.ue_count * scenario.step_s)
    by_ue = np.concatenate([each.by_ue for each in cells], axis=1)
    by_ue[2] /= max(steps / len(cells), 1)
    of_ues, histograms = _ue_results(scenario, by_ue, network.drop.slices, steps > 0)
    tallies |= of_ues
    for number, (name, each) in enumerate(scenario.slices.items()):
        own = _tallies(scenario, steps, offered[number], promised[number], each.users, delays_s[number])
        tallies[f"sla_miss.{name}"] = Tally(ledger.slice_violations[number], steps - ledger.slice_idle[number])
        tallies[f"quota.{name}"] = Tally(ledger.quotas[number], steps)
        tallies |= {f"{metric}.{name}": tally for metric, tally in own.items()}
        if each.full_buffer:
            continue
        slots = np.append(np.minimum(BIN_ENDS[: delays.shape[1]], late_slots[number] - 1), late_slots[number])
        packets = np.append(delays[number], offered[number, _DROPPED])
        histograms[f"delay_s.{name}"] = Histogram(
            slots[packets > 0] * scenario.cell.tti_s + fixed_s[number], packets[packets > 0]
        )
    timeline, sums = _mapped(ledger, network, by_ue[2]) if len(cells) > 1 else _timed(ledger, network)
    outcome = Outcome(tallies, histograms, timeline, window.block, window.weight, sums)
    if recorder := cells[0].recorder:
        return dataclasses.replace(outcome, tables=_tables(network, steps // len(cells)), labels=recorder.labels())
    return outcome


def _tallies(
    scenario: SlicingScenario, steps: int, offered: Floats, promised: Floats, ues: int, delays_s: Floats
) -> dict[str, Tally]:
    count, (broken, due) = dict(zip(COUNTS, offered.tolist(), strict=True)), judged_counts(promised.tolist())
    failed, packets = count["too_slow"] + count["dropped"], count["delivered"] + count["dropped"]
    seconds = steps * scenario.step_s
    return {
        "qoe": Tally(due - broken, due),
        "loss": Tally(failed, packets),
        **({"promised_loss": Tally(broken, due)} if scenario.exempts else {}),
        "throughput_bps": Tally(count["received_bits"], seconds),
        "goodput_bps": Tally(count["delivered_bits"], seconds),
        "delay_s": Tally(delays_s[0], count["delivered"]),
        "offered_delay_s": Tally(float(delays_s.sum()), packets),
        "block_use": Tally(count["used_prbs"], steps * scenario.step_slots * scenario.cell.total_prbs),
        "block_error": Tally(count["errors"], count["first_transmissions"]),
        "out_of_coverage": Tally(count["uncovered"], steps * ues),
    }


def _ue_results(
    scenario: SlicingScenario, by_ue: Floats, slices: Array, scored: bool
) -> tuple[dict[str, Tally], dict[str, Histogram]]:
    """A UE's throughput is the bits that it received over the time in which it had data waiting, if it ever had."""
    bits, slots, sinr_db, arrived, failed = by_ue
    rates_bps = bits / np.maximum(slots * scenario.cell.tti_s, 1e-12)
    with np.errstate(divide="ignore"):
        binned_bps = np.exp2(np.rint(np.log2(rates_bps) * _BINS_PER_OCTAVE) / _BINS_PER_OCTAVE)
    allowed = np.array([1 - each.target if each.has_deadline else np.nan for each in scenario.slices.values()])[slices]
    judged, binned_db = (arrived > 0) & (allowed >= 0), np.rint(sinr_db * _BINS_PER_DB) / _BINS_PER_DB
    satisfied, active = judged & (failed <= allowed * arrived + 1e-9), slots > 0
    parts = {f".{name}": slices == number for number, name in enumerate(scenario.slices)}
    tallies, histograms = {}, {}
    for part, ues in {"": np.full(len(slices), scored), **parts}.items():
        own, own_db = rates_bps[served := ues & active], np.sort(binned_db[ues & scored])
        total, squares = float(own.sum()), float(own @ own)
        tallies[f"ue_throughput_bps{part}"] = Tally(total, len(own))
        tallies[f"jain{part}"] = Tally(total**2 / (len(own) * squares), 1) if squares else Tally(0, 0)
        tallies[f"satisfied_ues{part}"] = Tally(int((satisfied & ues).sum()), int((judged & ues).sum()))
        histograms[f"ue_throughput_bps{part}"] = Histogram(np.sort(binned_bps[served]), np.ones(len(own)))
        histograms[f"sinr_db{part}"] = Histogram(own_db, np.ones(len(own_db)))
    return tallies, histograms


def _timed(ledger: Ledger, network: RunningNetwork) -> tuple[Columns, Columns]:
    """One cell's timeline, and its sums by hour."""
    reports = np.array(ledger.reports, np.float32).reshape(-1, len(network.scenario.slices), len(FIELDS))
    timeline: Columns = {name: reports[..., field] for name, field in _DRAWN.items()}
    if not network.window.timetable.timed:
        return timeline, {}
    timeline["time_of_day_s"] = network.window.times_of_day_s(np.arange(len(reports) + 1.0))
    return timeline, _by_hour(timeline)


def _mapped(ledger: Ledger, network: RunningNetwork, sinr_db: Floats) -> tuple[Columns, Columns]:
    """For the map: where cells and some UEs are, and each cell's sums."""
    scenario, layout, cells = network.scenario, network.scenario.layout, len(network.cells)
    shown = slice(None, None, -(-len(sinr_db) // _MOST_MAPPED_UES))
    places = {
        "ue_m": as_positions(network.drop.attached.points_m[shown]).astype(np.float32),
        "ue_sinr_db": sinr_db[shown].astype(np.float32),
        "ue_cell": network.drop.attached.cells[shown],
        "cell_m": as_positions(layout.points_m[:cells]),
        "cell_bearing_deg": layout.bearings_deg[:cells],
    }
    sending = network.sending.sum(axis=0).mean()
    prbs = ledger.steps / cells * scenario.step_slots * sending * scenario.cell.total_prbs
    used = [ledger.counts[..., _USED].sum(axis=1), np.full(cells, prbs)]
    return places, {"cell_load": np.array(used), "cell_missed": np.array([ledger.violations, ledger.judged], float)}


def _tables(network: RunningNetwork, steps: int) -> dict[str, Columns]:
    """With many cells, each row has its cell, from 1. A UE's is the last that served it, and it has its place too."""
    parts, drop, tables = [each.recorder.tables() for each in network.cells if each.recorder], network.drop, {}
    for name, columns in parts[0].items():
        cells = np.arange(len(parts), dtype=np.uint16).repeat([len(each[name]["slice"]) for each in parts])
        tables[name] = {"cell": cells + 1} | {
            key: np.concatenate([each[name][key] for each in parts]) for key in columns
        }
    order, by_ue = drop.numbers.argsort(), np.concatenate([each.by_ue for each in network.cells], axis=1)
    whose = {"cell": drop.attached.cells[order].astype(np.uint16) + 1, "slice": drop.slices[order].astype(np.uint16)}
    tables["ues"] = whose | ue_table(network.scenario, tables, by_ue[:, order], steps)
    if len(parts) == 1:
        return {name: {key: each for key, each in columns.items() if key != "cell"} for name, columns in tables.items()}
    tables["ues"]["east_m"], tables["ues"]["north_m"] = as_positions(drop.attached.points_m[order]).T
    return tables


def _by_hour(timeline: dict[str, Array]) -> dict[str, Array]:
    """The timeline's steps [hour] and its sums [hour, slice], by hour of the day."""
    in_hour = (timeline["time_of_day_s"][:-1] // 3600 == np.arange(HOURS)[:, None]).astype(np.float64)
    sums = {f"hourly_{name}": in_hour @ timeline[name] for name in ("needed", "granted", "missed")}
    return sums | {"hourly_steps": in_hour.sum(axis=1)}
