"""How much sooner two cores finish a sweep than one. It takes minutes, on a machine that must be idle."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks.timing import Figure


def _sweep_s(cores: list[int], seeds: int) -> float:
    """The whole command as a user runs it, start-up and report included, held to these cores."""
    vary = "seed=" + ",".join(map(str, range(seeds)))
    command = [sys.executable, "-m", "bandwise", "sweep", "urllc", "--vary", vary, "--set", "training.seeds=1"]
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run(
            command, cwd=folder, check=True, capture_output=True, preexec_fn=lambda: os.sched_setaffinity(0, cores)
        )
        return time.perf_counter() - start


def measure(baseline_step_s: float, seeds: int = 4) -> Iterator[Figure]:
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        return
    _sweep_s(cores, 1)  # compiles
    one, two = _sweep_s(cores[:1], seeds), _sweep_s(cores, seeds)
    yield Figure(f"a sweep of {seeds} URLLC runs on one core", one, "s")
    yield Figure("the same on two cores", one / two, "x as fast", at_least=1.7)
