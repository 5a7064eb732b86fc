"""Reading each measured file once, however many scenarios name it."""

import functools
import os
from collections.abc import Callable

from bandwise.core.errors import InputError
from bandwise.core.settings import FileSettings

_readers: set[int] = set()


def read_once[T: FileSettings, R](read: Callable[[T], R], options: T) -> R:
    """`read(options)`, or its earlier result if the file has not changed since."""
    status = options.file.stat() if options.file.is_file() else None
    return _read(read, options, status and (status.st_size, status.st_mtime_ns))  # type: ignore[return-value]


@functools.lru_cache(64)
def _read(read: Callable[[FileSettings], object], options: FileSettings, _version: object) -> object:
    if _readers - {os.getpid()}:
        # Polars' threads do not survive a fork, so it would wait for them for ever.
        raise InputError(
            f"{options.file} cannot be read in a process that was forked after another file was read. Call "
            'bandwise.load_scenario on it before the fork, or start the processes with context="spawn".'
        )
    _readers.add(os.getpid())
    return read(options)
