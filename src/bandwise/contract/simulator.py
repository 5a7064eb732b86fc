"""The batched simulator that environments, users' policies and learners all step."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from bandwise.contract.actions import Actions
from bandwise.contract.outcome import Outcome
from bandwise.core.arrays import Array, Bools, Floats, Ints
from bandwise.core.episodes import Episode


class Step(NamedTuple):
    """What each environment returns at its next decision. The next call overwrites the arrays."""

    observation: Floats  # float32 [env, feature]; with agents, [env, agent, feature]
    mask: Bools  # its shape depends on the kind of action
    reward: Floats  # [env]; with agents, [env, agent, switch], or [env, agent, 1] for shares
    elapsed_slots: Ints  # [env], since the last decision; 0 if no time has passed
    terminated: Bools  # [env], nothing is left to do
    truncated: Bools  # [env], the episode's time is up


class Simulator(Protocol):
    """A batch of environments, each with its own episode. One whose episode has ended ignores its action.

    For `info["cost"]`, it may also have `failure_names`, and `failures()`: a new [env, name] of counts so far.
    """

    @property
    def actions(self) -> Actions:
        """The kind and size of an action."""

    @property
    def features(self) -> tuple[str, ...]:
        """The name of each number in an observation. They are scaled to be of order 1."""

    def reset(self, episodes: Sequence[Episode], envs: Sequence[int] | None = None) -> Step:
        """Start an episode in each environment whose index is in `envs`, or in all. The others do not change."""

    def step(self, actions: Array) -> Step:
        """Apply feasible actions, and run each environment to its next decision."""

    def snapshot(self) -> object:
        """A copy of all state, which `restore` accepts any number of times."""

    def restore(self, snapshot: object) -> None:
        """Go back to a snapshot."""

    def outcome(self, env: int) -> Outcome:
        """The results so far of the environment with this index."""
