"""The report of a plan."""

import math
from pathlib import Path

from bandwise.contract.outcome import Metric
from bandwise.evaluate.display import Cell, Measure
from bandwise.evaluate.folder import read_manifest
from bandwise.evaluate.statistics import UNKNOWN
from bandwise.problems.catalog import find_problem, problem_names
from bandwise.report.briefing import assumed, defined, worst_first
from bandwise.report.charts import interval_chart, line_chart
from bandwise.report.origin import origin_of
from bandwise.report.page import Page, Section
from bandwise.report.style import styles_for
from bandwise.report.table import Table
from bandwise.study.planning.result import METRICS, open_plan

_WORDS = {
    "bandwidth_hz": ("The least bandwidth that meets the goal", "bandwidth", "Bandwidth (MHz)", 1e6),
    "traffic_scale": ("The most traffic within the goal", "traffic", "Traffic (times the scenario's)", 1.0),
    "min_share": ("The least floor that meets the goal", "the floor", "Floor (% of the cell)", 0.01),
}
_ASKED = {
    "bandwidth_hz": "How little spectrum meets the goal, in a simulation of unseen traffic?",
    "traffic_scale": "How much traffic can {slice} carry within the goal, in a simulation of unseen traffic?",
    "min_share": "How much of the cell must be reserved for {slice}, in a simulation of unseen traffic?",
}


def page_of(folder: Path) -> Page:
    """The answer, each policy's figure, and the curves that they were read from."""
    found, manifest = open_plan(folder), read_manifest(folder)
    styles, metric = styles_for(list(found.policies)), METRICS[found.metric]
    title, varied, axis, unit = _WORDS[found.metric]
    answers = {
        name: each[found.metric] for name, each in found.policies.items() if not math.isnan(each[found.metric].mean)
    }
    caption = "Measured on unseen traffic, with 95% intervals. Savings and gains are paired."
    rows: list[list[Cell]] = [
        [found.label(name), *(Measure(each.get(key, UNKNOWN), METRICS[key].unit, None) for key in found.columns)]
        for name, each in found.policies.items()
    ]
    table = Table("plan", title, ["Policy", *map(found.heading, found.columns)], rows, caption)
    labels = {name: found.label(name) for name in answers}
    charts = [interval_chart("plan", title, answers, metric, styles, "", labels=labels)] if answers else []
    curves = line_chart(
        "curves",
        f"{found.goal_label} against {varied}",
        {name: {at / unit: each for at, each in curve.items()} for name, curve in found.curves.items()},
        axis,
        Metric(found.goal_label, "%", "lower"),
        styles,
        "Each point is a full test. The horizontal line is the goal.",
        mark=found.goal,
        log_y=True,
    )
    more = {("slices", f"Each {found.part}"): found.slice_rows(), ("quotas", "Quotas"): found.quota_rows()}
    parts = [
        Table(*names, rows[0], rows[1:], deciding=3 if names[0] == "slices" else None)
        for names, rows in more.items()
        if rows
    ]
    sections = [Section("The plan", [*charts, table, *parts], found.notes), Section("The curves", [curves])]
    settings = {"The scenario, with every setting": manifest["request"]["scenario"]}
    results = worst_first({part: result for part, (result, _) in next(iter(found.slices.values())).items()})
    scenario = manifest["request"]["scenario"]
    metrics = find_problem(scenario["problem"]).metrics if scenario["problem"] in problem_names() else {}
    facts = {
        "Who suffers": manifest["result"]["hardest_hit"],
        **assumed(scenario),
        **defined(metrics, [name for name, each in metrics.items() if each.label == found.goal_label]),
    }
    if "Radio" in facts and found.metric == "bandwidth_hz":
        facts["Radio"] += " The search changes only its width" + (" and its pattern." if found.pattern else ".")
    asked = _ASKED[found.metric].format(slice=manifest["request"].get("slice") or "the network")
    return Page(
        title,
        found.answer,
        sections,
        settings,
        origin_of(folder, manifest),
        asked,
        results,
        facts,
        f"Under {next(iter(found.policies))}",
    )
