"""A damaged or moved folder is mended or named, and the advice about it works as it is written."""

import contextlib
import copy
import io
import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import bandwise
from bandwise.deploy.folder import open_graph
from bandwise.evaluate.folder import Folder, read_arrays

TINY = {"episodes": 2, "steps": 4, "jobs": 1}
STUDIES = {
    "compare": lambda scenario, **options: bandwise.compare(scenario, ["equal", "pooled"], **TINY, **options),
    "plan": lambda scenario, **options: bandwise.plan(scenario, "equal", sla_miss=0.3, **TINY, **options),
    "sweep": lambda scenario, **options: bandwise.sweep(scenario, ["seed=0,1"], policies="equal", **TINY, **options),
}
OPENERS = {"compare": bandwise.open_run, "plan": bandwise.open_plan, "sweep": bandwise.open_sweep}
DAMAGES = {
    "empty": lambda old: b"",
    "cut short": lambda old: old[: len(old) // 2],
    "zeroed": lambda old: bytes(len(old)),
    "zeroed inside": lambda old: old[:70] + bytes(20) + old[90:],
    "zeroed at the end": lambda old: old[:-18] + bytes(18),
}
studies = pytest.mark.parametrize("kind", STUDIES)


def unfinish(folder):
    path = Path(folder, "run.json")
    manifest = json.loads(path.read_text())
    path.write_text(json.dumps({key: value for key, value in manifest.items() if key not in ("result", "files")}))


def paste_advice(command, folder):
    """Ask for a folder's report, and run the command that the refusal gives."""
    code, _, errors = command("report", folder)
    assert code == 2
    words = shlex.split(errors.rpartition("run: ")[2])
    with contextlib.chdir(words[1] if words[0] == "cd" else "."):
        code, _, errors = command(*words[words.index("bandwise") + 1 :])
    assert code == 0, errors
    return errors


def test_every_name_keeps_its_own_array(tmp_path):
    names = ["a", "a.npy", "a.npy.npy", "A", "a/", "../a", "a\\b", " a", "切片"]
    stored = Folder(tmp_path).arrays("all", lambda: {f"qoe.{name}": np.array(n) for n, name in enumerate(names)})
    assert stored == {f"qoe.{name}": n for n, name in enumerate(names)}


@pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
def test_a_damaged_checkpoint_is_computed_again_with_a_note(tmp_path, capsys, damage):
    def numbers():
        return Folder(tmp_path).arrays("one", lambda: {"x": np.arange(500.0)})["x"].tolist()

    numbers()
    path = tmp_path / "one.npz"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(bandwise.InputError, match=r"one\.npz is damaged"):
        read_arrays(path)
    assert numbers() == list(range(500))
    assert "one.npz is damaged, so it is computed again" in capsys.readouterr().err


@studies
def test_the_advice_finishes_or_mends_a_folder_from_any_working_folder(small, command, monkeypatch, kind):
    out = STUDIES[kind](small, out="my results").folder.resolve()
    expected = OPENERS[kind](out).table()
    unfinish(out)
    min(out.rglob("*.npz")).write_bytes(b"")
    assert "Resuming" in paste_advice(command, "my results")
    assert OPENERS[kind](out).table().equals(expected)

    np.savez(max(out.rglob("*.npz")), whole_but_wrong=1)
    monkeypatch.chdir(out)
    assert "computed again" in paste_advice(command, ".")
    assert OPENERS[kind](out).table().equals(expected)
    assert not list(out.parent.glob("runs"))


def test_the_advice_resumes_a_folder_that_was_moved_alone(small, command):
    folder = STUDIES["compare"](small).folder.rename("elsewhere")
    unfinish(folder)
    assert "Resuming" in paste_advice(command, folder)


def test_the_advice_resumes_a_scenario_that_was_given_as_an_object(small, command, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("bandwise.study.running.hold_contest", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            STUDIES["compare"](bandwise.load_scenario(small), out="out")
    paste_advice(command, "out")
    assert len(bandwise.open_run("out").entries) == 2


def test_no_command_is_offered_for_a_policy_that_only_python_can_name(small):
    bandwise.compare(small, {"mine": lambda observation, mask: [1, 1]}, out="out", **TINY)
    unfinish("out")
    with pytest.raises(bandwise.InputError, match="repeat the Python call"):
        bandwise.open_run("out")


def test_a_manifest_cannot_have_a_file_outside_its_folder_deleted(small):
    path = STUDIES["compare"](small, out="out").folder / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"files": {"../kept.npz": ""}}))
    Path("kept.npz").touch()
    STUDIES["compare"](small, out="out")
    assert Path("kept.npz").exists()


