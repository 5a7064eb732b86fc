"""A step's report as a controller gets it from the scenario's gNB stack."""

from bandwise.core.arrays import Floats
from bandwise.core.settings import derived
from bandwise.problems.slicing.engine.running import RunningCell
from bandwise.problems.slicing.reports import DELAY, THROUGHPUT_BITS, USED
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.stacks import STACKS, Carrier, by_slice, read_json, sent_as_json


@derived
def carrier_of(scenario: SlicingScenario) -> Carrier:
    """Of its downlink."""
    cell, elements = scenario.cell, scenario.cell.frame.slots()["elements"][:: scenario.cell.frame.parts]
    sending = elements > 0
    return Carrier(
        cell.total_prbs, cell.block_hz, scenario.step_s, float(sending.mean()), float(elements[sending].mean())
    )


def as_reported(running: RunningCell) -> Floats:
    """`running.report`, with what the stack's reports make of the downlink slices' measurements."""
    scenario, cell = running.scenario, running.cell
    if not (scenario.measures_ues and scenario.quotas):
        return running.report
    carrier, stack = carrier_of(scenario), STACKS[scenario.quotas.target]
    if scenario.control.reports == "websocket":
        loads = read_json(sent_as_json(cell.ue_counters, carrier), carrier)
    else:
        loads = stack.read(stack.sent(cell.ue_counters, carrier), stack.in_percent, carrier)
    rate_bps, prbs, delay_s = by_slice(loads, cell.ues["slice"], len(cell.slices)).T
    report, down = running.report.copy(), cell.slices["lane"] == 0
    delays = delay_s / (cell.slices["deadline_slots"] * carrier.slot_s)
    for field, values in ((THROUGHPUT_BITS, rate_bps * carrier.step_s), (USED, prbs), (DELAY, delays)):
        report[down, field] = values[down]
    return report
