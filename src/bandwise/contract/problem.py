"""All that the product needs to know about a problem."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bandwise.contract.export import Export
from bandwise.contract.method import Method, Model
from bandwise.contract.outcome import Metric, Outcome
from bandwise.contract.scenario import Scenario
from bandwise.contract.simulator import Simulator, Step
from bandwise.contract.slices import Slices
from bandwise.contract.spectrum import Spectrum
from bandwise.core.arrays import Array
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SETTLING_DEADLINES = 10
"""In this many deadlines, an overload of a tenth fills a queue that started empty."""
STEADY_STATE_DEADLINES = 50
"""And in this many, a slight one does."""
OVERLOAD_BURST = 0.1
"""For `Problem.burst`: the share of an episode's traffic that a peak of load is taken to cost."""


class Problem[S: Scenario](ABC):
    """Subclass this, and name an instance `PROBLEM` in the folder's `problem.py`."""

    name: str
    scenario_type: type[S]
    presets: Path
    """A folder of commented TOML files, each opening with a one-line summary. One is named for the problem."""
    inherited: tuple[str, ...] = ()
    """Keys, such as "slices", that a file takes whole from that preset if it has none of its own."""
    metrics: Mapping[str, Metric]
    methods: Mapping[str, Method[S]]
    goal: str
    """The share of failures that `plan` holds under a limit: "sla_miss", "loss" or "drop"."""
    counted = "trials"
    """What that share counts."""
    part = ""
    """What the keys of `promises` are, such as "slice"."""
    spectrum: Spectrum[S] | None = None
    """Lets `plan` search over bandwidth as well as over traffic."""
    slices: Slices[S] | None = None
    """Lets `run` check guarantees under floods, and `plan` ask about one slice."""
    usual_rules: tuple[str, ...] = ()
    """What equipment does today. `run` ends with how much more traffic each policy carries than the first it has."""

    @abstractmethod
    def simulator(self, scenario: S, envs: int) -> Simulator:
        """A simulator whose episodes last `scenario.evaluation.steps`."""

    @abstractmethod
    def baselines(self, scenario: S) -> tuple[str, ...]:
        """The methods that every `run` includes."""

    @abstractmethod
    def columns(self, scenario: S) -> tuple[str, ...]:
        """The few metrics of the printed table. The first is the headline, on which verdicts rest."""

    @abstractmethod
    def scale_traffic(self, scenario: S, factor: float) -> S:
        """The scenario with all its traffic multiplied."""

    @abstractmethod
    def draw(self, figure: Figure, scenario: S, timeline: Mapping[str, Array]) -> None:
        """Picture what a policy did, on an empty figure, from an `Outcome.timeline` that may be unfinished."""

    def with_rivals(self, scenario: S, learners: Sequence[str]) -> list[str]:
        """Some learners, the rules that each must be set against, and the baselines."""
        known = (self.methods[stem] for name in learners if (stem := name.partition(":")[0]) in self.methods)
        return list(
            dict.fromkeys([*learners, *(name for each in known for name in each.rivals), *self.baselines(scenario)])
        )

    def check_size(self, scenario: S, tests: Sequence[Episode]) -> None:  # noqa: B027
        """Raise `InputError` if one of these episodes is too large. It is called before any policy is fitted."""

    def meets_sla(self, scenario: S, means: Mapping[str, float]) -> bool:
        """Whether a policy with these means keeps the scenario's promises. Those that do rank first."""
        return True

    def goals(self, scenario: S) -> dict[str, str]:
        """The shares of failures that a goal may limit, by what they count. The first is the default."""
        return {self.counted: self.goal}

    def promises(self, scenario: S) -> dict[str, dict[str, float]]:
        """Each part that a goal must hold for, with any limits that the scenario itself sets on its failures."""
        return {}

    def explain(self, scenario: S, part: str, means: Mapping[str, float]) -> str:
        """Why a part fails, if it does, under a policy with these results."""
        return ""

    def burst(self, scenario: S, metric: str) -> float:
        """The share of an episode's trials that can fail together. Intervals allow for such bursts, seen or not."""
        return 1.0

    def window_steps(self, scenario: S) -> int:
        """The longest episode worth playing. `plan` spends a longer one's steps on several such."""
        return scenario.evaluation.steps

    def settles(self, scenario: S) -> bool:
        """Whether episodes are long enough for an overload to fill the queues. If not, no goal is clearly met."""
        return True

    def premise(self, scenario: S) -> str:
        """One sentence on which every answer depends so much that it goes with the answer."""
        return ""

    def notes(self, scenario: S) -> list[str]:
        """Sentences that a reader needs beside every result on this scenario. Any table may add its own `notes`."""
        tables = (table for _, table in scenario.tables() if hasattr(table, "notes"))
        return list(dict.fromkeys(note for table in tables for note in table.notes()))

    def stepwise(self, scenario: S, method: str, model: Model, simulator: Any) -> Callable[[Step], Array] | None:
        """A method as actions for a simulator that was just reset, if it acts only at that simulator's steps."""
        return None

    def assumed(self, scenario: S) -> dict[str, str]:
        """For a report's first screen, by heading: what was simulated. It reads no input file."""
        return {}

    def scheduling(self, scheduler: Any) -> Callable[[S, Model, Sequence[Episode]], list[Outcome]]:
        """`Method.play` for a user's function with `@bandwise.scheduler`."""
        raise InputError(
            f"{scheduler.__name__} schedules UEs in one cell, and {self.name} is another problem. Use slicing."
        )

    @staticmethod
    def export(scenario: Any, method: str, model: Model, rules: Mapping[str, Model]) -> Export:
        """How to deploy one model of a method. `rules` are the models of the rules in the same run."""
        raise InputError(f"{scenario.problem} policies cannot be exported. Give the problem an `export` method.")
