"""The pools filling over time, above the queue that feeds them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from bandwise.contract.palette import FAILURE, NEUTRAL, series_colour
from bandwise.core.arrays import Array
from bandwise.problems.urllc.scenario import UrllcScenario

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LABELS = {"unlicensed": "Unlicensed\nPRBs", "licensed": "Licensed\nPRBs", "power": "Power\nunits"}


def draw_pools(figure: Figure, scenario: UrllcScenario, timeline: Mapping[str, Array]) -> None:
    """Draw the last steps of an episode. A pool's panel is as tall as its capacity."""
    if "step" not in timeline:
        return
    pools = [pool for pool in _LABELS if getattr(scenario.pools, pool)]
    *pool_axes, queue_axes = figure.subplots(len(pools) + 1, sharex=True)
    time_ms = timeline["step"] * scenario.step_s * 1e3
    for index, (axes, pool) in enumerate(zip(pool_axes, pools, strict=True)):
        capacity = getattr(scenario.pools, pool)
        axes.fill_between(time_ms, timeline[pool], step="post", color=series_colour(index), linewidth=0)
        axes.set(ylim=(0, capacity), yticks=(0, capacity), ylabel=_LABELS[pool])
        if pool == "unlicensed" and timeline["background"].any():
            others = capacity - timeline["background"]
            axes.fill_between(time_ms, others, capacity, step="post", color=NEUTRAL, linewidth=0, label="Background")
            axes.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderpad=0)
    queue_axes.fill_between(time_ms, timeline["waiting"], step="post", color=NEUTRAL, linewidth=0)
    drops = timeline["dropped"] > 0
    if drops.any():
        queue_axes.plot(time_ms[drops], timeline["waiting"][drops], "x", color=FAILURE, markersize=5, label="Dropped")
        queue_axes.legend(loc="upper left", frameon=False, borderpad=0)
    queue_axes.set(ylim=(0, 1.4 * timeline["waiting"].max(initial=1)), ylabel="Packets\nwaiting", xlabel="Time (ms)")
    queue_axes.yaxis.get_major_locator().set_params(integer=True, nbins=3)
    for axes in figure.axes:
        axes.margins(x=0)
    figure.align_ylabels()
