"""The page of a `run` or a `compare`."""

import functools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path

from bandwise.contract.outcome import Metric
from bandwise.core.arrays import Floats
from bandwise.core.words import counted
from bandwise.evaluate.capacities import CAPACITY_NOTE
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.display import Cell, Measure, label_of, metric_of
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.floods import FLOOD_NOTE
from bandwise.evaluate.folder import read_manifest
from bandwise.evaluate.parts import quota_rows
from bandwise.evaluate.samples import pooled_distribution
from bandwise.evaluate.statistics import UNKNOWN, Estimate
from bandwise.evaluate.stored import open_run
from bandwise.problems.catalog import find_problem, problem_names
from bandwise.problems.loading import stored_scenario
from bandwise.report.briefing import assumed, defined, slice_results, who_suffers
from bandwise.report.chart import Chart
from bandwise.report.charts import Styles, curve_chart, distribution_chart, interval_chart
from bandwise.report.origin import origin_of
from bandwise.report.page import Page, Section
from bandwise.report.style import styles_for
from bandwise.report.table import Table
from bandwise.study.fixed_quotas import fixed_quotas

_MOST_DISTRIBUTIONS = 4
_ROLES = {
    "reference": "A reference plays by other rules, so it takes no part in the verdict.",
    "bound": "A bound knows the future, so no real policy can be expected to match it.",
}


