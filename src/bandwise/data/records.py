"""Records of several kinds, as JSON and XML hold them, made into a table."""

import functools
from collections.abc import Hashable
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path

import polars as pl

from bandwise.core.errors import InputError
from bandwise.data.table import HEAD_ROWS, LINE, MOST_COLUMNS, Table

MOST_VALUES = 20_000_000

Record = dict[str, str | None]


class Records:
    """A file's records, by kind. A record may also carry the fields of the one that it lies in."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._rows: dict[Hashable, list[Record]] = {}
        self._own: dict[Hashable, dict[str, None]] = {}
        self._values = 0

    def add(self, kind: Hashable, own: Record, inherited: Record) -> Record:
        """Keep one record, and return all its fields."""
        row = inherited | own if inherited else own
        self._values += len(row) + 1
        if self._values > MOST_VALUES:
            raise InputError(f"{self.path}: it has over {MOST_VALUES:,} values, which is the limit. Export fewer.")
        if kind not in self._rows:
            self._rows[kind], self._own[kind] = [], {}
        self._rows[kind].append(row)
        if not own.keys() <= self._own[kind].keys():
            self._own[kind].update(dict.fromkeys(own))
        return row

    def table(self, form: str, shared: tuple[str, ...] = (), notes: tuple[str, ...] = ()) -> Table:
        """The commonest kind's rows, with the columns of every kind. `shared` are fields that all records inherit."""
        owners: dict[str, list[Hashable]] = {name: list(self._rows) for name in shared}
        for kind, fields in self._own.items():
            for name in fields:
                owners.setdefault(name, []).append(kind)
        if len(owners) == len(shared):
            raise InputError(f"{self.path}: it holds no list of measurements. Check the export.")
        if len(owners) > MOST_COLUMNS:
            raise InputError(f"{self.path}: it has over {MOST_COLUMNS:,} fields, which is the limit. Export fewer.")
        fields_in_order = list(owners)
        prefix = _common_keys(fields_in_order)
        names = [name.removeprefix(prefix) for name in fields_in_order]

        @functools.cache
        def of_kinds(*kinds: Hashable) -> Table:
            rows = [row for kind in kinds for row in self._rows[kind]]
            present = set().union(*rows)
            cells = {str(at): [row.get(name) for row in rows] for at, name in enumerate(owners) if name in present}
            absent = (pl.lit(None, pl.String).alias(str(at)) for at, name in enumerate(owners) if name not in present)
            body = pl.LazyFrame(cells, dict.fromkeys(cells, pl.String)).with_columns(absent)
            body = body.select(map(str, range(len(names)))).with_row_index(LINE, 1)
            return Table(self.path, form, names, body, notes=notes, prefix=prefix)

        def first_cells(name: str) -> list[str]:
            cells = (row.get(name) for kind in owners[name] for row in self._rows[kind])
            return list(islice(filter(None, cells), HEAD_ROWS))

        commonest = max((kind for kind in self._rows if self._own[kind]), key=lambda kind: len(self._rows[kind]))
        if len(self._rows) == 1:
            return of_kinds(commonest)
        return replace(
            of_kinds(*owners[next(iter(self._own[commonest]))]),
            first_rows=[list(row) for row in zip_longest(*map(first_cells, owners), fillvalue="")],
            holding=lambda index: of_kinds(*owners[fields_in_order[index]]),
        )


def _common_keys(names: list[str]) -> str:
    """The keys that every name starts with, as in "result.rows.", if there are any."""
    prefix = names[0][: names[0].rfind(".") + 1]
    while not all(name.startswith(prefix) for name in names):
        prefix = prefix[: prefix.rfind(".", 0, -1) + 1]
    return prefix
