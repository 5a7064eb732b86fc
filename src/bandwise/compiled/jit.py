"""The decorators that compile simulation code: `kernel` for entry points, `inline` for their parts.

All release the GIL and turn reference counting off, which otherwise costs more than the work in a small
inner call. So compiled code cannot allocate: callers pass in every array, scratch space included, and
copy with loops, not slice assignment. In a part, only a constant index counts from the end.
"""

import functools
import hashlib
import inspect
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba
import platformdirs
from filelock import FileLock

from bandwise.compiled.indexing import UnsignedCompiler
from bandwise.core.executor import stop_if_interrupted
from bandwise.core.files import sha256_of
from bandwise.core.plugins import is_users_file, users_modules
from bandwise.core.progress import note_once

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_PART_OPTIONS = {"forceinline": True, "pipeline_class": UnsignedCompiler, **_OPTIONS}
_method_names: set[str] = set()
_SOURCE_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(r"^from (bandwise[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a part of a kernel into each of its callers."""
    return cast(F, numba.njit(**_PART_OPTIONS)(function))


def part[F: Callable[..., Any]](function: F) -> F:
    """Like `inline`, but Python calls it uncompiled. One that takes many arrays compiles much sooner so."""
    return cast(F, numba.extending.register_jitable(**_PART_OPTIONS)(function))


def pasted[F: Callable[..., Any]](function: F) -> F:
    """Like `part`, but its source is pasted into each caller, so it may return what Numba cannot pass back."""
    return cast(F, numba.njit(inline="always")(function))


def vectorised[F: Callable[..., Any]](function: F) -> F:
    """Compile a part whose sums may be reordered and fused, as SIMD needs. It rounds differently."""
    return cast(F, numba.njit(fastmath={"reassoc", "contract", "nsz"}, **_OPTIONS)(function))


def with_compiled_methods[T](kind: type[T]) -> type[T]:
    """Let compiled code call the methods of a NamedTuple. The class is known when it compiles, so the call is free."""
    for name, method in vars(kind).items():
        if inspect.isfunction(method) and not name.startswith("_") and name not in _method_names:
            _method_names.add(name)
            choose = functools.wraps(method)(functools.partial(_method_of, name))
            options = {"strict": False, "jit_options": _PART_OPTIONS}
            numba.extending.overload_method(numba.types.BaseNamedTuple, name, **options)(choose)
    return kind


def _method_of(name: str, self: Any, *_: object) -> object:
    return getattr(self.instance_class, name, None)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile an entry point on first use, and keep the result on disk where there is a place for it."""
    return cast(F, _interruptible(cached(function)))


def cached(function: Callable[..., Any]) -> Any:
    """Numba's dispatcher for a kernel."""
    source = Path(function.__code__.co_filename)
    # What a user's kernel imports is already loaded, though its source need not say where from.
    users = [source, *(Path(str(each.__file__)) for each in users_modules())] if is_users_file(source) else []
    folder = _cache_folder.__wrapped__(*users) if users else _cache_folder(source)
    if folder is None:
        return numba.njit(**_OPTIONS)(function)
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = users_folder
    _guard(compiled._cache, folder / "lock")
    return compiled


def _interruptible(compiled: Any) -> Any:
    """Every long loop calls some kernel, so this is where threads learn of Ctrl-C."""

    @functools.wraps(compiled.py_func)
    def call(*arguments: object, **named: object) -> object:
        stop_if_interrupted()
        return compiled(*arguments, **named)

    # With this, compiled code can call the kernel too.
    call._numba_type_ = compiled._numba_type_  # type: ignore[attr-defined]
    return call


def _guard(cache: Any, lock: Path) -> None:
    """Let Numba read a kernel's files only as it wrote them. It would run damaged machine code.

    It updates their index and their data in two moves, so other processes must wait between them. Each use makes its
    own `FileLock`, since one does not work after a fork.
    """
    load, save = cache.load_overload, cache.save_overload
    folder, stem = Path(cache.cache_path), cache._impl.filename_base
    record = folder / f"{stem}.sha256"

    def files() -> list[Path]:
        return sorted(folder.glob(f"{stem}.*nb[ic]"))

    def hashes() -> bytes:
        return " ".join(map(sha256_of, files())).encode()

    def discard_if_damaged() -> None:
        if not record.exists() or record.read_bytes() != hashes():
            for path in files():
                path.unlink()

    def load_or_announce(*signature_and_context: object) -> object:
        found = None
        with suppress(OSError), FileLock(lock):
            discard_if_damaged()
            found = load(*signature_and_context)
        if found is None:
            note_once("Compiling. This happens once; later runs start at once.")
        return found

    def save_if_there_is_room(*signature_and_code: object) -> None:
        with suppress(OSError), FileLock(lock):
            discard_if_damaged()
            save(*signature_and_code)
            record.write_bytes(hashes())

    cache.load_overload, cache.save_overload = load_or_announce, save_if_there_is_room


@functools.cache
def _cache_folder(*sources: Path) -> Path | None:
    """A folder named for all that a file's kernels depend on, since Numba checks that one file alone."""
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK} {sys.version}".encode())
    root = Path(os.environ.get("BANDWISE_CACHE") or platformdirs.user_cache_dir("bandwise"))
    try:
        for path in sorted(functools.reduce(_with_imports, sources, set[Path]())):
            digest.update(path.read_bytes())
        folder = root / digest.hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


def _with_imports(found: set[Path], source: Path) -> set[Path]:
    """A source file and every file of the package that it imports, directly or not."""
    found.add(source)
    for module, names in _OWN_IMPORT.findall(source.read_text("utf-8", "replace")):
        stem = _SOURCE_ROOT.joinpath(*module.split("."))
        for candidate in (stem, *(stem / name for name in re.findall(r"\w+", names))):
            path = candidate.with_suffix(".py")
            if path not in found and path.is_file():
                _with_imports(found, path)
    return found