def page_of(folder: Path, names: Mapping[str, str] | None = None) -> Page:
    """The page of a finished folder, from that folder alone. `names` renames policies."""
    comparison, manifest = open_run(folder), read_manifest(folder, finished=False)
    comparison = comparison.renamed(names) if names else comparison
    styles = styles_for(entry.name for entry in comparison.entries)
    tables = [summary_table(comparison), *_slice_table(comparison), *_quota_table(comparison)]
    rows = comparison.flood_rows(every_flood=True)
    fixed, _, listing = (fixed_quotas(comparison) or "").partition("\n\n")
    sections = [
        Section("The comparison", [*tables, *_headline_charts(comparison, styles)], comparison.notes),
        Section("Fixed quotas", paragraphs=[fixed] * bool(fixed), listing=listing),
        Section("Traffic at the SLA", list(_capacity_parts(comparison, styles))),
        Section(
            "Under floods",
            [Table("floods", "Each slice floods in turn", rows[0], rows[1:], FLOOD_NOTE, deciding=len(rows[0]) - 1)]
            if rows
            else [],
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
        origin_of(folder, manifest),
        _asked(comparison),
        slice_results(comparison),
        {
            "Who suffers": who_suffers(comparison),
            **assumed(comparison.scenario),
            **defined(comparison.metrics, comparison.columns[:2]),
        },
        f"Under {comparison.verdict.winner}",
    )


def _asked(comparison: Comparison) -> str:
    metric, count = named_metric(comparison.metrics, comparison.columns[0]), len(comparison.entries)
    label = metric.label if metric.label[:2].isupper() else metric.label[0].lower() + metric.label[1:]
    question = (
        f"Which of {count} policies does best on {label}"
        if count > 1
        else f"How does {comparison.entries[0].name} do on {label}"
    )
    return f"{question}, in a simulation of traffic that none was fitted on?"


def named_metric(metrics: Mapping[str, Metric], name: str) -> Metric:
    """A metric's description, with the slice or operator in its label."""
    metric = metric_of(metrics, name)
    return Metric(label_of(metrics, name), metric.unit, metric.better)


def _measures(comparison: Comparison, metric: str) -> list[Measure]:
    """One cell for each policy, best first, all with the same prefix."""
    return [comparison.measure(entry.name, metric) for entry in comparison.ranking]


def summary_table(comparison: Comparison) -> Table:
    """The metrics worth a first look, best policy first."""
    names = [comparison.label(entry) for entry in comparison.ranking]
    columns = {label_of(comparison.metrics, name): _measures(comparison, name) for name in comparison.columns}
    if against := comparison.verdict.against:
        headline, *others = columns.items()
        columns = dict([headline, _paired_column(comparison, against), *others])
    rows = list(zip(names, *columns.values(), strict=True))
    episodes = len(comparison.entries[0].samples[0].blocks)
    caption = [
        f"Means over {counted(episodes, 'unseen episode')}, the same for every policy, with 95% intervals.",
        *([f"* breaks {comparison.promise}."] if comparison.failing else []),
        *(text for role, text in _ROLES.items() if any(entry.role == role for entry in comparison.entries)),
    ]
    return Table("summary", "Best first", ["Policy", *columns], rows, " ".join(caption))


def _paired_column(comparison: Comparison, against: str) -> tuple[str, list[Measure]]:
    """What the verdict rests on: the relative change or, where events are too few for one, the difference."""
    names, metric = [each.name for each in comparison.ranking], comparison.columns[0]
    known = [name for name in names if name != against and metric in comparison[name].estimates]
    if not math.isnan(comparison.relative_change(comparison.verdict.policy, against).low):
        heading, unit, gaps = (
            f"Paired change, relative to {against}",
            "%",
            {name: comparison.relative_change(name, against) for name in known},
        )
    else:
        heading, unit = f"Paired difference from {against}", metric_of(comparison.metrics, metric).unit
        size, unit = (100, "points") if unit == "%" else (1, unit)
        gaps = {name: Estimate(*(size * end for end in comparison.difference(name, against))) for name in known}
    return heading, [Measure(gaps.get(name, UNKNOWN), unit) for name in names]


def _quota_table(comparison: Comparison) -> Iterator[Table]:
    if rows := quota_rows(comparison):
        yield Table(
            "quotas", "The split that each policy chose", list(map(str, rows[0])), rows[1:], folded=len(rows) > 6
        )


def _slice_table(comparison: Comparison) -> Iterator[Table]:
    if rows := comparison.slice_rows():
        caption = " ".join(
            ['A result is only "likely" if its interval reaches across the limit.', *comparison.causes()]
        )
        yield Table("slices", f"Each {comparison.terms.part}", rows[0], rows[1:], caption, deciding=len(rows[0]) - 1)


def _capacity_parts(comparison: Comparison, styles: Styles) -> Iterator[Table | Chart]:
    if not comparison.capacities:
        return
    headings, *rows = comparison.capacity_rows()
    yield Table(
        "capacities", "The most traffic, highest first", list(map(str, headings)), rows, CAPACITY_NOTE.replace("`", "")
    )
    if known := {name: each.traffic for name, each in comparison.capacities.policies.items() if each.traffic.mean > 0}:
        metric, labels = (
            Metric("Times the scenario's traffic", "", "higher"),
            {name: comparison.label(comparison[name]) for name in known},
        )
        caption = "Each line is a 95% interval. The gains in the table are paired."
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
    """`_paired_column` as a picture, in which a relative change is a ratio."""
    metric, (heading, cells) = (
        named_metric(comparison.metrics, comparison.columns[0]),
        _paired_column(comparison, against),
    )
    gaps = {
        entry.name: cell
        for entry, cell in zip(comparison.ranking, cells, strict=True)
        if entry.name in labels and entry.name != against
    }
    ratio, unit = int(heading.startswith("Paired change")), cells[0].unit
    word = "ratio" if ratio else "difference"
    return interval_chart(
        "paired",
        f"Against {against}",
        {name: Estimate(*(ratio + end for end in cell.estimate)) for name, cell in gaps.items()},
        Metric(f"{metric.label}, {word}", "" if ratio else unit, metric.better),
        styles,
        f"Each {word} is paired. It is clear if its interval leaves out {ratio}.",
        labels=labels,
        mark=ratio,
        log_x=bool(ratio),
    )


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
                f"episode-{number}",
                name,
                draw,
                caption if {"hourly_needed", "cell_load"} & set(sample.sums) else "From the first test episode.",
                4.6,
            )


def _policy_table(comparison: Comparison) -> Table:
    rows = [[entry.name, entry.role, entry.summary] for entry in comparison.ranking]
    return Table("policies", "The policies", ["Policy", "Role", "What it does"], rows)


def _metric_table(comparison: Comparison) -> Table:
    names = dict.fromkeys(name for entry in comparison.ranking for name in entry.estimates)
    rows: list[list[Cell]] = [[label_of(comparison.metrics, name), *_measures(comparison, name)] for name in names]
    headings = ["Metric", *(entry.name for entry in comparison.ranking)]
    return Table("metrics", "Every metric", headings, rows, "Means with 95% intervals.", folded=True)
