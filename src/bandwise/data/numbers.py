"""A column's cells as numbers. Missing values stay missing, and anything else that is no number is an error."""

import re
from typing import NamedTuple

import polars as pl

from bandwise.core.units import unit_factor
from bandwise.data.words import MISSING, option

_GROUPED = {mark: rf"^[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{other}\d*)?$" for mark, other in (",.", ".,")}
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_SUFFIX = r"\d\s*(%|[A-Za-z\u00b5\u03bc][A-Za-z/]*)$"


class CellError(Exception):
    """A cell that cannot be understood. The message continues "CELL in COLUMN ..."."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


class Numbers(NamedTuple):
    """A column of numbers."""

    values: pl.Series
    """Float64, null where missing."""
    unit: str | None = None
    """What the cells had after their numbers, as in "12 Mbps"."""


def refuse(bad: pl.Series, message: str) -> None:
    """Raise for the first row that is marked as bad."""
    if bad.any():
        raise CellError(int(bad.arg_true()[0]), message)


def parse_numbers(
    cells: pl.Series, separator: str | None = None, decimal: str | None = None, *, thousands: bool | None = None
) -> Numbers:
    """The numbers in a column. `decimal` is the decimal mark, if the user gave it.

    `thousands` says whether "1,234" is over a thousand, for quantities where only one reading makes sense.
    """
    if cells.dtype.is_numeric() or cells.dtype == pl.Null:
        return Numbers(_finite(cells.cast(pl.Float64)))
    if cells.dtype != pl.String:
        raise CellError(0, "is not a number. Choose another column.")
    values = cells.cast(pl.Float64, strict=False)
    # Where semicolons separate, a full stop may group thousands, and the plain reading needs a second look.
    if decimal != "," and (separator != ";" or decimal or decimal_mark(cells, separator, thousands) == "."):
        if values.null_count() == cells.null_count():
            return Numbers(_finite(values))
        if all(cell.strip().lower() in MISSING for cell in cells.filter(values.is_null()).drop_nulls().unique()):
            return Numbers(_finite(values))
    return _parse_written(cells, separator, decimal, thousands)


def _parse_written(cells: pl.Series, separator: str | None, decimal: str | None, thousands: bool | None) -> Numbers:
    """Numbers as people write them: padded, grouped, with a decimal comma or with a unit."""
    text = cells.str.strip_chars(' \t\r\u00a0"')
    text = text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None)
    if (text.str.len_bytes() != text.str.len_chars()).any():
        text = text.str.normalize("NFKC").str.replace("\u2212", "-", literal=True)
    text, unit, factors = _without_units(text)
    text = text.str.replace_all(r"(\d)[ '\u2019](\d{3})", "${1}${2}").str.replace_all(r"(\d)[ '](\d{3})", "${1}${2}")
    mark = decimal or decimal_mark(text, separator, thousands)
    if mark is None:
        fix = f'Give the decimal mark, "." or ",", as {option("decimal")}.'
        refuse(text.str.contains(_EITHER), f"could have decimals or thousands. {fix}")
    group = "." if mark == "," else ","
    if (grouped := text.str.contains(group, literal=True)).any():
        refuse(
            grouped & ~text.str.contains(_GROUPED[group]),
            f'does not fit the decimal mark "{mark}". Use one mark in the column, or give {option("decimal")}.',
        )
        text = text.str.replace_all(group, "", literal=True)
    values = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    refuse(values.is_null() & text.is_not_null(), f"is not a number. Fix it, or list it in {option('missing')}.")
    return Numbers(_finite(values * factors), unit)


def _without_units(text: pl.Series) -> tuple[pl.Series, str | None, pl.Series | float]:
    """The cells without the units after them, the first cell's unit, and what turns each cell into that unit."""
    unit = text.drop_nulls().head(1).str.extract(_SUFFIX).first()
    if not isinstance(unit, str):
        return text, None, 1.0
    units = text.str.extract(_SUFFIX)
    factors = {unit: 1.0}
    for kind in ("rate", "size", "time"):
        if base := unit_factor(unit, kind):
            sizes = {other: unit_factor(other, kind) for other in units.drop_nulls().unique()}
            factors = {other: float(size / base) for other, size in sizes.items() if size}
    scales = units.replace_strict(factors, default=None, return_dtype=pl.Float64)
    refuse(scales.is_null() & text.is_not_null(), f'is not in "{unit}", as the first row is, or a unit like it.')
    return text.str.replace(r"\s*[%A-Za-z/\u00b5\u03bc]+$", ""), unit, scales


def decimal_mark(text: pl.Series, separator: str | None, thousands: bool | None = None) -> str | None:
    """The decimal mark that a column's cells prove. `None` if it could as well group thousands."""
    marked = text.str.contains("[.,]")
    either = text.str.contains(_EITHER)
    proof = text.filter(marked & ~either).head(1).first()
    if isinstance(proof, str):
        last = max(".,", key=proof.rfind)
        return last if proof.count(last) == 1 else ".,".replace(last, "")
    if not either.any():
        return "."
    mark = "," if "," in text.filter(either)[0] else "."
    # A column that grouped its thousands would hold no "1234", and rarely a mark in every single row.
    if (mark == "." and separator != ";") or text.str.contains(r"^-?\d{4,}$").any():
        return mark
    if thousands is not None:
        return ".,".replace(mark, "") if thousands else mark
    return mark if separator == ";" and marked.all() else None


def reads_as_decimals(cells: list[str], separator: str | None) -> bool:
    """Whether cells such as "1.234" are taken as decimals only because all the others look the same."""
    return separator == ";" and all(re.match(_EITHER, cell) for cell in cells if cell)


def _finite(values: pl.Series) -> pl.Series:
    if values.is_finite().all():
        return values
    refuse(values.is_infinite(), f"is infinite. Fix it, or list it in {option('missing')}.")
    return values.fill_nan(None)
