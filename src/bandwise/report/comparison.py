"""The page of a `run` or a `compare`."""

import functools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path

from bandwise.contract.outcome import Metric
from bandwise.core.arrays import Floats
from bandwise.evaluate.capacities import CAPACITY_NOTE
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.display import label_of, metric_of
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.floods import FLOOD_NOTE
from bandwise.evaluate.folder import read_manifest
from bandwise.evaluate.samples import pooled_distribution
from bandwise.evaluate.statistics import UNKNOWN, Estimate
from bandwise.evaluate.stored import open_run
from bandwise.problems.catalog import find_problem, problem_names
from bandwise.problems.loading import stored_scenario
from bandwise.report.chart import Chart
from bandwise.report.charts import Styles, curve_chart, distribution_chart, interval_chart
from bandwise.report.page import Page, Section
from bandwise.report.style import styles_for
from bandwise.report.table import Cell, Measure, Table

_MOST_DISTRIBUTIONS = 4
_ROLES = {
    "reference": "A reference plays by other rules, so it takes no part in the verdict.",
    "bound": "A bound knows the future, so no real policy can be expected to match it.",
}


def page_of(folder: Path) -> Page:
    """The page of a finished folder, from that folder alone."""
    comparison, manifest = open_run(folder), read_manifest(folder, finished=False)
    styles = styles_for(entry.name for entry in comparison.entries)
    tables = [summary_table(comparison), *_slice_table(comparison)]
    rows = comparison.flood_rows(every_flood=True)
    sections = [
        Section("The comparison", [*tables, *_headline_charts(comparison, styles)], comparison.notes),
        Section("Traffic at the SLA", list(_capacity_parts(comparison, styles))),
        Section(
            "Under floods",
            [Table("floods", "Each slice floods in turn", rows[0], rows[1:], FLOOD_NOTE)] if rows else [],
        ),
        Section("Learning", list(_curve_charts(comparison, styles))),
        Section("Delays", list(_delay_charts(comparison, styles))),
        Section("UE throughput", list(_throughput_charts(comparison, styles))),
        Section("What the policies did", list(_pictures(comparison))),
        Section("In full", [_policy_table(comparison), _metric_table(comparison)]),
    ]
    return Page(
        f"bandwise {manifest['request']['kind']}: {comparison.scenario['problem']}",
        comparison.answer,
        sections,
        {"The scenario, with every setting": comparison.scenario},
        manifest["command"],
        manifest["versions"],
    )


def named_metric(metrics: Mapping[str, Metric], name: str) -> Metric:
    """A metric's description, with the slice or operator in its label."""
    metric = metric_of(metrics, name)
    return Metric(label_of(metrics, name), metric.unit, metric.better)


def _measures(comparison: Comparison, metric: str) -> list[Cell]:
    """One cell for each policy, best first, all with the same prefix."""
    estimates = [entry.estimates.get(metric, UNKNOWN) for entry in comparison.ranking]
    typical = next((each.mean for each in estimates if each.mean and math.isfinite(each.mean)), None)
    return [Measure(each, metric_of(comparison.metrics, metric).unit, typical) for each in estimates]


def summary_table(comparison: Comparison) -> Table:
    """The metrics worth a first look, best policy first."""
    names = [comparison.label(entry) for entry in comparison.ranking]
    rows = list(zip(names, *(_measures(comparison, metric) for metric in comparison.columns), strict=True))
    episodes = len(comparison.entries[0].samples[0].blocks)
    caption = [
        f"Means over {episodes:,} unseen episode{'s' * (episodes > 1)}, the same for every policy, with 95% intervals.",
        *([f"* breaks {comparison.promise}."] if comparison.failing else []),
        *(text for role, text in _ROLES.items() if any(entry.role == role for entry in comparison.entries)),
    ]
    headings = ["Policy", *(label_of(comparison.metrics, name) for name in comparison.columns)]
    return Table("summary", "Best first", headings, rows, " ".join(caption))


