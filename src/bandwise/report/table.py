"""A table, and its CSV, LaTeX and Markdown forms. In each, users' text stays text."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bandwise.evaluate.display import interval_text, value_text
from bandwise.evaluate.statistics import UNKNOWN, Estimate

_LONGEST_LABEL = 70  # a column with longer texts holds sentences, which wrap
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}  # after the \\ that ends a row, these would be its options
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "\u00b5": r"\textmu{}",
        "\n": " ",
    }
)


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
        return self.value + (f" ({self.interval})" if self.interval else "")


Cell = str | Measure


@dataclass(frozen=True)
class Table:
    """One table of a page. A column holds only texts or only measures."""

    name: str
    """The stem of its files. Never a user's text."""
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    folded: bool = False
    """The page shows it only on request."""
    cards: bool = False
    """The page shows each row as a card, headed by its first cell, with its second stressed."""

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds measures."""
        return [any(isinstance(row[place], Measure) for row in self.rows) for place in range(len(self.headings))]

    @property
    def wordy(self) -> list[bool]:
        """For each column, whether it holds sentences."""
        return [
            any(isinstance(row[place], str) and len(row[place]) > _LONGEST_LABEL for row in self.rows)
            for place in range(len(self.headings))
        ]

    def csv(self) -> str:
        """A measure takes four columns: its mean, low and high in full precision, and its base unit."""
        numeric, text = self.numeric, io.StringIO()
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(
            inert(heading + suffix)
            for heading, measures in zip(self.headings, numeric, strict=True)
            for suffix in (("", " low", " high", " unit") if measures else ("",))
        )
        for row in self.rows:
            writer.writerow(field for pair in zip(row, numeric, strict=True) for field in _fields(*pair))
        return text.getvalue()

    def latex(self) -> str:
        """A `tabular` with the rules of the booktabs package."""
        wordy = self.wordy
        wrapped = rf"p{{{0.7 / max(sum(wordy), 1):.2f}\linewidth}}"
        columns = "".join(wrapped if w else "r" if n else "l" for w, n in zip(wordy, self.numeric, strict=True))
        head, *body = (" & ".join(str(cell).translate(_LATEX) for cell in row) + r" \\" for row in self._all_rows())
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head, r"\midrule", *body, r"\bottomrule"]
        return "\n".join([r"% Needs \usepackage{booktabs}", *lines, r"\end{tabular}", ""])

    def markdown(self) -> str:
        """A pipe table."""
        escaped = ([re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", str(cell)) for cell in row] for row in self._all_rows())
        head, *body = (f"| {' | '.join(row)} |".replace("\n", "<br>") for row in escaped)
        return "\n".join([head, "|---" * len(self.headings) + "|", *body, ""])

    def _all_rows(self) -> list[Sequence[Cell]]:
        return [self.headings, *self.rows]


def _fields(cell: Cell, numeric: bool) -> list[str | float]:
    if not numeric:
        return [inert(str(cell))]
    estimate, unit, _ = cell if isinstance(cell, Measure) else Measure(UNKNOWN)
    return [*(float(each) if math.isfinite(each) else "" for each in estimate), inert(unit.replace("%", "share"))]


def inert(text: str) -> str:
    """A spreadsheet runs a cell that starts with one of these signs, unless an apostrophe goes first (OWASP)."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
