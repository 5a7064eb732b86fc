"""The page of a sweep: each policy's headline metric along the first key, and every run's verdict."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.display import Cell, Measure
from bandwise.evaluate.folder import read_manifest
from bandwise.evaluate.statistics import UNKNOWN
from bandwise.problems.overrides import HOLDOUT
from bandwise.report.briefing import RESULTS, assumed, defined, who_suffers, worst_first
from bandwise.report.chart import Chart
from bandwise.report.charts import line_chart
from bandwise.report.origin import origin_of
from bandwise.report.page import Page, Section
from bandwise.report.style import styles_for
from bandwise.report.table import Table
from bandwise.study.comparison_page import named_metric
from bandwise.study.sweeps.grid import SEED, point_label, value_label
from bandwise.study.sweeps.result import Sweep, are_numbers, open_sweep

_MOST_CHARTS = 12


def page_of(folder: Path) -> Page:
    """The page of a finished folder, from that folder alone."""
    return sweep_page(open_sweep(folder))


def sweep_page(sweep: Sweep) -> Page:
    """The page of a sweep, some of whose runs may have failed."""
    manifest, (headings, *rows) = read_manifest(sweep.folder, finished=False), sweep.overview()
    caption = "Means on unseen traffic, with 95% intervals. Each verdict stands alone: of 20, one may be by chance."
    charts = list(itertools.islice(_charts(sweep), _MOST_CHARTS + 1))
    cut = [f"These are the first {_MOST_CHARTS} figures. The table has every run."] if charts[_MOST_CHARTS:] else []
    notes = list(dict.fromkeys(note for each in sweep.comparisons for note in each.notes))
    sections = [
        Section("Across the grid", charts[:_MOST_CHARTS], cut),
        Section(
            "Each run",
            [
                Table("verdicts", "Verdicts", list(map(str, headings)), rows, caption, deciding=len(headings) - 1),
                _results(sweep),
            ],
            notes,
        ),
    ]
    scenario = manifest["request"]["scenario"]
    scenarios = {"The first run's scenario, with every setting": scenario}
    title = f"bandwise sweep: {scenario['problem']}"
    asked = f"Which policy does best at each {' and '.join(sweep.grid)}, in simulations of unseen traffic?"
    return Page(
        title,
        sweep.answer,
        sections,
        scenarios,
        origin_of(sweep.folder, manifest),
        asked,
        *_briefing(sweep),
        "At worst",
    )


def _briefing(sweep: Sweep) -> tuple[list[tuple[str, str]], dict[str, str]]:
    """Each part's worst result under a run's winner, the run where that does worst, and the first run's radio."""
    runs = [(point, each) for point, _, each, _ in sweep.pooled or sweep.runs if each]
    if not runs:
        return [], {}
    results = [
        (part, judged.result)
        for _, each in runs
        for part, judged in each.slices()[each.verdict.winner].items()
        if judged.result
    ]
    worst = dict(sorted(results, key=lambda pair: -RESULTS.index(pair[1])))
    point, hardest = max(runs, key=lambda run: _failures(run[1]))
    suffers = who_suffers(hardest)
    first, start = runs[0][1], point_label(runs[0][0])
    return worst_first(worst), {
        "Who suffers": suffers and f"At worst, with {point_label(point)}. {suffers}",
        **{heading: f"At {start}. {text}" for heading, text in assumed(first.scenario).items()},
        **defined(first.metrics, first.columns[:1]),
    }


def _failures(comparison: Comparison) -> float:
    means = comparison[comparison.verdict.winner].means
    return float(np.nan_to_num(means.get(next(iter(comparison.terms.goals.values()), ""), 0)))


def _axis_label(key: str) -> str:
    """Such as "Cell bandwidth" for `cell.bandwidth`."""
    words = re.sub(r"[._]", " ", key.removeprefix("slices.").removeprefix("operators."))
    return "Traffic (times the scenario's)" if key == "traffic_scale" else words[0].upper() + words[1:]


def _charts(sweep: Sweep) -> Iterator[Chart]:
    """One for each combination of the other keys."""
    along = next((key for key in sweep.grid if key not in (SEED, HOLDOUT)), next(iter(sweep.grid)))
    numeric = along not in (SEED, HOLDOUT) and are_numbers(sweep.grid[along])
    styles = styles_for(entry.name for each in sweep.comparisons for entry in each.entries)
    groups: dict[tuple[str, str], dict[str, dict[Any, Any]]] = {}
    for point, _, comparison, _ in (*sweep.runs, *sweep.pooled):
        if comparison:
            others, metric = {key: each for key, each in point.items() if key != along}, comparison.columns[0]
            series = groups.setdefault((point_label(others), metric), {})
            for entry in comparison.entries:
                at = point[along] if numeric else value_label(point[along])
                series.setdefault(entry.name, {})[at] = entry.estimates.get(metric, UNKNOWN)
    for number, ((setting, name), series) in enumerate(groups.items(), 1):
        described = named_metric(sweep.comparisons[0].metrics, name)
        title = described.label + (f" at {setting}" if setting else "")
        yield line_chart(
            f"sweep-{number}",
            title,
            series,
            _axis_label(along),
            described,
            styles,
            "Bars are 95% intervals.",
            heading=setting,
        )


def _results(sweep: Sweep) -> Table:
    columns = dict.fromkeys(name for each in sweep.comparisons for name in each.columns)
    metrics = {name: named_metric(sweep.comparisons[0].metrics, name) for name in columns}
    rows: list[list[Cell]] = [
        [
            *map(value_label, point.values()),
            entry.name,
            entry.role + (f", breaks {comparison.promise}" if entry.name in comparison.failing else ""),
            *(Measure(entry.estimates.get(name, UNKNOWN), metric.unit) for name, metric in metrics.items()),
        ]
        for point, _, comparison, _ in (*sweep.runs, *sweep.pooled)
        if comparison
        for entry in comparison.ranking
    ]
    headings = [*sweep.grid, "Policy", "Role", *(metric.label for metric in metrics.values())]
    return Table("results", "Every policy in every run", headings, rows, "Best first within each run.", folded=True)