def _slice_table(comparison: Comparison) -> Iterator[Table]:
    if rows := comparison.slice_rows():
        caption = " ".join(
            ['A result is only "likely" if its interval reaches across the limit.', *comparison.causes()]
        )
        yield Table("slices", f"Each {comparison.terms.part}", rows[0], rows[1:], caption)


def _capacity_parts(comparison: Comparison, styles: Styles) -> Iterator[Table | Chart]:
    if not comparison.capacities:
        return
    headings, *rows = comparison.capacity_rows()
    yield Table("capacities", "The most traffic, highest first", headings, rows, CAPACITY_NOTE.replace("`", ""))
    if known := {name: each.traffic for name, each in comparison.capacities.policies.items() if each.traffic.mean > 0}:
        metric, labels = (
            Metric("Times the scenario's traffic", "", "higher"),
            {name: comparison.label(comparison[name]) for name in known},
        )
        caption = "Each line is a 95% interval. The gains in the table are paired, so they are sharper."
        yield interval_chart(
            "capacity", "Traffic at the SLA", known, metric, styles, caption, labels=labels, mark=1, log_x=True
        )


def _headline_charts(comparison: Comparison, styles: Styles) -> Iterator[Chart]:
    headline, against = comparison.columns[0], comparison.verdict.against
    metric = named_metric(comparison.metrics, headline)
    entries = [entry for entry in comparison.ranking if headline in entry.estimates]
    labels = {entry.name: comparison.label(entry) for entry in entries}
    means = {entry.name: entry.estimates[headline] for entry in entries}
    caption = "Each line is a 95% interval. It covers the test traffic and, for a learner, its training seeds."
    yield interval_chart("headline", metric.label, means, metric, styles, caption, labels=labels)
    if against is not None:
        yield _paired_chart(comparison, against, labels, styles)


def _paired_chart(comparison: Comparison, against: str, labels: Mapping[str, str], styles: Styles) -> Chart:
    """What the verdict rests on: the relative change or, where events are too few for one, the difference."""
    metric = named_metric(comparison.metrics, comparison.columns[0])
    others, title = [name for name in labels if name != against], f"Against {against}"
    caption = "Each {} is paired, so it is often sharper than the means. It is clear if its interval leaves out {}."
    changes = {name: comparison.relative_change(name, against) for name in others}
    if not math.isnan(changes[comparison.verdict.policy].low):
        ratios = {name: Estimate(*(1 + end for end in change)) for name, change in changes.items()}
        shown = Metric(f"{metric.label}, ratio", "", metric.better)
        return interval_chart(
            "paired", title, ratios, shown, styles, caption.format("ratio", 1), labels=labels, mark=1, log_x=True
        )
    size, unit = (100, "points") if metric.unit == "%" else (1, metric.unit)
    gaps = {name: Estimate(*(size * end for end in comparison.difference(name, against))) for name in others}
    shown = Metric(f"{metric.label}, difference", unit, metric.better)
    return interval_chart("paired", title, gaps, shown, styles, caption.format("difference", 0), labels=labels, mark=0)


def _column_metric(metrics: Mapping[str, Metric], column: str) -> Metric:
    """A learning curve's column is one of the problem's metrics, or else is named with its unit."""
    if column in metrics:
        return metrics[column]
    return Metric(column.removesuffix("_s").replace("_", " ").capitalize(), "s" if column.endswith("_s") else "")


def _curve_charts(comparison: Comparison, styles: Styles) -> Iterator[Chart]:
    """Learners whose curves have the same columns share a figure."""
    groups: dict[tuple[str, ...], list[Entry]] = {}
    for entry in comparison.entries:
        if len(entry.models[0].curve) > 1:
            groups.setdefault(tuple(entry.models[0].curve), []).append(entry)
    for number, ((along, *columns), entries) in enumerate(groups.items(), 1):
        columns.sort(key=lambda column: column != comparison.columns[0])
        x = _column_metric({}, along)
        yield curve_chart(
            f"learning-{number}",
            "Training of " + ", ".join(entry.name for entry in entries),
            {entry.name: [model.curve for model in entry.models] for entry in entries},
            (along, x.label + (f" ({x.unit})" if x.unit else "")),
            {column: _column_metric(comparison.metrics, column) for column in columns[:2]},
            styles,
            "One line for each training seed, measured while it learned and not on the test traffic.",
        )


