"""Results folders: claimed by one process, filled by atomic checkpoints, and never overwritten."""

import io
import itertools
import json
import platform
import re
import shutil
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from bandwise.core.arrays import Array
from bandwise.core.errors import InputError
from bandwise.core.files import sha256_of, write_atomically
from bandwise.core.progress import note

FORMAT = 1
MANIFEST = "run.json"
_LOCK = ".lock"
_MOST_UNPACKED_BYTES = 8 * 2**30

Arrays = Mapping[str, Array]


@dataclass(frozen=True)
class Folder:
    """A results folder, or a part of one. A piece of work that is in it is never done again."""

    path: Path

    def part(self, name: str) -> "Folder":
        """A folder inside this one, for one run among many. The name must not be a user's text."""
        return Folder(self.path / name)

    def arrays(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        """The arrays stored as `name`, computed and stored first if they are not there."""
        path = self.path / f"{name}.npz"
        if not path.exists():
            buffer = io.BytesIO()
            named: dict[str, Any] = dict(compute())
            np.savez_compressed(buffer, allow_pickle=False, **named)
            write_atomically(path, buffer.getvalue())
        return read_arrays(path)

    @property
    def finished(self) -> bool:
        """Whether `finish` was reached."""
        return "result" in read_manifest(self.path, finished=False)

    def finish(self, result: Mapping[str, Any]) -> None:
        """Record the result, and the hash of every checkpoint, which marks the work as done."""
        for leftover in self.path.rglob(".*.partial"):
            leftover.unlink()
        hashes = {path.relative_to(self.path).as_posix(): sha256_of(path) for path in sorted(self.path.rglob("*.npz"))}
        _write_manifest(self.path, read_manifest(self.path, finished=False) | {"result": result, "files": hashes})


def read_arrays(path: Path) -> Arrays:
    """Every array in an .npz file. Pickled objects are refused."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            if sum(member.file_size for member in stored.zip.infolist()) > _MOST_UNPACKED_BYTES:
                raise ValueError("it unpacks to over 8 GiB")
            return dict(stored)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged ({error}). Delete it and repeat the command that made it.") from error


def read_manifest(path: Path, finished: bool = True) -> dict[str, Any]:
    """A folder's description. If it must be `finished`, its files are checked against their hashes."""
    if not (path / MANIFEST).is_file():
        raise InputError(f"{path} is not a results folder: it has no {MANIFEST}. Give the folder that a run wrote.")
    try:
        manifest: dict[str, Any] = json.loads((path / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise InputError(f"{path} is in format {manifest['format']}, newer than {FORMAT}. Upgrade bandwise.")
        command, _ = manifest["command"], manifest["request"]["kind"]
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise InputError(f"{path / MANIFEST} is damaged ({error}). Restore it, or repeat the run.") from error
    if finished:
        if "result" not in manifest:
            raise InputError(f"{path} is unfinished. Resume it with the same command: {command}")
        for name, expected in manifest["files"].items():
            if not (path / name).is_file() or sha256_of(path / name) != expected:
                raise InputError(f"{path} is damaged: {name} is missing or changed. Restore it, or repeat: {command}")
    return manifest


def _write_manifest(path: Path, manifest: Mapping[str, Any]) -> None:
    write_atomically(path / MANIFEST, json.dumps(manifest, indent=1, allow_nan=False))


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
            _write_manifest(path, {"format": FORMAT, "command": command, "versions": _versions(), "request": request})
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
