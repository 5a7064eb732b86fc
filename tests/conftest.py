import html
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings

from bandwise.core import companions, plugins
from bandwise.core.tuning import tune_process

# Compiled code checks every index under test. This must be set before Numba is imported.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
tune_process()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


# While one worker compiles the slot loops for `contract`, the other runs what needs none. The longest come next.
ORDER = ["contract", "urllc", "sharing", "traffic", "phy", "compiled", "evaluate", "docs", "slicing", "study", "ran"]


def pytest_collection_modifyitems(items):
    places = {name: place for place, name in enumerate(ORDER)}
    items.sort(key=lambda item: places.get(item.path.parent.name, len(ORDER)))


@pytest.fixture(scope="session", autouse=True)
def no_companions():
    """Other processes would not see what a test patches. `core/test_companions.py` turns them on."""
    with mock.patch.object(companions, "_MOST", 0):
        yield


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


@pytest.fixture
def browse(tmp_path):
    """Open a page in Chromium, and return its DOM and the lines of its console."""
    program = shutil.which("chromium") or pytest.skip("chromium is not on PATH; Debian's package provides it")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"),
        *("--enable-logging=stderr", "--dump-dom", f"--user-data-dir={tmp_path / 'profile'}"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]

    def open_page(page):
        done = subprocess.run([program, *flags, page.as_uri()], capture_output=True, text=True, check=True, timeout=180)
        return done.stdout, [line for line in done.stderr.splitlines() if ":CONSOLE" in line]

    return open_page


SCREENS = {"laptop": (1366, 768), "phone": (390, 844)}
# The page has no script of its own, so a frame around it does the measuring.
FRAME = """<body>{frames}<script>onload = () => {{
  const found = [...document.querySelectorAll("iframe")].map(frame => {{
    const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
    const box = each => each.getBoundingClientRect();
    all("details").forEach(each => each.open = true);
    return {{
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      answer: box(all("h1, .results").pop()).bottom,
      header: box(page.querySelector("header")).bottom,
      deciding: Math.max(0, ...all(".terse .key").map(each => box(each).right)),
      tallest: Math.max(...all(".scroll:has(.terse)").map(each => box(each).height)),
      broken: all("img").filter(each => !each.naturalWidth).length,
    }};
  }});
  document.body.textContent = JSON.stringify(found);
}}</script>"""


@pytest.fixture
def fits_screens(browse, tmp_path):
    """Checks a copy of a page that has no folder around it, on each screen."""

    def check(page):
        text = html.escape(page.read_text(encoding="utf-8"))
        frames = "".join(f'<iframe width={w} height={h} srcdoc="{text}"></iframe>' for w, h in SCREENS.values())
        (tmp_path / "frame.html").write_text('<meta charset="utf-8">' + FRAME.format(frames=frames), encoding="utf-8")
        dom, console = browse(tmp_path / "frame.html")
        laptop, phone = found = json.loads(re.search(r"<body>(.*)</body>", dom)[1])
        assert console == []
        for each, (width, height) in zip(found, SCREENS.values(), strict=True):
            assert (each["overflow"], each["broken"]) == (0, 0)
            assert each["deciding"] <= width
            assert (each["tallest"] or 0) <= height
        assert laptop["header"] <= SCREENS["laptop"][1]
        assert phone["answer"] <= SCREENS["phone"][1] / 2

    return check
