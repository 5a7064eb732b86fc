"""All that the product needs to know about a problem."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic

from bandwise.contract.export import Export
from bandwise.contract.method import Method, Model, S
from bandwise.contract.outcome import Metric
from bandwise.contract.simulator import Simulator
from bandwise.contract.spectrum import Spectrum
from bandwise.core.arrays import Array
from bandwise.core.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Problem(ABC, Generic[S]):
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
    spectrum: Spectrum[S] | None = None
    """Lets `plan` search over bandwidth as well as over traffic."""

    @abstractmethod
    def simulator(self, scenario: S, lanes: int) -> Simulator:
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
    def draw(self, figure: "Figure", scenario: S, timeline: Mapping[str, Array]) -> None:
        """Picture what a policy did, on an empty figure, from an `Outcome.timeline` that may be unfinished."""

    def meets_sla(self, scenario: S, means: Mapping[str, float]) -> bool:
        """Whether a policy with these means keeps the scenario's promises. Those that do rank first."""
        return True

    def notes(self, scenario: S) -> list[str]:
        """Sentences that a reader needs beside every result on this scenario. Any table may add its own `notes`."""
        tables = (table for _, table in scenario.tables() if hasattr(table, "notes"))
        return list(dict.fromkeys(note for table in tables for note in table.notes()))

    @staticmethod
    def export(scenario: Any, method: str, model: Model, rules: Mapping[str, Model]) -> Export:
        """How to deploy one model of a method. `rules` are the models of the rules in the same run."""
        raise InputError(f"{scenario.problem} policies cannot be exported. Give the problem an `export` method.")
