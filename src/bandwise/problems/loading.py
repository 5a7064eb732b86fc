"""From a built-in name or a TOML file, and any overrides, to a checked scenario."""

import contextlib
import itertools
import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bandwise.contract.scenario import Scenario
from bandwise.contract.upgrades import scenario_from_format_1
from bandwise.core.errors import InputError, suggest
from bandwise.core.settings import FileSettings
from bandwise.problems.catalog import find_problem, presets
from bandwise.problems.mistakes import explain, switches_for_numbers
from bandwise.problems.overrides import HOLDOUT, Overrides, file_tables, overridden, parse_overrides, traces_in
from bandwise.problems.schema import file_schema

MOST_BYTES = 1 << 22
MOST_MISTAKES = 50

ScenarioSource = str | Path | Scenario


def load_scenario(source: ScenarioSource = "slicing", overrides: Overrides = ()) -> Scenario:
    """A scenario with every key and input file checked."""
    overrides = parse_overrides(overrides)
    if (holdout := overrides.pop(HOLDOUT, None)) is not None:
        return _holding_out(load_scenario(source, overrides), holdout)
    if isinstance(source, Scenario):
        return _with_files_checked(changed(source, overrides), "the scenario")
    data, folder = _read_scenario(source)
    scenario: Scenario = _validated(
        find_problem(data["problem"]).scenario_type, overridden(data, overrides, folder), folder, str(source)
    )
    return _with_files_checked(scenario, str(source))


def given_table(source: ScenarioSource) -> dict[str, Any]:
    """A scenario's keys as its file gives them, in a form that means the same in any folder."""
    if isinstance(source, Scenario):
        return source.as_table()
    data, folder = _read_scenario(source)
    for _, table in file_tables(data):
        table["file"] = str((folder / Path(table["file"]).expanduser()).absolute())
    return data


def _read_scenario(source: str | Path) -> tuple[dict[str, Any], Path]:
    path = presets().get(str(source), Path(source))
    if not path.is_file():
        raise InputError(f'"{source}" is neither a file nor a built-in scenario. {suggest(str(source), presets())}')
    data = _read_toml(path)
    # The problem decides what every other key means, so a slip in its spelling must not pass for its absence.
    if "problem" not in data and (slip := next((key for key in data if key.strip().lower() == "problem"), None)):
        raise InputError(f'{source}: {slip} is not a known key. Did you mean "problem"?')
    problem = find_problem(str(data.setdefault("problem", "slicing")))
    if _stored_format(path) == 1:
        with contextlib.suppress(AttributeError):  # a table that is none is named below
            scenario_from_format_1(data)
    for key in problem.inherited:
        if key not in data:
            data[key] = _read_toml(problem.presets / f"{problem.name}.toml")[key]
    return data, path.parent


def _stored_format(path: Path) -> int | None:
    """The format of the results folder that left this scenario file, if one did."""
    manifest = path.with_name("run.json")
    if path.name != "scenario.toml" or not manifest.is_file():
        return None
    found = re.match(rb'\s*{\s*"format": (\d+)', manifest.read_bytes()[:100])
    return int(found[1]) if found else None


def _holding_out(scenario: Scenario, holdout: object) -> Scenario:
    table = scenario.as_table()
    if not (traces := traces_in(table)):
        raise InputError(f"--set {HOLDOUT}: the scenario has no measured trace to hold a part of out. Leave it out.")
    for trace in traces:
        trace[HOLDOUT] = holdout
    return _with_files_checked(_validated(type(scenario), table, Path(), f"--set {HOLDOUT}"), f"--set {HOLDOUT}")


def changed[S: Scenario](scenario: S, overrides: Overrides) -> S:
    """A copy of a scenario with some keys set anew."""
    return _validated(type(scenario), overridden(scenario.as_table(), overrides, Path()), Path(), "the scenario")


def stored_scenario(table: Mapping[str, Any]) -> Scenario:
    """The scenario that a results folder records. Its input files need not exist any more."""
    scenario: Scenario = _validated(find_problem(table["problem"]).scenario_type, table, Path(), "the stored scenario")
    return scenario


def json_schema(problem: str) -> dict[str, Any]:
    """The JSON Schema of a problem's scenario files, for editors."""
    found = find_problem(problem)
    return file_schema(found.scenario_type, found.inherited)


def _read_toml(path: Path) -> dict[str, Any]:
    from bandwise.data.encoding import decode

    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path}: it is over {MOST_BYTES >> 20} MiB, the limit for a scenario. Is it a data file?")
    try:
        text, _ = decode(path.read_bytes()) or ("", "")
    except PermissionError:
        raise InputError(f"{path}: you have no permission to read it.") from None
    if not text.strip():
        raise InputError(f"{path}: it is empty, or not text. Start from `bandwise scenarios slicing`.")
    lines = re.split(r"\r\n?|\n", text)
    try:
        return tomllib.loads("\n".join(lines))
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        line = lines[int(place[1]) - 1].strip() if place else ""
        shown = f" The line is: {json.dumps(line[:200], ensure_ascii=False)}." if line else ""
        raise InputError(f"{path}: this is not TOML: {error}.{shown} {_syntax_advice(str(error), line)}") from None


def _syntax_advice(error: str, line: str) -> str:
    if "overwrite" in error or "twice" in error:
        return "Give each key and table once."
    if "\\" in line:
        return "Write a Windows path with / or in single quotes."
    if re.search("[\u2018\u2019\u201c\u201d\u00a0]", line):
        return "Use straight quotes and plain spaces, not a word processor's."
    if re.search(r"= *(True|False|TRUE|FALSE|\d+,\d)", line):
        return "Write true and false in lower case, and decimals with a full stop."
    return 'Text and units need quotes: step = "1 s".'


def _validated[S: Scenario](kind: type[S], data: Mapping[str, Any], folder: Path, place: str) -> S:
    try:
        scenario = kind.model_validate(data, context={"folder": folder})
    except ValidationError as error:
        mistakes = explain(kind, data, error) + [
            f"{key}: {_no_file(folder / table['file'])}"
            for key, table in file_tables(data)
            if not table["file"].startswith("~") and not (folder / table["file"]).is_file()
        ]
    else:
        if not (mistakes := list(switches_for_numbers(data, scenario.as_table()))):
            return scenario
    more = [f"and {len(mistakes) - MOST_MISTAKES:,} more mistakes."] if len(mistakes) > MOST_MISTAKES else []
    raise InputError("\n".join(f"{place}: {line}" for line in mistakes[:MOST_MISTAKES] + more))


def _no_file(path: Path) -> str:
    try:
        beside = [each.name for each in itertools.islice(path.parent.iterdir(), 1000)]
    except OSError, ValueError:
        beside = []
    nearest = suggest(path.name, beside)
    advice = nearest if nearest.startswith("Did") else "Give a path relative to the scenario file."
    return f"there is no file {path}. {advice}"


def _with_files_checked[S: Scenario](scenario: S, place: str) -> S:
    mistakes = []
    for key, table in scenario.tables():
        if not isinstance(table, FileSettings):
            continue
        try:
            if not table.file.is_file():
                raise InputError(_no_file(table.file))
            table.read()
        except InputError as error:
            mistakes.append(f"{place}: {key}: {error}")
    if mistakes := mistakes or [f"{place}: {mistake}" for mistake in scenario.mistakes_with_files()]:
        raise InputError("\n".join(mistakes))
    return scenario
