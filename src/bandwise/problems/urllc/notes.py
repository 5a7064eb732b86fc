"""What a reader must know beside a URLLC result."""

from bandwise.contract.problem import STEADY_STATE_DEADLINES
from bandwise.core.units import format_quantity, rough_quantity
from bandwise.problems.urllc.baselines.tuning import with_visible_loss
from bandwise.problems.urllc.engine.building import LONGEST_QUEUE, layout_of, most_waiting
from bandwise.problems.urllc.scenario import UrllcScenario

_LOST = "A lost packet counts as one step later than that, except in `delay_s` and `slowdown`."


def _regime(scenario: UrllcScenario, load: float) -> str:
    steps = scenario.evaluation.steps
    if not scenario.drops:
        return (
            f"Burst regime: {steps:,} steps of arrivals at load {load:.3g} into an empty system, then all are sent. "
            "Under overload, delay grows with that length."
        )
    deadline = format_quantity(scenario.deadline_s, "time")
    if steps < STEADY_STATE_DEADLINES * scenario.whole_steps(scenario.deadline_s):
        return (
            f"Burst regime with dropping at {deadline}: {steps:,} steps at load {load:.3g} from empty are too few "
            f"to reach a steady state, so a long run loses more. {_LOST}"
        )
    return f"Steady regime: load {load:.3g}, and a packet is dropped once it cannot end within {deadline}. {_LOST}"


def notes_on(scenario: UrllcScenario) -> list[str]:
    """The regime, the window, and any limit that may bind."""
    layout = layout_of(scenario)
    likely_queue = most_waiting(scenario, layout.rate, deviations=0)
    whole_queue = not scenario.window and likely_queue <= layout.slots
    notes = [
        _regime(scenario, layout.load),
        "Policies see the whole queue." if whole_queue else f"Policies see the {layout.slots} oldest waiting packets.",
    ]
    if (fitted := with_visible_loss(scenario)) != scenario:
        notes.append(f"Losses are too rare here to fit on, so tuning and training use load {fitted.load:.3g}.")
    if likely_queue > LONGEST_QUEUE:
        notes.append(f"The queue holds {LONGEST_QUEUE:,} packets. Any more are lost, and counted in `overflow` too.")
    if scenario.trace and layout.replay:
        notes.append(f"{scenario.trace.file.name} is replayed at {layout.replay.speed:,.4g} times its own speed.")
    return notes


def assumed(scenario: UrllcScenario) -> dict[str, str]:
    """See `Problem.assumed`."""
    pools, packets, trace = scenario.pools, scenario.packets, scenario.trace
    others = f" Other systems are on the unlicensed band {scenario.background.share:.0%} of the time."
    source = (
        f"Packets from {trace.file.name}"
        if trace
        else f"{packets.arrivals.capitalize()} arrivals of short and long packets"
    )
    pace = "at their own pace" if trace and trace.pace == "measured" else f"at a load of {scenario.load:.3g}"
    due = f"a deadline of {rough_quantity(scenario.deadline_s, 'time')}" if scenario.drops else "no deadline"
    return {
        "Radio": f"One downlink with no fading: {pools.licensed} licensed and {pools.unlicensed} unlicensed PRBs, "
        f"and {pools.power} units of power.{others * bool(scenario.background.share)}",
        "Traffic": f"{source} {pace}, with {due}. A step is {format_quantity(scenario.step_s, 'time')}.",
    }
