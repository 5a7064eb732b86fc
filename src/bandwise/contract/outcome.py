"""What one episode yields, and how to read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from bandwise.core.arrays import Array, Floats

Columns = dict[str, Array]


class Tally(NamedTuple):
    """A metric as a ratio. Over many episodes it is the sum of totals over the sum of counts."""

    total: float
    out_of: float


class Histogram(NamedTuple):
    """How often each value occurred. Empty bins may be left out."""

    values: Floats  # [bin], rising; a bin of delays has its upper end here
    counts: Array  # [bin]


@dataclass(frozen=True)
class Outcome:
    """One policy's results on one episode. Its size must not grow with the episode's length."""

    tallies: Mapping[str, Tally]
    """By metric. `qoe.embb` is the metric `qoe` for the slice or operator `embb`."""
    histograms: Mapping[str, Histogram] = field(default_factory=dict)
    """By the metric whose distribution each is, such as `delay_s` or `delay_s.embb`."""
    timeline: Mapping[str, Array] = field(default_factory=dict)
    """Small numeric arrays of any shape for `Problem.draw`. Only the first episode's are stored."""
    block: int | None = None
    """The block of measured data it drew on. Episodes on one block count as one sample."""
    weight: float = 1.0
    """What its tallies, histograms and sums are multiplied by, where some times are drawn more often than others."""
    sums: Mapping[str, Array] = field(default_factory=dict)
    """Arrays of one shape in every episode. They are added up, and reach `Problem.draw` beside the timeline.

    Reports say when a part fails most from `hourly_missed` [hour, part] over `hourly_steps` [hour] or [hour, part],
    and where from `cell_missed` [(failures, out of), cell].
    """
    tables: Mapping[str, Columns] = field(default_factory=dict)
    """For a `recorded` episode alone: all that happened in it, by table."""
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each column of those tables that holds the numbers of labels, the labels."""


@dataclass(frozen=True)
class Metric:
    """How to estimate and show one metric."""

    label: str
    unit: str = ""
    """A base unit ("s", "bit/s", "Hz"), which is shown with a prefix; "%" for a share; or any other text."""
    better: Literal["lower", "higher"] | None = None
    events: bool = False
    """Totals count events among trials, so a rare one gets a binomial interval and zero an upper bound."""
    percentile: tuple[str, float] | None = None
    """Read from histograms, not tallies: `("delay_s", 99)`."""
    meaning: str = ""
    """Its definition, for reports and the manual."""
