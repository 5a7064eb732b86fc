"""Users' own code. A file is run only when a command names it; scenarios and run folders hold names alone."""

import hashlib
import inspect
import math
import os
import site
import sys
import sysconfig
import traceback
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from bandwise.core.errors import InputError, suggest
from bandwise.core.files import sha256_of

Kind = Literal["problem", "reward", "scheduler", "traffic model"]

_PREFIX = "bandwise_plugin_"
_LIBRARIES = tuple(
    f"{folder}{os.sep}"
    for folder in (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.USER_SITE, Path(__file__).parents[1])
)
_imported: dict[str, str] = {}  # the hash of each user's module that `run_file` has caused to be imported
registered: dict[tuple[Kind, str], Any] = {}
"""Everything that users' code has registered, by kind and name."""
plugin_files: list[str] = []
"""The files that `load_plugins` has run, for the command that repeats a result."""


def register_reward[F: Callable[..., Any]](function: F) -> F:
    """Make `function` slicing's `own_reward = "NAME"`, by its own name. It maps a step's metrics to a number."""
    registered["reward", function.__name__] = function
    return function


def register_traffic[F: Callable[..., Any]](function: F) -> F:
    """Make `function` the traffic `{ model = "own", name = "NAME" }`, by its own name.

    It takes a random generator and the table's `settings`, and returns one user's gaps in seconds and sizes in bits.
    """
    registered["traffic model", function.__name__] = function
    return function


def find_registered(kind: Kind, name: str, built_in: Iterable[str] = ()) -> Any:
    """What was registered under this name."""
    if (kind, name) not in registered:
        known = [each for other, each in registered if other == kind]
        own = (
            "" if known else "For one of your own, give the file that registers it with --plugin, or import that file."
        )
        advice = suggest(name, [*built_in, *known]) if built_in or known else ""
        raise InputError(f'The {kind} "{name}" is not registered. {advice} {own}'.replace("  ", " ").strip())
    return registered[kind, name]


def own_names(scenario: Any) -> list[tuple[Kind, str]]:
    """The registered code that a scenario's tables name. Each tells of its part with a method `own_names`."""
    return [name for _, table in scenario.tables() if hasattr(table, "own_names") for name in table.own_names()]


def own_reward(name: str, metrics: dict[str, float]) -> float:
    """What a registered reward pays for a step with these metrics."""
    with blaming(f'The reward "{name}"'):
        reward = float(find_registered("reward", name)(metrics))
    if not math.isfinite(reward):
        raise InputError(f'The reward "{name}" gave {reward}. Return a finite number at every step.')
    return reward


def load_plugins(*files: str | Path) -> None:
    """Run Python files for the problems, rewards, schedulers and traffic models that they register."""
    for file in files:
        run_file(Path(file))
        if str(file) not in plugin_files:
            plugin_files.append(str(file))


def run_file(path: Path) -> ModuleType:
    """Run a Python file as it is now. Like a script, it can import the files beside it."""
    if path.suffix != ".py" or not path.is_file():
        raise InputError(f"There is no Python file {path}. Give a path that ends in .py.")
    file = path.resolve()
    module = ModuleType(_PREFIX + hashlib.sha256(bytes(file)).hexdigest()[:16])
    module.__file__, sys.modules[module.__name__] = str(file), module
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    _forget_edited_imports()
    # Python's cache of bytecode misses a quick edit that keeps a file's size.
    before, sys.dont_write_bytecode, usual = set(sys.modules), True, sys.dont_write_bytecode
    try:
        with blaming(str(path)):
            exec(compile(file.read_bytes(), file, "exec"), vars(module))
    finally:
        sys.dont_write_bytecode = usual
        _imported.update({each.__name__: _version(each) for each in users_modules() if each.__name__ not in before})
    return module


def _version(module: ModuleType | None) -> str:
    file = Path(str(getattr(module, "__file__", "")))
    return sha256_of(file) if file.is_file() else ""


def _forget_edited_imports() -> None:
    """If a file that users' files imported has changed, have them all imported anew."""
    if any(_version(sys.modules.get(name)) != version for name, version in _imported.items()):
        while _imported:
            sys.modules.pop(_imported.popitem()[0], None)


def is_users_file(file: object) -> bool:
    """Whether source code lies outside Python, its installed libraries and bandwise."""
    return isinstance(file, str | Path) and not str(file).startswith(_LIBRARIES)


def users_modules() -> list[ModuleType]:
    """The loaded modules whose source is a file of the user's."""
    modules = [module for module in list(sys.modules.values()) if isinstance(module, ModuleType)]
    return [each for each in modules if is_users_file(file := vars(each).get("__file__")) and Path(str(file)).is_file()]


def own_modules() -> list[ModuleType]:
    """The files that `run_file` has run, and those that they imported from beside them."""
    modules = [module for module in list(sys.modules.values()) if isinstance(module, ModuleType)]
    folders = {Path(str(module.__file__)).parent for module in modules if module.__name__.startswith(_PREFIX)}
    files = [(module, vars(module).get("__file__")) for module in modules if module.__name__ != "__main__"]
    return [module for module, file in files if file and Path(file).parent in folders]


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn an error in a user's code into one that names it and the line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        own = next((each for each in frames if not Path(each.filename).is_relative_to(Path(__file__).parents[1])), None)
        place = f" at {own.filename}, line {own.lineno}" if own else ""
        raise InputError(f"{name} failed{place}: {type(error).__name__}: {error}") from error


def fingerprint(thing: object) -> str:
    """Changes with the source of a user's module, function, class or object. With no source, it is always new."""
    defined = thing if inspect.isclass(thing) or inspect.isroutine(thing) else type(thing)
    module = thing if isinstance(thing, ModuleType) else sys.modules.get(defined.__module__)
    try:
        if module is None or not hasattr(module, "__file__"):  # a notebook
            return hashlib.sha256(inspect.getsource(defined).encode()).hexdigest()
        file = Path(str(module.__file__))
        beside = {path for each in own_modules() if (path := Path(str(each.__file__))).parent == file.parent}
        return hashlib.sha256("".join(sorted(map(sha256_of, {file, *beside}))).encode()).hexdigest()
    except OSError, TypeError:
        return uuid.uuid4().hex
