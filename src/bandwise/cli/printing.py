"""Results on stdout: as a table for people, or as one JSON object."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from bandwise.core.errors import InputError
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.display import label_of
from bandwise.evaluate.verdict import goal_answer
from bandwise.problems.catalog import find_problem


def print_json(result: Mapping[str, Any]) -> None:
    """One object on one line."""
    print(json.dumps(result, allow_nan=False))


def print_result(
    headings: Sequence[str], rows: Iterable[Sequence[str]], notes: Iterable[str], answer: str, folder: Path | None
) -> None:
    """A table, the notes on it, the answer, and where the rest is. No text is read as markup."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 400
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for place, heading in enumerate(headings):
        table.add_column(heading, overflow="fold", no_wrap=place == 0)
    for row in rows:
        table.add_row(*row)
    console.print(table)
    for note in notes:
        console.print(note, style="dim", soft_wrap=True)
    console.print(f"\n{answer}", style="bold", soft_wrap=True)
    if folder:
        console.print(f"Report: {folder / 'report.html'}", soft_wrap=True)


def check_goal(goal: float | None) -> None:
    """Refuse a bad `--goal` before any work is done."""
    if goal is not None and not 0 < goal < 1:
        raise InputError(f"--goal is {goal}. Give a share between 0 and 1, such as 1e-5.")


def print_comparison(comparison: Comparison, goal: float | None, as_json: bool) -> None:
    """What `run` and `compare` print."""
    metrics, failures = comparison.metrics, find_problem(comparison.scenario["problem"]).goal
    answers = {
        name: goal_answer(estimates[failures], goal)
        for name, estimates in comparison.policies.items()
        if goal and failures in estimates
    }
    if as_json:
        print_json(comparison.to_json() | ({"goal": answers} if goal else {}))
        return
    headings = ["Policy", *(label_of(metrics, name) for name in comparison.columns)]
    rows = []
    for entry in comparison.ranking:
        row = [comparison.label(entry), *(comparison.shown(entry.name, name) for name in comparison.columns)]
        rows.append([*row, answers.get(entry.name, "-")] if goal else row)
    if goal:
        headings.append(f"{label_of(metrics, failures)} under {goal:g}?")
    notes = ["Means on unseen traffic, with 95% intervals." + (" * breaks the SLA." if comparison.failing else "")]
    print_result(headings, rows, [*notes, *comparison.notes], comparison.verdict.sentence, comparison.folder)
