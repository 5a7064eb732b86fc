"""A table, and its CSV, LaTeX and Markdown forms. In each, users' text stays text."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from bandwise.evaluate.display import Cell, Measure, decimals_of, shown_unit
from bandwise.evaluate.statistics import UNKNOWN

_LONGEST_LABEL = 70  # a column with longer texts holds sentences, which wrap
_MOST_DECIMALS = 7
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
    deciding: int | None = None
    """A column that stays in sight on a narrow screen. Without one, the first does."""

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
        head, *body = (
            " & ".join(str(cell).translate(_LATEX) for cell in row) + r" \\" for row in [self.headings, *self._evenly()]
        )
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head, r"\midrule", *body, r"\bottomrule"]
        return "\n".join([r"% Needs \usepackage{booktabs}", *lines, r"\end{tabular}", ""])

    def markdown(self) -> str:
        """A pipe table."""
        escaped = ([re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", str(cell)) for cell in row] for row in self._all_rows())
        head, *body = (f"| {' | '.join(row)} |".replace("\n", "<br>") for row in escaped)
        return "\n".join([head, "|---" * len(self.headings) + "|", *body, ""])

    def _evenly(self) -> list[list[str]]:
        """The rows as text, in which the measures of one metric have one unit and as many decimals."""
        groups: dict[object, list[Measure]] = {}
        keyed = [[(_group(cell, place), cell) for place, cell in enumerate(row)] for row in self.rows]
        for key, cell in (pair for row in keyed for pair in row):
            if isinstance(cell, Measure) and math.isfinite(cell.estimate.mean):
                groups.setdefault(key, []).append(cell)
        forms = {key: _even_form(measures) for key, measures in groups.items()}
        return [[_in_form(cell, *forms[key]) if key in forms else str(cell) for key, cell in row] for row in keyed]

    def _all_rows(self) -> list[Sequence[Cell]]:
        return [self.headings, *self.rows]


def _group(cell: Cell, place: int) -> object:
    return (
        None
        if isinstance(cell, str)
        else (cell.unit, place)
        if cell.typical is None
        else (cell.unit, str(cell.typical))
    )


def _even_form(measures: Sequence[Measure]) -> tuple[float, str, int]:
    """The size and name of their unit, and decimals that give the smallest two digits and the largest three."""
    unit, means = measures[0].unit, [abs(each.estimate.mean) for each in measures]
    size, name = shown_unit(unit, measures[0].typical or max(means))
    shown = (
        [each / size for each in means if each]
        or [abs(each.estimate.high) / size for each in measures if each.estimate.high > 0]
        or [1]
    )
    return size, name, min(max(decimals_of(max(shown), unit == "%"), decimals_of(min(shown)) - 1), _MOST_DECIMALS)


def _in_form(cell: Cell, size: float, name: str, decimals: int) -> str:
    if isinstance(cell, str) or not all(map(math.isfinite, cell.estimate if cell.interval else cell.estimate[:1])):
        return str(cell)
    mean, low, high = (f"{each / size:z.{decimals}f}" for each in cell.estimate)
    return mean + (name if name in ("", "%") else f" {name}") + f" ({low} to {high})" * bool(cell.interval)


def _fields(cell: Cell, numeric: bool) -> list[str | float]:
    if not numeric:
        return [inert(str(cell))]
    estimate, unit, _ = cell if isinstance(cell, Measure) else Measure(UNKNOWN)
    return [*(float(each) if math.isfinite(each) else "" for each in estimate), inert(unit.replace("%", "share"))]


def inert(text: str) -> str:
    """A spreadsheet runs a cell that starts with one of these signs, unless an apostrophe goes first (OWASP)."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
