"""A user's own gains by location and cell, from a planning tool or a ray tracer."""

from typing import TYPE_CHECKING

import numpy as np
from pydantic import model_validator

from bandwise.core.arrays import Array, Floats, Ints
from bandwise.core.errors import InputError
from bandwise.data.options import Column, TableFile
from bandwise.data.reading import read_once
from bandwise.phy.layouts import HEARD_SITES, Links
from bandwise.phy.pathloss import from_db

if TYPE_CHECKING:
    from polars import DataFrame

    from bandwise.data.table import Table

MOST_GAINS = 20_000_000
_HEARD_CELLS = 3 * HEARD_SITES
_LEAST_LOSS_DB = 20


class GainFile(TableFile):
    """Gains or losses in dB, antennas included. Each cell has a column or, with `cell`, each link has a row."""

    ue: Column | None = None
    """The column that names each location."""
    cell: Column | None = None
    value: Column | None = None
    east: Column | None = None
    """The column of metres east, for the map."""
    north: Column | None = None

    @model_validator(mode="after")
    def _one_form(self) -> GainFile:
        if (self.cell is None) != (self.value is None) or (self.cell is not None and self.ue is None):
            raise ValueError("With a row for each link, name the columns ue, cell and value.")
        if (self.east is None) != (self.north is None):
            raise ValueError("Name both east and north, or neither.")
        return self

    def read(self) -> GainTable:
        """The locations, by the cell that each hears best."""
        return read_once(_read_gains, self)


class GainTable:
    """See `layouts.Layout`. Cells that are nowhere the strongest come last, and only interfere."""

    def __init__(self, gains_db: Floats, points_m: Array) -> None:
        best, count = gains_db.argmax(axis=1), gains_db.shape[1]
        cells = np.argsort(np.bincount(best, minlength=count) == 0, kind="stable")
        self.points_m, self.bearings_deg = np.full(count, np.nan + 0j), np.full(count, np.nan)
        gains_db = gains_db[:, cells]
        heard = np.argsort(-gains_db, axis=1, kind="stable")[:, :_HEARD_CELLS].astype(np.int32)
        gains = from_db(np.take_along_axis(gains_db, heard, axis=1)).astype(np.float32)
        self._links = Links(points_m, heard, gains, gains).take(np.argsort(heard[:, 0], kind="stable"))
        self._starts = np.searchsorted(self._links.cells[:, 0], np.arange(heard[:, 0].max() + 2))
        self.serving_cells = len(self._starts) - 1

    def served_by(self, cells: Ints, generator: np.random.Generator) -> Links:
        return self._links.take(generator.integers(self._starts[cells], self._starts[cells + 1]))

    def at(self, points_m: Array, generator: np.random.Generator) -> Links:
        raise InputError("A table of gains cannot place a hot spot. Repeat the rows of its locations instead.")


def _read_gains(source: GainFile) -> GainTable:
    from bandwise.data.formats import read_table
    from bandwise.data.selection import rows_where
    from bandwise.data.table import LINE

    table = read_table(source.file, source.separator, source.sheet)
    named = [each for each in (source.ue, source.cell, source.east, source.north, *source.where) if each is not None]
    others = [index + 1 for index in range(len(table.names)) if index not in map(table.index, named)]
    columns: list[Column] = [*others] if source.value is None else [source.value]
    rows = rows_where(table, [*named, *columns], source.where)
    _require_room(table, rows.height, len(columns))
    values_db = np.array([table.numbers(each, rows) for each in columns]).reshape(len(columns), rows.height).T
    if np.isnan(values_db).all():
        raise table.error("it has no gains. Give a column for each cell, or name the columns ue, cell and value.")
    sign = -np.sign(np.nanmedian(values_db)) or 1
    for row, column in np.argwhere(sign * values_db > -_LEAST_LOSS_DB):
        raise table.error(
            f"{values_db[row, column]:g} in {table.label(table.index(columns[column]))} is no gain of a link. Give dB, "
            "such as -110 (or all as losses, such as 110), and name any other column as ue, east or north.",
            rows[LINE][int(row)],
        )
    gains_db, points_m = np.nan_to_num(sign * values_db, nan=-np.inf), np.full(rows.height, np.nan + 0j)
    if source.east is not None and source.north is not None:
        points_m = table.numbers(source.east, rows) + 1j * table.numbers(source.north, rows)
    if source.cell is not None and source.ue is not None:
        (ues, first), (cells, named_cells) = (_numbered(table, rows, each) for each in (source.ue, source.cell))
        _require_room(table, len(first), len(named_cells))
        _, once = np.unique(ues * len(named_cells) + cells, return_index=True)
        for row in np.setdiff1d(np.arange(len(ues)), once)[:1]:
            raise table.error("this UE and cell have a row already. Keep one band with where.", rows[LINE][int(row)])
        by_link, gains_db, points_m = gains_db[:, 0], np.full((len(first), len(named_cells)), -np.inf), points_m[first]
        gains_db[ues, cells] = by_link
    # A location that hears no cell is out of coverage, and still counts.
    deaf, heard = np.flatnonzero(np.isneginf(gains_db).all(axis=1)), np.isfinite(gains_db).any(axis=0)
    gains_db[deaf, np.resize(np.flatnonzero(heard), len(deaf))] = -300
    return GainTable(gains_db[:, heard], points_m)


def _numbered(table: Table, rows: DataFrame, column: Column) -> tuple[Ints, Ints]:
    """A column's labels as numbers in order of appearance, and each one's first row."""
    texts = rows[str(table.index(column))].cast(str).fill_null("").str.strip_chars()
    labels, first = texts.unique(maintain_order=True), texts.arg_unique().to_numpy()
    return texts.replace_strict(labels, np.arange(len(labels))).to_numpy(), first


def _require_room(table: Table, locations: int, cells: int) -> None:
    if locations * cells > MOST_GAINS:
        raise table.error(f"it has over {MOST_GAINS:,} pairs of location and cell, the limit. Keep fewer locations.")
