"""What a sharing scenario simulates, in an engineer's words."""

from bandwise.core.units import rough_quantity
from bandwise.core.words import first_few
from bandwise.problems.sharing.scenario import Operator, SharingScenario
from bandwise.traffic.profiles import MeasuredProfile, profile_text


def assumed(scenario: SharingScenario) -> dict[str, str]:
    """See `Problem.assumed`."""
    layout, deployment = scenario.layout, scenario.deployment
    place = f"{scenario.cells} shared cells, {layout.spacing_m:g} m apart, with {scenario.radio.propagation} path loss"
    if layout.sites or (deployment and (deployment.sites or deployment.gains)):
        place = "your own sites"
    elif deployment:
        place = f"{scenario.cells} shared cells in the {deployment.environment} deployment"
    operators = [f"{name}: {_traffic(each, scenario.traffic_scale)}." for name, each in scenario.operators.items()]
    return {
        "Radio": f"A simulated downlink at {rough_quantity(scenario.radio.carrier_hz, 'frequency')}, in {place}.",
        "Traffic": f"{first_few(operators)} A file is dropped after {rough_quantity(scenario.deadline_s, 'time')}.",
    }


def _traffic(each: Operator, scale: float) -> str:
    measured = each.arrival_rate is None and isinstance(each.profile, MeasuredProfile)
    pace = f"at {scale:g} times a load" if measured else f"at {scale * each.files_per_s:.3g} a second in each cell"
    return (
        f"{rough_quantity(each.bandwidth_hz, 'frequency')}, files of {each.file_size_bits / 8e6:.3g} MB "
        f"{pace}{profile_text(each.profile)}"
    )
