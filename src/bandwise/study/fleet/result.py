"""The result of `fleet`."""

import functools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bandwise.core.arrays import Array, Floats
from bandwise.core.words import counted
from bandwise.evaluate.display import Cell, estimate_text
from bandwise.evaluate.folder import read_arrays, read_manifest
from bandwise.evaluate.notebook import Summarised
from bandwise.evaluate.statistics import Estimate

if TYPE_CHECKING:
    import polars as pl

STATUSES = ("already exhausted", "forecast", "outages", "not explained by the model", "too few rows")
EXHAUSTED, FORECAST, OUTAGES, UNEXPLAINED, FEW_ROWS = range(len(STATUSES))
NOW = 0.0
CELLS_FILE = "cells"
WIDER, NEW_SLICE = "wider", "new_slice"
_AS_GOOD = 0.95
_TESTS = {"held_out": "every third day", "busiest": "the busiest third of hours"}
_PREDICTORS = ("model", "line", "constant")
_COUNTERS = {"prb_use": "PRB use", "ue_throughput": "UE throughput"}


@dataclass(frozen=True, repr=False)
class Fleet(Summarised):
    """Every cell's headroom and date of exhaustion, the worst first."""

    arrays: Mapping[str, Array]
    """Each is [cell, ...]."""
    names: list[str]
    last_day: date
    """Of the export."""
    target: str
    growth: float | None
    """In a year, if it was given."""
    what_ifs: Mapping[str, str]
    """Each one's label, by its key."""
    understood: list[str]
    """What was made of the file."""
    folder: Path

    def _summary(self) -> tuple[str, Sequence[Sequence[Cell]], Sequence[str]]:
        return self.answer, self.rows(20), self.notes

    def day(self, days: float) -> str | None:
        """The date so long after the export's last, if there is one."""
        return (self.last_day + timedelta(float(days))).isoformat() if math.isfinite(days) else None

    def fits(self) -> list[str | None]:
        """For each cell, whether the new slice fits in it today."""
        ends = self.arrays[f"headroom.{NEW_SLICE}"].tolist()
        return [
            "yes" if low >= 1 else "no" if high < 1 else "unclear" if mean >= 0 else None for mean, low, high in ends
        ]

    @property
    def answer(self) -> str:
        """In a few sentences."""
        status, days = self.arrays["status"], self.arrays["days"][:, 0]
        text = f"Of {counted(len(status), 'cell')}, {_are((status == EXHAUSTED).sum())} already exhausted"
        if (dated := (status == FORECAST) & ~np.isnan(days)).any():
            at = "their fitted growth" if self.growth is None else f"a growth of {100 * self.growth:g}% a year"
            text += f", and {(days[dated] <= 365).sum():,} more will run out within a year at {at}"
        sentences = [f"{text}.", f"The target is {self.target}."]
        if doubtful := int((status > FORECAST).sum()):
            sentences.append(f"There is no confident date for {counted(doubtful, 'cell')}.")
        if undated := ((status == FORECAST) & ~dated).sum():
            sentences.append(
                f"For the dates of {counted(undated, 'cell')}, give --growth: under eight weeks cannot show it."
            )
        for key, label in self.what_ifs.items():
            if key == NEW_SLICE:
                yes, no = (self.fits().count(each) for each in ("yes", "no"))
                sentences.append(f"Today {label} clearly fits in {counted(yes, 'cell')}, and clearly not in {no:,}.")
            else:
                own = self.days_with(key)
                within = f", and {((own > NOW) & (own <= 365)).sum():,} more within a year" * bool(dated.any())
                sentences.append(f"With {label}, {(own == NOW).sum():,} would be exhausted now{within}.")
                if unknown := np.isnan(self.arrays[f"days.{key}"][status == EXHAUSTED, 0]).sum():
                    sentences.append(f"That counts {counted(unknown, 'full cell')} that the model cannot judge.")
        return " ".join(sentences)

    def days_with(self, what_if: str) -> Floats:
        """Each cell's most likely day. One that is exhausted today stays so, unless the model knows better."""
        days = self.arrays[f"days.{what_if}"][:, 0]
        return np.where(np.isnan(days) & (self.arrays["status"] == EXHAUSTED), NOW, days)

    @functools.cached_property
    def checks(self) -> dict[str, dict[str, dict[str, float]]]:
        """The median error over cells, by counter, test and predictor. It includes the cells that are not explained."""
        errors = np.ma.median(np.ma.masked_invalid(self.arrays["errors"][self.arrays["status"] != FEW_ROWS]), axis=0)
        return {
            counter: {test: dict(zip(_PREDICTORS, each, strict=True)) for test, each in zip(_TESTS, own, strict=True)}
            for counter, own in zip(_COUNTERS, np.ma.filled(errors, np.nan).tolist(), strict=True)
            if np.isfinite(own).all()
        }

    def check_rows(self) -> list[list[str]]:
        """Headings, then a row for each counter and test. Empty if nothing could be checked."""
        rows = [
            [
                _COUNTERS[counter],
                _TESTS[test],
                *(f"{100 * each:.1f}{' points' if counter == 'prb_use' else '%'}" for each in errors.values()),
            ]
            for counter, tests in self.checks.items()
            for test, errors in tests.items()
        ]
        return [["Error in", "Held out", "The model", "A straight line", "A constant"], *rows] if rows else []

    @property
    def notes(self) -> list[str]:
        """What a reader needs beside the figures."""
        ties = [
            f"{_COUNTERS[counter]} on {_TESTS[test]}"
            for counter, tests in self.checks.items()
            for test, errors in tests.items()
            if errors["model"] > _AS_GOOD * errors["line"]
        ]
        where = "in every check" if len(ties) == len(self.checks) * len(_TESTS) else f"for {'; '.join(ties)}"
        full, unexplained = self.arrays["full"].sum(), (self.arrays["status"] == UNEXPLAINED).mean()
        return [
            "Headroom is a multiple of the last two weeks' traffic, with a 95% interval.",
            *[f"A straight line in volume is as good as the model {where}."] * bool(ties),
            *["No measured PRB use could check the model, so the intervals are wide."] * ("prb_use" not in self.checks),
            *[f"{counted(full, 'cell')} used 95% of the PRBs, which hides demand. The true headroom there is less."]
            * bool(full),
            *[f"The gain from {self.what_ifs.get(WIDER)} rests on fitted widths. State them with --bandwidth."]
            * bool(WIDER in self.what_ifs and self.arrays["prbs_fitted"].any()),
            *["Most cells are not explained. Check the columns and their units."] * bool(unexplained > 0.5),
        ]

    def rows(self, most: int) -> list[list[str]]:
        """Headings, then a row for each of the worst cells."""
        arrays, rows = self.arrays, []
        for place, name in enumerate(self.names[:most]):
            use, status = arrays["busy_use"][place], arrays["status"][place]
            row = [
                name,
                estimate_text(Estimate(*arrays["busy_bps"][place, None].repeat(3)), "bit/s"),
                f"{use:.0%}" if use >= 0 else "-",
            ]
            row += [
                estimate_text(Estimate(*arrays["headroom"][place]), ""),
                self.span(arrays["days"][place]) if status == FORECAST else STATUSES[status],
            ]
            rows.append(row + [estimate_text(Estimate(*arrays[f"headroom.{key}"][place]), "") for key in self.what_ifs])
        return [
            [
                "Cell",
                "Busy hour",
                "PRB use",
                "Headroom",
                "Runs out",
                *(f"With {each}" for each in self.what_ifs.values()),
            ],
            *rows,
        ]

    def span(self, days: Floats) -> str:
        """A date with its interval."""
        mean, earliest, latest = (self.day(each) or "never" for each in days)
        return "-" if math.isnan(days[0]) else mean if earliest == "never" else f"{mean} ({earliest} to {latest})"

    def table(self) -> pl.DataFrame:
        """One row for each cell, in base units."""
        import polars as pl

        arrays = self.arrays
        columns: dict[str, Any] = {"cell": self.names, "status": [STATUSES[each] for each in arrays["status"]]}
        for key in ("", *self.what_ifs):
            dotted, prefix = (f".{key}", f"{key}_") if key else ("", "")
            for place, end in enumerate(("", "_low", "_high")):
                columns[f"{prefix}headroom{end}"] = arrays[f"headroom{dotted}"][:, place]
            for place, end in enumerate(("", "_earliest", "_latest")):
                columns[f"{prefix}exhausted{end}"] = pl.Series(
                    list(map(self.day, arrays[f"days{dotted}"][:, place])), dtype=pl.String
                ).str.to_date("%F")
        columns |= {f"{NEW_SLICE}_fits": pl.Series(self.fits(), dtype=pl.String)} if NEW_SLICE in self.what_ifs else {}
        columns |= {name: arrays[name] for name in ("busy_bps", "busy_use", "capacity_bps", "down_hours")}
        columns |= {"prbs": pl.Series(arrays["prbs"]).replace(0, None), "prbs_fitted": arrays["prbs_fitted"]}
        columns |= {"growth": arrays["growth"][:, 0]}
        columns |= {f"{counter}_error": arrays["errors"][:, place, 0, 0] for place, counter in enumerate(_COUNTERS)}
        return pl.DataFrame(columns).fill_nan(None)

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints."""

        def outlook(row: dict[str, Any], prefix: str) -> dict[str, Any]:
            days = {
                name: row.pop(f"{prefix}{name}") for name in ("exhausted", "exhausted_earliest", "exhausted_latest")
            }
            ends = {
                end: row.pop(f"{prefix}headroom{suffix}")
                for end, suffix in (("mean", ""), ("low", "_low"), ("high", "_high"))
            }
            return {"headroom": ends} | {name: day and day.isoformat() for name, day in days.items()}

        cells = [
            {
                "name": row.pop("cell"),
                **outlook(row, ""),
                "what_ifs": {key: outlook(row, f"{key}_") for key in self.what_ifs},
            }
            | row
            for row in self.table().iter_rows(named=True)
        ]
        about = {"answer": self.answer, "checks": self.checks, "understood": self.understood, "notes": self.notes}
        return {"cells": cells} | about | {"folder": str(self.folder)}

    def write_scenario(self, cell: str) -> Path:
        """Write one cell as a scenario for `run` and `plan`, under the folder's `cells/`. Returns the file."""
        from bandwise.study.fleet.scenarios import write_scenario

        return write_scenario(self, cell)


def _are(count: int) -> str:
    return f"{count:,} {'is' if count == 1 else 'are'}"


def open_fleet(folder: str | Path) -> Fleet:
    """Read what `fleet` wrote. No code is run, and the export is not needed."""
    path = Path(folder)
    result = read_manifest(path, kinds=("fleet",))["result"]
    arrays = dict(read_arrays(path / f"{CELLS_FILE}.npz"))
    names, last_day = json.loads(arrays.pop("names").tobytes()), date.fromisoformat(result["last_day"])
    return Fleet(
        arrays, names, last_day, *(result[key] for key in ("target", "growth", "what_ifs", "understood")), path
    )  # type: ignore[call-arg]
