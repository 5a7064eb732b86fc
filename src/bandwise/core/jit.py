"""The decorators that compile simulation code: `kernel` for entry points, `inline` for their parts.

All release the GIL and turn reference counting off, which otherwise costs more than the work in a small
inner call. So compiled code cannot allocate: callers pass in every array, scratch space included, and
copy with loops, not slice assignment.
"""

import functools
import hashlib
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from filelock import FileLock

from bandwise.core.progress import note_once

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SOURCE_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(r"^from (bandwise[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def inline(function: F) -> F:
    """Compile a part of a kernel into each of its callers."""
    return cast(F, numba.njit(forceinline=True, **_OPTIONS)(function))


def part(function: F) -> F:
    """Like `inline`, for a part that Python never calls. One that takes many arrays compiles much sooner so."""
    return cast(F, numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function))


def vectorised(function: F) -> F:
    """Compile a part whose sums may be reordered and fused, as SIMD needs. It rounds differently."""
    return cast(F, numba.njit(fastmath={"reassoc", "contract", "nsz"}, **_OPTIONS)(function))


def kernel(function: F) -> F:
    """Compile an entry point on first use, and keep the result on disk where there is a place for it."""
    folder = _cache_folder(Path(function.__code__.co_filename))
    if folder is None:
        return cast(F, numba.njit(**_OPTIONS)(function))
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = users_folder
    _guard(compiled._cache, FileLock(folder / "lock"))
    return cast(F, compiled)


def _guard(cache: Any, lock: FileLock) -> None:
    """Numba updates a cache's index and its data in two moves, so other processes must wait between them."""
    load, save = cache.load_overload, cache.save_overload

    def load_or_announce(*signature_and_context: object) -> object:
        with lock:
            found = load(*signature_and_context)
        if found is None:
            note_once("Compiling. This happens once; later runs start at once.")
        return found

    def save_if_there_is_room(*signature_and_code: object) -> None:
        with suppress(OSError), lock:
            save(*signature_and_code)

    cache.load_overload, cache.save_overload = load_or_announce, save_if_there_is_room


@functools.cache
def _cache_folder(source: Path) -> Path | None:
    """A folder named for all that a file's kernels depend on, since Numba checks that one file alone."""
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK} {sys.version}".encode())
    root = Path(os.environ.get("BANDWISE_CACHE") or platformdirs.user_cache_dir("bandwise"))
    try:
        for path in sorted(_with_imports(source, set())):
            digest.update(path.read_bytes())
        folder = root / digest.hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


def _with_imports(source: Path, found: set[Path]) -> set[Path]:
    """A source file and every file of the package that it imports, directly or not."""
    found.add(source)
    for module, names in _OWN_IMPORT.findall(source.read_text(encoding="utf-8")):
        stem = _SOURCE_ROOT.joinpath(*module.split("."))
        for candidate in (stem, *(stem / name for name in re.findall(r"\w+", names))):
            path = candidate.with_suffix(".py")
            if path not in found and path.is_file():
                _with_imports(path, found)
    return found
