"""Every command through the command line and through Python, on files and settings that nothing was tuned on.

Each pass is one study from first to last: cold, with nothing compiled; warm; and warm with ten times the rows, test
episodes and reports. Training keeps its length, and `reproduce` its size.
"""

import json
import math
import shlex
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.fleet import write_export
from benchmarks.processes import Cost, python_cost
from benchmarks.timing import Figure

_CELL = """
step = "250 ms"
cell = { bandwidth = "15 MHz", subcarrier_spacing = "15 kHz", environment = "urban-macro", mast_height = "25 m" }
quotas = { headroom = 0 }
control = { observations = "standard" }
training = { steps = 4000 }
evaluation = { episodes = EPISODES }

[slices.web]
users = 14
deadline = "80 ms"
scheduler = "proportional-fair"
traffic = { model = "poisson", rate = "15 Mbit/s", size = "1200 B" }
profile = { file = "load.csv", time = "Time", value = "Volume (MB)" }

[slices.voice]
users = 25
deadline = "12 ms"
traffic = { model = "periodic", gap = "20 ms", size = "160 B" }
profile = { shape = "afternoon" }
"""
_FACTORY = """
problem = "urllc"
load = 0.7
deadline = "0.6 ms"
pools = { unlicensed = 20, licensed = 10, power = 110 }
background = { share = 0.2 }
training = { updates = 300, search_rounds = 6 }
evaluation = { episodes = EPISODES }
"""
_TOWN = """
problem = "sharing"
layout = { sites = [[0, 0], [310, 20], [140, 260], [-170, 230], [-260, -90]] }
operators = { red = { bandwidth = "20 MHz", arrival_rate = 1.5 }, blue = { sizes = "exponential" } }
training = { steps = 50, rounds = 4 }
evaluation = { episodes = EPISODES }
"""
_DISTRICT = """
step = "100 ms"
cells = 6
cell = { environment = "urban-micro", bandwidth = "10 MHz", pattern = "DDSU" }
training = { steps = 600, seeds = 1 }
evaluation = { episodes = EPISODES, steps = 10 }
slices.web = { users = 7, deadline = "60 ms", traffic = { model = "poisson", rate = "4 Mbit/s" } }
slices.games = { users = 3, deadline = "10 ms", traffic = { model = "periodic", rate = "2 Mbit/s", size = "900 B" } }
"""
_HALL = """
step = "40 ms"
cell = { environment = "factory-dense-high", neighbour_load = 0, pattern = "DSU", mini_slot_symbols = 4 }
evaluation = { episodes = EPISODES, steps = 5 }

[slices.robots]
users = 30
deadline = "3 ms"
target = 0.999
traffic = { model = "periodic", gap = "8 ms", size = "64 B" }
mini_slots = true
uplink = { grant = "configured" }
"""
_OWN = """
import bandwise

@bandwise.scheduler
def oldest(ue):
    return ue.head_delay_s * ue.rate_bps

def best_of_nine(env, seed):
    def total(action):
        env.reset(seed=seed)
        return sum(env.step(action)[1] for _ in range(env.scenario.evaluation.steps))

    best = max(([lean / 4, -lean / 4] for lean in range(-4, 5)), key=total)
    return lambda observation, mask: best
"""
# Each command, and the same call in Python.
_STEPS = {
    "scenarios": "scenarios()",
    "trace load.csv": "trace('load.csv')",
    "run cell.toml --out run": "run('cell.toml', out='run')",
    "compare cell.toml --policy run --policy proportional": "compare('cell.toml', ['run', 'proportional'])",
    "plan cell.toml --policy proportional": "plan('cell.toml', 'proportional')",
    "sweep cell.toml --policy equal --vary seed=0,1,2,3": "sweep('cell.toml', {'seed': range(4)}, policies='equal')",
    "plan cell.toml --find reserve --slice voice": "plan('cell.toml', find='reserve', slice='voice')",
    "compare cell.toml --policy own.py:oldest": "compare('cell.toml', 'own.py:oldest')",
    "run cell.toml --learner own.py:best_of_nine": "run('cell.toml', 'own.py:best_of_nine')",
    "tables run --out tables": "tables('run', out='tables')",
    "report run": "write_report('run')",
    "export run --out export": "export('run', 'export')",
    "control export": "control('export')",
    "run district.toml": "run('district.toml')",
    "compare hall.toml --policy equal": "compare('hall.toml', 'equal')",
    "fleet counters.csv": "fleet('counters.csv')",
    "run factory.toml": "run('factory.toml')",
    "run town.toml": "run('town.toml')",
    "reproduce sharing --quick --seeds 2": "reproduce('sharing', quick=True, seeds=2)",
}


def _write_inputs(folder: Path, size: int) -> None:
    texts = {"cell": _CELL, "district": _DISTRICT, "hall": _HALL, "factory": _FACTORY, "town": _TOWN}
    for (name, text), episodes in zip(texts.items(), (21, 8, 200, 20, 10), strict=True):
        (folder / f"{name}.toml").write_text(text.replace("EPISODES", str(episodes * size)))
    (folder / "own.py").write_text(_OWN)
    write_export(folder / "counters.csv", 150 * size, days=45)
    times = (datetime(2025, 1, 6) + timedelta(minutes=5 * row) for row in range(12_000 * size))
    rows = (f"{at:%d.%m.%Y %H:%M};{50 + 35 * math.sin(at.hour / 3.8) + at.minute % 7:.0f}" for at in times)
    (folder / "load.csv").write_text("\n".join(["Time;Volume (MB)", *rows]))
    loads = ({"DRB.UEThpDl": 900.0 * (3 + n % 9), "RRU.PrbUsedDl": 3 + n % 9} for n in range(3600 * size))
    reports = ({"time": n / 4, "slices": {"web": each, "voice": each}} for n, each in enumerate(loads))
    (folder / "reports.jsonl").write_text("\n".join(map(json.dumps, reports)))


def costs(interface: str, size: int = 1, cold: bool = False, cores: int = 2) -> Iterator[tuple[str, Cost]]:
    """Of each command of one study, through the "command" line or "Python"."""
    with tempfile.TemporaryDirectory() as folder:
        _write_inputs(Path(folder), size)
        cache = Path(folder, "cache") if cold else None
        for command, call in _STEPS.items():
            if size > 1 and command.startswith("reproduce"):
                continue
            words = ["-c", f"import bandwise; bandwise.{call}"]
            words = ["-m", "bandwise", *shlex.split(command)] if interface == "command" else words
            yield command, python_cost(words, folder, cache, cores, "reports.jsonl")


def _pass(name: str, size: int, cold: bool) -> Iterator[Figure]:
    for interface in ("command", "Python"):
        for command, cost in costs(interface, size, cold):
            yield Figure(f"{command}, {interface}, {name}", cost.seconds, f"s and {cost.megabytes:.0f} MB")


def cold(_baseline_step_s: float) -> Iterator[Figure]:
    return _pass("cold", 1, cold=True)


def warm(_baseline_step_s: float) -> Iterator[Figure]:
    return _pass("warm", 1, cold=False)


def tenfold(_baseline_step_s: float) -> Iterator[Figure]:
    return _pass("ten times the size", 10, cold=False)


def measure(baseline_step_s: float) -> Iterator[Figure]:
    for part in (cold, warm, tenfold):
        yield from part(baseline_step_s)
