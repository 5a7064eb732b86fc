"""The batched simulator that environments, users' policies and learners all step."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from bandwise.contract.actions import Actions
from bandwise.contract.outcome import Outcome
from bandwise.core.arrays import Array, Bools, Floats, Ints
from bandwise.core.episodes import Episode


class Step(NamedTuple):
    """What every lane shows at its next decision. The arrays are overwritten by the next call."""

    observation: Floats  # float32 [lane, feature]; with `Switches`, [lane, agent, feature]
    mask: Bools  # as the kind of action says
    reward: Floats  # [lane]; with `Switches`, [lane, agent, switch]
    elapsed_slots: Ints  # [lane], since the last decision; 0 when the clock stood still
    terminated: Bools  # [lane], nothing is left to do
    truncated: Bools  # [lane], the episode's time is up


class Simulator(Protocol):
    """Independent episodes side by side, one a lane. A lane that has ended ignores its action."""

    @property
    def actions(self) -> Actions:
        """The kind and size of an action."""

    @property
    def features(self) -> tuple[str, ...]:
        """The name of each number in an observation. They are scaled to be of order 1."""

    def reset(self, episodes: Sequence[Episode], lanes: Sequence[int] | None = None) -> Step:
        """Start an episode in each of `lanes`, or in all of them. The other lanes are untouched."""

    def step(self, actions: Array) -> Step:
        """Apply feasible actions, and run each lane to its next decision."""

    def snapshot(self) -> object:
        """A copy of all state, which `restore` accepts any number of times."""

    def restore(self, snapshot: object) -> None:
        """Go back to a snapshot."""

    def outcome(self, lane: int) -> Outcome:
        """A lane's results so far."""
