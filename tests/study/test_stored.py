"""Run folders written by each released format, without their reports. They must never be regenerated."""

import json
import shutil
from pathlib import Path

import pytest

import bandwise

STORED = sorted((Path(__file__).parent / "stored").iterdir())


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_stored_run_opens_reports_and_plays_as_it_did(stored, clean_slate):
    folder = shutil.copytree(stored, Path("old"))
    old = bandwise.open_run(folder)
    assert [entry.name for entry in old.entries] == [
        name for name, _ in json.loads((folder / "run.json").read_text())["request"]["policies"]
    ]
    assert old.verdict.policy in bandwise.write_report(folder).read_text()
    again = bandwise.compare(folder / "scenario.toml", [f"old:{entry.name}" for entry in old.entries])
    for entry in old.entries:
        played = again.policies[f"old:{entry.name}"]["delay_s"].mean
        assert played == pytest.approx(entry.estimates["delay_s"].mean, rel=0.05)
