"""Work that is handed to other processes gives what it would here, and leaves nothing behind."""

import os
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

import bandwise
from bandwise.core import companions
from bandwise.core.errors import InputError
from bandwise.core.executor import using_jobs
from bandwise.core.workers import anywhere, computed

pytestmark = pytest.mark.usefixtures("clean_slate")


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(companions, "_MOST", 1)
    monkeypatch.setattr(companions, "_WAIT_S", -1)


def within_a_minute(answer):
    end = time.monotonic() + 60
    while not (found := answer()) and time.monotonic() < end:
        time.sleep(0.02)
    return found


def companion():
    """Its process, once it takes work."""
    pid = within_a_minute(lambda: (pid := computed(anywhere, os.getpid)) != os.getpid() and pid)
    return psutil.Process(pid or -1)


def test_a_companion_ends_with_its_study():
    with using_jobs(2):
        process = companion()
    assert not process.is_running()


def test_one_job_and_users_code_stay_in_this_process():
    before = psutil.Process().children()
    with using_jobs(1):
        assert computed(anywhere, os.getpid) == os.getpid()
        assert psutil.Process().children() == before
    with using_jobs(2):
        companion()
        bandwise.register_reward(len)
        plain, rewarded = (bandwise.load_scenario("slicing", keys) for keys in ({}, {"own_reward": "len"}))
        stay = [
            computed(anywhere, lambda _: os.getpid(), each) == os.getpid()
            for each in (plain, rewarded, partial(abs, len))
        ]
        assert stay == [False, True, True]


def test_an_error_is_raised_here_and_a_dead_companion_loses_no_work():
    def refuse():
        raise InputError(f"process {os.getpid()} refuses")

    with using_jobs(2):
        companion()
        with pytest.raises(InputError, match=f"process {os.getpid()} refuses"):
            computed(anywhere, refuse)
    with using_jobs(2):
        companion().kill()
        assert computed(anywhere, pow, 2, 5) == 32


def test_a_busy_companion_ends_when_its_parent_is_killed():
    script = """
import os, time
from bandwise.core.companions import _Companion
one = _Companion()
print(*one.result(os.getpid), flush=True)
one.result(lambda: time.sleep(300))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        process = psutil.Process(int(parent.stdout.readline()))
        time.sleep(0.3)
        parent.kill()
    assert within_a_minute(lambda: not process.is_running() or process.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.parametrize(("scenario", "learner"), [("slicing-oran", "q-table"), ("urllc", "scorer")])
def test_a_study_has_the_same_numbers_if_all_is_played_elsewhere(monkeypatch, scenario, learner):
    sizes = {
        "slicing-oran": {"step": "50 ms", "training.steps": 16},
        "urllc": {"training.updates": 1, "training.search_rounds": 1},
    }
    options = {"overrides": sizes[scenario] | {"training.seeds": 1}, "episodes": 2, "steps": 3, "jobs": 1}
    here, one = bandwise.run(scenario, learner, **options), companions._Companion()
    monkeypatch.setattr(companions.Companions, "run", lambda _, task: one.result(task)[0])
    try:
        elsewhere = bandwise.run(scenario, learner, **options)
    finally:
        one.end()
    assert elsewhere.folder != here.folder
    assert elsewhere.episode_table().equals(here.episode_table())
