"""What `plan` found, and how it is shown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bandwise.contract.outcome import Metric
from bandwise.evaluate.display import Cell, estimate_text, with_role
from bandwise.evaluate.folder import read_manifest
from bandwise.evaluate.notebook import Summarised, pandas_frame
from bandwise.evaluate.parts import quota_text
from bandwise.evaluate.statistics import UNKNOWN, Estimate

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

METRICS = {
    "bandwidth_hz": Metric("Bandwidth", "Hz", "lower"),
    "min_share": Metric("Floor", "%", "lower"),
    "blocks": Metric("PRBs", "", "lower"),
    "channel_hz": Metric("Channel", "Hz", "lower"),
    "saving": Metric("Saving", "%", "higher"),
    "traffic_scale": Metric("Traffic carried", "times", "higher"),
    "rate_bps": Metric("Its mean rate", "bit/s", "higher"),
    "gain": Metric("Gain", "%", "higher"),
    "others_without": Metric("Worst other slice, without it", "%", "lower"),
    "others_with": Metric("With it", "%", "lower"),
    "others_flooded": Metric("With it flooding", "%", "lower"),
}


@dataclass(frozen=True, repr=False)
class Plan(Summarised):
    """The least bandwidth, or the most traffic, at which each policy meets a goal on unseen traffic."""

    answer: str
    goal: float
    goal_label: str
    metric: str
    """"bandwidth_hz", "traffic_scale" or "min_share"."""
    reference: str | None
    """The policy that "saving" and "gain" are measured against."""
    policies: Mapping[str, Mapping[str, Estimate]]
    """By policy, best first, and then by metric. The estimates are NaN for a policy that never meets the goal."""
    roles: Mapping[str, str]
    curves: Mapping[str, Mapping[float, Estimate]]
    """For each policy, its failures at each value that was tried."""
    slices: Mapping[str, Mapping[str, tuple[str, Estimate]]]
    """By policy and by slice or operator: its result at the answer, and its failures there."""
    quotas: Mapping[str, Mapping[str, float]]
    """By policy and slice: the minimum quota at its answer, in PRBs. For an adaptive policy it is the mean."""
    part: str
    notes: tuple[str, ...]
    folder: Path
    pattern: str | None = None
    """The TDD pattern that it chose, if it had a choice."""

    def _summary(self) -> tuple[str, Sequence[Sequence[Cell]], Sequence[str]]:
        return self.answer, self.overview(), self.notes

    def overview(self) -> list[list[str]]:
        """Headings, then each policy's figures in a row of text."""
        rows = ([self.label(name), *(self.cell_text(name, key) for key in self.columns)] for name in self.policies)
        return [["Policy", *map(self.heading, self.columns)], *rows]

    def slice_rows(self) -> list[list[str]]:
        """Headings, then a row for each slice or operator under the best policy. Empty if there are none."""
        policy = next(iter(self.policies))
        rows = [
            [policy, part, estimate_text(each, "%"), result] for part, (result, each) in self.slices[policy].items()
        ]
        return [["Policy", self.part.capitalize(), self.goal_label, "At its answer"], *rows] if rows else []

    def quota_rows(self) -> list[list[str]]:
        """Headings, then each policy's quotas at its answer. Empty if no policy has any."""
        rows = [[policy, quota_text(self.quotas[policy])] for policy in self.policies if policy in self.quotas]
        return [["Policy", "Minimum quotas at its answer, in PRBs (means, where they move)"], *rows] if rows else []

    @property
    def columns(self) -> list[str]:
        """The metrics that some policy has."""
        return [name for name in METRICS if any(name in estimates for estimates in self.policies.values())]

    def heading(self, metric: str) -> str:
        """A column's heading."""
        return METRICS[metric].label + (f" against {self.reference}" if metric in ("saving", "gain") else "")

    def label(self, policy: str) -> str:
        """A policy's name, with its role unless it is a rule."""
        return with_role(policy, self.roles[policy])

    def cell_text(self, policy: str, metric: str) -> str:
        """One entry of the printed table."""
        estimate = self.policies[policy].get(metric, UNKNOWN)
        if metric == "blocks" and not math.isnan(estimate.mean):
            return f"{estimate.mean:g}" + (
                f" ({estimate.low:g} to {estimate.high:g})" if estimate.low < estimate.high else ""
            )
        return estimate_text(estimate, METRICS[metric].unit)

    def table(self) -> pl.DataFrame:
        """One row for each policy and metric: mean, low and high, in base units."""
        import polars as pl

        rows = [(policy, name, *each) for policy, found in self.policies.items() for name, each in found.items()]
        return pl.DataFrame(rows, ["policy", "metric", "mean", "low", "high"], orient="row")

    def to_pandas(self) -> pd.DataFrame:
        """The same table for pandas."""
        return pandas_frame(self.table())

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints."""
        stored = read_manifest(self.folder)["result"]
        return {key: value for key, value in stored.items() if key != "fitted"} | {"folder": str(self.folder)}


def open_plan(folder: str | Path) -> Plan:
    """Read what `plan` wrote. No code is run, and no input file is needed."""
    stored = read_manifest(Path(folder), kinds=("plan",))["result"]
    policies = {
        policy: {name: Estimate.from_json(each) for name, each in found.items()}
        for policy, found in stored["policies"].items()
    }
    curves = {
        policy: {point["at"]: Estimate.from_json(point) for point in points}
        for policy, points in stored["curves"].items()
    }
    plain = {
        key: stored[key] for key in ("answer", "goal", "goal_label", "metric", "reference", "roles", "part", "quotas")
    }
    slices = {
        policy: {part: (each["result"], Estimate.from_json(each)) for part, each in parts.items()}
        for policy, parts in stored["slices"].items()
    }
    plain["pattern"] = stored["pattern"]
    return Plan(
        **plain, policies=policies, curves=curves, slices=slices, notes=tuple(stored["notes"]), folder=Path(folder)
    )
