"""What a reader must know beside every slicing result."""

from bandwise.problems.slicing.engine.building import blueprint_of
from bandwise.problems.slicing.scenario import SlicingScenario


def notes_on(scenario: SlicingScenario) -> list[str]:
    """The locations that the SLA leaves out, where each rate came from, and how the clock ran."""
    offer = blueprint_of(scenario).offer
    exemptions = [
        f"The SLA of {name} is promised to {100 * each.coverage:g}% of locations, those with a mean SINR of "
        f"{least_db:.1f} dB or more. Its SLA violations and QoE leave the other UEs out; its loss counts them."
        for (name, each), least_db in zip(scenario.slices.items(), offer.promised_db, strict=True)
        if each.coverage < 1
    ]
    return exemptions + offer.timetable.notes()
