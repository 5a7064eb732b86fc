"""A file as named columns, whatever its format."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from bandwise.core.arrays import Floats
from bandwise.core.errors import InputError, suggest
from bandwise.data.numbers import CellError, parse_numbers
from bandwise.data.words import bare, in_full, option, plain, quoted

MOST_ROWS = 100_000_000
MOST_COLUMNS = 20_000
HEAD_ROWS = 300
LINE = "line"
SURPLUS = "surplus"
READ_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)  # damaged Parquet can cause either


@dataclass(frozen=True)
class Table:
    """The rows below a file's header. Nothing but the first few is read until columns are asked for."""

    path: Path
    form: str
    """The format, in words."""
    names: list[str]
    """By column. Empty where a column has none."""
    body: pl.LazyFrame
    """Columns "0", "1" and so on, and `LINE`. Text files add `SURPLUS`, which is true where a row has extra fields."""
    units: dict[int, str] = field(default_factory=dict)
    """What a row of units under the header says, by column."""
    separator: str | None = None
    notes: tuple[str, ...] = ()
    first_rows: list[list[str]] | None = None
    """The start of the body, if it has been read already."""
    typed_body: Callable[[Sequence[int]], pl.LazyFrame] | None = None
    """The body with these columns parsed as numbers on the way in. Twice as fast, but any odd cell stops it."""
    holding: Callable[[int], Table] | None = None
    """For a file with several kinds of record: the same columns, with the rows of the kind that has this column."""
    prefix: str = ""
    """The keys that lead to every column of nested records, which the names leave out."""
    usual_time: int | None = None
    """The column of times, if the format says which it is."""
    usual_value: int | None = None
    period_s: float | None = None
    """How long each row was measured for, if the format says."""

    @functools.cached_property
    def head(self) -> list[list[str]]:
        """The first cells of each column, as text."""
        rows: Sequence[Sequence[object]] = self.first_rows or self._collect(self.body.drop(LINE).head(HEAD_ROWS)).rows()
        return [
            ["" if index >= len(row) or row[index] is None else str(row[index]).strip() for row in rows]
            for index in range(len(self.names))
        ]

    def label(self, index: int) -> str:
        """A column as messages name it."""
        return in_full(self.names[index]) if self.names[index] else f"column {index + 1}"

    def key(self, index: int) -> str | int:
        """What a user would write to choose a column."""
        name = self.names[index]
        return name if name and self.names.count(name) == 1 and name.isprintable() and "=" not in name else index + 1

    def index(self, column: str | int, key: str | None = None) -> int:
        """The position, from 0, of a column given by name or by its number from 1. `key` is the option that gave it."""
        wanted, asked = str(column).strip(), f" for {option(key)}" if key else ""
        in_range = wanted.isdecimal() and len(wanted) < 9 and 1 <= int(wanted) <= len(self.names)
        if isinstance(column, int) and in_range:
            return column - 1
        last_keys = wanted.count(".") + 1
        for fold, target in (
            (str, wanted),
            (str.lower, wanted.lower()),
            (plain, plain(wanted)),
            (bare, plain(wanted)),
            (lambda name: ".".join(f"{self.prefix}{name}".lower().split(".")[-last_keys:]), wanted.lower()),
        ):
            found = [index for index, name in enumerate(self.names) if target and fold(name) == target]
            if len(found) == 1:
                return found[0]
            if found:
                numbers = " and ".join(str(index + 1) for index in found)
                if len({self.names[index] for index in found}) == len(found):
                    choices = " or ".join(map(self.label, found))
                    raise self.error(f"{quoted(wanted)} could be {choices}. Give the whole name{asked}.")
                raise self.error(f"columns {numbers} are all named {quoted(wanted)}. Give a number{asked}.")
        if in_range:
            return int(wanted) - 1
        named = [in_full(name)[1:-1] for name in self.names if name]
        fix = suggest(wanted, named[:200]) if named else f"It has no header: give a number, 1 to {len(self.names)}."
        raise self.error(f"there is no column {quoted(wanted)}{asked}. {fix}")

    def read(
        self, columns: list[int], *, numeric: Sequence[int] = (), skip_empty: bool = False, compact: bool = False
    ) -> pl.DataFrame:
        """These columns and `LINE`. Those in `numeric` may come as numbers, if all their cells are plain ones.

        `compact` makes texts categories and those numbers single precision, for a quarter of the memory.
        """
        checked = [SURPLUS] if self.separator else []
        wanted = [LINE, *checked, *map(str, dict.fromkeys(columns))]
        frame = None

        def chosen(body: pl.LazyFrame) -> pl.LazyFrame:
            rows = body.select(wanted).head(MOST_ROWS + 1)
            numbers = pl.selectors.by_name(*map(str, numeric)) & pl.selectors.float()
            return rows.cast({pl.String: pl.Categorical}).cast({numbers: pl.Float32}) if compact else rows

        if numeric and self.typed_body:
            with contextlib.suppress(*READ_ERRORS):
                frame = chosen(self.typed_body(numeric)).collect(engine="streaming")
        if frame is None or frame[SURPLUS].any() or (skip_empty and not _all_numbers(frame[str(numeric[0])])):
            frame = self._collect(chosen(self._filled() if skip_empty else self.body))
        if frame.height > MOST_ROWS:
            raise self.error(f"it has over {MOST_ROWS:,} rows, which is the limit. Cut it to the period you need.")
        if checked and frame[SURPLUS].any():
            raise self.error(
                f"it has more fields than the {len(self.names)} columns. Name every column, put quotes round values "
                f"that hold the separator, or give {option('separator')}.",
                frame.filter(SURPLUS)[LINE][0],
            )
        return frame.drop(checked)

    def numbers(self, column: str | int, rows: pl.DataFrame) -> Floats:
        """One column's numbers in some of the rows. Missing values are NaN."""
        index = self.index(column)
        try:
            return parse_numbers(rows[str(index)], self.separator).values.to_numpy()
        except CellError as error:
            raise self.cell_error(rows, index, error) from None

    def conditions[T](self, where: Mapping[str, T]) -> dict[int, T]:
        """The option `where`, by the index of each column."""
        return {self.index(column, "where"): value for column, value in where.items()}

    def error(self, message: str, line: int | None = None) -> InputError:
        """An error that names the file, and the line if there is one."""
        place = "" if line is None else f", {'line' if self.separator else 'row'} {line}"
        return InputError(f"{self.path}{place}: {message}")

    def cell_error(self, frame: pl.DataFrame, index: int, error: CellError) -> InputError:
        """An error that names a cell of `frame` and quotes it."""
        found = frame[str(index)][error.row]
        cell = quoted(f"{found:.15g}" if isinstance(found, float) else "" if found is None else found)
        return self.error(f"{cell} in {self.label(index)} {error}", frame[LINE][error.row])

    def _filled(self) -> pl.LazyFrame:
        """The body without its wholly empty rows."""
        cells = [pl.col(str(index)) for index in range(len(self.names))]
        if any(dtype != pl.String for dtype in self.body.select(cells).collect_schema().dtypes()):
            return self.body
        # A lone column writes its missing values as "", and an empty line is no value at all.
        filled = ((cell.str.strip_chars() != "") | ((cell == "") & (len(cells) == 1)) for cell in cells)
        return self.body.filter(pl.any_horizontal(filled))

    def _collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        try:
            return query.collect(engine="streaming")
        except READ_ERRORS as error:
            reason = quoted(str(error).strip().partition("\n")[0])
            fix = "Look for a quotation mark that is never closed." if self.separator else "Export it again."
            raise self.error(f"it cannot be read as {self.form}: {reason}. {fix}") from None


def _all_numbers(cells: pl.Series) -> bool:
    return cells.dtype.is_numeric() and not cells.has_nulls()
