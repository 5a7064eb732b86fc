"""What `run` and `plan` need in order to ask about one slice and its guarantee."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from bandwise.contract.method import Method
from bandwise.contract.scenario import Scenario


class Floods[S: Scenario](NamedTuple):
    """A few short episodes in which each of some slices floods in turn."""

    calm: S
    flooded: Mapping[str, S]
    """By the slice that floods."""
    wall: Method[S]
    """Puts each slice behind a wall at its floor."""
    judged: Collection[str]
    """The slices whose `loss` must be no worse than there."""
    stated: Collection[str]
    """Those whose floor the scenario states. Any other may also lose as much as it does without the flood."""


class Slices[S: Scenario](Protocol):
    """A problem whose parts have contracts."""

    def floods(self, scenario: S, everyone: bool) -> Floods[S] | None:
        """The floods of every slice, or of those that the scenario floods. None where there is nothing to check."""

    def names(self, scenario: S) -> Sequence[str]:
        """Every slice."""

    def scaled(self, scenario: S, name: str, factor: float) -> S:
        """The scenario with one slice's traffic multiplied."""

    def rate_bps(self, scenario: S, name: str) -> float:
        """A slice's mean offered rate."""

    def floor_options(self, scenario: S, name: str) -> Sequence[tuple[float, int]]:
        """Each floor that a slice could have beside the others' floors, rising: as `min_share`, and in PRBs."""

    def reserving(self, scenario: S, name: str, share: float, walled: bool = False, flooding: bool = False) -> S:
        """The scenario with this floor. The slice may be `walled` in at it, or be `flooding` so that it uses it all."""

    def fixed_rules(self, scenario: S) -> Sequence[str]:
        """The methods by which the cost of a floor is measured. The first needs no fitting."""
