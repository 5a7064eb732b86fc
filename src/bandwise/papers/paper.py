"""What reproducing a paper takes: experiments to run, then claims and figures read from their results."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bandwise.contract.method import Method
from bandwise.evaluate.comparison import Comparison
from bandwise.papers.claims import Claim
from bandwise.report.chart import Chart
from bandwise.report.table import Table

PAPERS = ("slicing", "urllc", "sharing")

Results = Mapping[str, Comparison]
"""By the experiment's key."""


@dataclass(frozen=True)
class Experiment:
    """One comparison of policies, on the paper's built-in scenario with some keys changed."""

    key: str
    policies: Sequence[str]
    overrides: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Paper:
    """A folder here has one of these, named `PAPER`, in its `paper.py`."""

    title: str
    source: str
    reading: str
    """Where our reading departs from the printed one, and why."""
    scenario: str
    experiments: Callable[[bool], list[Experiment]]
    """Given whether the run is a quick one. The costliest come first, so that the cores finish together."""
    claims: Callable[[Results], list[Claim]]
    figures: Callable[[Results], list[Chart | Table]]
    instrument: Callable[[Method[Any]], Method[Any]] = lambda method: method
    """Makes a method report what the paper's figures need beyond the problem's own metrics."""


def find_paper(name: str) -> Paper:
    """One of `PAPERS`. Only its own problem is imported."""
    paper: Paper = importlib.import_module(f"bandwise.papers.{name}.paper").PAPER
    return paper
