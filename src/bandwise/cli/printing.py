"""Results on stdout: as a table for people, or as one JSON object."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from bandwise.core.errors import InputError
from bandwise.evaluate.capacities import CAPACITY_NOTE
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.display import Cell, label_of
from bandwise.evaluate.floods import FLOOD_NOTE
from bandwise.evaluate.goals import Terms, check_goal
from bandwise.evaluate.parts import quota_rows
from bandwise.problems.catalog import find_problem
from bandwise.problems.loading import load_scenario
from bandwise.study.fixed_quotas import fixed_quotas


def print_json(result: Mapping[str, Any]) -> None:
    """One object on one line."""
    print(json.dumps(result, allow_nan=False))


def print_result(
    tables: Iterable[Sequence[Sequence[Cell]]], notes: Iterable[str], answer: str, folder: Path | None
) -> None:
    """Tables whose first rows are headings, notes on them, the answer, and where the rest is. No text is markup."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 400
    for headings, *rows in filter(None, tables):
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        for place, heading in enumerate(headings):
            table.add_column(str(heading), overflow="fold", no_wrap=place == 0)
        for row in rows:
            table.add_row(*map(str, row))
        console.print(table)
    for note in notes:
        console.print(note, style="dim", soft_wrap=True)
    console.print(f"\n{answer}", style="bold", soft_wrap=True)
    if folder:
        console.print(f"Report: {folder / 'report.html'}", soft_wrap=True)


def check_goal_options(scenario: str, overrides: Sequence[str], goal: float | None, of: str | None) -> None:
    """Refuse a bad `--goal` or `--of` before any work is done."""
    check_goal(goal)
    if of is not None and goal is None:
        raise InputError("--of says what a goal counts. Give --goal too, such as --goal 1e-3.")
    if of is not None:
        loaded = load_scenario(scenario, overrides)
        Terms.of(find_problem(loaded.problem), loaded).metric(of)


def print_comparison(comparison: Comparison, goal: float | None, of: str | None, as_json: bool) -> None:
    """What `run` and `compare` print."""
    fixed = fixed_quotas(comparison)
    if as_json:
        print_json(comparison.to_json(goal, of) | ({"fixed_quotas": fixed} if fixed else {}))
        return
    metrics, terms, ranking = comparison.metrics, comparison.terms, comparison.ranking
    columns = {"Policy": [comparison.label(entry) for entry in ranking]}
    columns |= {
        label_of(metrics, name): [comparison.shown(e.name, name) for e in ranking] for name in comparison.columns
    }
    notes = [
        "Means on unseen traffic, with 95% intervals."
        + (f" * breaks {comparison.promise}." if comparison.failing else "")
    ]
    if slice_rows := comparison.slice_rows(goal, of):
        columns["Fails"] = [
            ", ".join(part for part, each in parts.items() if each.result in ("fail", "likely fail")) or "-"
            for parts in comparison.slices(goal, of).values()
        ]
        notes += ['A result is only "likely" if its interval reaches across the limit.', *comparison.causes(goal, of)]
    if comparison.harms:
        notes.append(FLOOD_NOTE)
    if comparison.capacities:
        notes.append(CAPACITY_NOTE)
    if goal:
        answers = comparison.goal(goal, of)
        columns[f"{label_of(metrics, terms.metric(of))} under {goal:g}?"] = [answers.get(e.name, "-") for e in ranking]
        if of is None and len(terms.goals) > 1:
            counted, other = list(terms.goals)[:2]
            notes.append(f"The goal counts {counted}. To count {other}, add --of {other}.")
    table = [list(columns), *zip(*columns.values(), strict=True)]
    print_result(
        [table, slice_rows, quota_rows(comparison), comparison.flood_rows(), comparison.capacity_rows()],
        [*notes, *comparison.notes],
        comparison.answer,
        comparison.folder,
    )
    if fixed:
        print(f"\n{fixed}")
