"""Whole commands against the last release, side by side. It is taken from git, and runs on today's libraries."""

import contextlib
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Generator, Iterator
from pathlib import Path
from unittest import mock

from benchmarks.places import MILAN
from benchmarks.processes import command_cost
from benchmarks.timing import Figure

RELEASE, COMMIT = "0.2.0", "1795d2c"
_WARM_UP = ("run", MILAN, "--episodes", 2, "--steps", 2, "--set", "training.steps=20")
_SHARING = """
import json, timeit, time
from bandwise.contract.method import Fitting
from bandwise.core.episodes import episodes
from bandwise.problems.loading import load_scenario
from bandwise.problems.sharing.problem import PROBLEM

def play(cells, rules):
    scenario = load_scenario("sharing", {"cells": cells})
    for method in map(PROBLEM.methods.get, rules):
        method.play(scenario, method.fit(scenario, Fitting(0)), episodes(0, "test", 1))

play(7, ["lend"])
four = ["fixed", "lend", "protected", "pooled"]
print(json.dumps({
    f"{cells} cells, {', '.join(rules)}": min(
        timeit.repeat(lambda: play(cells, rules), timer=time.process_time, number=1, repeat=3)
    )
    for cells in (7, 61) for rules in (["lend"], four, ["coordinated"])
}))
"""
_CONTROL = """
import io, json, random, tempfile, time, timeit
import bandwise

with tempfile.TemporaryDirectory() as folder:
    keys = {"training.steps": 400, "training.seeds": 1}
    bandwise.run("slicing-oran", overrides=keys, episodes=2, steps=10, out=f"{folder}/run")
    export, draw = bandwise.export(f"{folder}/run", f"{folder}/export"), random.Random(0).uniform

    def row(load):
        return {"DRB.UEThpDl": 12e3 * load, "RRU.PrbUsedDl": 12 * load, "DRB.RlcSduDelayDl": 8 * load}

    slices = ({"embb": row(draw(0.3, 1.5)), "urllc": row(draw(0.2, 0.7))} for _ in range(3000))
    lines = [json.dumps({"time": number, "slices": each}) for number, each in enumerate(slices)]
    tries = timeit.repeat(lambda: bandwise.control(export, lines, io.StringIO()), timer=time.process_time, number=1)
print(json.dumps({"control, 3,000 reports": min(tries)}))
"""


def _seconds(source: Path, *command: object) -> float:
    with mock.patch.dict(os.environ, PYTHONPATH=str(source)):
        command_cost(*_WARM_UP)  # so that a long command is seldom timed twice, for having compiled
        return command_cost(*command).seconds


@contextlib.contextmanager
def _sources() -> Iterator[tuple[Path, Path]]:
    """The release's, and today's."""
    checkout = Path(__file__).parents[1]
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", COMMIT, "src"], cwd=checkout)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        yield Path(folder) / "src", checkout / "src"


def _against_it(limit: float, *command: object) -> Generator[Figure, None, float]:
    """It returns today's seconds."""
    with _sources() as sources:
        then, now = (_seconds(source, *command) for source in sources)
    words = " ".join(each.stem if isinstance(each, Path) else str(each) for each in command)
    yield Figure(
        f"{words}: {now:.0f} s, against {then:.0f} s in {RELEASE}", now / then, "times the time", at_most=limit
    )
    return now


def runs(_baseline_step_s: float) -> Iterator[Figure]:
    """Each version's default, the release's slicing learner in both, and the other two problems."""
    yield from _against_it(1 / 2, "run")
    yield from _against_it(1, "run", MILAN, "--learner", "demand-model")
    for problem in ("urllc", "sharing"):
        yield from _against_it(1, "run", problem)


def plans(_baseline_step_s: float) -> Iterator[Figure]:
    plan = yield from _against_it(1 / 3, "plan", MILAN)
    run = command_cost("run", MILAN).seconds
    yield Figure(f"that plan, where run takes {run:.0f} s", plan / run, "times run", at_most=5)


def _in_cpu_time(script: str) -> Iterator[Figure]:
    """The script's last line has the seconds of each case."""
    with _sources() as sources:
        outputs = [
            subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": str(each)})
            for each in sources
        ]
    then, now = (json.loads(each.splitlines()[-1]) for each in outputs)
    for case, seconds in now.items():
        least = 4 if case.startswith("61") else 1
        yield Figure(case, then[case] / seconds, f"times as fast as {RELEASE}", at_least=least)


def sharing(_baseline_step_s: float) -> Iterator[Figure]:
    """One episode of the default length."""
    return _in_cpu_time(_SHARING)


def control(_baseline_step_s: float) -> Iterator[Figure]:
    return _in_cpu_time(_CONTROL)


def measure(baseline_step_s: float) -> Iterator[Figure]:
    for part in (runs, plans, sharing, control):
        yield from part(baseline_step_s)
