"""Which of a table's rows count: those above its footer that `where` keeps."""

import re
from decimal import Decimal, InvalidOperation

import polars as pl

from bandwise.core.errors import suggest
from bandwise.core.words import counted
from bandwise.data.columns import Columns
from bandwise.data.options import Column
from bandwise.data.table import LINE, Table
from bandwise.data.words import MISSING, folded, in_full, is_figure, is_word, option, quoted

_FOOTER_ROWS = 10
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|average|avg|mean|max(imum)?|min(imum)?|count)\b", re.IGNORECASE)


def without_footer(table: Table, columns: Columns, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """The rows without the totals and remarks that end an export, and without repeats of its header."""
    index = columns.value if columns.value is not None else columns.time or 0
    value, name = str(index), table.names[index]
    if (
        name
        and rows[value].dtype in (pl.String, pl.Categorical)
        and not is_figure(name)
        and (headers := rows[value] == name).any()
    ):
        rows = rows.filter(~headers.fill_null(False))
    end, remarks = rows.height, 0
    for row in rows.tail(_FOOTER_ROWS).reverse().iter_rows(named=True):
        cells = {key: "" if cell is None else str(cell).strip() for key, cell in row.items() if key != LINE}
        if columns.time is None:
            footer = any(_SUMMARY.match(cell) for cell in cells.values())
        else:
            time = cells[str(columns.time)]
            labelled = time.lower() in MISSING or not re.search(r"\d", time) or _SUMMARY.match(time) is not None
            cut_short = not cells[value] and len(time) + 4 < len(table.head[columns.time][0])
            footer = labelled or cut_short or (is_word(time) and not is_figure(cells[value]))
        if not footer:
            break
        end, remarks = end - 1, remarks + any(cells.values())
    if end == 0:
        raise table.error(f"it has no rows with a time and a value. Check {option('time')} and the export.")
    return rows.head(end), [f"Left out {counted(remarks, 'row')} of totals or remarks at the end."] * bool(remarks)


def matches(table: Table, rows: pl.DataFrame, wanted: dict[int, str | int | float]) -> pl.Series:
    """Which rows have the wanted values. Letter case and padding do not matter, and 7.0 is 7 unless both occur."""
    kept = pl.repeat(True, rows.height, eager=True)
    for index, value in wanted.items():
        cells, text = rows[str(index)], str(value).strip()
        if cells.dtype.is_nested():
            raise table.error(f"{table.label(index)} holds lists. Choose another column for {option('where')}.")
        present = {cell: str(cell).strip(' \t"') for cell in _distinct(cells)}
        found = [cell for cell, spelt in present.items() if folded(spelt) == folded(text)]
        found = found or [cell for cell, spelt in present.items() if _same_number(spelt, text)]
        if not found:
            likely = sorted(present.values(), key=lambda spelt: (text not in spelt, spelt))
            known = [in_full(spelt)[1:-1] for spelt in likely[:30]]
            fix = suggest(text, known) if known else "It is empty."
            raise table.error(f"no row has {quoted(text)} in {table.label(index)}, as {option('where')} asks. {fix}")
        kept &= cells == found[0] if len(found) == 1 else cells.is_in(found)
    if not kept.any():
        raise table.error(f"no row meets all the conditions of {option('where')}. Drop one.")
    return kept.fill_null(False)


def rows_where(table: Table, columns: list[Column], where: dict[str, str | int | float]) -> pl.DataFrame:
    """These columns of the rows that are not empty and that `where` keeps."""
    wanted = table.conditions(where)
    rows = table.read([*map(table.index, columns), *wanted], skip_empty=True)
    return rows.filter(matches(table, rows, wanted)) if wanted else rows


def _distinct(cells: pl.Series) -> list[object]:
    """A column's values. If the first rows show all of a few, comparing with each is faster than hashing."""
    first = cells.head(1000).drop_nulls().unique().to_list()
    if len(first) <= 3 and sum((cells == cell).sum() for cell in first) == cells.count():
        return first
    return cells.drop_nulls().unique().to_list()


def _same_number(one: str, other: str) -> bool:
    try:
        return Decimal(one.replace(",", ".")) == Decimal(other)
    except InvalidOperation:
        return False
