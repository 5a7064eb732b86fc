"""Pictures of a trace: a few lines for the terminal, and a figure."""

import io
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bandwise.contract.palette import SERIES
from bandwise.core.arrays import Floats
from bandwise.core.units import DAY_S
from bandwise.data.series import Curve, Packets
from bandwise.data.words import spoken
from bandwise.traffic.clock import is_dated
from bandwise.traffic.holdout import cut, span_of
from bandwise.traffic.replay import packet_periods_s

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BARS = " \u2581\u2582\u2583\u2584\u2585\u2586\u2587\u2588"


class Sketch(NamedTuple):
    """A trace reduced to what a picture needs."""

    series: Curve | Packets
    label: str

    @property
    def span_s(self) -> float:
        """From the first row's start to the last one's end."""
        return span_of(self.series) if isinstance(self.series, Curve) else float(self.series.times_s[-1])

    def levels(self, count: int) -> Floats:
        """The mean value, or for packets the rate in Mbit/s, in up to `count` equal times. NaN in gaps."""
        if isinstance(self.series, Curve):
            count = min(count, round(self.span_s / self.series.row_s))
            edges = np.linspace(0, self.span_s, count + 1) - self.series.row_s / 2
            values = self.series.values
        else:
            edges, values = np.linspace(0, self.span_s, count + 1), self.series.bits
        cuts = np.append(np.searchsorted(self.series.times_s, edges[:-1]), len(values))
        totals = np.array([values[start:stop].sum() for start, stop in pairwise(cuts)])
        if isinstance(self.series, Packets):
            return np.asarray(totals * count / self.span_s / 1e6)
        return np.where(np.diff(cuts) > 0, totals / np.diff(cuts).clip(1), np.nan)

    def periods_s(self) -> tuple[list[tuple[float, float]], list[tuple[float, float]]]:
        """The start and end of each training period, and of each held-out one."""
        series = self.series
        if isinstance(series, Packets):
            return packet_periods_s(series, "interleaved")
        return cut(series, "interleaved").spans_s()


def terminal_plot(sketch: Sketch, width: int = 66, height: int = 6) -> list[str]:
    """Bars of block characters, with the held-out periods marked below."""
    levels = sketch.levels(width)
    levels = levels[np.arange(width) * len(levels) // width]
    low, high = min(float(np.nanmin(levels)), 0.0), float(np.nanmax(levels))
    eighths = np.nan_to_num(np.ceil((levels - low) / (high - low or 1) * height * 8)).astype(int)
    lines = [sketch.label]
    for row in reversed(range(height)):
        tick = {height - 1: f"{high:.4g}", 0: f"{low:.4g}"}.get(row, "")
        lines.append(f"{tick:>10} |" + "".join(_BARS[fill] for fill in (eighths - 8 * row).clip(0, 8)))
    middles_s, held_out = (np.arange(width) + 0.5) * sketch.span_s / width, sketch.periods_s()[1]
    axis = ["=" if any(start <= at < end for start, end in held_out) else "-" for at in middles_s]
    lines.append(
        " " * 11 + "+" + "".join(" " if np.isnan(level) else mark for level, mark in zip(levels, axis, strict=True))
    )
    lines.append(" " * 12 + "0" + "= held out for testing".center(width - 13) + spoken(sketch.span_s).rjust(12))
    return lines


def figure(sketch: Sketch, title: str, file_format: str) -> bytes:
    """The trace over time with its held-out periods shaded, as PNG, SVG or PDF."""
    from matplotlib.figure import Figure

    units = (("days", 86_400), ("h", 3600), ("min", 60))
    unit, unit_s = next((pair for pair in units if sketch.span_s > 3 * pair[1]), ("s", 1))
    levels = sketch.levels(1500 if isinstance(sketch.series, Curve) else 300)
    picture = Figure(figsize=(10, 3.4), layout="constrained")
    axes = picture.subplots()
    axes.stairs(levels, np.linspace(0, sketch.span_s / unit_s, len(levels) + 1), baseline=None, color=SERIES[0])
    for place, (start_s, end_s) in enumerate(sketch.periods_s()[1]):
        axes.axvspan(start_s / unit_s, end_s / unit_s, color="0.9", zorder=0, label=None if place else "Held out")
    axes.set(xlabel=f"Time from the first row ({unit})", xlim=(0, sketch.span_s / unit_s))
    if isinstance(sketch.series, Curve) and is_dated(sketch.series):
        _add_dates(axes, sketch.series.start_s, unit_s)
    axes.set_ylabel(sketch.label, parse_math=False)
    axes.set_title(title, loc="left", parse_math=False)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderaxespad=0)
    axes.spines[["top", "right"]].set_visible(False)
    content = io.BytesIO()
    picture.savefig(content, format=file_format, dpi=130)
    return content.getvalue()


def _add_dates(axes: Axes, start_s: float, unit_s: float) -> None:
    """Label the time axis with dates and times of day. Matplotlib counts those in days since 1970."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    axes.xaxis.set_visible(False)
    dates = axes.secondary_xaxis(
        "bottom",
        functions=(
            lambda x: (start_s + unit_s * np.asarray(x)) / DAY_S,
            lambda x: (DAY_S * np.asarray(x) - start_s) / unit_s,
        ),
    )
    dates.xaxis.set_major_locator(locator := AutoDateLocator())  # type: ignore[no-untyped-call]
    dates.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
