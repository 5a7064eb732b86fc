"""The picture of an episode: the cell map, and who used whose band."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from bandwise.contract.palette import NEUTRAL, clock_text, literal, series_colour
from bandwise.core.arrays import Array, Floats
from bandwise.phy.geometry import as_positions
from bandwise.problems.sharing.engine.ues import cell_widths_m
from bandwise.problems.sharing.scenario import SharingScenario

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CORNERS = np.exp(1j * np.pi * (np.arange(6) / 3 + 1 / 6)) / np.sqrt(3)


def draw(figure: Figure, scenario: SharingScenario, timeline: Mapping[str, Array]) -> None:
    """Both panels, in which colour tells who transmitted."""
    subchannels = np.array([operator.subchannels for operator in scenario.operators.values()])
    shares = timeline["used"] / subchannels  # [cell, operator, band], of the band's time
    upright = figure.get_figheight() > figure.get_figwidth()
    cell_map, ledger = figure.subplots(2, height_ratios=(5, 3)) if upright else figure.subplots(1, 2)
    # Sectors' neighbours lie toward a hexagon's corners, where it is wider.
    widths_m = cell_widths_m(scenario, timeline["sites_m"]) * (0.86 if scenario.deployment else 1)
    _draw_map(cell_map, timeline["sites_m"], widths_m, shares)
    _draw_ledger(ledger, [literal(name) for name in scenario.operators], shares.mean(axis=0))
    if "time_of_day_s" in timeline:
        figure.suptitle(f"From {clock_text(timeline['time_of_day_s'][0])}", fontsize="medium")


def _draw_map(axes: Axes, sites_m: Floats, widths_m: Floats, shares: Floats) -> None:
    """Each cell holds a small copy of the ledger: a bar for each band."""
    from matplotlib.collections import PolyCollection

    hexagons = sites_m[:, None] + as_positions(widths_m[:, None] * _CORNERS)
    axes.add_collection(PolyCollection(list(hexagons), facecolors="#F6F6F6", edgecolors=NEUTRAL, linewidths=0.6))
    count, tops = shares.shape[1], shares.cumsum(axis=1)
    scale = 0.6 / tops.max(initial=1e-9)
    left = np.broadcast_to(0.66 * ((np.arange(count) + 0.1) / count - 0.5), shares[:, 0].shape)
    right = left + 0.66 * 0.8 / count
    for operator in range(count):
        top = scale * tops[:, operator] - 0.3
        bottom = top - scale * shares[:, operator]
        corners = np.stack([np.stack([left, right, right, left], -1), np.stack([bottom, bottom, top, top], -1)], -1)
        bars = sites_m[:, None, None] + widths_m[:, None, None, None] * corners
        axes.add_collection(PolyCollection(list(bars.reshape(-1, 4, 2)), facecolors=series_colour(operator)))
    axes.autoscale_view()
    axes.set(aspect="equal", title="Use of each band, cell by cell", xlabel="East (m)", ylabel="North (m)")


def _draw_ledger(axes: Axes, names: list[str], shares: Floats) -> None:
    bottoms = shares.cumsum(axis=0) - shares
    for operator, name in enumerate(names):
        colour = series_colour(operator)
        axes.bar(range(len(names)), 100 * shares[operator], bottom=100 * bottoms[operator], color=colour, label=name)
    axes.set_xticks(range(len(names)), names)
    axes.set(title="Who used whose band", xlabel="Owner of the band", ylabel="Share of the band's time (%)")
    axes.set_ylim(0, max(1.0, 110 * float(shares.sum(axis=0).max())))
    axes.legend(title="Used by", frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
