"""A network from above: its UEs' SINR, and each cell's load and SLA violations."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bandwise.core.arrays import Array, Floats
from bandwise.phy.geometry import ground_distances
from bandwise.problems.slicing.scenario import SlicingScenario

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_NUMBERED = 21


def draw_map(figure: Figure, scenario: SlicingScenario, timeline: Mapping[str, Array]) -> None:
    """Three panels. Where the cells' positions are not known, they stand side by side by number."""
    ues_m, sinr_db, placed = timeline["ue_m"], timeline["ue_sinr_db"], np.isfinite(timeline["cell_m"]).all()
    upright = figure.get_figheight() > figure.get_figwidth()
    figure.set_figheight(figure.get_figwidth() * (1.9 if upright else 0.47))
    side, grid = ("right", (3, 1)) if upright else ("top", (1, 3))
    first, *others = figure.subplots(*grid, sharex=bool(placed), sharey=bool(placed))
    if np.isfinite(ues_m).all():
        low_db, high_db = np.percentile(sinr_db, [2, 98])
        dots = first.scatter(*ues_m.T, c=sinr_db, s=min(4000 / len(ues_m), 12), lw=0, vmin=low_db, vmax=high_db)
        first.plot(*timeline["cell_m"].T, "^", color="black", markersize=3)
        first.set(aspect="equal", xlabel="East (m)", ylabel="North (m)")
        figure.colorbar(dots, ax=first, location=side, label="Each UE's SINR (dB)")
    else:
        first.plot(timeline["ue_cell"] + 1, sinr_db, ".", markersize=2)
        first.set(xlabel="Cell", ylabel="Each UE's SINR (dB)")
    shown = (("cell_load", "PRBs used (%)", "Blues"), ("cell_missed", "SLA violations (%)", "Oranges"))
    for axes, (key, label, colours) in zip(others, shown, strict=True):
        percent = 100 * timeline[key][0] / np.maximum(timeline[key][1], 1e-9)
        if placed:
            figure.colorbar(_draw_cells(axes, timeline, percent, colours), ax=axes, location=side, label=label)
        else:
            axes.bar(np.arange(len(percent)) + 1, percent)
            axes.set(xlabel="Cell", ylabel=label)
    for axes in (first, *others) if placed else ():
        axes.label_outer()


def _draw_cells(axes: Axes, timeline: Mapping[str, Array], percent: Floats, colours: str) -> Any:
    """Each sector as a wedge, and a cell that points nowhere as a disc."""
    from matplotlib.collections import PatchCollection
    from matplotlib.patches import Wedge

    cells_m, bearings_deg = timeline["cell_m"], timeline["cell_bearing_deg"]
    apart_m = ground_distances(cells_m, cells_m)
    radii_m = 0.47 * np.where(apart_m > 0, apart_m, np.inf).min(axis=1)
    radii_m[np.isinf(radii_m)] = np.abs(timeline["ue_m"] - cells_m[0]).mean()
    halves_deg = np.where(np.isnan(bearings_deg), 180, 180 / np.maximum((apart_m == 0).sum(axis=1), 3))
    shapes = []
    for number, (centre, radius, bearing, half) in enumerate(
        zip(cells_m, radii_m, np.nan_to_num(bearings_deg), halves_deg, strict=True)
    ):
        shapes.append(Wedge(centre, radius, bearing - half, bearing + half))
        if len(cells_m) <= _MOST_NUMBERED:
            place = centre + 0.58 * radius * (half < 180) * np.array(
                [np.cos(np.radians(bearing)), np.sin(np.radians(bearing))]
            )
            colour = "white" if percent[number] > 0.6 * percent.max(initial=1) else "black"
            axes.text(place[0], place[1], str(number + 1), ha="center", va="center", fontsize=6, color=colour)
    wedges = PatchCollection(shapes, cmap=colours, edgecolor="grey", linewidth=0.3)
    wedges.set(array=percent, clim=(0, max(percent.max(), 1)))
    axes.add_collection(wedges)
    axes.autoscale_view()
    axes.set(aspect="equal", xlabel="East (m)", ylabel="North (m)")
    return wedges
