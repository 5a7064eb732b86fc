"""Noticing that a file mixes several cells, UEs or directions."""

import numpy as np
import polars as pl

from bandwise.core.arrays import Floats, Ints
from bandwise.core.words import counted
from bandwise.data.columns import DOWNLINK, Columns, is_link_direction, is_text, names_series
from bandwise.data.options import ReadOptions
from bandwise.data.table import LINE, Table
from bandwise.data.words import in_full, option, where_options, words_of

_FEW_REPEATS = 0.02
_COUNTED = {"ue", "user", "number", "no"}


def describe_mixture(table: Table, source: ReadOptions, columns: Columns, lines: Ints, times_s: Floats) -> str | None:
    """What to tell the user if a curve's rows belong to several series. `lines` are the kept rows, in order of time."""
    if source.combine == "mean":
        return None
    repeats = int(np.count_nonzero(times_s[1:] == times_s[:-1]))
    shared = repeats > _FEW_REPEATS * len(times_s)
    if source.combine == "sum" and shared:
        return None
    suspect = shared or columns.time is None or bool((lines[1:] < lines[:-1]).any())
    chosen = {*columns, *table.conditions(source.where)}
    free = [index for index in range(len(table.names)) if index not in chosen]
    named = [index for index in free if names_series(table, index) or is_link_direction(table, index)]
    if suspect:
        labels = named + [
            index for index in free if index not in named and (is_text(table, index) or not table.names[index])
        ]
    else:
        labels = [index for index in named if len(set(table.head[index])) > 1 or is_link_direction(table, index)]
    if not labels:
        return None
    rows = pl.DataFrame({LINE: lines, "time": times_s})
    rows = rows.join(table.read(labels).cast({LINE: rows[LINE].dtype}), on=LINE, how="left", maintain_order="left")
    found = {}
    for index in labels:
        names = rows[str(index)]
        count = names.drop_nulls().n_unique()
        if not 1 < count <= len(names) / 2:
            continue
        apart = rows.n_unique(["time", str(index)]) if shared else 0
        separates = apart >= len(names) - repeats * 0.6 and count <= 4 * _most_at_once(rows)
        stacked = columns.time is None and names.unique_counts().n_unique() == 1
        if separates or (index in named and (stacked or _take_turns(table, source, index, names, times_s))):
            found[index] = (index in named, apart)
    if not found:
        return None
    index = max(found, key=found.__getitem__)
    if repeats and source.combine is None:
        other = f'Or merge them with {option("combine")}, "sum" or "mean".'
    else:
        other = f'They share no times, so they have no sum. If they are one series, give {option("combine")} as "mean".'
    return f"it mixes {_choice(table, index, rows[str(index)])}. {other}"


def _take_turns(table: Table, source: ReadOptions, index: int, names: pl.Series, times_s: Floats) -> bool:
    """Whether a label's rows are separate series, although they share no times."""
    if is_link_direction(table, index):
        return True
    # A moving phone changes cell now and then. Only separate series take turns row by row.
    if (names != names.shift()).sum() <= len(names) / 4:
        return False
    if source.kind != "load" or is_text(table, index) or words_of(table.names[index])[-1] not in _COUNTED:
        return True
    # Numbers under "UE" may count the UEs. Then the rows come at even steps, and the numbers follow no fixed order.
    steps_s = np.diff(times_s)
    even = np.isclose(steps_s, np.median(steps_s), rtol=0.2, atol=0).mean() > 0.8
    return not even or (names == names.shift(names.drop_nulls().n_unique())).sum() > 0.6 * len(names)


def check_repeats_agree(table: Table, times_s: Floats, values: Floats) -> None:
    """Refuse a load that has several values at most times: the user could mean their sum or their mean."""
    repeated = times_s[1:] == times_s[:-1]
    repeats = int(np.count_nonzero(repeated))
    if repeats > 0.4 * len(times_s) and np.count_nonzero(repeated & (np.abs(np.diff(values)) > 0)) > repeats / 4:
        raise table.error(
            f"{counted(repeats, 'row')} repeat a time, with other values. Choose one series with {option('where')}, "
            f'or merge them with {option("combine")}, "sum" or "mean".'
        )


def _most_at_once(rows: pl.DataFrame) -> int:
    return int(rows["time"].rle().struct.field("len").to_numpy().max())


def _choice(table: Table, index: int, cells: pl.Series) -> str:
    distinct = cells.drop_nulls().unique(maintain_order=True)
    names = [name for cell in distinct.head(6) if (name := str(cell).strip())]
    shown = ", ".join(map(in_full, names[:5])) + (", ..." if len(names) > 5 else "")
    example = max(names, key=lambda name: name.lower() in DOWNLINK, default="")
    return (
        f"{len(distinct):,} series in {table.label(index)} ({shown}). "
        f"Choose one, such as {where_options(table.key(index), example)}"
    )
