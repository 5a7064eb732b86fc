import csv
import html
import re
import shutil
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.text import Text

import bandwise
from bandwise.contract.outcome import Metric
from bandwise.evaluate.display import Measure
from bandwise.evaluate.statistics import Estimate
from bandwise.report.chart import Chart
from bandwise.report.charts import curve_chart, line_chart, thinned
from bandwise.report.origin import Origin
from bandwise.report.page import Page, Section
from bandwise.report.style import styles_for
from bandwise.report.table import Table


def text_of(folder, name):
    return (folder / name).read_text(encoding="utf-8")


def test_a_page_opens_with_the_verdict_and_ends_with_the_command(awkward_run):
    page = html.unescape(text_of(awkward_run.folder, "report.html"))
    assert awkward_run.verdict.sentence.startswith(re.search("<h1>(.*)</h1>", page)[1])
    assert re.findall("<pre>(.*?)</pre>", page, re.DOTALL)[-1].startswith("bandwise compare ")


def test_every_figure_and_table_has_its_files(awkward_run):
    page, folder = bandwise.open_report(awkward_run.folder), awkward_run.folder
    assert {"headline", "paired", "delay-1", "episode-1"} <= set(page.charts)
    for name in page.charts:
        assert (folder / f"figures/{name}.png").read_bytes().startswith(b"\x89PNG")
        pdf = (folder / f"figures/{name}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF")
        assert b"/Type3" not in pdf
    offered = set(re.findall('download="([^"]*)"', text_of(folder, "report.html")))
    assert len(offered) == 2 * (len(page.charts) + len(page.tables)) + 1


def test_the_csv_holds_the_estimates_in_full(awkward_run):
    rows = {
        row["Policy"]: row for row in csv.DictReader(text_of(awkward_run.folder, "tables/summary.csv").splitlines())
    }
    found = [float(rows["equal"][f"Goodput{suffix}"]) for suffix in ("", " low", " high")]
    assert found == list(awkward_run.policies["equal"]["goodput_bps"])
    assert rows["equal"]["Goodput unit"] == "bit/s"


def test_names_stay_text_in_the_page_the_latex_and_the_figures(awkward_run, awkward_names):
    page, latex = (text_of(awkward_run.folder, name) for name in ("report.html", "tables/metrics.tex"))
    assert "<script" not in page
    assert all(f"QoE, {html.escape(name)}" in page for name in awkward_names)
    assert all(f"QoE, {name} &" in latex for name in (r"\textless{}script\textgreater{}", r"a\_b\&c\%", r"\$x\$"))
    figure = bandwise.open_report(awkward_run.folder).charts["episode-1"].figure()
    labels = [text.get_text() for text in figure.findobj(Text)]
    assert any(r"\$x\$" in label for label in labels)
    assert not any(matplotlib.cbook.is_math_text(label) for label in labels)


def test_a_policy_has_one_colour_in_every_figure(awkward_run):
    charts = bandwise.open_report(awkward_run.folder).charts
    headline = charts["headline"].figure().axes[0]
    rows = [label.get_text() for label in headline.get_yticklabels()]
    colours = {rows[int(line.get_ydata()[0])]: to_hex(line.get_color()) for line in headline.lines}
    assert len(set(colours.values())) == 2
    for name in ("delay-1", "delay-2"):
        assert {line.get_label(): to_hex(line.get_color()) for line in charts[name].figure().axes[0].lines} == colours


def test_the_report_is_rebuilt_from_the_folder_alone(awkward_run, tmp_path):
    copy = shutil.copytree(awkward_run.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("report.html", "fig*"))
    script = (
        "import sys, bandwise, bandwise.evaluate.samples as samples; samples.play_sample = None;"
        "bandwise.write_report(sys.argv[1]); assert not {'jax', 'matplotlib.pyplot'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, copy], check=True)
    assert text_of(copy, "report.html") == text_of(awkward_run.folder, "report.html")


def test_a_folder_without_results_is_refused(tmp_path):
    with pytest.raises(bandwise.InputError, match="not a results folder"):
        bandwise.write_report(tmp_path)


def test_drawing_leaves_the_users_matplotlib_settings_alone():
    with matplotlib.rc_context({"font.size": 31, "text.usetex": True}):
        Chart("any", "Any", lambda figure: figure.subplots().plot([1, 2])).files()
        assert (matplotlib.rcParams["font.size"], matplotlib.rcParams["text.usetex"]) == (31, True)


def test_chromium_shows_a_page_with_no_error_and_no_request(awkward_run, browse):
    dom, console = browse(awkward_run.folder / "report.html")
    assert "<h1>" in dom
    assert console == []
    assert "<script" not in dom
    assert {source[:5] for source in re.findall(' src="([^"]*)"', dom)} == {"data:"}


def test_a_request_from_a_page_would_be_blocked_and_seen(awkward_run, browse, tmp_path):
    (tmp_path / "page.html").write_text(
        text_of(awkward_run.folder, "report.html").replace("<main>", '<main><img src="other.png">'), encoding="utf-8"
    )
    assert any("Content Security Policy" in line for line in browse(tmp_path / "page.html")[1])


@pytest.mark.parametrize(("scenario", "policies", "steps"), [("urllc", ["sff"], 300), ("sharing", ["lend"], 2)])
def test_one_policy_on_one_episode_still_gets_its_page_and_a_lost_page_comes_back(scenario, policies, steps, tmp_path):
    bandwise.compare(scenario, policies, episodes=1, steps=steps, out=tmp_path)
    assert set(bandwise.open_report(tmp_path).charts) == {"headline", "delay-1", "episode-1"}
    (tmp_path / "report.html").unlink()
    bandwise.compare(scenario, policies, episodes=1, steps=steps, out=tmp_path)
    assert "Add a policy for a verdict" in text_of(tmp_path, "report.html")


def test_a_curve_is_thinned_to_means_of_equal_runs():
    assert thinned(np.arange(300)).tolist() == [2 * pair + 0.5 for pair in range(150)]
    assert thinned(np.array([3, 1, 2])).tolist() == [3, 1, 2]


def test_a_page_stays_under_3_mb_whatever_is_on_it(tmp_path):
    generator = np.random.default_rng(0)
    curve = {"update": np.arange(10**6), "loss": generator.random(10**6)}
    long = curve_chart(
        "long", "Long", {"a": [curve] * 3}, ("update", "Update"), {"loss": Metric("Loss")}, styles_for("a")
    )
    noise = [
        Chart(f"noise-{n}", "Noise", lambda figure: figure.figimage(generator.random((960, 960))), height_in=4)
        for n in range(4)
    ]
    table = Table("rows", "Rows", ["Row", "Value"], [["row", Measure(Estimate(2, 1, 3))]] * 20_000)
    written = Page("Title", "Answer.", [Section("All", [long, *noise, table])], {}, Origin("command")).write(tmp_path)
    assert sum(path.stat().st_size for path in tmp_path.glob("figures/*.png")) > 3e6
    assert written.stat().st_size < 3e6
    assert len(text_of(tmp_path, "tables/rows.csv").splitlines()) == 20_001


def test_an_interval_that_reaches_zero_does_not_squash_a_log_axis():
    series = {"a": {1.0: Estimate(0.2, 0.1, 0.3), 2.0: Estimate(0.004, 1e-9, 0.02), 3.0: Estimate(0, 0, 0.01)}}
    chart = line_chart("x", "X", series, "Load", Metric("Loss", "%"), styles_for("a"), log_y=True)
    low, high = chart.figure().axes[0].get_ylim()
    assert low == pytest.approx(0.1)
    assert 30 < high < 100
