"""The batched simulator that environments, users' policies and learners all step."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from bandwise.contract.actions import Actions
from bandwise.contract.outcome import Outcome
from bandwise.core.arrays import Array, Bools, Floats, Ints
from bandwise.core.episodes import Episode


class Step(NamedTuple):
    """What every env shows at its next decision. The arrays are overwritten by the next call."""

    observation: Floats  # float32 [env, feature]; with `Switches`, [env, agent, feature]
    mask: Bools  # as the kind of action says
    reward: Floats  # [env]; with `Switches`, [env, agent, switch]
    elapsed_slots: Ints  # [env], since the last decision; 0 when the clock stood still
    terminated: Bools  # [env], nothing is left to do
    truncated: Bools  # [env], the episode's time is up


class Simulator(Protocol):
    """Independent episodes side by side, one an env. An env that has ended ignores its action."""

    @property
    def actions(self) -> Actions:
        """The kind and size of an action."""

    @property
    def features(self) -> tuple[str, ...]:
        """The name of each number in an observation. They are scaled to be of order 1."""

    def reset(self, episodes: Sequence[Episode], envs: Sequence[int] | None = None) -> Step:
        """Start an episode in each of `envs`, or in all of them. The other envs are untouched."""

    def step(self, actions: Array) -> Step:
        """Apply feasible actions, and run each env to its next decision."""

    def snapshot(self) -> object:
        """A copy of all state, which `restore` accepts any number of times."""

    def restore(self, snapshot: object) -> None:
        """Go back to a snapshot."""

    def outcome(self, env: int) -> Outcome:
        """An env's results so far."""
