import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import bandwise
from bandwise import Controller, InputError
from bandwise.cli.main import app

ONLY_NUMPY_AND_ONNXRUNTIME = """
import runpy, sys

class Nothing:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] not in {*sys.stdlib_module_names, "numpy", "onnxruntime", "bandwise"}:
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Nothing())
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
assert all("runtime.zip" in module.__file__ for name, module in sys.modules.items() if name.startswith("bandwise"))
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_example_xapp_runs_from_the_export_with_only_numpy_and_onnxruntime(oran):
    example = Path(__file__).parents[2] / "examples" / "xapp.py"
    command = [sys.executable, "-c", ONLY_NUMPY_AND_ONNXRUNTIME, example, oran]
    environment = os.environ | {"PYTHONPATH": str(oran / "runtime.zip")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert [list(json.loads(line)) for line in done.stdout.splitlines()] == [["controlMessageFormat"]] * 4
    assert "Report 4: the report is missing; holding" in done.stderr


def test_the_runtime_keeps_to_the_python_that_the_manual_promises_a_host(oran, tmp_path):
    shutil.unpack_archive(oran / "runtime.zip", tmp_path)
    ruff = [sys.executable, "-m", "ruff", "check", "--isolated", "--target-version=py311", "--select=F821", tmp_path]
    done = subprocess.run(ruff, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def test_control_runs_no_code_from_the_folder_and_loads_nothing_heavy(oran, report, tmp_path):
    folder = shutil.copytree(oran, tmp_path / "export")
    (folder / "runtime.zip").unlink()
    command = [sys.executable, "-X", "importtime", "-m", "bandwise", "control", folder]
    done = subprocess.run(command, input=json.dumps(report(0)), capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "onnxruntime" in imported
    assert not imported & {"numba", "jax", "polars", "scipy", "onnx", "matplotlib"}
    assert [ratio["id"] for ratio in json.loads(done.stdout)] == ["embb", "urllc"]


def test_exporting_says_at_once_if_control_will_refuse_the_policy(trained, oran_run, tmp_path):
    def printed(run, out):
        return CliRunner().invoke(app, ["export", f"{run}:tuned", "--out", str(tmp_path / out)]).stdout

    assert "control.observations=standard" in printed(trained("slicing", "tuned"), "plain")
    assert "cannot run it" not in printed(oran_run, "oran")


def test_an_export_may_be_repeated_but_never_overwritten(oran_run, tmp_path):
    before = contents(bandwise.export(f"{oran_run}:tuned", tmp_path))
    bandwise.export(oran_run, tmp_path, learner="tuned")
    with pytest.raises(InputError, match="holds another export"):
        bandwise.export(f"{oran_run}:q-table", tmp_path)
    assert contents(tmp_path) == before
    with pytest.raises(InputError, match="holds something else"):
        bandwise.export(f"{oran_run}:tuned", oran_run)
    with pytest.raises(InputError, match="is a file"):
        bandwise.export(f"{oran_run}:tuned", tmp_path / "export.json")


@pytest.mark.parametrize(
    ("suffix", "options", "message"),
    [
        ("", {}, "2 learners.*demand-model, q-table"),
        (":q-tabel", {}, 'Did you mean "q-table"'),
        (":q-table", {"learner": "tuned"}, "Give one of them"),
        (":q-table", {"training_seed": 1}, "seeds 0 to 0"),
        (":static", {}, "static cannot be exported"),
        ("/none", {}, "not a results folder"),
    ],
)
def test_an_unclear_choice_of_policy_is_refused(oran_run, tmp_path, suffix, options, message):
    with pytest.raises(InputError, match=message):
        bandwise.export(f"{oran_run}{suffix}", tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_the_training_seed_is_the_first_unless_named(trained, tmp_path):
    run = trained("slicing-oran", "q-table", ("training.seeds", 2))
    choices = {"default": {}, "first": {"training_seed": 0}, "second": {"training_seed": 1}}
    default, first, second = (contents(bandwise.export(run, tmp_path / name, **each)) for name, each in choices.items())
    assert default == first
    assert first["policy.onnx"] != second["policy.onnx"]


def test_a_run_can_be_exported_after_its_trace_has_gone(trained, tmp_path, report):
    trace = tmp_path / "load.csv"
    trace.write_text("time_s,load\n" + "".join(f"{row},{5 + row % 7}\n" for row in range(900)))
    run = trained("slicing-oran", "q-table", ("slices.embb.profile", frozen(file=str(trace))))
    trace.unlink()
    folder = bandwise.export(run, tmp_path / "export")
    assert "training_range" not in (folder / "export.json").read_text()
    assert Controller(folder).decide(report(0)).source == "policy"


class frozen(dict):
    def __hash__(self):
        return hash(tuple(self.items()))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("policy.onnx", b"other", "policy.onnx is missing or changed"),
        ("export.json", b"{", "is damaged"),
        ("export.json", b'{"format": 1}', "is damaged"),
        ("export.json", b'{"format": 99}', "Upgrade bandwise"),
    ],
)
def test_a_damaged_export_is_refused_at_start(altered, name, content, message):
    folder = altered()
    (folder / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        Controller(folder)


@pytest.mark.parametrize("settings", [{"fallback_shares": [60, 60]}, {"arrays": {}}, {"slices": ["one"]}])
def test_settings_that_do_not_fit_together_are_refused_at_start(altered, settings):
    with pytest.raises(InputError, match="is damaged"):
        Controller(altered(**settings))


def test_a_run_folder_is_not_mistaken_for_an_export(oran_run):
    with pytest.raises(InputError, match=r"Make one with: bandwise export .*run"):
        Controller(oran_run)
