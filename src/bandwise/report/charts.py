"""The kinds of figure that every study needs."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bandwise.contract.outcome import Metric
from bandwise.contract.palette import literal
from bandwise.core.arrays import Array, Floats
from bandwise.evaluate.display import shown_unit
from bandwise.evaluate.statistics import Estimate
from bandwise.report.chart import Chart
from bandwise.report.style import Style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Styles = Mapping[str, Style]
Series = Mapping[str, Mapping[float, Estimate] | Mapping[str, Estimate]]
"""For each policy, its estimate at each number or category along the x axis."""

_CURVE_POINTS = 150
_MOST_SEEDS_DRAWN = 8
_LEGEND_CHARACTERS = 66
_LEGEND_ROW_IN = 0.17


def axis_unit(metric: Metric, values: Iterable[float]) -> tuple[float, str]:
    """The unit that suits these values: its size, and the axis label that names it."""
    size, unit = shown_unit(metric.unit, max((abs(value) for value in values if math.isfinite(value)), default=1))
    return size, literal(textwrap.fill(metric.label + (f" ({unit})" if unit else ""), 42))


def short(name: str, most: int = 30) -> str:
    """A policy's name for a label. A long one, such as a path, loses its middle."""
    return literal(name if len(name) <= most else f"{name[: most // 3]}\u2026{name[-(most - most // 3 - 1) :]}")


