"""Whole commands, as a user waits for them: elapsed time and peak memory, cold and warm."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import tomli_w

from benchmarks.places import MILAN
from benchmarks.timing import Figure

_TINY = ("--episodes", "2", "--steps", "2")


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    first_result_s: float
    """Until the first policy's test results were stored."""


def _cost(*words: object, cold: bool = False) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | ({"BANDWISE_CACHE": f"{folder}/cache"} if cold else {})
        command, start = [sys.executable, "-m", "bandwise", *map(str, words)], time.time()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.time() - start
        if status:
            raise RuntimeError(f"{command} failed")
        stored = [path.stat().st_mtime for path in Path(folder).rglob("samples/*.npz")]
        return Cost(seconds, usage.ru_maxrss / 1024, min(stored, default=start) - start)


def starts(_baseline_step_s: float) -> Iterator[Figure]:
    yield Figure("--help", min(_cost("--help").seconds for _ in range(5)), "s", at_most=0.25)
    for scenario, rule in (("slicing", "equal"), ("urllc", "sff"), ("sharing", "lend")):
        words = ("compare", scenario, "--policy", rule, *_TINY)
        cold, _, warm = _cost(*words, cold=True), _cost(*words), _cost(*words)
        yield Figure(f"{scenario}: a warm compare has its first result", warm.first_result_s, "s", at_most=2)
        yield Figure(f"{scenario}: and its report", warm.seconds, "s")
        yield Figure(f"{scenario}: compiling the simulator", cold.seconds - warm.seconds, "s", at_most=30)


def runs(_baseline_step_s: float) -> Iterator[Figure]:
    for scenario in ("slicing", "urllc", "sharing"):
        cost = _cost("run", scenario)
        yield Figure(f"run {scenario}", cost.seconds, "s")
        yield Figure(f"run {scenario}: memory", cost.megabytes, "MB", at_most=1500)
        yield Figure(
            f"run {scenario}: one core over two",
            _cost("run", scenario, "--jobs", 1).seconds / cost.seconds,
            "times",
            1.7,
        )


def growth(_baseline_step_s: float) -> Iterator[Figure]:
    short, long = (_cost("compare", MILAN, "--policy", "proportional", "--steps", steps) for steps in (144, 1440))
    yield Figure("ten times the steps", long.seconds / short.seconds, "times the time", at_most=11)
    yield Figure("ten times the steps", long.megabytes / short.megabytes, "times the memory", at_most=1.1)


def plans(_baseline_step_s: float) -> Iterator[Figure]:
    run = _cost("run", MILAN).seconds
    yield Figure("run on the Milan scenario", run, "s")
    yield Figure("plan on the Milan scenario", _cost("plan", MILAN).seconds / run, "times run", at_most=5)


def slices(_baseline_step_s: float) -> Iterator[Figure]:
    """Each slice brings the same traffic and the same 17 PRBs."""
    seconds = []
    for count in (3, 8):
        traffic = {"model": "poisson", "rate": "7 Mbit/s", "size": "700 B"}
        tables = {
            f"s{n}": {
                "users": 10,
                "deadline": "20 ms",
                "traffic": traffic,
                "profile": {"shape": ("office", "evening")[n % 2]},
            }
            for n in range(count)
        }
        with tempfile.NamedTemporaryFile("w", suffix=".toml") as file:
            print(tomli_w.dumps({"cell": {"blocks": 17 * count}, "slices": tables}), file=file, flush=True)
            seconds.append(_cost("run", file.name).seconds)
    yield Figure("run with eight slices", seconds[1] / seconds[0], "times three", at_most=4)


def measure(baseline_step_s: float) -> Iterator[Figure]:
    for part in (starts, runs, growth, plans, slices):
        yield from part(baseline_step_s)
