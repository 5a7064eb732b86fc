"""Each kind of page as its recipient gets it: one file, on a laptop or a phone."""

import base64
import csv
import html
import json
import re
import shlex
from pathlib import Path

import matplotlib
import pytest

import bandwise
from bandwise.contract import palette
from bandwise.evaluate.display import Measure
from bandwise.evaluate.statistics import Estimate
from bandwise.report.table import Table

CELL = """
step = "20 ms"
inter_slice = "isolated"
cell = { neighbour_load = 0, site_distance = "30 m", blocks = 20 }
training = { steps = 16, seeds = 1 }
evaluation = { episodes = 72, steps = 2 }
slices.steady = { users = 1, deadline = "2 ms", traffic = { model = "periodic", rate = "6 Mbit/s", size = "500 B" } }

[slices.shop]
users = 1
deadline = "2 ms"
traffic = { model = "periodic", size = "500 B" }
profile = { file = "load.csv", step = "1 h", unit = "Mbit/s" }
"""


def starving(env, seed):
    return lambda observation, mask: [1, -1]


def giving(steady, shop):
    return bandwise.rule(lambda observation, mask: [steady, shop])


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """A PRB carries about 2 Mbit/s. The shop sends 6 Mbit/s, but 30 from 18:00 to 19:00."""
    root = tmp_path_factory.mktemp("pages")
    (root / "load.csv").write_text(("6\n" * 18 + "30\n" + "6\n" * 5) * 18)
    (cell := root / "cell.toml").write_text(CELL)
    rows = (
        f"2026-03-{2 + at // 24:02} {at % 24:02}:00,{name},{15 * size * (2 + at % 24)},{size * (2 + at % 24) / 10}"
        for at in range(168)
        for name, size in (("north", 35), ("south", 10))
    )
    (root / "counters.csv").write_text("\n".join(["Time,Cell,DL volume (MB),DL PRB use (%)", *rows]))
    sides = {"left": giving(14, 6), "right": giving(5, 15)}
    return {
        "run": bandwise.run(cell, [starving], out=root / "run"),
        "compare": bandwise.compare(cell, ["equal"], overrides={"traffic_scale": 1.01}, out=root / "compare"),
        "plan": bandwise.plan(cell, ["equal"], sla_miss=0.2, out=root / "plan"),
        "sweep": bandwise.sweep(
            cell,
            {"slices.steady.traffic_scale": [0.5, 3.5]},
            policies=sides,
            overrides={"slices.shop.traffic_scale": 0.8, "evaluation.episodes": 200},
            jobs=1,
            out=root / "sweep",
        ),
        "grid": bandwise.sweep(
            cell,
            {"traffic_scale": [1, 2], "inter_slice": ["isolated", "lending"]},
            policies=["equal"],
            jobs=1,
            out=root / "grid",
        ),
        "fleet": bandwise.fleet(root / "counters.csv", growth="25%", bandwidth="20 MHz", out=root / "fleet"),
    }


def text_of(result):
    return html.unescape((result.folder / "report.html").read_text(encoding="utf-8"))


def first_screen(result):
    return re.sub(r"\s+", " ", re.sub("<[^>]*>", " ", re.search("(?s)<header>(.*)</header>", text_of(result))[1]))


@pytest.mark.parametrize("kind", ["run", "compare", "plan", "sweep", "fleet"])
def test_a_lone_page_fits_a_laptop_and_a_phone(results, kind, fits_screens):
    fits_screens(results[kind].folder / "report.html")


@pytest.mark.parametrize("kind", ["run", "plan", "sweep", "fleet"])
def test_every_link_holds_its_file(results, kind):
    folder, links = results[kind].folder, re.findall(r"<a (.*?)>", text_of(results[kind]))
    assert len(links) > 5
    for link in links:
        name, content = re.fullmatch(r'download="(.*?)" href="data:[\w/]+;base64,(.*)"', link).groups()
        (file,) = [path for place in ("", "figures", "tables") if (path := folder / place / name).is_file()]
        assert base64.b64decode(content) == file.read_bytes()


