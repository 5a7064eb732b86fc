"""The counterparts of the slicing paper's Figs. 3 to 14: four metrics in each of three experiments."""

from collections.abc import Iterator, Mapping

import numpy as np

from bandwise.contract.outcome import Metric
from bandwise.evaluate.display import Cell, Measure
from bandwise.evaluate.entries import Entry
from bandwise.papers.measures import mean_curve, rules_of
from bandwise.papers.paper import Results
from bandwise.papers.slicing.experiments import DUELING, OTHER_WIDTHS, RIVALS
from bandwise.report.chart import Chart
from bandwise.report.charts import Styles, curve_chart
from bandwise.report.style import styles_for
from bandwise.report.table import Table

_METRICS = {
    "qoe.embb": Metric("eMBB QoE", "%"),
    "qoe.urllc": Metric("URLLC QoE", "%"),
    "spectral_efficiency": Metric("Spectral efficiency", "bit/s/Hz"),
    "utility": Metric("Utility"),
}


def figures(results: Results) -> list[Chart | Table]:
    """The training curves, then the results on unseen traffic."""
    contest = results["learners"]
    dueling, rule = contest[DUELING], rules_of(contest)[0]
    groups = {
        "by learner": {name: contest[name] for name in (DUELING, *RIVALS)},
        "with and without borrowing": {"borrowing": dueling, "no borrowing": results["no-borrowing"][DUELING]},
        "by PRB width": {"0.1 MHz": dueling} | {width: results[key][DUELING] for key, width in OTHER_WIDTHS.items()},
    }
    styles = styles_for([DUELING, rule.name, *RIVALS, "no borrowing", *OTHER_WIDTHS.values()])
    styles |= dict.fromkeys(("borrowing", "0.1 MHz"), styles[DUELING])
    charts = [
        chart
        for first, (subject, learners) in zip((3, 7, 11), groups.items(), strict=True)
        for chart in _curves(first, subject, learners, rule, styles)
    ]
    rows: list[list[Cell]] = [
        [key, entry.name, *(Measure(entry.estimates[name], metric.unit) for name, metric in _METRICS.items())]
        for key, comparison in results.items()
        for entry in comparison.entries
    ]
    headings = ["Experiment", "Policy", *(metric.label for metric in _METRICS.values())]
    return [*charts, Table("slicing-tested", "On unseen traffic", headings, rows, "Means with 95% intervals.")]


def _curves(first: int, subject: str, learners: Mapping[str, Entry], rule: Entry, styles: Styles) -> Iterator[Chart]:
    curves = {name: [mean_curve(entry)] for name, entry in learners.items()}
    ends = next(iter(curves.values()))[0]["step"][[0, -1]]
    curves[rule.name] = [{"step": ends} | {name: np.full(2, rule.estimates[name].mean) for name in _METRICS}]
    caption = (
        f"Means over training seeds. The level line is {rule.name}, the strongest rule, on unseen traffic"
        f"{' with borrowing and PRBs of 0.1 MHz' * (first > 3)}."
    )
    for number, (name, metric) in enumerate(_METRICS.items(), first):
        title, along = f"Fig. {number}: {metric.label} {subject}", ("step", "Training step")
        yield curve_chart(f"slicing-fig{number}", title, curves, along, {name: metric}, styles, caption)
