import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from bandwise.core import plugins

# Compiled code checks every index under test. This must be set before Numba is imported.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the measured traces and the baseline simulator (../shared) are not beside this checkout")
    return folder


@pytest.fixture
def clean_slate(tmp_path, monkeypatch):
    """An empty folder and nothing registered. Drawing has its own tests, and costs more than most others."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("bandwise.report.chart.Chart.files", lambda chart: (b"", b""))
    yield
    plugins.registered.clear()
    plugins.plugin_files.clear()


@pytest.fixture(scope="session")
def played():
    """Each episode's window and its multipliers [step, profile], for some profiles on one clock of 1 s steps."""
    import numpy as np

    from bandwise.core.episodes import episodes
    from bandwise.core.settings import Settings
    from bandwise.traffic.profiles import Profile
    from bandwise.traffic.windows import Load, Timetable

    class Profiles(Settings):
        each: dict[str, Profile]

    def play(profiles, split, count, steps=5, seed=0):
        named = {str(number): profile for number, profile in enumerate(profiles)}
        timetable = Timetable(Profiles(each=named), 1.0, count, [Load(*pair, 1e6) for pair in named.items()])
        windows = [timetable.window(episode, steps) for episode in episodes(seed, split, count)]
        return [(each, np.stack([each.scales(int(name), 0, steps, name) for name in named], 1)) for each in windows]

    return play


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the program in this process, and returns its exit code, stdout and stderr."""
    from bandwise.cli.main import main

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["bandwise", *map(str, words)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def cell_with():
    """Makes a scenario of short steps and walls from changes to a plain slice, one set for each slice."""
    from bandwise.problems.slicing.scenario import SlicingScenario

    def make(*slices, **settings):
        plain = {"users": 5, "deadline": "20 ms", "traffic": {"model": "poisson", "rate": "4 Mbit/s", "size": "500 B"}}
        tables = {name: plain | changes for name, changes in zip("abcdefgh", slices, strict=False)}
        walls = {} if "quotas" in settings else {"inter_slice": "isolated"}
        return SlicingScenario.model_validate({"step": "100 ms", "slices": tables} | walls | settings)

    return make


@pytest.fixture(scope="session")
def running_cell():
    """Starts an episode of a scenario, or of a blueprint, that has one cell."""
    from bandwise.problems.slicing.engine.building import Blueprint, blueprint_of
    from bandwise.problems.slicing.engine.network import RunningNetwork

    def start(source, episode, steps):
        (cell,) = RunningNetwork(
            source if isinstance(source, Blueprint) else blueprint_of(source), episode, steps
        ).cells
        return cell

    return start


@pytest.fixture
def local_cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    # Even without a dashboard the scheduler serves HTTP, by default on a fixed port.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, local_directory=tmp_path / "dask", scheduler_kwargs=scheduler, **loopback
    ) as cluster:
        yield cluster
