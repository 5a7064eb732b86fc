"""The result of `run` and `compare`."""

import dataclasses
import functools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bandwise.contract.outcome import Metric
from bandwise.core.errors import InputError, suggest
from bandwise.evaluate.capacities import Capacities
from bandwise.evaluate.display import Cell, Measure, label_of, metric_of, with_role
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.floods import Harm, flood_rows
from bandwise.evaluate.goals import (
    Judgement,
    Terms,
    check_goal,
    goal_answer,
    judge_part,
    longer_text,
    result_under,
    times_longer,
)
from bandwise.evaluate.notebook import Summarised, pandas_frame
from bandwise.evaluate.statistics import UNKNOWN, Estimate, estimate_difference, estimate_relative_change
from bandwise.evaluate.verdict import Verdict, judge, ranked, role_rank

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


@dataclass(frozen=True, repr=False)
class Comparison(Summarised):
    """Policies measured on the same unseen episodes."""

    scenario: Mapping[str, Any]
    """Every setting, as a scenario file would give it."""
    entries: Sequence[Entry]
    columns: Sequence[str]
    """The metrics worth a first look. Verdicts rest on the first."""
    failing: Sequence[str]
    """The policies that break `promise`."""
    notes: Sequence[str]
    terms: Terms
    chosen: str | None = None
    """The learner that the verdict is about, if it was chosen before the test."""
    folder: Path | None = None
    harms: Mapping[str, Sequence[Harm]] = dataclasses.field(default_factory=dict)
    """By policy, what each slice's flood does to the others, the worst first."""
    capacities: Capacities | None = None
    """From a `run`: the most traffic that each policy carries at the SLA."""

    def __getitem__(self, policy: str) -> Entry:
        for entry in self.entries:
            if entry.name == policy:
                return entry
        raise InputError(f'"{policy}" is not in this comparison. {suggest(policy, self.policies)}')

    def _summary(self) -> tuple[str, Sequence[Sequence[Cell]], Sequence[str]]:
        rows = [["Policy", "Role", *(label_of(self.metrics, name) for name in self.columns)]]
        for entry in self.ranking:
            role = entry.role + (f", breaks {self.promise}" if entry.name in self.failing else "")
            rows.append([entry.name, role, *(self.shown(entry.name, name) for name in self.columns)])
        return self.answer, rows, ["Means on unseen traffic, with 95% intervals.", *self.notes]

    def measure(self, policy: str, metric: str) -> Measure:
        """An estimate with its unit, which is shown with the same prefix for every policy."""
        means = (entry.estimates.get(metric, UNKNOWN).mean for entry in self.ranking)
        typical = next((mean for mean in means if abs(mean) > 0), None)
        return Measure(self[policy].estimates.get(metric, UNKNOWN), metric_of(self.metrics, metric).unit, typical)

    def shown(self, policy: str, metric: str) -> str:
        """That as text."""
        return str(self.measure(policy, metric))

    def renamed(self, names: Mapping[str, str]) -> Comparison:
        """The same results with some policies under other names: `{"gnb": "Today"}`."""
        new = {entry.name: entry.name for entry in self.entries} | {self[old].name: name for old, name in names.items()}
        if len(set(new.values())) < len(new) or not all(new.values()):
            raise InputError("Two policies would have the same name, or one none. Give each its own.")
        old = "|".join(map(re.escape, sorted(new, key=len, reverse=True)))
        capacities = self.capacities and self.capacities._replace(
            policies={new[name]: each for name, each in self.capacities.policies.items()},
            reference=new[self.capacities.reference],
        )
        return dataclasses.replace(
            self,
            entries=[dataclasses.replace(entry, name=new[entry.name]) for entry in self.entries],
            failing=[new[name] for name in self.failing],
            notes=[
                re.sub(
                    rf"(?:^|(?<=about )|(?<=beat )|(?<=acts as ))({old})(?![\w-])", lambda found: new[found[1]], note
                )
                for note in self.notes
            ],
            chosen=self.chosen and new[self.chosen],
            harms={new[name]: own for name, own in self.harms.items()},
            capacities=capacities,
        )

    @property
    def promise(self) -> str:
        """What a policy must keep in order to rank by its score."""
        return "the guarantees" if self.harms else "the SLA"

    def flood_rows(self, every_flood: bool = False) -> list[list[str]]:
        """Headings, then a row for each policy's worst flood, or for each flood. Empty if none was tried."""
        return flood_rows({each.name: self.harms.get(each.name, ()) for each in self.ranking}, every_flood)

    @property
    def metrics(self) -> Mapping[str, Metric]:
        """Labels and units."""
        return self.entries[0].metrics

    @property
    def ranking(self) -> list[Entry]:
        """Learners and rules from best to worst, then references, then bounds."""
        return ranked(self.entries, self.columns[0], self.failing)

    @property
    def policies(self) -> dict[str, dict[str, Estimate]]:
        """Every estimate, by policy and metric."""
        return {entry.name: entry.estimates for entry in self.ranking}

    @functools.cached_property
    def verdict(self) -> Verdict:
        """Whether the learner beats the best rule, and whom the better of them fails."""
        verdict = judge(self.entries, self.columns[0], self.failing, self.chosen, self.promise)
        best = verdict.winner
        failed = [(part, each.reason) for part, each in self.slices()[best].items() if each.result == "fail"]
        cause = f"{best} fails the SLA of {failed[0][0]}: {failed[0][1]}." if failed else ""
        others = f"It also fails for {', '.join(part for part, _ in failed[1:])}." if failed[1:] else ""
        return verdict._replace(sentence=" ".join(filter(None, (verdict.sentence, cause, others, self.terms.premise))))

    @property
    def answer(self) -> str:
        """The verdict, and then what the best policy that keeps its promises carries. Of equals, a rule is named."""
        if not self.capacities:
            return self.verdict.sentence
        fit = [each for each in self.entries if not role_rank(each.role) and each.name not in self.failing]
        names = [each.name for each in sorted(fit, key=lambda each: each.role != "rule")]
        return f"{self.verdict.sentence} {self.capacities.sentence(names)}" if names else self.verdict.sentence

    def capacity_rows(self) -> list[list[Cell]]:
        """Headings, then a row for each policy. Empty without `capacities`."""
        return self.capacities.rows({each.name: self.label(each) for each in self.entries}) if self.capacities else []

    def slices(self, goal: float | None = None, of: str | None = None) -> dict[str, dict[str, Judgement]]:
        """Pass or fail by policy and by slice or operator: against a goal or, without one, the scenario's promises."""
        check_goal(goal)
        asked = {self.terms.metric(of): goal} if goal else None
        return {
            entry.name: {
                part: judge_part(
                    entry.estimates, part, asked or limits, entry.reasons.get(part, ""), self.terms.settled
                )
                for part, limits in self.terms.promises.items()
            }
            for entry in self.ranking
        }

    def goal(self, share: float, of: str | None = None) -> dict[str, str]:
        """Whether each policy's failures are under a share, overall and for each slice or operator.

        `of` says what is counted: in slicing, "steps" (the default) or "packets".
        """
        check_goal(share)
        metric = self.terms.metric(of)
        limits = [(name, share) for name in self.terms.judged(metric)]
        return {
            entry.name: goal_answer(result_under(entry.estimates, limits, self.terms.settled))
            for entry in self.ranking
            if metric in entry.estimates
        }

    def slice_rows(self, goal: float | None = None, of: str | None = None) -> list[list[str]]:
        """Headings, then a row for each slice or operator under the verdict's policies. Empty if nothing is asked."""
        judged, rows, headings = self.slices(goal, of), [], []
        for policy in filter(None, (self.verdict.policy, self.verdict.against)):
            for part, (result, limits, _) in judged[policy].items():
                if result:
                    figures = [
                        f"{self.shown(policy, f'{metric}.{part}')}, limit {100 * limit:g}%"
                        for metric, limit in limits.items()
                    ]
                    rows.append([policy, part, *figures, result])
                    headings = ["Policy", self.terms.part.capitalize(), *map(self._label, limits), "Result"]
        return [headings, *rows] if rows else []

    def causes(self, goal: float | None = None, of: str | None = None) -> list[str]:
        """Why each slice or operator in `slice_rows` fails, where the problem can tell, and what a clear pass takes."""
        judged, parts = self.slices(goal, of), dict[str, dict[str, None]]()
        for policy in filter(None, (self.verdict.policy, self.verdict.against)):
            for part, each in judged[policy].items():
                if each.reason:
                    parts.setdefault(each.reason, {})[part] = None
        causes = [f"Why {' or '.join(names)} can fail: {reason}." for reason, names in parts.items()]
        if not (policy := self.verdict.policy) or not self.terms.settled:
            return causes
        return causes + [
            f"A clear pass for {part} under {policy} would take {longer_text(times)}."
            for part, each in judged[policy].items()
            if each.result == "likely pass" and math.isfinite(times := self._times_longer(policy, part, each.limits))
        ]

    def _times_longer(self, policy: str, part: str, limits: Mapping[str, float]) -> float:
        estimates = self[policy].estimates
        return max(times_longer(estimates[f"{metric}.{part}"], limit) for metric, limit in limits.items())

    def _label(self, metric: str) -> str:
        return label_of(self.metrics, metric)

    def label(self, entry: Entry) -> str:
        """A policy's name and role, starred if it breaks `promise`."""
        return with_role(entry.name, entry.role) + (" *" if entry.name in self.failing else "")

    def difference(self, policy: str, other: str, metric: str | None = None) -> Estimate:
        """One policy's metric minus another's, paired. The default metric is the headline."""
        return estimate_difference(*(self[name].tallies(metric or self.columns[0]) for name in (policy, other)))

    def relative_change(self, policy: str, other: str, metric: str | None = None) -> Estimate:
        """One policy's metric over another's, minus 1, paired."""
        return estimate_relative_change(*(self[name].tallies(metric or self.columns[0]) for name in (policy, other)))

    def table(self) -> pl.DataFrame:
        """One row for each policy and metric: mean, low and high, in base units."""
        import polars as pl

        rows = [
            (entry.name, entry.role, name, *estimate, metric_of(self.metrics, name).unit.replace("%", "share"))
            for entry in self.ranking
            for name, estimate in entry.estimates.items()
        ]
        return pl.DataFrame(rows, ["policy", "role", "metric", "mean", "low", "high", "unit"], orient="row")

    def to_pandas(self) -> pd.DataFrame:
        """`table` as a pandas frame."""
        return pandas_frame(self.table())

    def episode_table(self) -> pl.DataFrame:
        """One row for each policy, training seed, metric and episode. The metric is `total` / `out_of`."""
        import polars as pl

        frames = []
        for entry in self.entries:
            for replica, sample in enumerate(entry.samples):
                names, count = list(sample.tallies), len(sample.blocks)
                total, out_of = np.concatenate(list(sample.tallies.values())).T
                columns = {
                    "policy": entry.name,
                    "training_seed": replica,
                    "metric": pl.Series(names).gather(np.repeat(np.arange(len(names)), count)),
                    "episode": np.tile(np.arange(count), len(names)),
                    "block": np.tile(sample.blocks, len(names)),
                }
                frames.append(pl.DataFrame(columns | {"total": total, "out_of": out_of}))
        return pl.concat(frames)

    def to_json(self, goal: float | None = None, of: str | None = None) -> dict[str, Any]:
        """What `--json` prints."""
        policies = {
            policy: {name: estimate.to_json() for name, estimate in estimates.items() if not math.isnan(estimate.mean)}
            for policy, estimates in self.policies.items()
        }
        slices = {
            policy: {part: each._asdict() for part, each in parts.items()}
            for policy, parts in self.slices(goal, of).items()
        }
        return {
            "policies": policies,
            "slices": slices,
            **({"goal": self.goal(goal, of)} if goal else {}),
            "floods": self._harms_as_json(),
            **({"capacities": self.capacities.to_json()} if self.capacities else {}),
            "verdict": self.verdict._asdict(),
            "notes": list(self.notes),
            "folder": self.folder and str(self.folder),
        }

    def _harms_as_json(self) -> dict[str, list[dict[str, Any]]]:
        return {policy: [each._asdict() for each in own] for policy, own in self.harms.items()}

    def describe(self) -> dict[str, Any]:
        """The JSON values from which `restore_comparison` rebuilds this, given the checkpoints."""
        entries = [
            {"name": e.name, "method": e.method, "role": e.role, "summary": e.summary, "seeds": len(e.models)}
            | {"bursts": e.bursts, "reasons": e.reasons}
            for e in self.entries
        ]
        metrics = {name: dataclasses.asdict(metric) for name, metric in self.metrics.items()}
        plain = {"columns": list(self.columns), "failing": list(self.failing), "notes": list(self.notes)}
        return {
            "verdict": self.verdict.sentence,
            "scenario": self.scenario,
            "entries": entries,
            "metrics": metrics,
            "terms": dataclasses.asdict(self.terms),
            "chosen": self.chosen,
            "harms": self._harms_as_json(),
            "capacities": self.capacities and self.capacities.to_json(),
        } | plain
