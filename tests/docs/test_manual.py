"""The manual's commands and examples run, page by page, with every size made tiny."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

import bandwise
from bandwise.cli.main import main
from bandwise.core.executor import using_jobs
from bandwise.envs import Env
from bandwise.problems import loading
from bandwise.problems.catalog import presets

pytestmark = pytest.mark.usefixtures("clean_slate")

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
TINY = {
    "slicing": {"evaluation": {"episodes": 2, "steps": 3}, "training": {"seeds": 1, "steps": 32}},
    "urllc": {"evaluation": {"episodes": 2, "steps": 200}, "training": {"seeds": 1, "updates": 2, "search_rounds": 1}},
    "sharing": {"evaluation": {"episodes": 2, "steps": 2}, "training": {"seeds": 1, "steps": 2, "rounds": 1}},
}
PASSED = []  # plain commands on built-in scenarios, which several pages repeat


def blocks(page):
    """Each block's language and code, and the paragraph before it."""
    found = re.findall(r"((?:^.+\n)*)\n^```(\w+)\n((?s:.*?))^```", page.read_text(), re.MULTILINE)
    return [(language, code, before) for before, language, code in found if language in ("bash", "python", "toml")]


@pytest.fixture
def tiny(monkeypatch):
    validated = loading._validated

    def shrunk(kind, data, *rest):
        sizes = {table: dict(data.get(table, {})) | keys for table, keys in TINY[data["problem"]].items()}
        sizes |= {"cells": 3} if data.get("hot_spots") else {}
        if data["problem"] == "slicing" and data.get("step", "1 s") == "1 s" and "control" not in data:
            sizes["step"] = "100 ms"
        return validated(kind, dict(data) | sizes, *rest)

    monkeypatch.setattr(loading, "_validated", shrunk)
    with using_jobs(1):
        yield


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tiny, monkeypatch):
    names = {"__name__": "manual"}
    for language, code, before in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "toml" and (file := re.search(r"Save this as `(.+?)`", before)):
            Path(file[1]).write_text(code)
        for line in re.findall(r"^bandwise .*", code, re.MULTILINE) if language == "bash" else ():
            words = shlex.split(line, comments=True)
            if words in PASSED and "runs/" not in page.read_text():
                continue
            monkeypatch.setattr(sys, "argv", words)
            with pytest.raises(SystemExit) as ending:
                main()
            assert ending.value.code == 0, line
            PASSED.extend([words] * (words[-1] in presets() and len(words) == 3))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_generated_pages_are_current_and_every_key_is_defined():
    for file, make in runpy.run_path(ROOT / "docs/generate.py")["PAGES"].items():
        assert (ROOT / "docs" / file).read_text() == make(), "Run: python docs/generate.py"
    assert "|  |" not in (ROOT / "docs/metrics.md").read_text()


@pytest.mark.parametrize("problem", TINY)
def test_every_observation_is_defined(problem):
    text = (ROOT / "docs/train-an-agent.md").read_text()
    for feature in Env(problem).features:
        name = feature.partition(".")[2 * (problem == "slicing")]
        assert re.sub(r"^slot\d+(_\w+)|^(free)_.*", r"\1\2", name) in text


def test_the_citation_names_this_version():
    assert f"\nversion: {bandwise.__version__}\n" in (ROOT / "CITATION.cff").read_text()
