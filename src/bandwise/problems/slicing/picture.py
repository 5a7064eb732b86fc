"""Each slice's demand against its allocation, with the misses marked."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bandwise.contract.palette import NEUTRAL, clock_text, literal, series_colour
from bandwise.core.arrays import Array
from bandwise.problems.slicing.scenario import SlicingScenario

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PANELS = 8
_MISSED_OFTEN = 0.05
_SHORT_WINDOW_S = 600


def draw_allocation(figure: Figure, scenario: SlicingScenario, timeline: Mapping[str, Array]) -> None:
    """One row a slice: the whole day where the test has one, and the first steps of an episode."""
    names, daily = list(scenario.slices)[:_MOST_PANELS], "hourly_steps" in timeline
    figure.set_figheight(max(figure.get_figheight(), 1 + 0.85 * len(names)))
    panels = figure.subplots(
        len(names), 1 + daily, sharex="col", sharey="row", squeeze=False, width_ratios=(3, 2)[: 1 + daily]
    )
    for number, name in enumerate(names):
        _draw_episode(panels[number, -1], scenario, timeline, number)
        if daily:
            _draw_day(panels[number, 0], timeline, number)
        panels[number, 0].set_title(literal(name), loc="left", pad=3)
        panels[number, 0].set_ylim(bottom=0)
    _label_time(panels[-1, -1], scenario, timeline)
    if daily:
        panels[-1, 0].set_xticks(range(0, 24, 6), [clock_text(3600 * hour) for hour in range(0, 24, 6)])
        panels[-1, 0].set_xlabel("Time of day")
    figure.supylabel("PRBs", fontsize="medium")
    legend = {
        label: handle for axes in panels[0] for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=2, frameon=False)


def _draw_shares(axes: Axes, edges: Array, needed: Array, granted: Array, number: int) -> None:
    axes.stairs(needed, edges, fill=True, color=series_colour(number), alpha=0.3, label="needed on average")
    if np.nan_to_num(granted).any():
        axes.stairs(granted, edges, color=series_colour(number), baseline=None, linewidth=1.3, label="allocated")
    axes.margins(x=0)


def _draw_episode(axes: Axes, scenario: SlicingScenario, timeline: Mapping[str, Array], number: int) -> None:
    needed, granted, missed = (timeline[key][:, number] for key in ("needed", "granted", "missed"))
    edges = np.arange(len(needed) + 1) * scenario.step_s
    _draw_shares(axes, edges, needed, granted, number)
    marks = np.where(granted > 0, granted, needed)[missed > 0]
    axes.plot(
        edges[:-1][missed > 0] + scenario.step_s / 2, marks, "x", color="black", markersize=4, label="target missed"
    )
    if np.any(timeline.get("handed_over", False)):
        span: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "color": NEUTRAL, "alpha": 0.25}
        axes.stairs(timeline["handed_over"], edges, fill=True, label="handed to the rule", **span)


def _draw_day(axes: Axes, timeline: Mapping[str, Array], number: int) -> None:
    """Means by hour. An hour in which no episode fell is left empty."""
    steps = np.where(timeline["hourly_steps"] > 0, timeline["hourly_steps"], np.nan)
    needed, granted, missed = (timeline[f"hourly_{key}"][:, number] / steps for key in ("needed", "granted", "missed"))
    _draw_shares(axes, np.arange(len(steps) + 1), needed, granted, number)
    hours = np.flatnonzero(missed > _MISSED_OFTEN)
    marks = np.where(granted > 0, granted, needed)[hours]
    label = f"over {_MISSED_OFTEN:.0%} of steps missed"
    axes.plot(hours + 0.5, marks, "o", color="black", markersize=3.5, label=label)


def _label_time(axes: Axes, scenario: SlicingScenario, timeline: Mapping[str, Array]) -> None:
    """Seconds from the episode's time of day or, where the clock runs on for long, the times of day themselves."""
    if (times_s := timeline.get("time_of_day_s")) is None:
        axes.set_xlabel("Time (s)")
    elif np.ptp(times_s) < _SHORT_WINDOW_S:
        axes.set_xlabel(f"Seconds from {clock_text(times_s[0])}")
    else:
        steps = np.linspace(0, len(times_s) - 1, 4).round().astype(int)
        axes.set_xticks(steps * scenario.step_s, list(map(clock_text, times_s[steps].tolist())))
        axes.set_xlabel("Time of day, in one episode")
