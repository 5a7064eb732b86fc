"""Numbers as readers see them, the same in the terminal, the page and the verdict."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from bandwise.contract.outcome import Metric
from bandwise.evaluate.statistics import Estimate

_PREFIXES = {
    "s": ((1.0, "s"), (1e-3, "ms"), (1e-6, "\u00b5s")),
    "bit/s": ((1e9, "Gbit/s"), (1e6, "Mbit/s"), (1e3, "kbit/s"), (1.0, "bit/s")),
    "Hz": ((1e9, "GHz"), (1e6, "MHz"), (1e3, "kHz"), (1.0, "Hz")),
    "%": ((0.01, "%"),),
}


def metric_of(metrics: Mapping[str, Metric], name: str) -> Metric:
    """The description of `qoe`, or of `qoe.embb`. A name that no problem describes is shown as it is."""
    return metrics.get(name) or metrics.get(name.partition(".")[0]) or Metric(name.partition(".")[0])


def label_of(metrics: Mapping[str, Metric], name: str) -> str:
    """A heading such as "QoE" or "QoE, embb"."""
    part = "" if name in metrics else name.partition(".")[2]
    return metric_of(metrics, name).label + (f", {part}" if part else "")


def with_role(policy: str, role: str) -> str:
    """A policy's name, with its role unless it is a rule."""
    return policy if role == "rule" else f"{policy} ({role})"


def shown_unit(unit: str, typical: float) -> tuple[float, str]:
    """The size and name of the unit in which to show values near `typical`."""
    choices = _PREFIXES.get(unit, ((1.0, unit),))
    return next((choice for choice in choices if abs(typical) >= choice[0]), choices[-1])


def number_text(value: float, percent: bool = False) -> str:
    """Three significant digits, and more for a percentage close under 100."""
    if not math.isfinite(value):
        return "?"
    if value == 0 or abs(value) < 1e-4:
        return f"{value:.2g}"
    return f"{value:.{decimals_of(value, percent)}f}"


def decimals_of(value: float, percent: bool = False) -> int:
    """How many that takes."""
    if percent and 99 < value < 100:
        return min(4, 1 - math.floor(math.log10(100 - value)))
    return max(0, 2 - math.floor(math.log10(abs(value))))


def value_text(value: float, unit: str, typical: float | None = None) -> str:
    """A value with its unit."""
    size, name = shown_unit(unit, value if typical is None else typical)
    return number_text(value / size, unit == "%") + (name if name in ("", "%") else f" {name}")


def interval_text(estimate: Estimate, unit: str, typical: float | None = None) -> str:
    """The interval alone, in the unit of its mean; empty if it has none."""
    if not estimate.low < estimate.high:
        return ""
    size, _ = shown_unit(unit, estimate.mean if typical is None else typical)
    low = 0.0 if 0 < estimate.low < 1e-4 * estimate.high else estimate.low
    return " to ".join(number_text(end / size, unit == "%") for end in (low, estimate.high))


def estimate_text(estimate: Estimate, unit: str, typical: float | None = None) -> str:
    """Such as "5.12% (4.40 to 5.91)"."""
    if math.isnan(estimate.mean):
        return "-"
    interval = interval_text(estimate, unit, typical)
    return value_text(estimate.mean, unit, typical) + (f" ({interval})" if interval else "")


class Measure(NamedTuple):
    """A cell that holds an estimate, in a base unit such as "s", or "%" for a share."""

    estimate: Estimate
    unit: str = ""
    typical: float | None = None
    """Give the cells of a column the same typical value, and they are shown with the same prefix."""

    @property
    def value(self) -> str:
        """The mean, with its unit."""
        return "-" if math.isnan(self.estimate.mean) else value_text(self.estimate.mean, self.unit, self.typical)

    @property
    def interval(self) -> str:
        """Empty if it has none."""
        return interval_text(self.estimate, self.unit, self.typical)

    def __str__(self) -> str:
        return estimate_text(*self)


Cell = str | Measure
