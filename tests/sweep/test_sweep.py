import json
import os
import shlex
import socket
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import bandwise
from bandwise import InputError
from bandwise.cli.main import app
from bandwise.study.sweeps import pools, sweeping
from bandwise.study.sweeps.grid import parse_grid

pytestmark = pytest.mark.usefixtures("clean_slate")

ACCESS = Path(__file__).parents[2] / "examples/own_problem/access.py"
GRID = {"load": [0.6, 0.9], "seed": [0, 1, 2]}
SMALL = {"episodes": 3, "steps": 300}
GATED = """
import os, time
from pathlib import Path

class Gated:
    '''While the gate is shut, a run at load 0.9 says which process has it, and waits.'''
    def __init__(self, task):
        here = Path({folder!r})
        while task.scenario.load == 0.9 and (here / "shut").exists():
            (here / f"{{os.getpid()}}.pid").touch()
            time.sleep(0.05)

    def act(self, observation, mask):
        return mask.argmax()
"""


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def test_numbers_are_the_same_serially_on_processes_and_on_a_cluster_that_loses_a_worker(
    tmp_path, local_cluster, monkeypatch
):
    sizes = np.random.default_rng(0).integers(20, 400, 900)
    Path("packets.csv").write_text("time,bytes\n" + "".join(f"{row / 1000},{size}\n" for row, size in enumerate(sizes)))
    Path("gated.py").write_text(GATED.format(folder=str(tmp_path)))
    trace = {"trace": {"file": "packets.csv", "time": "time", "time_unit": "s", "value": "bytes", "unit": "B"}}

    def table(**where):
        result = bandwise.sweep("urllc", GRID, policies=["gated.py:Gated", "sff"], overrides=trace, **SMALL, **where)
        assert not result.failures
        return result.table()

    serial = table(jobs=1)
    assert serial["run"].n_unique() == 6
    assert table(jobs=2).equals(serial)

    def out_of_the_workers_reach(*arguments):
        """The input file and the policy's file are gone for as long as the workers work."""
        results = pools.on_cluster(*arguments)
        Path("gated.py").unlink()
        done = list(results)
        Path("hidden.csv").rename("packets.csv")
        return done

    def pack_then_hide(payload, files, pack=sweeping.Payload.packed):
        packed = pack(payload, files)
        Path("packets.csv").rename("hidden.csv")
        return packed

    killed = []

    def kill_one_at_work():
        while Path("shut").exists() and not (at_work := list(tmp_path.glob("*.pid"))):
            time.sleep(0.05)
        for worker in local_cluster.workers.values():
            if at_work and worker.pid == int(at_work[0].stem):
                killed.append(worker.pid)
                os.kill(worker.pid, 9)
        Path("shut").unlink(missing_ok=True)

    monkeypatch.setattr(sweeping, "on_cluster", out_of_the_workers_reach)
    monkeypatch.setattr(sweeping.Payload, "packed", pack_then_hide)
    Path("shut").touch()
    threading.Thread(target=kill_one_at_work, daemon=True).start()
    assert table(cluster=local_cluster.scheduler_address).equals(serial)
    assert len(killed) == 1


def test_each_run_equals_the_same_comparison_made_alone():
    result = bandwise.sweep("urllc", GRID, policies=["sff", "greedy"], jobs=1, out="out", **SMALL)
    alone = bandwise.compare("urllc", ["sff", "greedy"], overrides={"load": 0.9}, seed=1, **SMALL)
    rows = result.table().filter(load=0.9, seed=1)
    assert rows.select(alone.table().columns).equals(alone.table())
    assert bandwise.open_run("out/runs/4").table().equals(alone.table())
    assert bandwise.open_sweep("out").table().equals(result.table())
    assert list(bandwise.figures("out")) == ["sweep-1", "sweep-2", "sweep-3"]
    assert len(result.to_pandas()) == len(result.table())


def test_a_tie_is_not_counted_as_a_win():
    def answer(*policies):
        overrides = {"busy": [1.0, 0.0]}
        return bandwise.sweep("access", {"seed": [0, 1]}, policies=policies, overrides=overrides, jobs=1).answer

    bandwise.load_plugins(ACCESS)
    assert answer("first", "hop") == "hop wins at each of seed = 0, 1."
    assert answer("first", {"twin": lambda observation, mask: 0}).endswith("no clear difference in 2.")


