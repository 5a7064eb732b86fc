"""The counterparts of the sharing paper's Figs. 5 to 11 and its Table 1."""

from collections.abc import Iterator, Sequence

import numpy as np

from bandwise.contract.outcome import Metric
from bandwise.core.arrays import Floats
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.display import Cell, Measure
from bandwise.evaluate.entries import Entry
from bandwise.papers.measures import rules_of
from bandwise.papers.paper import Results
from bandwise.papers.sharing.experiments import LEARNER, OPERATORS, RATES, WINDOWS, during
from bandwise.report.chart import Chart
from bandwise.report.charts import Series, Styles, distribution_chart, panel_chart
from bandwise.report.style import styles_for
from bandwise.report.table import Table

_METRICS = {
    "delay_s": Metric("Delay", "s"),
    "usage": Metric("Spectrum usage", "%"),
    "upt_bps": Metric("User-perceived throughput", "bit/s"),
    "drop": Metric("Dropped files", "%"),
    "throughput_bps": Metric("Sum throughput per cell", "bit/s"),
}
_TIME = "Time since the learner started (s)"


def figures(results: Results) -> list[Chart | Table]:
    """The paper's learner and baseline, and the strongest rule."""
    rule = rules_of(results[f"rate-{RATES[-1]}"])[0].name
    drawn = (LEARNER, rule, "fixed")
    styles = styles_for(drawn)
    caption = f"{LEARNER} is the paper's learner, fixed its baseline, and {rule} the strongest rule."
    found: list[Chart | Table] = []
    for number, (name, metric) in enumerate(_METRICS.items(), 5):
        panels = {f"{rate} files a second": _over_time(results[f"rate-{rate}"], drawn, name) for rate in RATES}
        title = f"Fig. {number}: {metric.label}"
        found.append(panel_chart(f"sharing-fig{number}", title, panels, _TIME, metric, styles, caption))
    found += _delay_distributions(results, drawn, styles)
    for letter, name in (("a", "upt_bps"), ("b", "throughput_bps")):
        panels = {
            f"Operator {operator}, {rate} files a second": _over_time(results["unequal"], drawn, name, operator)
            for operator, rate in zip(OPERATORS, RATES, strict=True)
        }
        metric = Metric(_METRICS[name].label.replace("Sum t", "T"), "bit/s")
        title = f"Fig. 11{letter}: {metric.label}, unequal rates"
        found.append(panel_chart(f"sharing-fig11{letter}", title, panels, _TIME, metric, styles, caption))
    return [*found, _summary(results)]


def _over_time(comparison: Comparison, policies: Sequence[str], metric: str, operator: str = "") -> Series:
    window_s = comparison.scenario["evaluation"]["steps"] / WINDOWS
    return {
        name: {(n + 0.5) * window_s: comparison[name].estimates[during(metric, n, operator)] for n in range(WINDOWS)}
        for name in policies
    }


def _operators_delays(entry: Entry) -> tuple[Floats, Floats]:
    """How often each mean delay occurs, over operators, placements and seeds."""
    tallies = np.concatenate([entry.tallies(f"delay_s.{name}").reshape(-1, 2) for name in OPERATORS])
    totals, counts = tallies[tallies[:, 1] > 0].T
    delays_s, occurrences = np.unique(totals / counts, return_counts=True)
    return delays_s, occurrences.astype(np.float64)


def _delay_distributions(results: Results, policies: Sequence[str], styles: Styles) -> Iterator[Chart]:
    caption = "Each operator's mean delay in each placement of UEs, once the learner is trained."
    for letter, rate in zip("abc", RATES, strict=True):
        delays = {name: _operators_delays(results[f"rate-{rate}"][name]) for name in policies}
        name, title = f"sharing-fig10{letter}", f"Fig. 10{letter}: Delay at {rate} files a second"
        yield distribution_chart(name, title, delays, Metric("Mean delay", "s"), styles, caption, tail=False)


def _summary(results: Results) -> Table:
    rows: list[list[Cell]] = [
        [f"{entry.name} at {rate}", *(Measure(entry.estimates[name], each.unit) for name, each in _METRICS.items())]
        for rate in RATES
        for entry in results[f"rate-{rate}"].ranking
    ]
    headings = ["Policy, at files a second", *(metric.label for metric in _METRICS.values())]
    caption = "Means with 95% intervals over the second half of the run, least delay first."
    return Table("sharing-table1", "Table 1: Once the learner is trained", headings, rows, caption)
