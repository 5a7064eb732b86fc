"""Results folders: a manifest, and checkpoints that are written atomically."""

import io
import json
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bandwise.core.arrays import Array
from bandwise.core.errors import InputError
from bandwise.core.files import sha256_of, write_atomically

FORMAT = 1
MANIFEST = "run.json"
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
        write_manifest(self.path, read_manifest(self.path, finished=False) | {"result": result, "files": hashes})


def read_arrays(path: Path) -> Arrays:
    """Every array in an .npz file. Pickled objects are refused."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            if sum(member.file_size for member in stored.zip.infolist()) > _MOST_UNPACKED_BYTES:
                raise ValueError("it unpacks to over 8 GiB")
            return dict(stored)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged ({error}). Delete it and repeat the command that made it.") from error


def read_manifest(path: Path, finished: bool = True, kinds: Sequence[str] = ()) -> dict[str, Any]:
    """A folder's description. If it must be `finished`, its files are checked against their hashes.

    With `kinds`, one of those commands must have written it.
    """
    if not (path / MANIFEST).is_file():
        raise InputError(f"{path} is not a results folder: it has no {MANIFEST}. Give the folder that a run wrote.")
    try:
        manifest: dict[str, Any] = json.loads((path / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise InputError(f"{path} is in format {manifest['format']}, newer than {FORMAT}. Upgrade bandwise.")
        command, kind = manifest["command"], manifest["request"]["kind"]
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise InputError(f"{path / MANIFEST} is damaged ({error}). Restore it, or repeat the run.") from error
    if kinds and kind not in kinds:
        wanted = " or ".join(f"`{each}`" for each in kinds)
        raise InputError(f"{path} was written by `{kind}`. Give a folder that {wanted} wrote.")
    if finished:
        if "result" not in manifest:
            raise InputError(f"{path} is unfinished. Resume it with the same command: {command}")
        for name, expected in manifest["files"].items():
            if not (path / name).is_file() or sha256_of(path / name) != expected:
                raise InputError(f"{path} is damaged: {name} is missing or changed. Restore it, or repeat: {command}")
    return manifest


def write_manifest(path: Path, manifest: Mapping[str, Any]) -> None:
    write_atomically(path / MANIFEST, json.dumps(manifest, indent=1, allow_nan=False))
