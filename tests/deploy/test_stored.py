"""Exports written by each released format, with that release's answers. They must never be regenerated."""

import io
from pathlib import Path

import pytest

import bandwise


@pytest.mark.parametrize("stored", sorted((Path(__file__).parent / "stored").iterdir()), ids=lambda path: path.name)
def test_a_stored_export_answers_as_it_did(stored):
    answers = io.StringIO()
    bandwise.control(stored, (stored / "reports.jsonl").read_text().splitlines(), answers, format="plain")
    assert answers.getvalue() == (stored / "answers.jsonl").read_text()
