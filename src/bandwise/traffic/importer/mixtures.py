"""Noticing that a file mixes several cells, users or directions."""

import numpy as np
import polars as pl

from bandwise.core.arrays import Floats, Ints
from bandwise.traffic.files import TraceFile
from bandwise.traffic.importer.columns import Columns, is_label, is_text
from bandwise.traffic.importer.table import LINE, Table
from bandwise.traffic.importer.words import counted, option, plain, quoted

_SENDERS = {"source", "src", "ipsrc", "srcip", "sourceip", "direction", "dir"}


def describe_mixture(table: Table, source: TraceFile, columns: Columns, lines: Ints, times_s: Floats) -> str | None:
    """What to tell the user if a curve's rows belong to several series. `lines` are the kept rows, in order of time."""
    repeats = int(np.count_nonzero(times_s[1:] == times_s[:-1]))
    suspect = repeats > 0.02 * len(times_s) or columns.time is None or bool((lines[1:] < lines[:-1]).any())
    chosen = {*columns, *(table.index(column, "where") for column in source.where)}
    free = [index for index in range(len(table.names)) if index not in chosen]
    if suspect:
        labels = [index for index in free if is_label(table, index) or is_text(table, index) or not table.names[index]]
    else:
        labels = [index for index in free if is_label(table, index) and len(set(table.head[index])) > 1]
    if not labels:
        return None
    rows = pl.DataFrame({LINE: lines, "time": times_s})
    rows = rows.join(table.read(labels).cast({LINE: rows[LINE].dtype}), on=LINE, how="left", maintain_order="left")
    for index in sorted(labels, key=lambda index: not is_label(table, index)):
        names = rows[str(index)]
        count = names.drop_nulls().n_unique()
        if not 1 < count <= len(names) / 2:
            continue
        separates = repeats > 0.02 * len(names) and rows.n_unique(["time", str(index)]) >= len(names) - repeats * 0.6
        # A moving phone changes cell now and then. Only separate series take turns row by row.
        alternates = (names != names.shift()).sum() > len(names) / 4
        stacked = columns.time is None and names.unique_counts().n_unique() == 1
        if (separates and count <= 4 * _most_at_once(rows)) or (is_label(table, index) and (alternates or stacked)):
            merge = f', or merge them with {option("combine")}, "sum" or "mean"' if repeats else ""
            cells = names.unique(maintain_order=True).head(10).to_list()
            return f"it mixes {count:,} series in {_choice(table, index, cells)}{merge}."
    return None


def check_repeats_agree(table: Table, times_s: Floats, values: Floats) -> None:
    """Refuse a load with several values for most times, since their sum is as likely to be meant as their mean."""
    repeated = times_s[1:] == times_s[:-1]
    repeats = int(np.count_nonzero(repeated))
    if repeats > 0.4 * len(times_s) and np.count_nonzero(repeated & (np.abs(np.diff(values)) > 0)) > repeats / 4:
        raise table.error(
            f"{counted(repeats, 'row')} repeat a time, with other values. Choose one series with {option('where')}, "
            f'or merge them with {option("combine")}, "sum" or "mean".'
        )


def direction_note(table: Table, source: TraceFile) -> list[str]:
    """A warning if a packet trace is used whole although it has several senders."""
    senders = [index for index, name in enumerate(table.names) if plain(name) in _SENDERS]
    if source.where or not senders or len(set(table.head[senders[0]]) - {""}) < 2:
        return []
    return [f"All directions are counted together, by {_choice(table, senders[0], table.head[senders[0]])}."]


def _most_at_once(rows: pl.DataFrame) -> int:
    return int(rows["time"].rle().struct.field("len").to_numpy().max())


def _choice(table: Table, index: int, cells: list[str]) -> str:
    names = list(dict.fromkeys(str(cell).strip() for cell in cells if cell not in (None, "")))
    shown = ", ".join(map(quoted, names[:5])) + (", ..." if len(names) > 5 else "")
    example = quoted(f"{table.key(index)}={''.join(names[:1])}")
    return f"{table.label(index)} ({shown}). Choose one with {option('where')}, such as {example}"
