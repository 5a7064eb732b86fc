"""What a reader must know beside every slicing result."""

from bandwise.phy.pathloss import FACTORIES
from bandwise.problems.slicing.engine.building import blueprint_of
from bandwise.problems.slicing.radios import NrCell
from bandwise.problems.slicing.scenario import SlicingScenario

_MOST_ELEMENTS = 144  # 168 less the standard's overhead of 14%


def notes_on(scenario: SlicingScenario) -> list[str]:
    """Which radio it was, what the SLA leaves out, where each rate came from, and how the clock ran."""
    offer = blueprint_of(scenario).offer
    exemptions = [
        f"The SLA of {name} is promised to {100 * each.coverage:g}% of locations, those with a mean SINR of "
        f"{least_db:.1f} dB or more. Its SLA violations and QoE leave the other UEs out; its loss counts them."
        for (name, each), least_db in zip(scenario.slices.items(), offer.promised_db, strict=True)
        if each.coverage < 1 and each.has_deadline
    ]
    rates = [
        f"The guaranteed rate of {name} is a floor of {prbs} PRBs, which carry it for 95% of placements of its UEs."
        for (name, each), prbs in zip(scenario.slices.items(), scenario.share_prbs[scenario.shares.least], strict=True)
        if each.guaranteed_rate_bps
    ]
    floods = [
        f"{name} offers {each.flood:g} times its traffic in the test, so the overall SLA leaves it out."
        for name, each in scenario.slices.items()
        if each.flood > 1
    ]
    return _radio(scenario) + _stack(scenario) + floods + rates + exemptions + offer.timetable.notes()


def _radio(scenario: SlicingScenario) -> list[str]:
    cell = scenario.cell
    if not isinstance(cell, NrCell):
        return []
    usual, notes = cell.usual, []
    if not all(each.channel for each in scenario.slices.values()):
        sites = "your sites" if cell.sites else f"sites {usual.site_distance_m:g} m apart"
        place = f"{cell.environment}, with {sites}"
        place += f" and {usual.indoor_share:.0%} of UEs indoors" * (usual.law not in FACTORIES)
        load = f"use {cell.neighbour_load:.0%} of their PRBs" if scenario.cell_count == 1 else "interfere by their load"
        notes.append(
            f"The radio is {'from your gains' if cell.gains else place}. Neighbours {load}. "
            f"UEs have {cell.antennas} {'antennas' if cell.antennas > 1 else 'antenna'}, and layers = {cell.layers}."
        )
    if cell.elements > _MOST_ELEMENTS:
        notes.append(f"With cell.elements over {_MOST_ELEMENTS}, peak rates pass the ceiling of TS 38.306.")
    return notes


def _stack(scenario: SlicingScenario) -> list[str]:
    notes = [
        f"With so few UEs, a minimum between 0 and its maximum often caps {name}. Fitted policies also tried none."
        if not each.has_floor or each.min_share == 0
        else f"With so few UEs, the floor of {name} often caps it. Set min_share = 0 to let policies try none."
        for name, each in scenario.slices.items()
        if scenario.capped_by_minimum(each)
    ]
    return ["srsRAN knows no deadlines, so proportional fair stands in for earliest-deadline."] * (
        scenario.takes_turns and any(each.scheduler == "earliest-deadline" for each in scenario.slices.values())
    ) + notes
