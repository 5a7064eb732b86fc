"""From a built-in name or a TOML file, and any overrides, to a checked scenario."""

import copy
import json
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from bandwise.contract.method import S
from bandwise.contract.scenario import Scenario
from bandwise.core.errors import InputError, suggest
from bandwise.core.settings import FileSettings
from bandwise.problems.catalog import find_problem, presets

ScenarioSource = str | Path | Scenario
Overrides = Mapping[str, object] | Iterable[str]
"""Values by dotted key, or `KEY=VALUE` texts as `--set` takes them."""


def load_scenario(source: ScenarioSource = "slicing", overrides: Overrides = ()) -> Scenario:
    """A scenario with every key and input file checked."""
    if isinstance(source, Scenario):
        return _with_files_checked(changed(source, overrides), "the scenario")
    path = presets().get(str(source), Path(source))
    if not path.is_file():
        raise InputError(f'"{source}" is neither a file nor a built-in scenario. {suggest(str(source), presets())}')
    data = _read_toml(path)
    problem = find_problem(str(data.setdefault("problem", "slicing")))
    for key in problem.inherited:
        if key not in data:
            data[key] = _read_toml(problem.presets / f"{problem.name}.toml")[key]
    scenario: Scenario = _validated(problem.scenario_type, _overridden(data, overrides), path.parent, str(source))
    return _with_files_checked(scenario, str(source))


def changed(scenario: S, overrides: Overrides) -> S:
    """A copy of a scenario with some keys set anew."""
    return _validated(type(scenario), _overridden(scenario.as_table(), overrides), Path(), "the scenario")


def stored_scenario(table: Mapping[str, Any]) -> Scenario:
    """The scenario that a results folder records. Its input files need not exist any more."""
    scenario: Scenario = _validated(find_problem(table["problem"]).scenario_type, table, Path(), "the stored scenario")
    return scenario


def json_schema(problem: str) -> dict[str, Any]:
    """The JSON Schema of a problem's scenario files, for editors."""
    schema: dict[str, Any] = find_problem(problem).scenario_type.model_json_schema()
    return schema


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
            parsed[key] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            parsed[key] = value
    return parsed


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f'{path}: this is not TOML: {error}. Text and units need quotes: step = "1 s".') from error


def _overridden(data: dict[str, Any], overrides: Overrides) -> dict[str, Any]:
    data = copy.deepcopy(data)
    collections = find_problem(data["problem"]).inherited
    for key, value in parse_overrides(overrides).items():
        *parents, last = key.split(".")
        if len(parents) > 1 and parents[0] in collections and parents[1] not in data[parents[0]]:
            raise InputError(f'--set {key}: there is no "{parents[1]}". {suggest(parents[1], data[parents[0]])}')
        table = data
        for parent in parents:
            table = table.setdefault(parent, {})
            if not isinstance(table, dict):
                raise InputError(f'--set {key}: "{parent}" is a value, not a table. Set "{parent}" itself.')
        table[last] = value
    return data


def _validated(kind: type[S], data: Mapping[str, Any], folder: Path, place: str) -> S:
    try:
        return kind.model_validate(data, context={"folder": folder})
    except ValidationError as error:
        lines = [f"{place}: {_explain(kind, mistake)}" for mistake in error.errors()]
        raise InputError("\n".join(dict.fromkeys(lines))) from None


def _explain(kind: type[Scenario], mistake: ErrorDetails) -> str:
    key = ".".join(map(str, mistake["loc"]))
    if mistake["type"] == "extra_forbidden":
        schema = kind.model_json_schema()
        known = {name for table in (schema, *schema.get("$defs", {}).values()) for name in table.get("properties", {})}
        return f"{key} is not a known key. {suggest(str(mistake['loc'][-1]), sorted(known))}"
    if mistake["type"] == "missing":
        return f"{key} is missing. Add it."
    reason = mistake["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
    if isinstance(mistake["input"], dict):
        return f"{key}: {reason}.".removeprefix(": ")
    return f"{key} = {json.dumps(mistake['input'], default=str, ensure_ascii=False)} {reason}."


def _with_files_checked(scenario: S, place: str) -> S:
    mistakes = []
    for key, table in scenario.tables():
        if not isinstance(table, FileSettings):
            continue
        try:
            if not table.file.is_file():
                raise InputError(f"there is no file {table.file}. Give a path relative to the scenario file.")
            table.read()
        except InputError as error:
            mistakes.append(f"{place}: {key}: {error}")
    if mistakes:
        raise InputError("\n".join(mistakes))
    return scenario