def test_the_first_screen_says_that_the_rule_wins_who_suffers_when_and_what_was_assumed(results):
    assert "The rule wins: starving is worse than" in first_screen(results["run"])
    text = first_screen(results["compare"])
    for words in (
        "How does equal do on SLA violations",
        "steady: likely pass",
        "shop: under equal",
        "18:00 to 19:00",
        "downlink",
        "20 PRBs",
        "6.06 Mbit/s",
        "load.csv",
        "The share of steps in which",
    ):
        assert words in text
    assert "18:00 to 19:00" in first_screen(results["plan"])
    assert "Exhausted now north" in first_screen(results["fleet"])


def test_the_page_and_the_terminal_give_the_split_and_the_paired_change(results):
    run = results["run"]
    tables = bandwise.open_report(run.folder).tables
    split = run["static"].models[0].arrays["split"]
    assert ["static", f"steady {split[0]}, shop {split[1]}"] in tables["quotas"].rows
    assert tables["summary"].headings[2].endswith(run.verdict.against)
    assert run.verdict.sentence in str(run)
    assert str(run).startswith("Policy")


def test_a_sweep_says_where_each_policy_wins_and_its_csv_has_numbers(results):
    sweep, key = results["sweep"], "slices.steady.traffic_scale"
    assert f"right wins at {key} = 0.5; left wins at {key} = 3.5." in first_screen(sweep)
    rows = list(csv.reader((sweep.folder / "tables/verdicts.csv").read_text().splitlines()))
    assert len(set(rows[0])) == len(rows[0])
    assert (
        float(rows[1][rows[0].index("SLA violations, rival")]) == sweep.comparisons[0].policies["left"]["sla_miss"].mean
    )
    axes = bandwise.figures(results["grid"])["sweep-2"].axes[0]
    assert (axes.get_title("left"), axes.get_xlabel()) == ("inter_slice=lending", "Traffic (times the scenario's)")


@pytest.mark.parametrize("kind", ["compare", "plan", "grid"])
def test_the_command_repeats_the_result_from_the_page_alone(results, kind, clean_slate, command):
    page = text_of(results[kind])
    for name, content in re.findall(r'download="(\w+\.toml)" href="[^,]*,(.*?)"', page):
        Path(name).write_bytes(base64.b64decode(content))
    code, out, _ = command(*shlex.split(re.findall("(?s)<pre>(.*?)</pre>", page)[-1])[1:], "--json", "--jobs", 1)
    again, first = json.loads(out), json.loads(json.dumps(results[kind].to_json()))
    assert code == 0
    assert [each["policies"] for each in again.get("runs", [again])] == [
        each["policies"] for each in first.get("runs", [first])
    ]
    assert re.search(r"load\.csv \(SHA-256 \w{12}\)", page)


def test_the_page_names_code_that_its_folder_lacks(results):
    assert "the policy starving." in text_of(results["run"])


def test_figures_follow_the_users_own_matplotlib_settings(results):
    with matplotlib.rc_context({"font.size": 17, "figure.figsize": (7, 2)}):
        figure = bandwise.open_report(results["compare"].folder).charts["headline"].figure()
    assert (figure.axes[0].xaxis.label.get_fontsize(), figure.get_figwidth()) == (17, 7)


def test_a_name_that_no_font_has_is_spelled_in_latin_letters(monkeypatch):
    monkeypatch.setattr(palette, "fonts", lambda: ["DejaVu Sans"])
    monkeypatch.setattr(palette, "_drawable", palette._drawable.__wrapped__)
    assert palette.literal("\u5de5\u5382 \u00e9") == "GongChang \u00e9"


def test_a_column_of_latex_has_one_unit_and_one_precision():
    rows = [[Measure(Estimate(mean, mean / 2, 2 * mean), "s")] for mean in (0.0123, 0.0004, 0)]
    body = Table("t", "T", ["Delay"], rows).latex().splitlines()[5:8]
    assert body == [r"12.30 ms (6.15 to 24.60) \\", r"0.40 ms (0.20 to 0.80) \\", r"0.00 ms \\"]
