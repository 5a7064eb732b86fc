"""CSV and its relatives. charset-normalizer finds the encoding, CleverCSV the separator, and Polars reads the rows."""

import csv
import functools
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bandwise.core.errors import InputError
from bandwise.data.encoding import decode
from bandwise.data.layout import Row, find_layout, is_comment
from bandwise.data.numbers import decimal_mark
from bandwise.data.table import HEAD_ROWS, LINE, SURPLUS, Table
from bandwise.data.words import COMMENT_MARKS, MISSING, is_figure, option, quoted

HEAD_BYTES = 1 << 20
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
_WRAPS = re.compile(r'(^|[,;\t|])"[^"]*$')
_NO_SEPARATOR = "\x1f"
# Between spaces, a field is a quoted text, a date with its time of day, or a run of anything else.
_SPACED_FIELD = r'"[^"]*"|\d+[-/.]\w+[-/.]\d+ \d+:\S+(?: [AP]M)?|\S+'


def read_delimited(path: Path, source: Path | bytes, head: bytes, separator: str | None) -> Table:
    """A text file as a table. `source` is the file or its unpacked bytes, and `head` their start."""
    if len(head) == HEAD_BYTES:
        # End on a line, and on a whole character even in UTF-16.
        end = max(head.rfind(b"\n"), head.rfind(b"\r"))
        head = head[: end + end % 2]
    text, encoding = decode(head) or ("", "")
    if not text or text.count("\0", 0, 4096) > 3:
        raise InputError(f"{path}: it is not text, Parquet, a spreadsheet or a capture. Save it as CSV in UTF-8.")
    ends = "\n" if "\n" in text else "\r"
    lines = [line.rstrip("\r") for line in text.replace("\0", "").split(ends, HEAD_ROWS)[:HEAD_ROWS]]
    if encoding not in ("ascii", "utf_8"):
        whole = source if isinstance(source, bytes) else source.read_bytes()
        source = whole.decode(encoding, errors="replace").encode()

    lines = _with_wrapped_cells_joined(lines)
    separator = _given(path, separator) if separator else _sniffed(path, lines)
    try:
        rows = [_fields(line, separator) for line in lines]
    except csv.Error:
        raise InputError(f"{path}: its lines cannot be split into fields. Save it as CSV in UTF-8.") from None
    names, units, first_row = find_layout(path, rows)
    # A quotation mark that is never closed, as in 5" mast, would swallow every row after it.
    paired = (_count_quotes(source) - "".join(lines[:first_row]).count('"')) % 2 == 0
    text_file = _TextFile(source, separator, ends, len(names), first_row, paired)
    first_rows = [row for row in rows[first_row:] if any(row) and not is_comment(row[0])]
    kind = {character: name for name, character in SEPARATORS.items()}.get(separator, quoted(separator))
    form = "text in one column" if len(names) == 1 else f"{kind}-separated text"
    return Table(
        path,
        f"{form} ({encoding.replace('_', '-')})",
        names,
        text_file.scan({}),
        units,
        separator,
        first_rows=first_rows,
        typed_body=functools.partial(text_file.scan_typed, first_rows),
    )


def _with_wrapped_cells_joined(lines: list[str]) -> list[str]:
    """Each quoted cell with a line break on one line, as spreadsheets' headers need. Lines keep their numbers."""
    lines = [*lines]
    for at in range(len(lines) - 1):
        if (
            lines[at].count('"') % 2
            and any('"' in line for line in lines[at + 1 : at + 4])
            and _WRAPS.search(lines[at])
        ):
            lines[at : at + 2] = "", f"{lines[at]} {lines[at + 1]}"
    return lines


def _count_quotes(source: Path | bytes) -> int:
    if isinstance(source, bytes):
        return source.count(b'"')
    with source.open("rb") as file:
        parts = iter(functools.partial(file.read, 1 << 18), b"")
        return sum(int(np.count_nonzero(np.frombuffer(part, np.uint8) == ord('"'))) for part in parts if b'"' in part)


def _given(path: Path, separator: str) -> str:
    character = {**SEPARATORS, "\\t": "\t"}.get(separator.lower(), separator)
    if len(character.encode()) != 1 or character in '"\r\n':
        raise InputError(f'{path}: {option("separator")} is {quoted(separator)}. Give one character, "tab" or "space".')
    return character


