"""What a reader must know beside every slicing result."""

from bandwise.problems.slicing.engine.building import blueprint_of
from bandwise.problems.slicing.scenario import SlicingScenario


def notes_on(scenario: SlicingScenario) -> list[str]:
    """What the SLA leaves out, where each rate came from, and how the clock ran."""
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
    return floods + rates + exemptions + offer.timetable.notes()
