"""Whole commands, as a user waits for them: elapsed time and peak memory, cold and warm."""

import tempfile
from collections.abc import Iterator

import tomli_w

from benchmarks.places import MILAN
from benchmarks.processes import command_cost
from benchmarks.timing import Figure

_TINY = ("--episodes", "2", "--steps", "2")
_BRIEF_TRAINING = {
    "slicing": ("training.steps=20",),
    "urllc": ("training.updates=1", "training.search_rounds=1"),
    "sharing": ("training.steps=2", "training.rounds=1"),
}


def starts(_baseline_step_s: float) -> Iterator[Figure]:
    yield Figure("--help", min(command_cost("--help").seconds for _ in range(5)), "s", at_most=0.25)
    for scenario, rule in (("slicing", "equal"), ("urllc", "sff"), ("sharing", "lend")):
        run = ("run", scenario, *_TINY, *(f"--set={each}" for each in _BRIEF_TRAINING[scenario]))
        cold, warm = command_cost(*run, cold=True), command_cost(*run)
        yield Figure(f"{scenario}: compiling all that run needs", cold.seconds - warm.seconds, "s", at_most=30)
        warm = min(command_cost("compare", scenario, "--policy", rule, *_TINY) for _ in range(3))
        yield Figure(f"{scenario}: a warm compare has its first result", warm.first_result_s, "s", at_most=2)
        yield Figure(f"{scenario}: and its report", warm.seconds, "s")


def growth(_baseline_step_s: float) -> Iterator[Figure]:
    short, long = (command_cost("compare", MILAN, "--policy", "proportional", "--steps", steps) for steps in (20, 200))
    yield Figure("ten times the steps", long.seconds / short.seconds, "times the time", at_most=11)
    yield Figure("ten times the steps", long.megabytes / short.megabytes, "times the memory", at_most=1.1)


def slices(_baseline_step_s: float) -> Iterator[Figure]:
    """Each slice brings the same traffic and the same 9 PRBs. Training and test are a tenth of the usual size."""
    seconds = []
    for count in (3, 30):
        traffic = {"model": "poisson", "rate": "4.5 Mbit/s", "size": "700 B"}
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
            print(tomli_w.dumps({"cell": {"blocks": 9 * count}, "slices": tables}), file=file, flush=True)
            seconds.append(command_cost("run", file.name, "--episodes", 21, "--set", "training.steps=800").seconds)
    yield Figure(
        f"run with thirty slices, where three take {seconds[0]:.0f} s",
        seconds[1] / seconds[0],
        "times three",
        at_most=15,
    )


def measure(baseline_step_s: float) -> Iterator[Figure]:
    for part in (starts, growth, slices):
        yield from part(baseline_step_s)
