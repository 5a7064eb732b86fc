"""The likely reason why a slice fails."""

import math
from collections.abc import Mapping

from bandwise.problems.slicing.radios import NrCell
from bandwise.problems.slicing.scenario import SlicingScenario


def likely_cause(scenario: SlicingScenario, name: str, means: Mapping[str, float]) -> str:
    """See `Problem.explain`."""
    cell, each = scenario.cell, scenario.slices[name]
    metrics = "block_error", "out_of_coverage", "qoe", "delay_s"
    errors, uncovered, qoe, delay_s = (means.get(f"{metric}.{name}", math.nan) for metric in metrics)
    failed, timing = 1 - qoe, scenario.timing(each)
    if not each.has_deadline:
        return "the other slices leave it too few PRBs for its min_rate, or its weakest UEs cannot reach that"
    if (uncovered - 1 + each.coverage) / each.coverage > failed / 3:
        return (
            f"coverage is poor. {100 * uncovered:.3g}% of its UEs are out of reach, and their packets are lost. "
            "More PRBs do not help; improve the radio, or lower the slice's coverage"
        )
    if isinstance(cell, NrCell):
        if timing.longest_unloaded_slots > timing.deadline_slots:
            return f"even alone in the cell, a packet can take {timing.longest_unloaded_text()}"
        if timing.transmissions == each.repetitions and errors > failed / 3:
            return (
                "its deadline is shorter than a retransmission, so every decoding error loses packets "
                f"(the BLER is {100 * errors:.2g}%, and its target allows {100 * (1 - each.target):.2g}% of packets)"
            )
        tries = min(math.ceil(timing.deadline_slots / timing.frame.round_trips_slots[1]), cell.harq_tries)
        if errors**tries > failed / 3:
            return "its deadline leaves time for too few retransmissions. Lower its block_error_target"
        waiting = min(each.users, each.load[0] * scenario.traffic_scale * cell.tti_s * timing.deadline_slots)
        if each.grant == "dynamic" and waiting > cell.grants * timing.deadline_slots / 2:
            return f"more of its UEs wait than {cell.grants} grants a slot can serve in time (cell.grants_per_slot)"
    if each.min_rate_bps and delay_s < each.deadline_s / 4:
        return "its packets are in time, but slower than its min_rate"
    if each.max_share < 1:
        return f"max_share holds it to {each.max_share:.0%} of the cell"
    cause = "its peaks of traffic, or its weakest UEs' packets, need more PRBs within the deadline than it gets"
    if not (each.uplink or each.mini_slots):
        return cause
    return (
        f"{cause}. Alone, a packet takes up to {timing.longest_unloaded_text()}. That leaves "
        f"{1e3 * (timing.deadline_slots - timing.longest_unloaded_slots) * cell.tti_s:.3g} ms for the queue, and for "
        f"retransmissions of {1e3 * timing.frame.round_trips_slots[1] * cell.tti_s:.3g} ms each"
    )
