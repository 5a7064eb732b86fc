"""Finding problems and their built-in scenarios, without importing any until it is asked for."""

import importlib
from pathlib import Path
from typing import Any

from bandwise.contract.problem import Problem
from bandwise.contract.scenario import Scenario
from bandwise.core.errors import InputError, suggest
from bandwise.core.plugins import Kind, find_registered, own_names, registered

_HERE = Path(__file__).parent


def register(problem: Problem[Any]) -> None:
    """Make a problem from outside the package known by its name, with its presets."""
    if problem.name in _built_in():
        raise InputError(f'"{problem.name}" is a built-in problem. Give yours another name.')
    registered["problem", problem.name] = problem


def _own() -> dict[str, Problem[Any]]:
    return {name: problem for (kind, name), problem in registered.items() if kind == "problem"}


def _built_in() -> list[str]:
    return sorted(path.parent.name for path in _HERE.glob("*/problem.py"))


def problem_names() -> list[str]:
    """The built-in problems, then the registered ones."""
    return [*_built_in(), *_own()]


def find_problem(name: str) -> Problem[Any]:
    """The problem with this name."""
    if name in _own():
        return _own()[name]
    if name not in _built_in():
        advice = f"{suggest(name, problem_names())} A problem of your own needs its file named with --plugin."
        raise InputError(f'problem = "{name}" is not known. {advice}')
    problem: Problem[Any] = importlib.import_module(f"bandwise.problems.{name}.problem").PROBLEM
    return problem


def presets() -> dict[str, Path]:
    """Each built-in scenario's file, by name."""
    folders = [*(_HERE / name / "presets" for name in _built_in()), *(each.presets for each in _own().values())]
    return dict(sorted((path.stem, path) for folder in folders for path in folder.glob("*.toml")))


def own_code(scenario: Scenario) -> dict[tuple[Kind, str], Any]:
    """The registered code that a scenario needs."""
    names = own_names(scenario)
    if scenario.problem not in _built_in():
        names.append(("problem", scenario.problem))
    return {name: find_registered(*name) for name in names}
