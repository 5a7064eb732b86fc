"""Finding the header and the first row of data among a file's titles, comments and rows of units."""

import re
import statistics
from pathlib import Path
from typing import NamedTuple

from bandwise.core.errors import InputError
from bandwise.core.units import UNITS, unit_factor
from bandwise.data.table import MOST_COLUMNS
from bandwise.data.words import COMMENT_MARKS, MISSING, is_figure, is_word, option

Row = list[str]


class Layout(NamedTuple):
    """Where a table lies in its file."""

    names: list[str]
    units: dict[int, str]
    first_row: int
    """The first row of data, counted from 0."""


def is_comment(cell: str) -> bool:
    """Whether a row that starts with this cell is a comment."""
    return cell.startswith(COMMENT_MARKS) and cell.lower() not in MISSING


def find_layout(path: Path, rows: list[Row]) -> Layout:
    """The layout of a file that starts with these rows, whose cells are stripped of spaces."""
    if max(map(len, rows), default=0) > MOST_COLUMNS:
        raise InputError(f"{path}: it has over {MOST_COLUMNS:,} columns, which is the limit. Export fewer.")
    filled = {number: row for number, row in enumerate(rows) if any(row) and not is_comment(row[0])}
    with_figures = [row for row in filled.values() if any(map(is_figure, row))]
    if not with_figures:
        raise InputError(f"{path}: it has no rows of numbers. Check the export, or give {option('separator')}.")
    body = with_figures[len(with_figures) // 2 :][-20:]
    width = statistics.median_high(len(row) for row in body)
    used = statistics.median_high(max(index for index, cell in enumerate(row) if cell) + 1 for row in body)
    numeric = [index for index in range(width) if _count(body, index, True) > _count(body, index, False)]
    usual = statistics.median_low(_tally(row, numeric)[0] for row in body)

    def is_data(row: Row) -> bool:
        figures, words = _tally(row, numeric)
        # A name over the first column of figures, as in "time,4159,4556", makes a header of a row of numbers.
        named = bool(numeric) and numeric[0] < len(row) and is_word(row[numeric[0]])
        return figures > words and not named and (2 * figures > usual or len(row) >= width > 1)

    first = next((number for number, row in filled.items() if is_data(row)), len(rows))
    header = _header(rows[:first], width, used, numeric)
    if header is None:
        # Rows that lack only their values come before the first full one, and are still data.
        start = next((number for number, row in filled.items() if len(row) >= width and not _tally(row, numeric)[1]), 0)
        start = start if width == 1 or any(map(is_figure, rows[start])) else first
        return Layout([""] * max(map(len, body)), {}, min(start, first))
    names = _uncommented(rows[header])
    if (
        len(names) == used - 1
        and first + 1 < len(rows)
        and [row[:1] for row in rows[first : first + 2]] == [["1"], ["2"]]
    ):
        names = ["", *names]  # R writes row numbers with no name above them
    units, start = {}, header + 1
    for row in rows[start:first]:
        # Counter exports often follow the header with the counters' codes.
        second_header = width > 1 and not any(map(is_figure, row)) and _tally(row, numeric)[1] > 0
        if _is_units(row):
            units = {index: cell.strip("[]() ") for index, cell in enumerate(row)}
        elif not (second_header or _is_rule(row) or is_comment(row[0])):
            break
        start += 1
    return Layout([" ".join(name.split()) for name in names], units, start)


def _count(rows: list[Row], index: int, figures: bool) -> int:
    return sum((is_figure if figures else is_word)(row[index]) for row in rows if index < len(row))


def _tally(row: Row, numeric: list[int]) -> tuple[int, int]:
    """How many figures and words a row has in the columns that hold figures further down."""
    cells = [row[index] for index in numeric if index < len(row)]
    return sum(map(is_figure, cells)), sum(map(is_word, cells))


def _header(rows: list[Row], width: int, used: int, numeric: list[int]) -> int | None:
    """The row that names the most columns. Among equals it is the last, since titles come first."""
    scores = {}
    for number, row in enumerate(rows):
        names = _uncommented(row)
        commented = names != row
        fits = len(names) in (width, used) if commented else len(names) >= min(2, used)
        is_title = used > 1 and not any(names[1:])
        is_figures = bool(numeric) and (_tally(names, numeric[:1])[0] or not _tally(names, numeric)[1])
        if fits and not (is_title or is_figures or _is_rule(row)):
            distinct = len({name for name in names[:width] if name and not is_figure(name)})
            scores[number] = (not commented or len(row[0]) == 1, not _is_units(row), distinct, number)
    return max(scores, key=scores.__getitem__, default=None)


def _uncommented(row: Row) -> Row:
    """A header written as a comment, as NumPy and ns-3 do, without its mark."""
    return [row[0].lstrip("#%/` ") or row[0], *row[1:]] if row and is_comment(row[0]) else row


def _is_rule(row: Row) -> bool:
    """Whether a row is empty or only underlines the header."""
    return row != ["-"] and all(re.fullmatch(r"[-=+:_ ]*", cell) for cell in row)


def _is_units(row: Row) -> bool:
    cells = [cell for cell in row if cell and cell != "-"]
    units = sum(
        cell[0] in "[(" or cell in ("%", "UTC") or any(unit_factor(cell, kind) is not None for kind in UNITS)
        for cell in cells
    )
    names_time = any(re.search("time|date", cell.lower()) and cell[0] not in "[(" for cell in cells)
    return not names_time and units > 0 and 2 * units >= len(cells) and not any(map(is_figure, cells))
