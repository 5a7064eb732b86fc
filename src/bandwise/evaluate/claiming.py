"""Choosing and locking a results folder, so that no work is ever overwritten."""

import itertools
import json
import os
import platform
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import tomli_w
from filelock import FileLock, Timeout

from bandwise.core.checkpoints import checkpoints_in
from bandwise.core.errors import InputError
from bandwise.core.files import write_atomically
from bandwise.core.progress import note
from bandwise.evaluate.folder import FORMAT, MANIFEST, Folder, changed_files, read_manifest, write_manifest

SCENARIO_FILE = "scenario.toml"
GIVEN_FILE = "given.toml"
"""A sweep's scenario before any key is set or varied. Defaults that follow from a varied key are left open."""
OWN_SCENARIO = f"<folder>/{SCENARIO_FILE}"
"""In a command, this stands for a scenario that has no file but the one in its results folder."""
_LOCK = ".lock"


@contextmanager
def claim_folder(out: str | Path | None, stem: str, command: str, request: Mapping[str, Any]) -> Iterator[Folder]:
    """Lock a folder for the work that `request` defines in JSON values, "kind" among them.

    `out` must be new, empty or hold the same request. Without it, the folder is `runs/STEM-N`: one that the
    same request left unfinished, or else a new one.
    """
    request = json.loads(json.dumps({**request, "bandwise": metadata.version("bandwise")}))
    stem = re.sub(r"[^\w-]+", "-", stem)[:60]
    choices = [Path(out)] if out else (Path("runs", f"{stem}-{number}") for number in itertools.count(1))
    for path in choices:
        lock = FileLock(path / _LOCK, timeout=0)
        obstacle = _obstacle(path, request, out is not None) or _take(lock, path, request, out is not None)
        if obstacle is None:
            break
        if out:
            raise InputError(f"{path} {obstacle}. Give another --out; nothing was changed.")
    try:
        if not ((path / MANIFEST).exists() and _resume(path)):
            _begin(path, shlex.split(command), request)
        with checkpoints_in(path):
            yield Folder(path)
    except InputError:
        if {entry.name for entry in path.iterdir()} <= {MANIFEST, SCENARIO_FILE, GIVEN_FILE, _LOCK}:
            shutil.rmtree(path) if out is None else _empty(path)
        raise
    finally:
        lock.release()


def _resume(path: Path) -> bool:
    """Keep what is whole in a folder. Returns whether that is all of the work."""
    note(f"Resuming from what {path} already holds.")
    manifest = read_manifest(path, finished=False)
    if "result" not in manifest:
        return False
    changed = changed_files(path, manifest)
    for name in changed:
        note(f"{path / name} is missing or changed, so it is computed again.")
    # A manifest can name any path, so only files that are found in the folder are deleted.
    for checkpoint in list(path.rglob("*.npz")):
        if checkpoint.relative_to(path).as_posix() in changed:
            checkpoint.unlink()
    return not changed


def _begin(path: Path, words: list[str], request: Mapping[str, Any]) -> None:
    """Record the work as unfinished. A resumed folder is described anew, since its input files may have moved."""
    command = shlex.join(str(path / SCENARIO_FILE) if word == OWN_SCENARIO else word for word in words)
    manifest = {"format": FORMAT, "command": command, "versions": _versions(), "request": request}
    if _is_whole_request(words, request):
        manifest["started_in"] = str(Path.cwd())
    write_manifest(path, manifest)
    if OWN_SCENARIO in words:
        write_atomically(path / SCENARIO_FILE, tomli_w.dumps(request["scenario"]))


def _is_whole_request(words: list[str], request: Mapping[str, Any]) -> bool:
    """Whether the command asks for this very work. It cannot name a Python object, or one run's place in a sweep."""
    if words[1:2] != [request["kind"]] or (request.get("plugins") and "--plugin" not in words):
        return False
    brought = [(name, name.partition("=")[2]) for name, identity in request.get("policies", []) if identity]
    return all(
        any(os.path.lexists(path) for name in ways for path in (name, name.rpartition(":")[0])) for ways in brought
    )


def _empty(path: Path) -> None:
    for name in (SCENARIO_FILE, GIVEN_FILE, MANIFEST):
        (path / name).unlink(missing_ok=True)


def _take(lock: FileLock, path: Path, request: Mapping[str, Any], may_be_finished: bool) -> str | None:
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        return "is being written by another process"
    except (PermissionError, NotADirectoryError) as error:
        raise InputError(f"Cannot write to {path} ({error.strerror}). Give a writable folder with --out.") from error
    # Another process may have come and gone since the first look.
    obstacle = _obstacle(path, request, may_be_finished)
    if obstacle:
        lock.release()
    return obstacle


def _obstacle(path: Path, request: Mapping[str, Any], may_be_finished: bool) -> str | None:
    """Why the request cannot use this folder, if it cannot."""
    if path.is_file():
        return "is a file"
    if not path.exists() or all(each.name == _LOCK or each.suffix == ".partial" for each in path.iterdir()):
        return None
    try:
        manifest = read_manifest(path, finished=False)
    except InputError as error:
        return f"holds something else ({str(error).partition('. ')[0]})"
    stored, wanted = _wherever_its_files_are(manifest["request"]), _wherever_its_files_are(request)
    differing = [key for key in wanted if stored.get(key) != wanted[key]]
    if differing == ["inputs"]:
        hashes = itertools.zip_longest(request["inputs"], wanted["inputs"], stored["inputs"])
        files = [name for name, now, then in hashes if name and now != then]
        return f"was made before {', '.join(files) or 'an input file'} changed"
    if differing:
        return f"holds another run, which differs in: {', '.join(differing)}"
    return "is finished" if "result" in manifest and not may_be_finished else None


def _wherever_its_files_are(request: Mapping[str, Any]) -> dict[str, Any]:
    """A request that knows each input file by its number and its hash, and so is the same after the files move."""
    inputs = request.get("inputs", {})
    numbers = {file: f"<input {number}>" for number, file in enumerate(inputs)}

    def numbered(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: numbered(each) for key, each in value.items()}
        if isinstance(value, list):
            return [numbered(each) for each in value]
        return numbers.get(value, value)

    return {key: numbered(value) for key, value in request.items()} | {"inputs": list(inputs.values())}


def _versions() -> dict[str, str]:
    libraries = ("bandwise", "jax", "numba", "numpy", "optax", "scipy")
    return {"python": platform.python_version(), **{name: metadata.version(name) for name in libraries}}
