"""What `plan` needs in order to search over a problem's bandwidth."""

from typing import Protocol

from bandwise.contract.scenario import Scenario


class Spectrum[S: Scenario](Protocol):
    """A bandwidth that comes in whole PRBs."""

    fixed_rule: str
    """The method that savings are measured against."""

    def blocks(self, scenario: S) -> tuple[int, int, int]:
        """The fewest PRBs possible, those that the scenario has, and the most."""

    def block_hz(self, scenario: S) -> float:
        """The width of a PRB."""

    def with_blocks(self, scenario: S, blocks: int) -> S:
        """The scenario on another number of PRBs."""

    def channel_hz(self, scenario: S, blocks: int) -> float | None:
        """The narrowest standard channel that holds them, if there is one."""
