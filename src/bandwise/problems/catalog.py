"""Finding problems and their built-in scenarios, without importing any until it is asked for."""

import importlib
from pathlib import Path
from typing import Any

from bandwise.contract.problem import Problem
from bandwise.core.errors import InputError, suggest

_HERE = Path(__file__).parent
_registered: dict[str, Problem[Any]] = {}


def register(problem: Problem[Any]) -> None:
    """Make a problem from outside the package known by its name, with its presets."""
    if problem.name in _built_in():
        raise InputError(f'"{problem.name}" is a built-in problem. Give yours another name.')
    _registered[problem.name] = problem


def _built_in() -> list[str]:
    return sorted(path.parent.name for path in _HERE.glob("*/problem.py"))


def problem_names() -> list[str]:
    """The built-in problems, then the registered ones."""
    return [*_built_in(), *_registered]


def find_problem(name: str) -> Problem[Any]:
    """The problem with this name."""
    if name in _registered:
        return _registered[name]
    if name not in _built_in():
        raise InputError(f'problem = "{name}" is not known. {suggest(name, problem_names())}')
    problem: Problem[Any] = importlib.import_module(f"bandwise.problems.{name}.problem").PROBLEM
    return problem


def presets() -> dict[str, Path]:
    """Each built-in scenario's file, by name."""
    folders = [*(_HERE / name / "presets" for name in _built_in()), *(each.presets for each in _registered.values())]
    return dict(sorted((path.stem, path) for folder in folders for path in folder.glob("*.toml")))
