"""Timing a program as a user waits for it."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    first_result_s: float
    """Until the first policy's test results were stored."""


def python_cost(
    words: Sequence[object], folder: str | Path, cache: Path | None = None, cores: int = 2, stdin: str = os.devnull
) -> Cost:
    """Run Python in `folder` on this many cores. An empty `cache` makes it compile, and with none it is timed warm."""
    before = set(Path(folder).iterdir())
    cost, compiled = _once(words, folder, cache, cores, stdin)
    if compiled and not cache:
        for result in set(Path(folder).iterdir()) - before:
            shutil.rmtree(result)
        cost, _ = _once(words, folder, cache, cores, stdin)
    return cost


def _once(words: Sequence[object], folder: str | Path, cache: Path | None, cores: int, stdin: str) -> tuple[Cost, bool]:
    """The cost, and whether anything was compiled."""
    environment = {key: value for key, value in os.environ.items() if key != "OPENBLAS_NUM_THREADS"}
    allowed, start = sorted(os.sched_getaffinity(0))[:cores], time.time()
    with Path(folder, stdin).open("rb") as lines, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            [sys.executable, *map(str, words)],
            cwd=folder,
            env=environment | ({"BANDWISE_CACHE": str(cache)} if cache else {}),
            stdin=lines,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.time() - start
        errors.seek(0)
        said = errors.read()
    if status:
        raise RuntimeError(f"{process.args} failed:\n{said}")
    stored = [path.stat().st_mtime for path in Path(folder).rglob("samples/*.npz")]
    return Cost(seconds, usage.ru_maxrss / 1024, min(stored, default=start) - start), "Compiling" in said


def command_cost(*words: object, cold: bool = False, cores: int = 2) -> Cost:
    """Run a bandwise command in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        return python_cost(["-m", "bandwise", *words], folder, Path(folder, "cache") if cold else None, cores)