def _sniffed(path: Path, lines: list[str]) -> str:
    import clevercsv

    rows = [line.strip(" ")[:2000] for line in lines if line.strip(" ,;\t") and not is_comment(line)]
    # The last rows are data, whatever titles come first.
    dialect = clevercsv.Detector().detect("\n".join(rows[-30:]) or "0", delimiters=list(SEPARATORS.values()))
    separator: str = (dialect and dialect.delimiter) or _NO_SEPARATOR
    if separator == " ":
        separator = next((mark for mark in ",;\t|" if _outranks_spaces(mark, rows)), " ")
    if separator == "," and all(re.fullmatch(r"[^,]*|(\S+ +)?-?\d+,\d+", row) for row in rows):
        raise InputError(
            f"{path}: the comma in {quoted(rows[-1])} could part two columns or mark decimals. "
            f'Give {option("separator")}: "comma" for columns, or else "space" or "semicolon".'
        )
    return separator


def _outranks_spaces(mark: str, rows: list[str]) -> bool:
    """Whether it parts a header and its rows alike where spaces do not, or the spaces are those of "Mar 10 00:15"."""
    alike = list(itertools.takewhile(lambda row: row.count(mark) == rows[-1].count(mark) > 0, reversed(rows)))
    if len(alike) < 2:
        return False
    dated = any(is_figure(cell) and re.search(r"[A-Za-z]{3},? +\d", cell) for cell in alike[0].split(mark))
    return dated or len(alike[-1].split()) != len(alike[0].split())


def _fields(line: str, separator: str) -> Row:
    if separator == " ":
        return [field.strip('"') for field in re.findall(_SPACED_FIELD, re.sub(r"^([#%]+) +", r"\1", line))]
    return [field.strip() for field in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


class _TextFile(NamedTuple):
    source: Path | bytes
    separator: str
    ends: str
    width: int
    first_row: int
    quoted: bool

    def scan(self, types: dict[int, pl.DataType], **options: Any) -> pl.LazyFrame:
        """The rows, with one column more than the header has, to catch those that overflow."""
        # Runs of spaces line columns up, and Polars would take each space for a separator.
        aligned = self.separator == " " and not types
        columns = {str(index): types.get(index, pl.String()) for index in range(self.width + 1)}
        rows = pl.scan_csv(
            self.source,
            has_header=False,
            schema={"0": pl.String()} if aligned else columns,
            separator=_NO_SEPARATOR if aligned else self.separator,
            quote_char='"' if self.quoted and not aligned else None,
            eol_char=self.ends,
            skip_lines=self.first_row,
            encoding="utf8" if types else "utf8-lossy",
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            raise_if_empty=False,
            glob=False,
            **options,
        ).with_row_index(LINE, self.first_row + 1)
        first, last = pl.col("0"), pl.col(str(self.width))
        if aligned:
            fields = (first.list.get(int(at), null_on_oob=True).str.strip_chars('"').alias(at) for at in columns)
            rows = rows.with_columns(first.str.extract_all(_SPACED_FIELD)).select(LINE, *fields)
        if 0 not in types:
            errors = [cell.upper() for cell in MISSING if cell.startswith("#")]
            marked = pl.any_horizontal(first.str.starts_with(mark) for mark in COMMENT_MARKS)
            rows = rows.filter(~pl.when(marked).then(~first.is_in(errors)).otherwise(False))
        surplus = last.is_not_null() if types else last.str.strip_chars() != ""
        if self.separator == " " and types:  # an empty field shows a run of spaces, which shifts the others
            surplus |= pl.any_horizontal(pl.col(list(columns)[:-1]).is_null())
        return rows.with_columns(surplus.alias(SURPLUS))

    def scan_typed(self, first_rows: list[Row], numeric: Sequence[int]) -> pl.LazyFrame:
        """Like `scan`, with numbers in those of the columns whose first cells leave no doubt how to read them."""
        types: dict[int, pl.DataType] = {}
        blanks, marks = set(), set()
        for index in numeric:
            cells = [row[index] for row in first_rows if index < len(row)]
            figures = [cell for cell in cells if cell.lower() not in MISSING]
            text = pl.Series(figures, dtype=pl.String)
            mark, other = (decimal_mark(text, self.separator, thousands) for thousands in (False, True))
            if (
                mark
                and mark == other
                and figures
                and all(re.fullmatch(rf"-?\d+(\{mark}\d+)?([eE][-+]?\d+)?", cell) for cell in figures)
            ):
                # Whole numbers keep every digit of a Unix time, and stop at a later "1.234" that may mean 1234.
                whole = all(cell.isdecimal() and (len(cell) >= 8 or self.separator == ";") for cell in figures)
                types[index] = pl.Int64() if whole else pl.Float64()
                blanks |= {*cells} - {*figures, ""}
                marks |= {mark for cell in figures if mark in cell}
        if not types or len(marks) > 1:
            return self.scan({})
        # Nothing is expected in the spare column, and a narrow type keeps it cheap.
        return self.scan({**types, self.width: pl.Boolean()}, null_values=[*blanks] or None, decimal_comma="," in marks)
