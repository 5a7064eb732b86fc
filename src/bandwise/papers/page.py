"""The page of a `reproduce`."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from bandwise.evaluate.display import Cell, Measure
from bandwise.evaluate.folder import read_manifest
from bandwise.papers.claims import RULE, RULINGS
from bandwise.papers.paper import find_paper
from bandwise.papers.result import Reproduction, open_reproduction
from bandwise.report.origin import origin_of
from bandwise.report.page import Page, Section
from bandwise.report.table import Table

VERDICTS_FILE = "verdicts.md"
_COURTESY = (
    "These are the results of our own simulators, built from the papers' texts without the authors' code. Where a text "
    "is silent we had to choose, so a claim that does not hold here may hold under the authors' settings."
)


def page_of(folder: Path) -> Page:
    """The page of a finished folder, from that folder alone."""
    reproduction, manifest = open_reproduction(folder), read_manifest(folder, finished=False)
    sections = [Section("How claims are judged", [_overview(reproduction)], [RULE, _COURTESY])]
    for name in reproduction.results:
        sections += _paper_sections(reproduction, name, manifest["request"]["experiments"][name])
    scenarios = {
        f"{find_paper(name).title}: the scenario of the experiment {key}": comparison.scenario
        for name, results in reproduction.results.items()
        for key, comparison in list(results.items())[:1]
    }
    texts = {VERDICTS_FILE: reproduction.markdown()}
    asked = "Do the papers' claims hold in our simulations of them?"
    return Page(
        "bandwise reproduce", reproduction.answer, sections, scenarios, origin_of(folder, manifest), asked, texts=texts
    )


def _overview(reproduction: Reproduction) -> Table:
    rows = [
        [find_paper(name).title]
        + [str(sum((claim.paper, claim.verdict) == (name, each) for claim in reproduction.claims)) for each in RULINGS]
        for name in reproduction.results
    ]
    return Table("overview", "Claims by verdict", ["Paper", *(each.capitalize() for each in RULINGS)], rows)


def _paper_sections(reproduction: Reproduction, name: str, experiments: Mapping[str, Any]) -> Iterator[Section]:
    paper = find_paper(name)
    checks: list[list[Cell]] = [
        [claim.claim, reading.name, each.label, Measure(each.estimate, each.unit), each.needed, each.finding]
        for claim in reproduction.claims
        if claim.paper == name
        for reading in claim.readings
        for each in reading.checks
    ]
    settings = [
        [key, ", ".join(each["policies"]), "; ".join(f"{k} = {json.dumps(v)}" for k, v in each["overrides"].items())]
        for key, each in experiments.items()
    ]
    headings = ["Claim", "Reading", "Check", "Measured", "Needed", "Finding"]
    tables = [
        reproduction.verdicts(name),
        Table(f"{name}-checks", "Every check", headings, checks, folded=True),
        Table(
            f"{name}-experiments",
            "Every experiment",
            ["Experiment", "Policies", f"Changes to {paper.scenario}"],
            settings,
            folded=True,
        ),
    ]
    yield Section(paper.title, tables, [paper.source, paper.reading])
    yield Section(f"{paper.title}: its figures, redrawn", paper.figures(reproduction.results[name]))
