"""Questions about one slice: what its flood does, what it needs reserved, and how large it can be."""

import math
from collections.abc import Sequence

from bandwise.contract.method import Method, Model
from bandwise.contract.outcome import Outcome
from bandwise.contract.slices import Floods
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.problems.slicing.methods import METHODS
from bandwise.problems.slicing.scenario import MOST_PACKETS_PER_STEP, SlicingScenario

_FLOOD = 10.0
_EPISODES_IN_ALL, _LEAST_EPISODES, _MOST_EPISODES, _STEPS = 24, 3, 8, 5


class Contracts:
    """See `contract.slices.Slices`."""

    def floods(self, scenario: SlicingScenario, everyone: bool) -> Floods[SlicingScenario] | None:
        slices, size = scenario.slices, scenario.evaluation
        factors = {
            name: each.flood if each.flood > 1 else _FLOOD
            for name, each in slices.items()
            if everyone or each.flood > 1
        }
        judged = [name for name, each in slices.items() if each.has_deadline]
        if scenario.objective != "sla" or len(slices) < 2 or not (factors and judged):
            return None
        count = min(max(_EPISODES_IN_ALL // len(factors), _LEAST_EPISODES), _MOST_EPISODES)
        count = max(count // scenario.cell_count, _LEAST_EPISODES)
        few = size.model_copy(update={"episodes": count, "steps": min(size.steps, _STEPS)})
        calm = scenario.model_copy(
            update={
                "evaluation": few,
                "slices": {name: each.model_copy(update={"flood": 1.0}) for name, each in slices.items()},
            }
        )
        flooded = {
            name: _changed(calm, name, flood=_flood_that_fits(calm, name, factor)) for name, factor in factors.items()
        }
        wall = Method("reference", "each slice behind a wall at its floor", _play_walls, METHODS["guaranteed"].fit)
        return Floods(calm, flooded, wall, judged, [name for name in judged if slices[name].has_floor])

    def names(self, scenario: SlicingScenario) -> Sequence[str]:
        return list(scenario.slices)

    def scaled(self, scenario: SlicingScenario, name: str, factor: float) -> SlicingScenario:
        if scenario.slices[name].full_buffer:
            raise InputError(f"{name} has full buffers, so it has no traffic to scale. Name another slice.")
        scaled = _changed(scenario, name, traffic_scale=scenario.slices[name].traffic_scale * factor)
        if mistakes := scaled.mistakes_with_files():
            raise InputError(mistakes[0])
        return scaled

    def rate_bps(self, scenario: SlicingScenario, name: str) -> float:
        return scenario.slices[name].load[1] * scenario.traffic_scale

    def floor_options(self, scenario: SlicingScenario, name: str) -> Sequence[tuple[float, int]]:
        shares, number = _walled(self.reserving(scenario, name, 0.0)).shares, self.names(scenario).index(name)
        # Each share is rounded up to a few digits, so that it can be typed back in.
        grain = 10 ** len(str(shares.total)) * 10 if shares.total != 100 else 100
        options = [
            (math.ceil(grain * each / shares.total - 1e-9) / grain, int(scenario.share_prbs[each]))
            for each in range(shares.most[number] + 1)
        ]
        return [(min(share, scenario.slices[name].max_share), prbs) for share, prbs in options if prbs]

    def reserving(
        self, scenario: SlicingScenario, name: str, share: float, walled: bool = False, flooding: bool = False
    ) -> SlicingScenario:
        reserved = _changed(scenario, name, min_share=share, guaranteed_rate_bps=None)
        if flooding:
            return _changed(reserved, name, flood=_flood_that_fits(reserved, name, _FLOOD))
        return _walled(_changed(reserved, name, max_share=share)) if walled else reserved

    def fixed_rules(self, scenario: SlicingScenario) -> Sequence[str]:
        return ("equal", "guaranteed", "static") if scenario.lends and not scenario.quotas else ("equal", "static")


def _changed(scenario: SlicingScenario, name: str, **keys: object) -> SlicingScenario:
    return scenario.model_copy(
        update={"slices": scenario.slices | {name: scenario.slices[name].model_copy(update=keys)}}
    )


def _walled(scenario: SlicingScenario) -> SlicingScenario:
    return scenario.model_copy(update={"inter_slice": "isolated", "borrowing": False})


def _flood_that_fits(scenario: SlicingScenario, name: str, factor: float) -> float:
    """A smaller flood where this one would pass the limit on a step's packets at a peak of the load."""
    packets = scenario.slices[name].load[0] * scenario.traffic_scale * scenario.step_s * scenario.cell_count
    return max(min(factor, MOST_PACKETS_PER_STEP / 10 / max(packets, 1.0)), 1.001)


def _play_walls(scenario: SlicingScenario, model: Model, episodes: Sequence[Episode]) -> list[Outcome]:
    return METHODS["guaranteed"].play(_walled(scenario), model, episodes)
