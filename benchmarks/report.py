"""How long a report takes to build, and how large it is, for a usual run and one ten times as long."""

import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import bandwise
from benchmarks.timing import Figure, cpu_seconds

_RUNS = {
    "slicing": (("equal", "proportional", "pooled"), 4),
    "urllc": (("random", "sff", "greedy", "least-slack", "tetris"), 20),
    "sharing": (("fixed", "lend", "protected", "pooled"), 4),
}


def measure(baseline_step_s: float) -> Iterator[Figure]:
    """Rules only, so that the time goes to the reports. A learner adds one figure."""
    for name, (policies, episodes) in _RUNS.items():
        for count in (episodes, 10 * episodes):
            with tempfile.TemporaryDirectory() as folder:
                bandwise.compare(name, policies, episodes=count, out=folder)
                seconds = cpu_seconds(functools.partial(bandwise.write_report, folder), repeats=1)
                size_mb = Path(folder, "report.html").stat().st_size / 1e6
            yield Figure(f"{name} report of {count} episodes, to build", seconds, "CPU s", at_most=4)
            yield Figure(f"{name} report of {count} episodes, size", size_mb, "MB", at_most=3)
