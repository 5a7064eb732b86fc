"""Excel and OpenDocument workbooks, read by calamine."""

import io
import re
from datetime import date, datetime, timedelta
from pathlib import Path

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook

from bandwise.core.errors import InputError, suggest
from bandwise.data.layout import find_layout, is_comment
from bandwise.data.table import HEAD_ROWS, LINE, Table
from bandwise.data.words import in_full, is_figure, option, quoted

_ISO_DURATION = re.compile(r"^PT(\d+)H(\d\d)M(\d\d(?:\.\d+)?)S$")


def read_spreadsheet(path: Path, content: bytes, sheet: str | None) -> Table:
    """The named sheet, or the only one that holds a table."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        titles = [title for title in book.sheet_names if sheet is None or title.lower() == sheet.strip().lower()]
        cells = {
            title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(skip_empty_area=False)
            for title in titles
        }
    except CalamineError as error:
        raise InputError(f"{path}: it cannot be read as a workbook: {quoted(error)}. Save it again.") from None
    if not titles:
        raise InputError(f"{path}: there is no sheet {quoted(sheet)}. {suggest(str(sheet), book.sheet_names)}")
    sheets = {title: [[_text(cell) for cell in row] for row in rows] for title, rows in cells.items()}
    tables = [title for title in titles if sum(any(map(is_figure, row)) for row in sheets[title][:HEAD_ROWS]) > 3]
    if len(tables) > 1:
        listed = ", ".join(map(in_full, tables))
        raise InputError(f"{path}: the sheets {listed} all hold tables. Choose one with {option('sheet')}.")
    title = tables[0] if tables else max(titles, key=lambda title: len(sheets[title]))
    rows = sheets[title]
    names, units, first_row = find_layout(path, rows[:HEAD_ROWS])
    lines = [line for line in range(first_row, len(rows)) if not is_comment(rows[line][0])]
    columns = {str(index): [rows[line][index] or None for line in lines] for index in range(len(names))}
    body = pl.LazyFrame(columns, dict.fromkeys(columns, pl.String)).with_columns(pl.Series(LINE, lines, pl.Int64) + 1)
    return Table(path, f"a workbook, sheet {quoted(title)}", names, body, units)


def _text(cell: object) -> str:
    """A cell as a CSV file would hold it, since one column may mix numbers, dates and text."""
    if isinstance(cell, str):
        # OpenDocument's durations reach here as text from 24 h.
        return _ISO_DURATION.sub(r"\1:\2:\3", cell.strip()) if cell.startswith("PT") else cell.strip()
    if isinstance(cell, date) and cell.year < 1902:
        # In a cell formatted as a time of day, 25 h is 01:00 on 1 January 1900. Excel also counts a 29 February 1900.
        moment = datetime.fromisoformat(cell.isoformat())
        cell = moment - datetime(1899, 12, 31 if moment < datetime(1900, 3, 1) else 30)
    if isinstance(cell, timedelta) and cell.days > 0:
        hours, _, rest = str(cell - timedelta(cell.days)).partition(":")
        return f"{24 * cell.days + int(hours)}:{rest}"
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
