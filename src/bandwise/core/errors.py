"""The errors that a user can fix."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class InputError(ValueError):
    """Bad input. The message names the file, the place and the fix; the command line exits 2."""


class DivergedError(InputError):
    """A learner's weights stopped being numbers."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that points from a mistyped word to the nearest known one, or lists them all."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    if nearest:
        return f'Did you mean "{by_lower_case[nearest[0]]}"?'
    return f"Choose from: {', '.join(by_lower_case.values())}."


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that an optional extra provides, or name that extra."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'This needs the "{extra}" extra. In the bandwise checkout, run: pip install ".[{extra}]"'
        ) from error
