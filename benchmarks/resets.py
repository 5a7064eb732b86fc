"""The memory that ten thousand resets of each environment leave behind."""

import gc
from collections.abc import Iterator

import gymnasium
import psutil

from benchmarks.timing import Figure

_SHORT = {"Slicing": {"step": "20 ms"}, "Urllc": {}, "Sharing": {"evaluation.steps": 1}}


def measure(baseline_step_s: float) -> Iterator[Figure]:
    for name, overrides in _SHORT.items():
        env, resident = gymnasium.make(f"bandwise:bandwise/{name}-v0", overrides=overrides), []
        env.reset(seed=0)
        for resets in (500, 10_000):
            for _ in range(resets):
                env.reset()
            gc.collect()
            resident.append(psutil.Process().memory_info().rss)
        yield Figure(f"{name.lower()}: growth over 10,000 resets", (resident[1] - resident[0]) / 1e6, "MB", at_most=1)
