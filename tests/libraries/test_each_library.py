"""One tiny use of every library, through the commands, for `make lowest`. The other tests cover today's versions."""

import ast
import json
import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import gymnasium
import pytest
from pettingzoo.test import parallel_api_test
from typer.testing import CliRunner

import bandwise
from bandwise.cli.main import app
from bandwise.deploy.folder import open_graph
from bandwise.envs import ParallelEnv

ROOT = Path(__file__).parents[2]
TINY = {
    "slicing-oran": ["--steps", 4, "--set", "training.steps=64"],
    "urllc": ["--steps", 200, "--set", "training.updates=2", "--set", "training.search_rounds=1"],
    "sharing": ["--steps", 2, "--set", "training.steps=2", "--set", "training.rounds=1"],
}
LEARNERS = {"slicing-oran": "demand-model", "urllc": "scorer", "sharing": "per-band"}
RULES = {"slicing-oran": "equal", "urllc": "sff", "sharing": "fixed"}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*words, stdin=None):
    result = CliRunner().invoke(app, list(map(str, words)), stdin, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_every_package_that_is_imported_is_declared_with_a_lower_bound():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [each for name, needs in project["optional-dependencies"].items() if name != "dev" for each in needs]
    declared = {re.match(r"[\w-]+", each)[0] for each in project["dependencies"] + extras if ">=" in each}
    nodes = [node for path in (ROOT / "src").rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    modules = {each.name for node in nodes if isinstance(node, ast.Import) for each in node.names}
    modules |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    packages = {each.partition(".")[0] for each in modules} - sys.stdlib_module_names - {"bandwise"}
    packages -= {"stable_baselines3"}  # only its own users import the adapter to it
    providers = metadata.packages_distributions()
    for package in packages:
        assert {name.lower().replace("_", "-") for name in providers[package]} & declared, package


def test_every_command_has_help_and_every_scenario_a_schema():
    for each in app.registered_commands:
        assert "Usage" in command(each.callback.__name__, "--help")
    for name in TINY:
        assert "properties" in json.loads(command("scenarios", name, "--schema"))


@pytest.mark.parametrize("scenario", TINY)
def test_each_command_and_environment_works_on_each_problem(scenario, monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.setattr("bandwise.report.chart.Chart.files", lambda chart: (b"", b""))
    tiny, rule = [scenario, "--episodes", 2, "--set", "training.seeds=1", *TINY[scenario]], RULES[scenario]
    command("sweep", *tiny, "--vary", "seed=0", "--learner", LEARNERS[scenario], "--policy", rule, "--out", "sweep")
    command("compare", *tiny, "--policy", "sweep/runs/0", "--policy", rule)
    command("plan", *tiny, "--policy", rule, "--sla-miss", 0.3)
    command("export", "sweep/runs/0", "--out", "export")
    assert all(open_graph("export", path.stem) for path in Path("export").glob("*.onnx"))
    if scenario == "slicing-oran":
        reports = (ROOT / "tests/deploy/stored/format-1/reports.jsonl").read_text()
        assert command("control", "export", stdin=reports).count("\n") == reports.count("\n")

    name = f"bandwise/{scenario.partition('-')[0].capitalize()}-v0"
    for env in gymnasium.make(name), gymnasium.make_vec(name, 2):
        env.reset(seed=0)
        assert env.step(env.action_space.sample())[0] in env.observation_space
    parallel_api_test(ParallelEnv(scenario), num_cycles=2)


def test_a_run_draws_its_report_and_gives_a_frame():
    pytest.importorskip("ortools")
    command("run", "urllc", "--episodes", 2, "--set", "training.seeds=1", *TINY["urllc"], "--out", "out")
    command("report", "out")
    assert Path("out/figures/headline.png").read_bytes().startswith(b"\x89PNG")
    assert len(bandwise.compare("urllc", "cp-sat", episodes=1, steps=30).to_pandas())


def test_a_sweep_is_the_same_on_processes_and_on_a_cluster(clean_slate):
    distributed = pytest.importorskip("distributed")

    def table(**where):
        return bandwise.sweep("urllc", {"seed": [0, 1]}, policies="sff", episodes=2, steps=50, **where).table()

    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=scheduler
    ) as cluster:
        assert table(cluster=cluster.scheduler_address).equals(table(jobs=2))