def _legend_columns(names: Sequence[str]) -> int:
    return max(1, min(len(names), _LEGEND_CHARACTERS // (8 + max((len(short(name)) for name in names), default=0))))


def legend_height_in(names: Iterable[str]) -> float:
    """The room that `add_legend` takes."""
    listed = list(names)
    return _LEGEND_ROW_IN * math.ceil(len(listed) / _legend_columns(listed))


def add_legend(figure: Figure, axes: Axes) -> None:
    """The legend for the lines of `axes`, above the figure, where it hides nothing."""
    handles, names = axes.get_legend_handles_labels()
    if handles:
        figure.legend(handles, names, loc="outside upper center", ncols=_legend_columns(names))


def interval_chart(
    name: str,
    title: str,
    estimates: Mapping[str, Estimate],
    metric: Metric,
    styles: Styles,
    caption: str = "",
    *,
    labels: Mapping[str, str] | None = None,
    mark: float | None = None,
    log_x: bool = False,
) -> Chart:
    """Each policy's mean and interval on a row of its own. `mark` draws a line across them, such as at zero.

    With `log_x`, the axis is logarithmic if the means span more than a factor of five.
    """

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        size, label = axis_unit(metric, (each.mean for each in estimates.values()))
        for row, (policy, estimate) in enumerate(estimates.items()):
            mean, low, high = np.array(estimate) / size
            colour, marker, _ = styles[policy]
            # Hollow, so that a short interval and the line across show through.
            axes.plot(mean, row, marker, color=colour, markersize=6, markerfacecolor="none", markeredgewidth=0.9)
            axes.plot(
                [low, high], [row, row], color=colour, linewidth=1.6, marker="|", markersize=9, markeredgewidth=0.9
            )
        if mark is not None:
            axes.axvline(mark / size, color="black", linewidth=0.8, zorder=3)
        axes.set_yticks(range(len(estimates)), [short((labels or {}).get(each, each)) for each in estimates])
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.set_ylim(len(estimates) - 0.4, -0.6)
        axes.set_xlabel(label + (f"\n{metric.better} is better" if metric.better else ""))
        axes.locator_params(axis="x", nbins=5)
        means = [mean / size for mean in (mark or 0, *(each.mean for each in estimates.values())) if mean > 0]
        if log_x and means and max(means) > 5 * min(means):
            axes.set_xlim(min(means) / 3, max(means) * 3)
            plain_log_axis(axes, "x")
        axes.grid()

    return Chart(name, title, draw, caption, min(0.8 + 0.23 * len(estimates), 12))


def _draw_series(axes: Axes, series: Series, size: float, styles: Styles) -> None:
    """A line for each policy, with a bar for each interval. Categories are spaced evenly, and not joined."""
    categories = list(dict.fromkeys(x for points in series.values() for x in points if isinstance(x, str)))
    for place, (policy, points) in enumerate(series.items()):
        shift = 0.6 * ((place + 0.5) / len(series) - 0.5)
        x = np.array([categories.index(at) + shift if isinstance(at, str) else at for at in points])
        order = np.argsort(x)
        mean, low, high = np.array(list(points.values())).reshape(-1, 3)[order].T / size
        colour, marker, dash = styles[policy]
        dash, layer = "" if categories else dash, 3 - place / len(series)  # the first is drawn on top
        axes.plot(x[order], mean, color=colour, marker=marker, ls=dash, zorder=layer, label=short(policy))
        axes.vlines(x[order], low, high, color=colour, linewidth=1)
    if categories:
        slant = {"rotation": 30, "ha": "right"} if sum(min(len(each), 20) + 2 for each in categories) > 52 else {}
        axes.set_xticks(range(len(categories)), [short(each, 20) for each in categories])
        for text in axes.get_xticklabels():
            text.set(**slant)
        axes.set_xlim(-0.5, len(categories) - 0.5)
    axes.grid(axis="y")


def line_chart(
    name: str,
    title: str,
    series: Series,
    x_label: str,
    metric: Metric,
    styles: Styles,
    caption: str = "",
    *,
    mark: float | None = None,
    log_y: bool = False,
    heading: str = "",
) -> Chart:
    """A metric against something varied. `x_label` names its unit, and `mark` draws a level such as a limit."""

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        means = [each.mean for points in series.values() for each in points.values()]
        size, label = axis_unit(metric, means)
        _draw_series(axes, series, size, styles)
        if mark is not None:
            axes.axhline(mark / size, color="black", linewidth=0.8, zorder=1)
        if log_y and any(mean > 0 for mean in means):
            # An interval may reach almost to zero, which would squash the lines. It runs off the bottom instead.
            floor = min(each for each in (*means, mark or 0) if each > 0) / size / 4
            axes.set_ylim(floor, 1.3 * axes.get_ylim()[1])
            plain_log_axis(axes, "y")
        axes.set(xlabel=literal(x_label), ylabel=label, title=literal(textwrap.fill(heading, 54)))
        add_legend(figure, axes)

    return Chart(name, title, draw, caption, 2.6 + legend_height_in(series) + 0.2 * bool(heading))


def panel_chart(
    name: str, title: str, panels: Mapping[str, Series], x_label: str, metric: Metric, styles: Styles, caption: str = ""
) -> Chart:
    """Line charts of one metric above each other, each with a heading. Their y axes start at zero."""

    def draw(figure: Figure) -> None:
        rows = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
        means = (each.mean for series in panels.values() for points in series.values() for each in points.values())
        size, label = axis_unit(metric, means)
        for axes, (heading, series) in zip(rows, panels.items(), strict=True):
            _draw_series(axes, series, size, styles)
            axes.set_title(literal(heading))
            axes.set_ylim(-0.05 * axes.get_ylim()[1], 1.05 * axes.get_ylim()[1])
        rows[-1].set_xlabel(literal(x_label))
        figure.supylabel(label, fontsize="medium")
        add_legend(figure, rows[0])

    return Chart(name, title, draw, caption, 0.6 + 1.25 * len(panels) + legend_height_in(next(iter(panels.values()))))


def plain_log_axis(axes: Axes, which: str) -> None:
    """A logarithmic axis marked 0.1, 1, 10. Powers of ten would need the slow typesetter for mathematics."""
    from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(NullLocator())


def thinned(column: Array) -> Floats:
    """The means of at most 150 equal runs of a column, so that a figure's size does not grow with a run's."""
    starts = np.unique(np.linspace(0, len(column), _CURVE_POINTS, endpoint=False).astype(int))[: len(column)]
    return np.add.reduceat(np.asarray(column, float), starts) / np.diff(starts, append=len(column))


def curve_chart(
    name: str,
    title: str,
    curves: Mapping[str, Sequence[Mapping[str, Array]]],
    x: tuple[str, str],
    panels: Mapping[str, Metric],
    styles: Styles,
    caption: str = "",
) -> Chart:
    """Learning curves: a line for each policy and seed, and a panel for each column. `x` is a column and its label."""

    def draw(figure: Figure) -> None:
        rows = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
        for axes, (column, metric) in zip(rows, panels.items(), strict=True):
            lines = [
                (policy, seed, thinned(curve[x[0]]), thinned(curve[column]))
                for policy, seeds in curves.items()
                for seed, curve in enumerate(seeds[:_MOST_SEEDS_DRAWN])
            ]
            size, label = axis_unit(metric, (value for *_, y in lines for value in y))
            for place, (policy, seed, along, y) in enumerate(lines):
                (colour, _, dash), key = styles[policy], None if seed else short(policy)
                axes.plot(along, y / size, color=colour, ls=dash, lw=1, zorder=3 - place / len(lines), label=key)
            axes.set_ylabel(textwrap.fill(label, 42 // len(panels)))
            axes.grid(axis="y")
        rows[-1].set_xlabel(x[1])
        rows[-1].locator_params(axis="x", nbins=6)
        figure.align_ylabels()
        add_legend(figure, rows[0])

    return Chart(name, title, draw, caption, 1.9 + 0.6 * len(panels) + legend_height_in(curves))


def distribution_chart(
    name: str,
    title: str,
    histograms: Mapping[str, tuple[Floats, Floats]],
    metric: Metric,
    styles: Styles,
    caption: str = "",
    *,
    tail: bool = True,
) -> Chart:
    """From each policy's values and their counts: the share above each value on a log axis, or else that below."""

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        seen = {policy: (values[n > 0], n[n > 0]) for policy, (values, n) in histograms.items() if n.any()}
        size, label = axis_unit(metric, (values[-1] for values, _ in seen.values()))
        for policy, (values, counts) in seen.items():
            shares = (counts[::-1].cumsum()[::-1] if tail else counts.cumsum()) / counts.sum()
            colour, _, dash = styles[policy]
            x, y = np.append(0, values / size), 100 * np.append(float(tail), shares)
            axes.step(x, y, where="pre" if tail else "post", color=colour, ls=dash, label=short(policy))
        if tail and seen:
            plain_log_axis(axes, "y")
        axes.set(xlabel=label, ylabel="Share at or above (%)" if tail else "Share at or below (%)")
        axes.set_xlim(left=0)
        axes.grid()
        add_legend(figure, axes)

    return Chart(name, title, draw, caption, 2.6 + legend_height_in(histograms))
