"""Results folders written by each released format, without their reports. They must never be regenerated."""

import html
import json
import shutil
from pathlib import Path

import pytest

import bandwise

pytestmark = pytest.mark.usefixtures("clean_slate")


def stored(kind):
    manifests = {
        path.parent: json.loads(path.read_text()) for path in (Path(__file__).parent / "stored").glob("*/run.json")
    }
    found = [(folder, each) for folder, each in sorted(manifests.items()) if each["request"]["kind"] in kind]
    return pytest.mark.parametrize(("folder", "manifest"), found, ids=[folder.name for folder, _ in found])


def as_worded_in(format_, verdict):
    """Format 1 did not say what a change is relative to."""
    return verdict.sentence.replace(f" relative to {verdict.against}.", ".") if format_ == 1 else verdict.sentence


@stored(("run", "compare"))
def test_a_stored_run_opens_reports_and_plays(folder, manifest):
    old = bandwise.open_run(shutil.copytree(folder, "old"))
    assert [entry.name for entry in old.entries] == [name for name, _ in manifest["request"]["policies"]]
    assert as_worded_in(manifest["format"], old.verdict) == manifest["result"]["verdict"]
    assert old.verdict.policy in bandwise.write_report("old").read_text()
    again = bandwise.compare("old/scenario.toml", [f"old:{entry.name}" for entry in old.entries])
    for entry in old.entries:
        played = again[f"old:{entry.name}"]
        if folder.name != "format-1-slicing-oran":
            assert played.means["delay_s"] == pytest.approx(entry.means["delay_s"], rel=0.05)
        else:  # its few episodes now fall at other times of day, with other UEs
            assert played.means["goodput_bps"] > 0
            granted = played.samples[0].timeline["granted"]
            assert 0 < granted.min() <= granted.sum(axis=1).max() <= 51


@stored(("plan",))
def test_a_stored_plan_opens_and_reports(folder, manifest):
    old = bandwise.open_plan(shutil.copytree(folder, "old"))
    assert old.to_json()["policies"] == manifest["result"]["policies"]
    assert old.answer.partition(". ")[0] in html.unescape(bandwise.write_report("old").read_text())


@stored(("sweep",))
def test_a_stored_sweep_opens_reports_and_plays(folder, manifest):
    old = bandwise.open_sweep(shutil.copytree(folder, "old"))
    for number, run in enumerate(old.comparisons):
        stored_verdict = json.loads((folder / f"runs/{number}/run.json").read_text())["result"]["verdict"]
        assert as_worded_in(manifest["format"], run.verdict) == stored_verdict
    assert old.answer == "There is no clear winner at any of traffic_scale = 1, 2."
    assert old.answer in bandwise.write_report("old").read_text()
    policy = f"old/runs/0:{old.comparisons[0].entries[0].name}"
    assert policy in bandwise.compare("old/runs/0/scenario.toml", policy).policies


def test_a_format_1_scenario_keeps_its_walls_wherever_it_is_read_from_its_folder():
    shutil.copytree(Path(__file__).parent / "stored/format-1-sweep", "old")
    assert bandwise.open_run("old/runs/0").scenario["inter_slice"] == "isolated"
    assert bandwise.load_scenario("old/runs/0/scenario.toml").isolated
    assert not bandwise.load_scenario(shutil.copy("old/runs/0/scenario.toml", "mine.toml")).isolated
