"""bandwise beside Sionna SYS, mobile-env and Stable-Baselines3, which are installed apart from it.

They go into `benchmarks/.peers` on first use. Set BANDWISE_PEERS to the Python of an environment that has them.
"""

import functools
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bandwise.learn.dqn import Dqn
from bandwise.learn.exploring import Transitions
from bandwise.problems.loading import load_scenario
from benchmarks.slicing import step_seconds
from benchmarks.timing import Figure, cpu_seconds

_HERE = Path(__file__).parent
_PEERS = ("torch==2.16.0", "sionna-no-rt==2.2.0", "stable-baselines3==2.9.2", "pandas", "shapely", "svgpath2mpl")


@functools.cache
def _installed() -> Path:
    uv, python = [sys.executable, "-m", "uv", "--quiet"], _HERE / ".peers" / "bin" / "python"
    subprocess.check_call([*uv, "venv", "--allow-existing", "--python", sys.executable, python.parents[1]])
    install = [*uv, "pip", "install", "--python", python]
    # mobile-env asks for pygame, which has no build for this Python. Its fork has.
    subprocess.check_call([*install, *_PEERS, "pygame-ce"])
    subprocess.check_call([*install, "--no-deps", "mobile-env==2.1.0"])
    return python


def peer_output(script: str, *arguments: object) -> bytes:
    """The last line that a script prints in the peers' environment."""
    python = os.environ.get("BANDWISE_PEERS") or _installed()
    return subprocess.check_output([python, "-P", _HERE / script, *map(str, arguments)]).splitlines()[-1]


def _peer_seconds(job: str, size: int) -> float:
    return float(peer_output("peer_jobs.py", job, size))


def _ue_slot_seconds() -> float:
    """Thirty UEs whose queues never empty, with arrivals, fading, link adaptation and HARQ all timed."""
    traffic = {"model": "poisson", "rate": "200 Mbit/s", "size": "12 kB"}
    slices = {"all": {"users": 30, "deadline": "500 ms", "scheduler": "proportional-fair", "traffic": traffic}}
    return step_seconds(load_scenario("slicing", {"slices": slices}), [51], episodes=4, steps=50) / (30 * 2000)


def _update_seconds(actions: int) -> float:
    """Storing experience and drawing the batches are timed too."""
    generator = np.random.default_rng(0)
    agent = Dqn(2, actions, double=False, dueling=False, rate=1e-3, generator=generator)
    seen = generator.random((16, 2), np.float32)
    fresh = Transitions(seen, generator.integers(actions, size=16), np.ones(16), seen)

    def work() -> None:
        for _ in range(100):
            agent.learn(fresh, 0.0)
        agent.network()

    return cpu_seconds(work) / 1600


def measure(_baseline_step_s: float) -> Iterator[Figure]:
    ours = _ue_slot_seconds()
    yield Figure("a saturated NR cell", 1e-6 / ours, "million UE-slots a second")
    for resources, name in ((1, "wideband, like ours"), (51, "scheduling each PRB")):
        yield Figure(f"against Sionna SYS, {name}", _peer_seconds("sionna", resources) / ours, "times", at_least=100)
    yield Figure("against mobile-env, a UE-step for a UE-slot", _peer_seconds("mobile_env", 0) / ours, "times")
    for actions in (199, 1225):
        ours = _update_seconds(actions)
        yield Figure(f"a DQN update with {actions} actions", ours * 1e6, "us")
        yield Figure(
            "against Stable-Baselines3", _peer_seconds("stable_baselines", actions) / ours, "times", at_least=10
        )
