"""`bandwise control`: the time from a report's line to its answer's, and memory over a long stream.

The stream here is short, to keep within a minute. `python -m benchmarks.control` plays a million reports.
"""

import io
import json
import logging
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import bandwise
from bandwise.core.episodes import Episode
from bandwise.deploy.ocudu.stand_in import StandIn
from bandwise.deploy.ratios import Cell, Quota
from bandwise.study.rehearsing import as_srsran
from benchmarks.timing import Figure

REPORTS = 30_000


class _Stopwatch(io.StringIO):
    """Feeds lines to `control`, and times each until its answer is flushed."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.times_s = np.full((count, 2), np.nan)  # [report, (wall, CPU)]; filled, so that its pages are in memory
        self.resident_mb: list[float] = []

    def lines(self, slices: list[str]) -> Iterator[str]:
        generator, count = np.random.default_rng(0), len(self.times_s)
        for number in range(count):
            loads = generator.uniform(0.3, 1.5, len(slices)) / np.arange(1, len(slices) + 1)
            rows = [{"DRB.UEThpDl": 12e3 * x, "RRU.PrbUsedDl": 12 * x, "DRB.RlcSduDelayDl": 8 * x} for x in loads]
            line = json.dumps({"time": number, "slices": dict(zip(slices, rows, strict=True))})
            if number in (count // 10, count - 1):
                self.resident_mb.append(_resident_mb())
            start = time.perf_counter(), time.thread_time()
            yield line[:-1] if number % 1000 > 994 else line  # now and then, an outage
            self.times_s[number] = time.perf_counter() - start[0], time.thread_time() - start[1]

    def write(self, text: str) -> int:
        return len(text)


def _resident_mb() -> float:
    status = Path("/proc/self/status")
    return int(status.read_text().partition("VmRSS:")[2].split()[0]) / 1024 if status.exists() else np.nan


def _figures(name: str, overrides: dict[str, object], count: int, most_ms: float | None) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        sizes = {"training.steps": 400, "training.seeds": 1}
        run = bandwise.run("slicing-oran", overrides=sizes | overrides, episodes=2, steps=10, out=f"{folder}/run")
        watch, exported = _Stopwatch(count), bandwise.export(f"{folder}/run", f"{folder}/export")
        logging.getLogger("bandwise.control").addHandler(logging.NullHandler())
        bandwise.control(exported, watch.lines(list(run.scenario["slices"])), watch)
    (median_ms, _), (tail_ms, cpu_tail_ms) = np.percentile(1e3 * watch.times_s, [50, 99], axis=0).tolist()
    yield Figure(f"{name}: report to decision, median", median_ms, "ms")
    yield Figure(f"{name}: report to decision, 99th percentile", tail_ms, "ms", at_most=most_ms)
    yield Figure(f"{name}: the same in CPU time", cpu_tail_ms, "ms", at_most=most_ms)
    growth_mb = watch.resident_mb[1] - watch.resident_mb[0]
    yield Figure(f"{name}: memory growth from {count // 10:,} to {count:,} reports", growth_mb, "MB", at_most=1)


def socket(_baseline_step_s: float, periods: int = 300) -> Iterator[Figure]:
    """From the stand-in's metrics until `control --connect --apply`, in another process, has set its quotas."""
    names = "embb", "urllc"
    for users in (12, 120):
        keys = {f"slices.{name}.users": users for name in names} | {"training.steps": 400, "training.seeds": 1}
        scenario, times_s = bandwise.load_scenario("slicing-srsran", keys), []
        quotas, episode = dict.fromkeys(names, Quota(0, 0, 100)), Episode(0, "test", 0)
        stand_in = StandIn(as_srsran(scenario), Cell.named(names, "00101", "1", {}), quotas, episode, periods)
        with tempfile.TemporaryDirectory() as folder, stand_in.listening(0) as address:
            bandwise.run(scenario, episodes=2, steps=4, out=f"{folder}/run")
            words = ["control", bandwise.export(f"{folder}/run", f"{folder}/export"), "--connect", address, "--apply"]
            words += ["--timeout=60", f"--user=0-{users - 1}=embb", "--user=*=urllc"]
            with subprocess.Popen([sys.executable, "-m", "bandwise", *words], stdout=subprocess.PIPE) as process:
                assert process.stdout
                assert stand_in.subscribed.wait(60)
                for _ in range(periods):
                    start = time.perf_counter()
                    stand_in.publish()
                    process.stdout.readline()
                    times_s.append(time.perf_counter() - start)
                    stand_in.advance()
                process.terminate()
                process.communicate()
        for percent in (50, 99):
            milliseconds = 1e3 * float(np.percentile(times_s, percent))
            yield Figure(
                f"{2 * users} UEs: metrics to quotas over the socket, percentile {percent}", milliseconds, "ms"
            )


def measure(baseline_step_s: float) -> Iterator[Figure]:
    """`demand-model` on `slicing-oran`'s two slices, and on eight."""
    yield from socket(baseline_step_s)
    yield from _figures("2 slices", {}, REPORTS, 1)
    one = {"users": 3, "deadline": "20 ms", "traffic": {"model": "poisson", "rate": "2 Mbit/s", "size": "1500 B"}}
    yield from _figures("8 slices", {"slices": {f"s{n}": one for n in range(8)}}, REPORTS // 10, None)


if __name__ == "__main__":
    for figure in _figures("2 slices", {}, int(sys.argv[1]) if sys.argv[1:] else 1_000_000, 1):
        print(f"{figure.name}: {figure.value:.3g} {figure.unit}")
