"""The two learners that use JAX, on a GPU beside the CPU. All else is Numba or NumPy, and has no path to a GPU."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator

from benchmarks.timing import Figure

_FITS = """
import json, time
from bandwise.contract.method import Fitting
from bandwise.core.executor import using_jobs
from bandwise.problems.catalog import find_problem
from bandwise.problems.loading import load_scenario

seconds = {}
with using_jobs(2):
    for name, learner in (("slicing-isolated", "demand-model"), ("urllc", "multipath")):
        for seed in (0, 1):  # the first compiles
            scenario, start = load_scenario(name), time.perf_counter()
            find_problem(scenario.problem).methods[learner].fit(scenario, Fitting(seed))
            seconds[learner] = time.perf_counter() - start
print(json.dumps(seconds))
"""


def _seconds(platform: str) -> dict[str, float]:
    environment = os.environ | {"JAX_PLATFORMS": platform}
    return json.loads(subprocess.check_output([sys.executable, "-c", _FITS], env=environment))


def measure(_baseline_step_s: float) -> Iterator[Figure]:
    """It needs JAX's CUDA plug-in."""
    on_gpu = _seconds("cuda")
    for learner, seconds in _seconds("cpu").items():
        yield Figure(f"{learner}, which takes {seconds:.1f} s on the CPU", on_gpu[learner] / seconds, "times the time")
