"""How to repeat a result from what its folder holds, and what else that takes."""

import itertools
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from bandwise.evaluate.claiming import GIVEN_FILE, SCENARIO_FILE
from bandwise.problems.catalog import presets

_FILE_OPTIONS = ("--plugin", "--scenario", "--add-slice")


class Origin(NamedTuple):
    """The end of a page."""

    command: str
    files: Mapping[str, str] = {}
    """The text of each file of the folder that the command reads."""
    lacking: Sequence[str] = ()
    """What it reads that the folder does not hold."""
    versions: Mapping[str, str] = {}


def origin_of(folder: Path, manifest: Mapping[str, Any]) -> Origin:
    """The stored command, reading the folder's own copy of the scenario."""
    words, request, files = shlex.split(manifest["command"]), manifest["request"], {}
    lacking = [f"{file} (SHA-256 {digest[:12]})" for file, digest in request.get("inputs", {}).items()]
    if request["kind"] in ("run", "compare", "plan"):
        settings = {at + each for at, word in enumerate(words) if word == "--set" for each in (0, 1)}
        words = [word for at, word in enumerate(words) if at not in settings]
        words[2:3], files = [SCENARIO_FILE], {SCENARIO_FILE: tomli_w.dumps(request["scenario"])}
    elif request["kind"] == "sweep" and (given := folder / GIVEN_FILE).is_file() and not given.is_symlink():
        words[2:3], files = [GIVEN_FILE], {GIVEN_FILE: given.read_text("utf-8", "replace")}
    elif request["kind"] == "sweep":
        lacking += [each for each in words[2:3] if each not in presets()]
    return Origin(shlex.join(words), files, [*lacking, *_brought(words, request)], manifest["versions"])


def _brought(words: Sequence[str], request: Mapping[str, Any]) -> Iterator[str]:
    """A folder never holds a user's code, nor the run folders that were given as policies."""
    for option, value in itertools.pairwise(part for word in words for part in word.split("=", word.startswith("--"))):
        if option in _FILE_OPTIONS and value not in presets():
            yield value
    if "--plugin" not in words:
        yield from (f"the code of {name}: give its file as --plugin" for name in request.get("plugins", ()))
    for name, identity in (each for each in request.get("policies", ()) if not isinstance(each, str)):
        if identity:
            yield f"the policy {name}. If that was a Python object, give it as file.py:NAME"