def _distributions(
    comparison: Comparison, stem: str, each_part: bool
) -> Iterator[tuple[str, dict[str, tuple[Floats, Floats]], str]]:
    """A metric's histogram for each policy, overall or for the first few parts, with its part and any caveat."""
    names = dict.fromkeys(name for entry in comparison.entries for name in entry.samples[0].distributions)
    parts = [name for name in names if name.startswith(f"{stem}.")]
    for number, name in enumerate(
        [stem] if stem in names and not (each_part and parts) else parts[:_MOST_DISTRIBUTIONS], 1
    ):
        entries = [entry for entry in comparison.ranking if name in entry.samples[0].distributions]
        pooled = {entry.name: pooled_distribution(entry.samples, name) for entry in entries}
        histograms = {policy: (each.values, each.counts.sum(axis=0)) for policy, each in pooled.items()}
        cut = f" These figures are the first {number} of {len(parts)}; the table of every metric has all."
        yield (
            name.removeprefix(stem).replace(".", ", ", 1),
            histograms,
            cut * (number == _MOST_DISTRIBUTIONS < len(parts)),
        )


def _delay_charts(comparison: Comparison, styles: Styles) -> Iterator[Chart]:
    caption = "How often the delay is at least this long. What was lost stands at its deadline or just past it."
    for number, (part, histograms, cut) in enumerate(_distributions(comparison, "delay_s", False), 1):
        title, metric = f"The tail of the delay{part}", Metric(f"Delay{part}", "s")
        yield distribution_chart(f"delay-{number}", title, histograms, metric, styles, caption + cut)


def _throughput_charts(comparison: Comparison, styles: Styles) -> Iterator[Chart]:
    """One figure for all UEs, or one for each slice where the comparison is about their throughput."""
    caption = (
        "The CDF over all UEs and episodes. A UE's throughput is its received bits over the time it had data waiting."
    )
    each_part = any(name.startswith("ue_throughput") for name in comparison.columns)
    for number, (part, histograms, cut) in enumerate(_distributions(comparison, "ue_throughput_bps", each_part), 1):
        metric = Metric(f"UE throughput{part}", "bit/s")
        yield distribution_chart(
            f"ue-throughput-{number}", metric.label, histograms, metric, styles, caption + cut, tail=False
        )


def _pictures(comparison: Comparison) -> Iterator[Chart]:
    """The two policies of the verdict, on the same episode. A problem from elsewhere may not be registered now."""
    if comparison.scenario["problem"] not in problem_names():
        return
    problem, scenario = find_problem(comparison.scenario["problem"]), stored_scenario(comparison.scenario)
    names = [name for name in (comparison.verdict.policy, comparison.verdict.against) if name]
    for number, name in enumerate(names, 1):
        if (sample := comparison[name].samples[0]).timeline:
            draw = functools.partial(problem.draw, scenario=scenario, timeline={**sample.timeline, **sample.sums})
            caption = (
                "The day, or each cell's load and violations, is from all test episodes; the rest is from the first."
            )
            yield Chart(
                f"episode-{number}", name, draw, caption if sample.sums else "From the first test episode.", 4.6
            )


def _policy_table(comparison: Comparison) -> Table:
    rows = [[entry.name, entry.role, entry.summary] for entry in comparison.ranking]
    return Table("policies", "The policies", ["Policy", "Role", "What it does"], rows)


def _metric_table(comparison: Comparison) -> Table:
    names = dict.fromkeys(name for entry in comparison.ranking for name in entry.estimates)
    rows = [[label_of(comparison.metrics, name), *_measures(comparison, name)] for name in names]
    headings = ["Metric", *(entry.name for entry in comparison.ranking)]
    return Table("metrics", "Every metric", headings, rows, "Means with 95% intervals.", folded=True)
