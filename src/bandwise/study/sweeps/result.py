"""The result of `sweep`, and its form in a folder."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from bandwise.core.words import first_few
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.display import Cell, label_of
from bandwise.evaluate.folder import read_manifest
from bandwise.evaluate.notebook import Summarised, pandas_frame
from bandwise.evaluate.pooling import pooled
from bandwise.evaluate.stored import open_run
from bandwise.evaluate.verdict import LEARNED
from bandwise.problems.overrides import HOLDOUT
from bandwise.study.sweeps.grid import SEED, point_label, points_of, seed_at, value_label

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


class Run(NamedTuple):
    """One point of the grid. It has either a comparison or an error."""

    point: Mapping[str, Any]
    seed: int
    comparison: Comparison | None
    error: str | None = None


@dataclass(frozen=True, repr=False)
class Sweep(Summarised):
    """A comparison for each combination of the varied keys."""

    grid: Mapping[str, list[Any]]
    runs: Sequence[Run]
    folder: Path

    def _summary(self) -> tuple[str, Sequence[Sequence[Cell]], Sequence[str]]:
        return self.answer, self.overview(), []

    @property
    def comparisons(self) -> list[Comparison]:
        """Those of the runs that finished."""
        return [run.comparison for run in self.runs if run.comparison]

    @property
    def failures(self) -> list[Run]:
        """The runs that did not."""
        return [run for run in self.runs if run.comparison is None]

    @functools.cached_property
    def pooled(self) -> list[Run]:
        """With `holdout` varied over 1, 2 and 3: those three runs as one, for each setting of the other keys."""
        groups: dict[str, list[Run]] = {}
        for run in self.runs:
            if run.comparison and run.point.get(HOLDOUT) in (1, 2, 3):
                groups.setdefault(point_label({**run.point, HOLDOUT: "all"}), []).append(run)
        return [
            Run({**runs[0].point, HOLDOUT: "all"}, runs[0].seed, pooled([each for _, _, each, _ in runs if each]))
            for runs in groups.values()
            if len(runs) == 3
        ]

    @property
    def answer(self) -> str:
        """Who wins at which settings. Where the thirds of a trace are pooled, it is those verdicts that count."""
        done = [each for _, _, each, _ in self.pooled or self.runs if each]
        if len(self.pooled) == 1 and not self.failures:
            return f"Tested on every period in turn: {done[0].verdict.sentence}"
        runs = [each for each in self.pooled or self.runs if each.comparison]
        wins: dict[str | None, list[Run]] = {}
        for run in runs:
            assert run.comparison
            result, winner = run.comparison.verdict.result, run.comparison.verdict.winner
            wins.setdefault(winner if result in ("better", "worse") else None, []).append(run)
        clauses = [f"{name} wins {self._where(own, runs)}" for name, own in wins.items() if name]
        if None in wins:
            clauses.append(
                "elsewhere there is no clear winner"
                if clauses
                else f"There is no clear winner {self._where(runs, runs, 'any')}"
            )
        sentences = ["; ".join(clauses) + "."] * bool(clauses)
        contests: list[str | None] = [
            each.verdict.result
            for each in done
            if each.verdict.against
            and each[each.verdict.policy].role in LEARNED
            and each[each.verdict.against].role == "rule"
        ]
        if contests:
            worse, better, unclear = map(contests.count, ("worse", "better", "no clear difference"))
            sentences.append(
                f"A rule wins {worse} of {len(contests)} runs and a learner {better}, "
                f"with no clear difference in {unclear}."
            )
        if self.failures:
            sentences.append(f"{len(self.failures)} of {len(self.runs)} runs failed.")
        return " ".join(sentences)

    def _where(self, own: Sequence[Run], runs: Sequence[Run], every: str = "each") -> str:
        """Some of the runs, by their settings. A key is named only if it tells them from the others."""
        values = {key: list(dict.fromkeys(value_label(run.point[key]) for run in own)) for key in self.grid}
        inside = [run for run in runs if all(value_label(run.point[key]) in each for key, each in values.items())]
        if len(inside) > len(own):
            return "at " + first_few([f"({point_label(run.point)})" for run in own], ", ", 3)
        telling = [
            key for key, each in values.items() if len(each) < len({value_label(run.point[key]) for run in runs})
        ]
        named = " and ".join(f"{key} = {first_few(values[key], ', ')}" for key in telling or self.grid)
        return f"at {named}" if telling or len(runs) == 1 else f"at {every} of {named}"

    def overview(self) -> list[list[Cell]]:
        """Headings, then each run's verdict in a row."""
        labels = dict.fromkeys(label_of(each.metrics, each.columns[0]) for each in self.comparisons)
        headline = " or ".join(labels) or "Mean"
        rows: list[list[Cell]] = [
            [*self.grid, "Policy", headline, "Against", f"{headline}, rival", "Winner fails", "Verdict"]
        ]
        for point, _, comparison, error in (*self.runs, *self.pooled):
            cells: list[Cell] = ["", "", "", "", "", f"failed: {error}"]
            if comparison:
                verdict, metric = comparison.verdict, comparison.columns[0]
                other: list[Cell] = (
                    [verdict.against, comparison.measure(verdict.against, metric)._replace(typical=None)]
                    if verdict.against
                    else ["", ""]
                )
                failed = [
                    part
                    for part, each in comparison.slices()[verdict.winner].items()
                    if each.result in ("fail", "likely fail")
                ]
                cells = [
                    verdict.policy,
                    comparison.measure(verdict.policy, metric)._replace(typical=None),
                    *other,
                    ", ".join(failed) or "-",
                    verdict.result or "",
                ]
            rows.append([*map(value_label, point.values()), *cells])
        return rows

    def table(self) -> pl.DataFrame:
        """`Comparison.table` for every run, after a column for each varied key. A failed run is one row."""
        import polars as pl

        columns = {key: _column([run.point[key] for run in self.runs]) for key in self.grid if key != SEED}
        points = pl.DataFrame({"run": range(len(self.runs)), **columns, SEED: [run.seed for run in self.runs]})
        frames = [
            (run.comparison.table() if run.comparison else pl.DataFrame({"error": [run.error]})).with_columns(run=place)
            for place, run in enumerate(self.runs)
        ]
        rows = pl.concat([*frames, pl.DataFrame(schema={"run": pl.Int64, "error": pl.String})], how="diagonal_relaxed")
        return points.join(rows, "run", maintain_order="right").select(pl.exclude("error"), "error")

    def to_pandas(self) -> pd.DataFrame:
        """`table` as a pandas frame."""
        return pandas_frame(self.table())

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints. Each run has the keys that `run` prints, or else "error"."""
        runs, together = (
            [
                {"settings": point, "seed": seed, **(comparison.to_json() if comparison else {"error": error})}
                for point, seed, comparison, error in each
            ]
            for each in (self.runs, self.pooled)
        )
        return {"runs": runs, "pooled": together, "answer": self.answer, "folder": str(self.folder)}


def are_numbers(values: Sequence[object]) -> bool:
    """Whether a key's values can lie along an axis."""
    return all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)


def _column(values: list[Any]) -> list[Any]:
    if all(isinstance(value, bool) for value in values) or all(type(value) is int for value in values):
        return values
    return list(map(float if are_numbers(values) else value_label, values))


def run_folder(number: int) -> str:
    """Where a run is kept inside the sweep's folder."""
    return f"runs/{number}"


def open_sweep(folder: str | Path) -> Sweep:
    """Read what a finished `sweep` wrote. No code is run, and no input file is needed."""
    path = Path(folder)
    manifest = read_manifest(path, kinds=("sweep",))
    request, left_out = manifest["request"], manifest["result"]["left_out"]
    return sweep_in(path, dict(request["vary"]), request["seed"], {int(at): each for at, each in left_out.items()})


def sweep_in(folder: Path, grid: Mapping[str, list[Any]], seed: int, errors: Mapping[int, str]) -> Sweep:
    """The runs that a folder holds, and for the other points, by number, why it has none."""
    runs = []
    for number, point in enumerate(points_of(grid)):
        comparison = None if number in errors else open_run(folder / run_folder(number))
        runs.append(Run(point, seed_at(point, seed), comparison, errors.get(number)))
    return Sweep(grid, runs, folder)
