"""Each slice's demand against its allocation, with the misses marked."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from bandwise.contract.palette import NEUTRAL, literal, series_colour
from bandwise.core.arrays import Array
from bandwise.problems.slicing.scenario import SlicingScenario

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS = 8


def draw_allocation(figure: "Figure", scenario: SlicingScenario, timeline: Mapping[str, Array]) -> None:
    """One panel a slice, over the first steps of an episode."""
    names = list(scenario.slices)[:_MOST_PANELS]
    edges = np.arange(len(timeline["needed"]) + 1) * scenario.step_s
    middles = edges[:-1] + scenario.step_s / 2
    figure.set_figheight(max(figure.get_figheight(), 1 + 0.85 * len(names)))
    panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    for number, (name, axes) in enumerate(zip(names, panels, strict=True)):
        needed, granted, missed = (timeline[key][:, number] for key in ("needed", "granted", "missed"))
        colour = series_colour(number)
        axes.stairs(needed, edges, fill=True, color=colour, alpha=0.3, label="needed on average")
        if granted.any():
            axes.stairs(granted, edges, color=colour, baseline=None, linewidth=1.3, label="allocated")
        marks = np.where(granted > 0, granted, needed)[missed > 0]
        axes.plot(middles[missed > 0], marks, "x", color="black", markersize=4, label="target missed")
        if np.any(timeline.get("handed_over", False)):
            span = {"transform": axes.get_xaxis_transform(), "color": NEUTRAL, "alpha": 0.25}
            axes.stairs(timeline["handed_over"], edges, fill=True, label="handed to the rule", **span)
        axes.set_title(literal(name), loc="left", pad=3)
        axes.set_ylim(bottom=0)
        axes.margins(x=0)
    panels[-1].set_xlabel("Time (s)")
    figure.supylabel("Resource blocks", fontsize="medium")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
