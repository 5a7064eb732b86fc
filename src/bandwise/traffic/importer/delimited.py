"""CSV and its relatives. charset-normalizer finds the encoding, CleverCSV the separator, and Polars reads the rows."""

import csv
import re
from pathlib import Path

import charset_normalizer
import polars as pl

from bandwise.core.errors import InputError
from bandwise.traffic.importer.layout import Row, find_layout, is_comment
from bandwise.traffic.importer.table import HEAD_ROWS, LINE, SURPLUS, Table
from bandwise.traffic.importer.words import COMMENT_MARKS, MISSING, option, quoted

HEAD_BYTES = 1 << 20
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
_NO_SEPARATOR = "\x1f"
# A table is nearly all digits, which tells little about a code page, so the choice is kept to the common ones.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "gb18030"]
# Between spaces, a field is a quoted text, a date with its time of day, or a run of anything else.
_SPACED_FIELD = r'"[^"]*"|\d+[-/.]\w+[-/.]\d+ \d+:\S+(?: [AP]M)?|\S+'


def read_delimited(path: Path, source: Path | bytes, head: bytes, separator: str | None) -> Table:
    """A text file as a table. `source` is the file or its unpacked bytes, and `head` their start."""
    if len(head) == HEAD_BYTES:
        # End on a line, and on a whole character even in UTF-16.
        end = max(head.rfind(b"\n"), head.rfind(b"\r"))
        head = head[: end + end % 2]
    text = charset_normalizer.from_bytes(head, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if text is None or "\0" in str(text)[:4096]:
        raise InputError(f"{path}: it is not text, Parquet, a spreadsheet or a capture. Save it as CSV in UTF-8.")
    ends = "\n" if "\n" in str(text) else "\r"
    lines = [line.rstrip("\r") for line in str(text).lstrip("\ufeff").split(ends, HEAD_ROWS)[:HEAD_ROWS]]
    if text.encoding not in ("ascii", "utf_8"):
        whole = source if isinstance(source, bytes) else source.read_bytes()
        source = whole.decode(text.encoding, errors="replace").encode()

    separator = _given(path, separator) if separator else _sniffed(lines)
    try:
        rows = [_fields(line, separator) for line in lines]
    except csv.Error:
        raise InputError(f"{path}: its lines cannot be split into fields. Save it as CSV in UTF-8.") from None
    names, units, first_row = find_layout(path, rows)
    body = _scan(source, separator, ends, len(names), first_row)
    kind = {character: name for name, character in SEPARATORS.items()}.get(separator, quoted(separator))
    form = "text in one column" if len(names) == 1 else f"{kind}-separated text"
    return Table(path, f"{form} ({text.encoding.replace('_', '-')})", names, body, units, separator)


def _given(path: Path, separator: str) -> str:
    character = {**SEPARATORS, "\\t": "\t"}.get(separator.lower(), separator)
    if len(character.encode()) != 1 or character in '"\r\n':
        raise InputError(f'{path}: {option("separator")} is {quoted(separator)}. Give one character, "tab" or "space".')
    return character


def _sniffed(lines: list[str]) -> str:
    import clevercsv

    # The last lines are data, whatever titles come first.
    sample = [line.strip(" ")[:2000] for line in lines if line.strip(" ,;\t") and not is_comment(line)][-30:]
    dialect = clevercsv.Sniffer().sniff("\n".join(sample), delimiters=list(SEPARATORS.values())) if sample else None
    return (dialect and dialect.delimiter) or _NO_SEPARATOR


def _fields(line: str, separator: str) -> Row:
    if separator == " ":
        return [field.strip('"') for field in re.findall(_SPACED_FIELD, re.sub(r"^([#%]+) +", r"\1", line))]
    return [field.strip() for field in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _scan(source: Path | bytes, separator: str, ends: str, width: int, first_row: int) -> pl.LazyFrame:
    """Every cell as text, with one column more than the header has, to catch rows that overflow."""
    spaced = separator == " "
    columns = [str(index) for index in range(width + 1)]
    rows = pl.scan_csv(
        source,
        has_header=False,
        schema=dict.fromkeys(columns[:1] if spaced else columns, pl.String),
        separator=_NO_SEPARATOR if spaced else separator,
        quote_char=None if spaced else '"',
        eol_char=ends,
        skip_lines=first_row,
        encoding="utf8-lossy",
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        raise_if_empty=False,
        glob=False,
    ).with_row_index(LINE, first_row + 1)
    if spaced:
        rows = rows.with_columns(pl.col("0").str.extract_all(_SPACED_FIELD)).select(
            LINE,
            *(pl.col("0").list.get(int(at), null_on_oob=True).str.strip_chars('"').alias(at) for at in columns),
        )
    first = pl.col("0")
    errors = [cell.upper() for cell in MISSING if cell.startswith("#")]
    comment = pl.any_horizontal(first.str.starts_with(mark) for mark in COMMENT_MARKS) & ~first.is_in(errors)
    overflows = pl.col(columns[-1]).str.strip_chars() != ""
    return rows.filter(~comment.fill_null(False)).with_columns(overflows.alias(SURPLUS))
