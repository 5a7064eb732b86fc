"""Changing a scenario's keys, as `--set` does."""

import copy
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from bandwise.core.errors import InputError, suggest
from bandwise.problems.catalog import find_problem

HOLDOUT = "holdout"
"""As an override, this stands for the key of that name in every measured trace."""
_KEY_PART = r'(?:"[^"]+"|[^."]+)'
Overrides = Mapping[str, object] | Iterable[str]
"""Values by dotted key, or `KEY=VALUE` texts as `--set` takes them."""


def parse_overrides(overrides: Overrides) -> dict[str, object]:
    """Values by key. In `KEY=VALUE`, the value is read as TOML if it can be, and is text otherwise."""
    if isinstance(overrides, Mapping):
        return dict(overrides)
    parsed: dict[str, object] = {}
    for text in overrides:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals and value):
            raise InputError(f'--set "{text}" is not KEY=VALUE. Write, for example, --set traffic_scale=1.5.')
        try:
            table = tomllib.loads(f"value = {value}")
        except ValueError, RecursionError:
            table = {}
        # TOML would end the value at a "#" or a line's end, and drop the rest.
        whole = len(table) == 1 and ("#" not in value or value[-1] in "\"']}")
        parsed[key] = table["value"] if whole else value
    return parsed


def overridden(data: dict[str, Any], overrides: Overrides, folder: Path) -> dict[str, Any]:
    data = copy.deepcopy(data)
    collections = find_problem(data["problem"]).inherited
    mistakes = []
    for key, value in parse_overrides(overrides).items():
        try:
            _set(data, key, copy.deepcopy(value), collections, folder)
        except InputError as error:
            mistakes.append(f"--set {key}: {error}")
    if mistakes:
        raise InputError("\n".join(mistakes))
    return data


def traces_in(table: dict[str, Any]) -> list[dict[str, Any]]:
    """The tables of a checked scenario that hold part of a file out."""
    return [each for _, each in file_tables(table) if HOLDOUT in each]


def _set(data: dict[str, Any], key: str, value: object, collections: Iterable[str], folder: Path) -> None:
    """Set a dotted key. A name that holds a full stop goes in quotes, as in TOML."""
    if not re.fullmatch(rf"{_KEY_PART}(\.{_KEY_PART})*", key):
        raise InputError("this is not a key. Write one such as cell.bandwidth.")
    *parents, last = (part.strip().strip('"') for part in re.findall(_KEY_PART, key))
    if key == "problem" and value != data["problem"]:
        raise InputError("a scenario's problem cannot change. Start from a scenario of the other problem.")
    members = data.get(parents[0]) if len(parents) > 1 and parents[0] in collections else None
    if isinstance(members, dict) and parents[1] not in members:
        raise InputError(f'there is no "{parents[1]}". {suggest(parents[1], members)}')
    table = data
    for parent in parents:
        table = table.setdefault(parent, {})
        if not isinstance(table, dict):
            raise InputError(f'"{parent}" is a value, not a table. Set "{parent}" itself.')
    # A path typed on the command line starts where the user is, unless the file is only beside the scenario.
    change = {last: value}
    for _, named in file_tables(change):
        path = Path(named["file"])
        if not named["file"].startswith("~") and (path.is_file() or not (folder / path).is_file()):
            named["file"] = str(path.absolute())
    table.update(change)


def file_tables(table: Any, key: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """The unchecked tables that name a file."""
    if isinstance(table, dict):
        if isinstance(table.get("file"), str):
            yield key, table
        for name, inner in table.items():
            yield from file_tables(inner, f"{key}.{name}".removeprefix("."))
