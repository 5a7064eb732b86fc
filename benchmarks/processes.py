"""Timing a program as a user waits for it."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

# Linux counts the memory of the process that started a program in that program's peak, so a small one starts it.
_LAUNCHER = """
import os, resource, subprocess, sys, time
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])
start, code = time.time(), subprocess.call([sys.executable, *sys.argv[2:]], stdout=subprocess.DEVNULL)
print(start, time.time(), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of its largest process."""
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
    with Path(folder, stdin).open("rb") as lines:
        done = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, str(cores), *map(str, words)],
            cwd=folder,
            env=environment | ({"BANDWISE_CACHE": str(cache)} if cache else {}),
            stdin=lines,
            capture_output=True,
            text=True,
        )
    if done.returncode:
        raise RuntimeError(f"{words} failed:\n{done.stderr}")
    start, end, kilobytes = map(float, done.stdout.split())
    stored = [path.stat().st_mtime for path in Path(folder).rglob("samples/*.npz")]
    return Cost(end - start, kilobytes / 1024, min(stored, default=start) - start), "Compiling" in done.stderr


def command_cost(*words: object, cold: bool = False, cores: int = 2) -> Cost:
    """Run a bandwise command in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        return python_cost(["-m", "bandwise", *words], folder, Path(folder, "cache") if cold else None, cores)
