"""What a slicing scenario simulates, in an engineer's words."""

from bandwise.core.units import rough_quantity
from bandwise.core.words import counted, first_few
from bandwise.problems.slicing.radios import NrCell
from bandwise.problems.slicing.scenario import Slice, SlicingScenario
from bandwise.traffic.models import Drawn, lacks_rate, mean_load
from bandwise.traffic.profiles import profile_text
from bandwise.traffic.replay import PacketTrace


def assumed(scenario: SlicingScenario) -> dict[str, str]:
    """See `Problem.assumed`."""
    slices = [f"{name}: {_traffic(each, scenario.traffic_scale)}." for name, each in scenario.slices.items()]
    return {"Radio": _radio(scenario), "Traffic": first_few(slices)}


def _radio(scenario: SlicingScenario) -> str:
    cell, ways = scenario.cell, " and ".join(sorted({each.direction for each in scenario.slices.values()}))
    width = f"{cell.total_prbs} PRBs ({rough_quantity(cell.spectrum_hz, 'frequency')})"
    step = f"A step is {rough_quantity(scenario.step_s, 'time')}."
    if not isinstance(cell, NrCell):
        return f"The {ways} of the slicing paper's ideal cell, with {width} and no interference. {step}"
    own = "your own" if cell.sites or cell.gains else cell.environment
    count = scenario.cells or (0 if cell.sites or cell.gains else 1)
    cells = f"one 5G cell, {own}" if count == 1 else f"{count or 'all'} 5G cells, {own}"
    pattern = "" if cell.pattern == "D" else f", TDD {cell.pattern}"
    logs = {each.channel.file.name: None for each in scenario.slices.values() if each.channel}
    logged = f" Channel quality follows {', '.join(logs)}." if logs else ""
    carrier = rough_quantity(cell.carrier_hz, "frequency")
    return f"The simulated {ways} of {cells}: {width} at {carrier}{pattern}.{logged} {step}"


def _traffic(each: Slice, scale: float) -> str:
    traffic, scale = each.traffic, scale * each.traffic_scale * each.flood
    times = "" if scale == 1 else f"{scale:.3g} times "
    if each.full_buffer:
        load = "full buffers"
    elif lacks_rate(traffic):
        load = f"{times}a load"
    elif isinstance(traffic, Drawn):
        load = rough_quantity(scale * mean_load(traffic, each.users)[1], "rate")
    else:
        load = f"{times}the packets of {traffic.file.name if isinstance(traffic, PacketTrace) else traffic.name}"
    due = f"{100 * each.target:.6g}% due in {rough_quantity(each.deadline_s, 'time')}"
    promise = due if each.has_deadline else "best effort"
    return f"{counted(each.users, 'UE')}, {load}{profile_text(each.profile)}, {promise}"
