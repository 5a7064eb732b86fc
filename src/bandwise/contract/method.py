"""Rules, bounds and learners share one shape: fit a model on training traffic, then play it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from bandwise.contract.outcome import Outcome
from bandwise.contract.scenario import Scenario
from bandwise.core.arrays import Array
from bandwise.core.episodes import Episode

Role = Literal["learner", "own", "rule", "reference", "bound"]
"""A verdict sets a learner, or a user's own policy, against the best rule. A reference plays another game, and a
bound cheats."""


@dataclass(frozen=True)
class Model:
    """All that fitting found, as plain data. It is stored as numbers and JSON, so loading runs no code."""

    arrays: Mapping[str, Array] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    """JSON values. Keep here whatever `play` needs to refuse a scenario that the model does not fit."""
    curve: Mapping[str, Array] = field(default_factory=dict)
    """The learning curve: columns of one length, named with their units. The first is the x axis."""


class Fitting(NamedTuple):
    """What a fit depends on besides the scenario."""

    seed: int
    """The run's seed. A rule is fitted once, from this alone."""
    replica: int = 0
    """Which of a learner's training seeds this is."""
    argument: str = ""
    """The text after the colon in a name such as `static:embb=90,urllc=110`."""

    @property
    def training_seed(self) -> int:
        """The seed for this replica's training episodes, first weights and exploration."""
        return Episode(self.seed, "train", self.replica).key("replica") % 2**31


def nothing_to_fit(scenario: Scenario, fitting: Fitting) -> Model:
    """The fit of a rule that has no parameters."""
    return Model()


@dataclass(frozen=True)
class Method[S: Scenario]:
    """One named policy of a problem. Both functions are deterministic."""

    role: Role
    summary: str
    play: Callable[[S, Model, Sequence[Episode]], list[Outcome]]
    """One outcome for each episode, whatever else is in the batch."""
    fit: Callable[[S, Fitting], Model] = nothing_to_fit
    """Uses "train" and "tune" episodes only. Fits that share work are `Staged`."""
    takes_argument: bool = False
    thread_safe: bool = True
    """Whether `fit` and `play` may run in several threads at once."""
    falls_back: Callable[[S, Model], tuple[str, Model] | None] = lambda scenario, model: None
    """If a fit found nothing better than a plainer method: its name, and the model that stands for this one."""
    rivals: tuple[str, ...] = ()
    """The rules that a learner is always set against, beside the problem's baselines."""
    in_the_slot: bool = False
    """Whether a gNB's scheduler must be changed to run it. Otherwise it only sets quotas."""
