"""Choosing and locking a results folder, so that no work is ever overwritten."""

import itertools
import json
import platform
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from bandwise.core.errors import InputError
from bandwise.core.progress import note
from bandwise.evaluate.folder import FORMAT, MANIFEST, Folder, read_manifest, write_manifest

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
        if (path / MANIFEST).exists():
            note(f"Resuming from what {path} already holds.")
        else:
            write_manifest(path, {"format": FORMAT, "command": command, "versions": _versions(), "request": request})
        yield Folder(path)
    except InputError:
        if {entry.name for entry in path.iterdir()} <= {MANIFEST, _LOCK}:
            shutil.rmtree(path) if out is None else (path / MANIFEST).unlink(missing_ok=True)
        raise
    finally:
        lock.release()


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
    stored = manifest["request"]
    differing = [key for key in request if stored.get(key) != request[key]]
    if differing == ["inputs"]:
        files = [name for name, digest in request["inputs"].items() if stored["inputs"].get(name) != digest]
        return f"was made before {', '.join(files)} changed"
    if differing:
        return f"holds another run, which differs in: {', '.join(differing)}"
    return "is finished" if "result" in manifest and not may_be_finished else None


def _versions() -> dict[str, str]:
    libraries = ("bandwise", "jax", "numba", "numpy", "optax", "scipy")
    return {"python": platform.python_version(), **{name: metadata.version(name) for name in libraries}}
