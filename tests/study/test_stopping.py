"""Work that is interrupted or killed leaves nothing running."""

import _thread
import os
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from bandwise.compiled.jit import kernel
from bandwise.core.executor import stop_if_interrupted, using_jobs
from bandwise.core.workers import in_threads, side_by_side
from bandwise.evaluate.folder import Folder

PATIENCE_S = 120
ENDLESS = """
import os
from pathlib import Path
from bandwise.compiled.jit import kernel

@kernel
def turn(count):
    x = 0.5
    for _ in range(count):
        x = 3.9 * x * (1 - x)
    return x

class Endless:
    def __init__(self, task):
        if Path("out").exists():
            turn(1)
            Path(f"{os.getpid()}.pid").touch()
            turn(2**62)

    def act(self, observation, mask):
        return mask.argmax()
"""


@kernel
def doubled(number):
    return 2 * number


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@pytest.fixture(autouse=True)
def hearing_ctrl_c():
    """A shell starts its background jobs with Ctrl-C ignored, and their children inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def start_endless(clean_slate, tmp_path):
    """Starts a command whose policy never leaves compiled code, and waits until so many processes are in it."""
    Path("endless.py").write_text(ENDLESS)
    Path("scratch").mkdir()
    started = []

    def start(processes, *words):
        sizes = ["--episodes", "1", "--steps", "50", "--out", "out"]
        command = [sys.executable, "-m", "bandwise", *words, "--policy", "endless.py:Endless", *sizes]
        with Path("errors").open("w") as errors:
            process = psutil.Popen(command, stderr=errors, env=os.environ | {"TMPDIR": str(tmp_path / "scratch")})
        started.append(process)
        assert eventually(lambda: len(list(tmp_path.glob("*.pid"))) == processes), Path("errors").read_text()
        started.extend(process.children(recursive=True))
        return started

    yield start
    for process in filter(is_working, started):
        process.kill()


def is_working(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_ctrl_c_ends_a_command_that_is_deep_in_compiled_code(start_endless, jobs):
    process, *_ = start_endless(1, "compare", "urllc", "--jobs", jobs)
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE_S) == 130
    assert "Traceback" not in Path("errors").read_text()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name)
def test_a_stopped_sweep_leaves_no_process(start_endless, stop):
    processes = start_endless(2, "sweep", "urllc", "--vary", "seed=0,1", "--jobs", "2")
    processes[0].send_signal(stop)
    assert eventually(lambda: not any(map(is_working, processes)))
    assert stop == signal.SIGINT or not list(Path("scratch").glob("bandwise-*"))


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("step", [lambda: doubled(1), stop_if_interrupted], ids=["kernel", "learner"])
def test_ctrl_c_stops_nested_threads_in_a_process_that_lives_on(jobs, step):
    over, once, begun = threading.Event(), threading.Lock(), []
    before = set(threading.enumerate())

    def loop(number):
        begun.append(number)
        while not over.wait(0.001):
            step()
            if once.acquire(blocking=False):
                _thread.interrupt_main()

    try:
        with pytest.raises(KeyboardInterrupt), using_jobs(jobs):
            side_by_side(lambda _: in_threads(loop, range(50)), range(50))
        assert eventually(lambda: set(threading.enumerate()) <= before)
        assert len(begun) <= jobs
        assert in_threads(doubled, [1, 2, 3]) == [2, 4, 6]
    finally:
        over.set()


def test_interrupted_work_neither_holds_up_later_work_nor_writes_a_checkpoint(tmp_path):
    go_on, before = threading.Event(), set(threading.enumerate())

    def stuck():
        _thread.interrupt_main()
        go_on.wait(PATIENCE_S)
        return {"x": np.zeros(1)}

    with pytest.raises(KeyboardInterrupt), using_jobs(1):
        in_threads(lambda name: Folder(tmp_path).arrays(name, stuck), ["late"])
    in_threads(lambda _: go_on.set(), [0])
    assert eventually(lambda: set(threading.enumerate()) <= before)
    assert not list(tmp_path.iterdir())
