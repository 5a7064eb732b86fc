"""No finished work is lost, and no run harms another."""

import errno
import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import bandwise
from bandwise.evaluate.claiming import claim_folder
from bandwise.evaluate.folder import read_arrays

QUICK = ("--policy", "equal", "--policy", "static")


def checkpoints(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*.npz")}


def test_a_run_stopped_at_random_points_resumes_to_the_same_result(small):
    expected = bandwise.run(small, "q-table", steps=40, out="whole").to_json()["policies"]
    words = [sys.executable, "-m", "bandwise", "run", small, "--learner", "q-table", "--steps", "40", "--json"]
    generator, kept = random.Random(1), {}
    for stop in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        wanted = len(kept) + generator.randint(2, 4)
        process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        while len(checkpoints("runs")) < wanted and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(stop)
        _, errors = process.communicate()
        assert process.returncode == (130 if stop == signal.SIGINT else -stop)
        assert "Traceback" not in errors
        assert kept.items() <= checkpoints("runs").items()
        kept = checkpoints("runs")
    assert json.loads(subprocess.check_output(words))["policies"] == expected
    assert kept.items() <= checkpoints("runs").items()
    assert [path.name for path in Path("runs").iterdir()] == ["small-1"]


def test_a_full_disk_ends_with_a_message_and_the_command_resumes(small, command, monkeypatch):
    expected = bandwise.compare(small, ["equal", "static"]).to_json()["policies"]
    room = iter(range(3))

    def fill_up(_descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        code, _, errors = command("compare", small, *QUICK, "--out", "out")
    assert (code, len(checkpoints("out"))) == (1, 2)
    assert "No space left" in errors
    with pytest.raises(bandwise.InputError, match="unfinished"):
        bandwise.open_run("out")
    assert json.loads(command("compare", small, *QUICK, "--out", "out", "--json")[1])["policies"] == expected


def test_no_run_overwrites_another_or_a_users_files(small, command):
    assert [bandwise.compare(small, "equal").folder.name for _ in range(2)] == ["small-compare-1", "small-compare-2"]
    before = checkpoints("runs")
    for changes, said in ((["--seed", 1], "differs in: seed"), (["--out", "."], "holds something else")):
        code, _, errors = command("compare", small, "--policy", "equal", "--out", "runs/small-compare-1", *changes)
        assert (code, said in errors) == (2, True)
    with Path("load.csv").open("a") as file:
        file.write("162000,5\n")
    assert "load.csv changed" in command("compare", small, "--policy", "equal", "--out", "runs/small-compare-1")[2]
    assert checkpoints("runs") == before


def test_a_folder_in_use_is_left_to_its_owner(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    request = {"kind": "trial"}
    with claim_folder(None, "x", "", request) as first, claim_folder(None, "x", "", request) as second:
        assert first.path != second.path
        with pytest.raises(bandwise.InputError, match="another process"), claim_folder(first.path, "x", "", request):
            pass


@pytest.mark.parametrize(
    ("file", "change", "said"),
    [
        ("run.json", lambda old: old.replace(b'"format": 2', b'"format": 99'), "Upgrade bandwise"),
        ("run.json", lambda old: old[:100], "damaged"),
        ("run.json", lambda old: old.replace(b'"entries"', b'"gone"'), "damaged"),
        ("models/policy0-seed0.npz", lambda old: old[:-9], "policy0-seed0.npz is missing or changed"),
    ],
)
def test_a_damaged_or_newer_folder_is_named(small, command, file, change, said):
    path = bandwise.compare(small, "equal", out="out").folder / file
    path.write_bytes(change(path.read_bytes()))
    code, _, errors = command("compare", small, "--policy", "out:equal")
    assert (code, said in errors) == (2, True)


def test_a_pickle_in_a_checkpoint_is_never_loaded(tmp_path):
    np.savez(tmp_path / "model.npz", weights=np.array([print], object))
    with pytest.raises(bandwise.InputError, match="damaged"):
        read_arrays(tmp_path / "model.npz")


def test_an_output_that_takes_only_ascii_gets_every_answer_and_error(clean_slate):
    def run(*words):
        environment = os.environ | {"PYTHONIOENCODING": "ascii"}
        return subprocess.run([sys.executable, "-m", "bandwise", *words], env=environment, capture_output=True)

    done = run("compare", "urllc", "--policy", "sff", "--episodes", "2", "--steps", "50", "--out", "caf\u00e9")
    assert done.returncode == 0, done.stderr
    assert b" us " in done.stdout
    assert rb"caf\u00e9/report.html" in done.stdout
    refused = run("report", os.fsdecode(b"\xff"))
    assert (refused.returncode, refused.stderr[:8]) == (2, b"\xff is not")