@studies
def test_work_goes_on_after_the_project_is_moved(small, command, monkeypatch, kind):
    def move_to(name):
        old = Path.cwd()
        monkeypatch.chdir(old.parent)
        monkeypatch.chdir(old.rename(name))

    shutil.copytree(".", "first")
    monkeypatch.chdir("first")
    first = STUDIES[kind](small)
    expected, written = first.table(), {path: path.stat().st_mtime_ns for path in first.folder.rglob("*.npz")}
    unfinish(first.folder)
    move_to("second")
    assert STUDIES[kind](small).folder == first.folder
    assert list(json.loads((first.folder / "run.json").read_text())["request"]["inputs"]) == [
        str(Path.cwd() / "load.csv")
    ]
    move_to("third")
    unfinish(first.folder)
    paste_advice(command, first.folder)
    move_to("fourth")
    assert STUDIES[kind](small, out=first.folder).table().equals(expected)
    assert {path: path.stat().st_mtime_ns for path in written} == written


def test_input_files_that_change_places_are_another_request(small):
    def sweep():
        vary = {"slices.wide.profile.file": ["load.csv", "b.csv", "c.csv"]}
        bandwise.sweep(small, vary, policies="equal", out="out", **TINY)

    for name, digit in (("b.csv", "4"), ("c.csv", "5")):
        Path(name).write_text(Path("load.csv").read_text().replace(",3\n", f",{digit}\n"))
    sweep()
    for old, new in (("b.csv", "spare"), ("c.csv", "b.csv"), ("spare", "c.csv")):
        Path(old).rename(new)
    with pytest.raises(bandwise.InputError, match=r"before \S+b\.csv, \S+c\.csv changed"):
        sweep()


def spoiled(value, depth):
    """Copies of a JSON value with one part missing, or of another type."""
    if depth and isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(min(len(value), 1)):
            without = copy.copy(value)
            del without[key]
            yield without
            for other in (None, "x" if isinstance(value[key], list | dict) else [], *spoiled(value[key], depth - 1)):
                changed = copy.copy(value)
                changed[key] = other
                yield changed


@studies
def test_a_manifest_with_any_key_missing_or_of_another_type_opens_or_is_named(small, kind):
    path = STUDIES[kind](small, out="out").folder / "run.json"
    manifest = json.loads(path.read_text())
    for section in manifest["request"], manifest["result"]:
        section["scenario"] = {"problem": "slicing"}  # the rest has a check of its own
    if metrics := manifest["result"].get("metrics"):
        manifest["result"] |= {"metrics": {"sla_miss": metrics["sla_miss"]}, "columns": ["sla_miss"]}
    manifest["files"] = {}
    refusals = []
    for each in [], *spoiled(manifest, 4):
        path.write_text(json.dumps(each))
        try:
            assert OPENERS[kind]("out")._repr_html_()
        except bandwise.InputError as error:
            refusals.append(str(error))
    assert all("run.json is damaged" in each or "out is unfinished" in each for each in refusals)
    assert any("(request.seed: field required)" in each for each in refusals)
    assert any("(request.vary: list should have at least 1" in each for each in refusals) == (kind == "sweep")


def test_an_export_with_any_key_missing_or_of_another_type_runs_or_is_named(tmp_path):
    pytest.importorskip("onnxruntime")
    folder = shutil.copytree(Path(__file__).parents[1] / "deploy/stored/format-1", tmp_path / "export")
    stored = json.loads((folder / "export.json").read_text())
    reports = (folder / "reports.jsonl").read_text().splitlines()[:2]
    whole = {key: stored[key] for key in ("format", "problem", "settings", "files")}
    unnamed = whole | {"settings": stored["settings"] | {"slices": [7, "urllc"]}}
    for each in [], unnamed, *spoiled(whole, 2):
        (folder / "export.json").write_text(json.dumps(each))
        with contextlib.suppress(bandwise.InputError):
            open_graph(folder)
            bandwise.control(folder, reports, io.StringIO())
