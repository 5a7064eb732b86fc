"""`python -m benchmarks [AREA ...]`: measure, and say which figures keep their limits."""

import argparse
import importlib
import json
import os
import pkgutil
import platform
import subprocess
import sys
import time
import traceback
from pathlib import Path

from benchmarks.places import SHARED
from benchmarks.timing import Figure

_NOT_AREAS = {"__main__", "places", "processes", "timing", "peer_jobs", "sionna_network"}


def baseline_step_s() -> float:
    """The yardstick: the plain compiled simulator's CPU time for one step, at the best of three tries."""
    script = SHARED / "baselines" / "slicing_dense.py"
    return min(json.loads(subprocess.check_output([sys.executable, "-B", script]))["cpu_s_per_step"] for _ in range(3))


def _line(figure: Figure) -> str:
    limits = [f"at least {figure.at_least:g}"] if figure.at_least is not None else []
    limits += [f"at most {figure.at_most:g}"] if figure.at_most is not None else []
    too_low = figure.at_least is not None and not figure.value >= figure.at_least
    too_high = figure.at_most is not None and not figure.value <= figure.at_most
    verdict = f"  [{', '.join(limits)}: {'MISSED' if too_low or too_high else 'met'}]" if limits else ""
    return f"{figure.name}: {figure.value:.4g} {figure.unit}{verdict}"


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    areas = [each.name for each in pkgutil.iter_modules([str(Path(__file__).parent)]) if each.name not in _NOT_AREAS]
    speeds = [name for name in areas if not name.endswith("_quality")]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=f"By default: {', '.join(speeds)}.")
    parser.add_argument("areas", nargs="*", metavar="AREA[:PART]", help=f"one of {', '.join(areas)}")
    chosen = parser.parse_args().areas or speeds
    if not SHARED.is_dir():
        parser.error(f"the yardstick and the measured traces are not in {SHARED}")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    failed = []
    for choice in chosen:
        # A shared host's speed drifts, so each area has its own yardstick.
        start, step_s = time.perf_counter(), baseline_step_s()
        print(f"\n{choice}, with a baseline step of {step_s * 1e3:.2f} ms", flush=True)
        area, _, part = choice.partition(":")
        try:
            for figure in getattr(importlib.import_module(f"benchmarks.{area}"), part or "measure")(step_s):
                print(f"  {_line(figure)}", flush=True)
        except Exception:
            traceback.print_exc()
            failed.append(choice)
        print(f"  It took {time.perf_counter() - start:.0f} s.", flush=True)
    if failed:
        sys.exit(f"These did not finish: {', '.join(failed)}.")


main()
