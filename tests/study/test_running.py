import hashlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import bandwise

BASELINES = {"equal", "static", "proportional", "tuned", "tuned-plus", "pooled", "clairvoyant"}


def test_a_run_prints_json_and_leaves_a_folder_that_repeats_it(small, command):
    code, printed, _ = command("run", small, "--json", "--seed", 3, "--out", "first")
    policies = json.loads(printed)["policies"]
    assert code == 0
    assert set(policies) == {"slot-scorer", "gnb", "gnb-subband", "tuned-scheduler", "guaranteed", "nvs", *BASELINES}
    for metric in ("sla_miss", "qoe.quick", "goodput_bps.wide", "spectral_efficiency", "utility"):
        found = policies["tuned"][metric]
        assert found["low"] <= found["mean"] <= found["high"]

    manifest = json.loads(Path("first/run.json").read_text())
    assert (manifest["format"], manifest["request"]["seed"]) == (2, 3)
    assert list(manifest["request"]["inputs"].values()) == [hashlib.sha256(Path("load.csv").read_bytes()).hexdigest()]
    misses = pl.read_parquet("first/results.parquet").filter(policy="tuned", metric="sla_miss")
    assert (misses["out_of"].sum(), misses["block"].n_unique()) == (6 * 30, 3)
    assert misses["total"].sum() / 180 == pytest.approx(policies["tuned"]["sla_miss"]["mean"])

    again = bandwise.compare("first/scenario.toml", ["first", "first:static"], seed=3).to_json()["policies"]
    assert again == {"first": policies["slot-scorer"], "first:static": policies["static"]}
    Path("load.csv").unlink()
    assert bandwise.open_run("first").to_json()["policies"] == policies


def test_the_table_names_every_policy_and_ends_with_a_verdict(small, command):
    code, printed, _ = command(
        "compare", small, "--policy", "static:wide=45,quick=6", "--policy", "pooled", "--goal", 0.5
    )
    assert code == 0
    assert "static:wide=45,quick=6 is worse than pooled" in printed or "no clear difference between" in printed
    assert "SLA violations under 0.5?" in printed
    assert Path("runs/small-compare-1/report.html").is_file()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["run", "slicng"], 'Did you mean "slicing"'),
        (["run", "--set", "cell.bandwith=20 MHz"], 'cell.bandwith is not a known key. Did you mean "bandwidth"'),
        (["run", "--set", "cell.bandwidth=20 ms"], 'cell.bandwidth = "20 ms" is a time. Give a frequency'),
        (["run", "--set", "cell.bandwidth=21 MHz"], "cell.blocks"),
        (["run", "--set", "slices.embb.users=-3"], "slices.embb.users = -3"),
        (["run", "--set", "slices.embb.deadline=0.1 ms"], "slices.embb.deadline is under one slot"),
        (["run", "--set", "traffic_scale=1e6"], "traffic_scale"),
        (["run", "small.toml", "--set", "slices.wide.profile.file=gone.csv"], "slices.wide.profile"),
        (["run", "small.toml", "--set", "slices.wide.profile.value=lode"], 'Did you mean "load"'),
        (["run", "--learner", "dueling"], 'Did you mean "dueling-dqn"'),
        (["run", "--episodes", "0"], "episodes"),
        (["compare", "--policy", "dqn"], "bandwise run --learner dqn"),
        (["compare", "--policy", "static:embb=1"], "static:embb=N,urllc=N,video=N"),
        (["plan", "--sla-miss", "5"], "such as 0.05"),
        (["plan", "urllc", "--find", "bandwidth"], "--find traffic"),
    ],
)
def test_a_mistake_exits_2_with_its_mend_and_leaves_nothing_behind(small, command, words, said):
    code, printed, errors = command(*words)
    assert (code, printed) == (2, "")
    assert said in errors
    assert not list(Path().glob("runs/*"))


def test_a_billion_users_are_refused_within_two_gigabytes(tmp_path):
    capped = "import resource as r; r.setrlimit(r.RLIMIT_AS, (2**31, 2**31)); import bandwise.__main__"
    words = [sys.executable, "-c", capped, "run", "--set", "slices.embb.users=1000000000"]
    ended = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 2
    assert "100000" in ended.stderr.replace(",", "")


def test_help_imports_nothing_heavy():
    for program in ([Path(sys.executable).with_name("bandwise")], ["-m", "bandwise"]):
        shown = subprocess.run([sys.executable, "-X", "importtime", *program, "--help"], text=True, capture_output=True)
        assert "typer" in shown.stderr.split()
        assert not set(shown.stderr.split()) & {
            "numpy",
            "gymnasium",
            "numba",
            "jax",
            "polars",
            "pydantic",
            "matplotlib",
        }


def test_a_printed_scenario_is_the_built_in_one(tmp_path, command):
    for name in json.loads(command("scenarios", "--json")[1])["scenarios"]:
        (tmp_path / "copy.toml").write_text(command("scenarios", name)[1])
        assert bandwise.load_scenario(tmp_path / "copy.toml") == bandwise.load_scenario(name)


def test_the_milan_scenario_runs_as_it_stands_on_three_held_out_weeks(shared, tmp_path):
    found = bandwise.compare(shared / "scenarios/milan.toml", "equal", episodes=6, steps=10, out=tmp_path / "milan")
    assert found["equal"].samples[0].blocks.tolist() == [0, 1, 2, 0, 1, 2]
    assert found.policies["equal"]["goodput_bps.calls"].mean > 0


def test_numpy_numbers_are_recorded_as_plain_ones_and_renamed_figures_keep_their_names():
    found = bandwise.compare("urllc", ["sff", "greedy"], overrides={"load": np.float32(0.5)}, episodes=2, steps=50)
    assert "load=0.5" in json.loads((found.folder / "run.json").read_text())["command"]
    axes = bandwise.figures(found.renamed({"sff": "Today"}))["headline"].axes[0]
    assert "Today" in [each.get_text() for each in axes.get_yticklabels()]
