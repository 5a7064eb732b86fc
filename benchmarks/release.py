"""Whole commands against the last release, side by side. It is taken from git, and runs on today's libraries."""

import io
import os
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from benchmarks.places import MILAN
from benchmarks.processes import command_cost
from benchmarks.timing import Figure

RELEASE, COMMIT = "0.2.0", "1795d2c"
_WARM_UP = ("run", MILAN, "--episodes", 2, "--steps", 2, "--set", "training.steps=20")


def _seconds(source: Path, command: str) -> float:
    with mock.patch.dict(os.environ, PYTHONPATH=str(source)):
        command_cost(*_WARM_UP)
        return command_cost(command, MILAN).seconds


def measure(_baseline_step_s: float) -> Iterator[Figure]:
    checkout = Path(__file__).parents[1]
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", COMMIT, "src"], cwd=checkout)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        for command in ("run", "plan"):
            then, now = (_seconds(root / "src", command) for root in (Path(folder), checkout))
            yield Figure(f"{command} on the Milan scenario", now, "s")
            yield Figure(f"against {RELEASE}, which takes {then:.0f} s", now / then, "times the time", at_most=1)
