"""JSON and JSON lines. Each item of a list is a row, and a nested key is a column such as "report.sinr"."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from bandwise.core.errors import InputError
from bandwise.data.encoding import decode
from bandwise.data.records import Record, Records
from bandwise.data.table import Table
from bandwise.data.words import is_figure, is_word

# Numbers stay as they were written, and are then read like those of any other file.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
# What may stand around the documents: comments, and the warnings that iperf3 prints before its JSON.
BETWEEN = r"(?:\s|(?:#|//|```|(?i:warning:)).*)*+"
_BETWEEN = re.compile(f",?{BETWEEN}")
_LITERALS = {True: "true", False: "false", None: None}


def read_json(path: Path, content: bytes) -> Table:
    """One JSON document, or many in a row, as a table."""
    try:
        documents, notes = _documents(path, (decode(content) or ("", ""))[0])
        records = Records(path)
        if intervals := _iperf3_intervals(documents):
            _add_items(records, "intervals.", intervals, {})
            return _as_iperf3(records.table("iperf3's JSON", notes=notes))
        if len(documents) == 1 and isinstance(documents[0], dict):
            # The top level's own fields describe the export, and are not measurements.
            _add_lists(records, _flatten(documents[0], "", {}), {})
        else:
            _add_items(records, "", documents[0] if len(documents) == 1 else documents, {})
        return records.table("JSON" if len(documents) == 1 else "JSON lines", notes=notes)
    except RecursionError, UnicodeEncodeError:
        raise InputError(f"{path}: its JSON is nested too deeply or holds broken text. Export it again.") from None


def _documents(path: Path, text: str) -> tuple[list[Any], tuple[str, ...]]:
    documents: list[Any] = []
    end = 0
    while (between := _BETWEEN.match(text, end)) and (start := between.end()) < len(text):
        try:
            document, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if len(documents) > 1 and "\n" not in text[start:].strip():
                return documents, ("The last line is cut short or damaged, and is left out.",)
            raise InputError(
                f"{path}, line {error.lineno}: it cannot be read as JSON at column {error.colno}: {error.msg}. "
                "Fix that place, or export the file again."
            ) from None
        documents.append(document)
    return documents, ()


def _flatten(fields: dict[str, Any], prefix: str, cells: Record) -> list[tuple[str, dict[str, Any]]]:
    """Put an object's plain values in `cells`. Return its lists, grouped by the object that holds them."""
    if _is_series(fields):
        return [("", {prefix[:-1]: fields})]
    lists, groups = {}, []
    for key, value in fields.items():
        if type(value) is str:
            cells[prefix + key] = value
        elif isinstance(value, list) or (isinstance(value, dict) and _is_series(value)):
            lists[key] = value
        elif isinstance(value, dict):
            groups += _flatten(value, f"{prefix}{key}.", cells)
        else:
            cells[prefix + key] = _LITERALS[value]
    return [(prefix, lists), *groups] if lists else groups


def _is_series(fields: dict[str, Any]) -> bool:
    """Whether an object's keys are times or numbers, so that it can be read as a list."""
    return next(iter(fields), "")[:1].isdigit() and all(map(is_figure, fields))


def _add_lists(records: Records, groups: list[tuple[str, dict[str, Any]]], inherited: Record) -> None:
    """Add the lists of one record. Plain lists that lie side by side with the same length are columns of one table."""
    for prefix, lists in groups:
        header = lists.pop("columns") if _is_header(lists.get("columns")) and len(lists) > 1 else None
        tables: dict[tuple[str, ...] | int, dict[str, Iterable[Any]]] = {}
        for key, value in lists.items():
            keys, items = (tuple(value), list(value.values())) if isinstance(value, dict) else (None, value)
            inner = f"{prefix}{key}.".lstrip(".")
            if not any(isinstance(item, dict | list) for item in items):
                counting = not keys or keys == tuple(map(str, range(len(keys))))
                columns = tables.setdefault(keys or len(items), {} if counting else {"key": keys or ()})
                columns[key or "value"] = items
            elif keys:
                rows = [item if isinstance(item, dict) else {"value": item} for item in items]
                _add_items(records, inner, [{"key": at, **row} for at, row in zip(keys, rows, strict=True)], inherited)
            else:
                _add_items(
                    records, inner, [header, *items] if header and isinstance(items[0], list) else items, inherited
                )
        for columns in tables.values():
            for values in zip(*columns.values(), strict=True):
                cells = {prefix + key: _LITERALS.get(value, value) for key, value in zip(columns, values, strict=True)}
                records.add((prefix, *columns), cells, inherited)


def _add_items(records: Records, prefix: str, items: list[Any], inherited: Record) -> None:
    """Add each item of a list as a record. The cells of an item that is itself a list are named by their place."""
    header = items[0] if len(items) > 1 and _is_header(items[0]) and not _is_header(items[1]) else []
    for item in items[bool(header) :]:
        if isinstance(item, list):
            item = {header[at] if at < len(header) else f"column{at + 1}": cell for at, cell in enumerate(item)}
        cells: Record = {}
        groups = _flatten(item if isinstance(item, dict) else {"value": item}, prefix, cells)
        row = records.add(prefix, cells, inherited)
        if groups:
            _add_lists(records, groups, row)


def _is_header(item: Any) -> bool:
    return isinstance(item, list) and bool(item) and all(isinstance(cell, str) and is_word(cell) for cell in item)


def _iperf3_intervals(documents: list[Any]) -> list[dict[str, Any]]:
    """Each interval's sums over all streams, from `iperf3 --json` or `--json-stream`. Empty for any other JSON."""
    first = documents[0] if documents else None
    if not isinstance(first, dict):
        return []
    intervals: Any = first.get("intervals") if len(documents) == 1 else None
    if first.keys() == {"event", "data"}:
        intervals = [
            item.get("data") for item in documents if isinstance(item, dict) and item.get("event") == "interval"
        ]
    if not isinstance(intervals, list) or not all(map(_has_sum, intervals)):
        return []
    # The clock starts again after the intervals that --omit leaves out.
    kept = (item for item in intervals if item["sum"].get("omitted") is not True)
    return [{key: value for key, value in item.items() if key != "streams"} for item in kept]


def _has_sum(interval: Any) -> bool:
    total = interval.get("sum") if isinstance(interval, dict) else None
    return isinstance(total, dict) and {"start", "bytes"} <= total.keys()


def _as_iperf3(table: Table) -> Table:
    seconds = {index: "s" for index, name in enumerate(table.names) if name.rpartition(".")[2] in ("start", "end")}
    one_way = table.prefix.endswith("sum.")  # --bidir adds a second sum, and the user must choose
    return replace(
        table, units=seconds, usual_time=table.index("sum.start"), usual_value=table.index("bytes") if one_way else None
    )
