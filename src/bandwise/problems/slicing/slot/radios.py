"""A scenario as the policies that bring their own scheduler meet it."""

from bandwise.core.errors import InputError
from bandwise.core.settings import derived
from bandwise.phy.nr import subbands_of
from bandwise.phy.pathloss import LIGHT_MPS
from bandwise.problems.slicing.radios import NrCell
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.ran.link_adaptation import DEEP_BLER

_MOST_CYCLES = 0.2  # of the Doppler frequency, between two reports


def require_nr(scenario: SlicingScenario) -> None:
    """Refuse the paper's cell."""
    if not isinstance(scenario.cell, NrCell):
        raise InputError(
            "gnb, gnb-subband, tuned-scheduler and slot-scorer need CQIs and MCSs, which the paper's cell lacks. "
            'Set cell.model = "nr", or choose another policy.'
        )


@derived
def with_subbands(scenario: SlicingScenario) -> SlicingScenario:
    """With the standard's sub-bands, unless the scenario states a number or is better off without them.

    A stale sub-band CQI is worse than none, since a grant that is spread over the band averages its fades.
    """
    cell, slices = scenario.cell, [each for each in scenario.slices.values() if not each.uplink]
    assert isinstance(cell, NrCell)
    deep = any(scenario.bler_target(each) < DEEP_BLER for each in slices)
    fastest_mps = _MOST_CYCLES * LIGHT_MPS / (cell.carrier_hz * cell.cqi_period_slots * cell.slot_s)
    stale = any(each.speed_mps > fastest_mps for each in slices)
    if cell.subbands or cell.mini_slot_symbols or deep or stale or not (slices and cell.subband_cqi):
        return scenario
    return _resolved(scenario, subbands_of(cell.total_prbs))


@derived
def as_gnb(scenario: SlicingScenario) -> SlicingScenario:
    """Always wideband. That link spreads a grant over the band, and is kinder than sub-bands that are not reported."""
    require_nr(scenario)
    return _proportional_fair(_resolved(scenario, 1))


@derived
def as_subband_gnb(scenario: SlicingScenario) -> SlicingScenario:
    """The same scheduler, with sub-bands."""
    require_nr(scenario)
    return _proportional_fair(with_subbands(scenario))


def _resolved(scenario: SlicingScenario, subbands: int) -> SlicingScenario:
    return scenario.model_copy(update={"cell": scenario.cell.model_copy(update={"subbands": subbands})})


def _proportional_fair(scenario: SlicingScenario) -> SlicingScenario:
    slices = {
        name: each.model_copy(update={"scheduler": "proportional-fair"}) for name, each in scenario.slices.items()
    }
    return scenario.model_copy(update={"slices": slices})