def test_failed_runs_leave_the_rest_and_only_they_are_repeated():
    simulated, broken = [], True

    class Flaky:
        def __init__(self, task):
            simulated.append(task.scenario.load)
            assert not (broken and task.scenario.load == 0.7), "<no luck>"

        def act(self, observation, mask):
            return mask.argmax()

    def attempt():
        simulated.clear()
        return bandwise.sweep("urllc", {"load": [0.5, 0.7, 0.9]}, policies=Flaky, jobs=1, **SMALL)

    first = attempt()
    assert [run.point for run in first.failures] == [{"load": 0.7}]
    assert first.table()["error"].drop_nulls().str.contains("<no luck>").to_list() == [True]
    assert "&lt;no luck&gt;" in (first.folder / "report.html").read_text()
    broken = False
    second = attempt()
    assert (second.folder, second.failures) == (first.folder, [])
    assert simulated == [0.5, 0.7, 0.7, 0.7]  # one tuning episode tells that the policy is unchanged


def test_an_impossible_point_does_not_keep_a_sweep_unfinished():
    found = bandwise.sweep("urllc", {"load": [0.5, -1]}, policies="sff", jobs=1, **SMALL)
    assert bandwise.open_sweep(found.folder).failures == found.failures != []


def test_an_own_problem_reaches_other_processes_and_one_that_dies_fails_alone():
    Path("dying.py").write_text(
        "import os\nclass Dying:\n"
        "    def __init__(self, task):\n        task.scenario.memory == 0.2 and os._exit(1)\n"
        "    def act(self, observation, mask):\n        return 0\n"
    )
    words = ["sweep", "access", "--plugin", ACCESS, "--vary", "memory=0.1,0.2,0.3,2", "--jobs", 2, "--json"]
    result = command(*words, "--policy", "dying.py:Dying", "--policy", "first", "--learner", "quietest")
    runs = json.loads(result.stdout)["runs"]
    assert result.exit_code == 1
    assert "process died" in runs[1]["error"]
    assert "out of range" in runs[3]["error"]
    for run in runs[0], runs[2]:
        assert run["policies"]["dying.py:Dying"] == run["policies"]["first"] != run["policies"]["quietest"]


def test_the_recorded_command_finds_the_work_done_and_another_grid_is_refused():
    vary = {"deadline": ["1 ms", "none"], "packets.short": [[2, 10]], "decisions.masked": [True]}
    bandwise.sweep("urllc", vary, policies="sff", overrides={"load": 0.7}, seed=3, jobs=1, out="out", **SMALL)
    recorded = shlex.split(json.loads(Path("out/run.json").read_text())["command"])
    assert "2 of 2 runs are already done" in command(*recorded[1:], "--out", "out").stderr
    with pytest.raises(InputError, match="holds another run"):
        bandwise.sweep("urllc", GRID, policies="sff", out="out", **SMALL)


def test_an_unreachable_scheduler_is_an_error_and_leaves_no_folder(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("bandwise.study.cluster._CONNECT_S", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Dask scheduler answers at {address}"):
            bandwise.sweep("urllc", GRID, cluster=address)
    assert not Path("runs").exists()


def test_a_missing_extra_names_itself(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match='"cluster" extra'):
        bandwise.sweep("urllc", GRID, cluster="tcp://127.0.0.1:1")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("k=1,2.5", [1, 2.5]),
        ("k=10 MHz, 20 MHz", ["10 MHz", "20 MHz"]),
        ("k=10,all", [10, "all"]),
        ("k=true,false", [True, False]),
        ("k=[1,2],[3,4]", [[1, 2], [3, 4]]),
        ('k="a,b","c"', ["a,b", "c"]),
    ],
)
def test_values_are_read_as_set_reads_them(text, values):
    assert parse_grid([text]) == {"k": values}


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ([], "nothing to vary"),
        (["load"], "is not KEY=A,B,C"),
        (["load=1,,2"], "is not KEY=A,B,C"),
        (["load=1,1"], "twice"),
        (["load=1", "load=2"], "twice"),
        (["load=nan"], "finite"),
        (["seed=a"], "whole numbers"),
        (["laod=0.5,0.6"], 'Did you mean "load"'),
        ({"load": 0.5}, "Give a list"),
        ({"seed": range(10**12)}, "over 10,000 runs"),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(vary, message):
    with pytest.raises(InputError, match=message):
        bandwise.sweep("urllc", vary)
    assert not Path("runs").exists()
