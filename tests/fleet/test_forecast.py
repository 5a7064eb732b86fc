"""`fleet` on cells whose PRB use is a known share of their traffic, so that each answer follows from arithmetic."""

import dataclasses
import json
import math
import shutil
from datetime import date, datetime, timedelta
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import bandwise
from bandwise.core.errors import InputError
from bandwise.study.fleet import model, running
from bandwise.study.fleet.counters import Rows
from bandwise.study.fleet.headroom import Radios, headroom_of
from bandwise.study.fleet.history import Calendar, down_rows, fitted_growth
from bandwise.study.fleet.summaries import Job, Summary, summarise
from bandwise.study.fleet.targets import Targets

pytestmark = pytest.mark.usefixtures("clean_slate")

DAYS, CAPACITY_MBPS, FORMULA = 63, 25, '=HYPERLINK("<b>x</b>")'
HOURS = np.arange(24 * DAYS)
LAST_DAY = date(2026, 1, 5) + timedelta(DAYS - 1)
PEAKS = {"light": 0.2, "half": 0.4, "near": 0.7, "over": 0.88, "full": 1.6, "growing": 0.4, FORMULA: 0.3}
PEAKS |= {"asleep": 0.4, "broken": 0.4, "random": 0.4, "new": 0.4}


def rows_of(name, number):
    generator = np.random.default_rng(number)
    load = PEAKS[name] * (0.55 - 0.45 * np.cos(np.pi * (HOURS - 4) / 12)) * generator.lognormal(0, 0.01, len(HOURS))
    load = np.minimum(load * 2 ** ((HOURS - HOURS[-7 * 24]) / 8766 * (name == "growing")), 1)
    load[{"asleep": (HOURS % 24 > 1) & (HOURS % 24 < 6), "broken": abs(HOURS - 600) < 30}.get(name, [])] = 0
    use = generator.uniform(0, 0.8, len(HOURS)) if name == "random" else load
    columns = {
        "time": np.datetime64(datetime(2026, 1, 5), "us") + HOURS * np.timedelta64(1, "h"),
        "LTE cell name": name,
        "volume (GB)": load * CAPACITY_MBPS * 0.45,
        "PRB use (%)": 100 * np.minimum(use * generator.lognormal(0, 0.02, len(HOURS)), 1),
        "UE throughput (Mbps)": CAPACITY_MBPS * (1.02 - load),  # processor sharing
        "bandwidth": 10,
        "latitude": 50 + number / 100,
        "longitude": 8 + number % 3 / 100,
    }
    return pl.DataFrame(columns)[-30 * (name == "new") :]


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    path = tmp_path_factory.mktemp("fleet") / "export.csv"
    pl.concat(rows_of(name, number) for number, name in enumerate(PEAKS)).write_csv(path)
    return path


@pytest.fixture(scope="module")
def first(export):
    return bandwise.fleet(export, growth="25%", wider="20 MHz", out=export.with_name("first"))


@pytest.fixture
def again(export, first, tmp_path, monkeypatch):
    """Another question about the same radios, which need not be simulated anew."""
    start = model.CapacityModel.__init__

    def with_checkpoints(self, template, seed, folder):
        shutil.copytree(first.folder / "model", folder.path / "model", dirs_exist_ok=True)
        start(self, template, seed, folder)

    monkeypatch.setattr(model.CapacityModel, "__init__", with_checkpoints)
    return lambda file=export, **options: bandwise.fleet(file, **options)


def by_name(fleet):
    return {each["name"]: each for each in fleet.to_json()["cells"]}


def test_headroom_is_the_target_over_the_busy_hour_s_use_and_the_date_follows_from_the_growth(first):
    for name in ("light", "half", "near", "over", "asleep"):
        cell = by_name(first)[name]
        assert cell["busy_bps"] == pytest.approx(PEAKS[name] * CAPACITY_MBPS * 1e6, rel=0.02)
        assert cell["headroom"]["mean"] == pytest.approx(0.8 / PEAKS[name], rel=0.08)
        assert cell["headroom"]["low"] < 0.8 / PEAKS[name] < cell["headroom"]["high"]
        days = math.ceil(365.25 * math.log(max(cell["headroom"]["mean"], 1), 1.25))
        assert cell["exhausted"] == str(LAST_DAY + timedelta(days))
        assert cell["exhausted_earliest"] <= cell["exhausted"] <= cell["exhausted_latest"]
        assert cell["what_ifs"]["wider"]["headroom"]["mean"] == pytest.approx(2 * cell["headroom"]["mean"])


def test_the_worst_come_first_and_doubtful_cells_are_named_and_get_no_date(first):
    cells = by_name(first)
    assert first.names[:3] == ["full", "over", "near"]
    doubtful = {"broken": "outages", "random": "not explained by the model", "new": "too few rows"}
    assert {name: cells[name]["status"] for name in first.names[-3:]} == doubtful
    assert [cells[name]["exhausted"] for name in doubtful] == [None] * 3
    assert [name for name, each in cells.items() if each["status"] == "already exhausted"] == ["full", "over"]
    assert cells["full"]["headroom"]["low"] == 0 < cells["over"]["headroom"]["low"]
    assert "2 are already exhausted, and 1 more will run out within a year" in first.answer


def test_growth_is_fitted_from_eight_weeks_and_not_from_fewer(again, export):
    cells = by_name(again())
    assert cells["growing"]["growth"] == pytest.approx(1, abs=0.1)
    assert cells["half"]["growth"] == pytest.approx(0, abs=0.05)
    rows = pl.read_csv(export)
    rows.filter(pl.col("time") > "2026-02-01").write_csv("short.csv")
    short = again("short.csv")
    assert by_name(short)["growing"]["exhausted"] is None
    assert by_name(short)["over"]["status"] == "already exhausted"
    assert "give --growth" in short.answer


def test_the_interval_of_a_fitted_growth_holds():
    years = np.arange(84) / 365.25
    _, low, high = fitted_growth(np.exp(0.3 * years + np.random.default_rng(0).normal(0, 0.1, (2000, 84)))).T
    assert np.mean((low < 0.3) & (high > 0.3)) == pytest.approx(0.95, abs=0.015)


def test_a_silence_is_an_outage_only_if_the_cell_is_usually_busy_and_others_were_exported():
    rates = np.tile([1.0] * 6 + [5.0] * 18, (3, 8))
    rates[0, 48:54], rates[1, 60:64], rates[:, 84:92] = 0, np.nan, np.nan
    down = down_rows(Calendar(0, 3600, ~np.isnan(rates).all(axis=0)), rates, np.zeros((3, 0)))
    assert [each.nonzero()[0].tolist() for each in down] == [[], [60, 61, 62, 63], []]


def test_a_throughput_target_is_met_where_processor_sharing_says(again):
    cell = by_name(again(target="10 Mbit/s"))["near"]
    assert cell["headroom"]["mean"] == pytest.approx((1.02 - 10 / CAPACITY_MBPS) / PEAKS["near"], rel=0.12)
    assert cell["status"] == "already exhausted"


def test_held_out_counters_do_not_reach_their_own_predictions(first, again, export):
    rows = pl.read_parquet(first.folder / "fit.parquet")
    assert rows["held_out"].mean() == pytest.approx(1 / 3, abs=0.01)
    held_out = pl.col("time").is_in(rows.filter("held_out")["time"].implode())
    halved = (pl.when(held_out).then(pl.col(each) / 2).otherwise(each) for each in pl.read_csv(export).columns[3:5])
    pl.read_csv(export, try_parse_dates=True).with_columns(halved).write_csv("changed.csv")
    changed = pl.read_parquet(again("changed.csv").folder / "fit.parquet")
    assert not changed["prb_use"].equals(rows["prb_use"])
    assert changed.select("^.*predicted.*$").equals(rows.select("^.*predicted.*$"))


def test_the_checks_can_be_worked_out_from_the_rows(first):
    rows = pl.read_parquet(first.folder / "fit.parquet").filter("held_out", cell="near")
    error = (rows["prb_use"] - rows["prb_use_predicted"]).abs().mean()
    assert by_name(first)["near"]["prb_use_error"] == pytest.approx(error, rel=1e-3)
    assert "A straight line in volume is as good as the model in every check." in first.notes


def test_names_stay_text_and_the_folder_opens_by_itself(first, command, export):
    page = (first.folder / "report.html").read_text()
    assert "<b>x</b>" not in page
    assert "&lt;b&gt;x" in page
    assert pl.read_csv(first.folder / "cells.csv")["cell"].to_list() == [
        f"'{name}" if name == FORMULA else name for name in first.names
    ]
    figures = {each.stem for each in (first.folder / "figures").glob("*.png")}
    assert figures == {"quarters", "map", "predicted-1", "predicted-2", "weeks-1"}
    shutil.copytree(first.folder, "moved")
    assert bandwise.open_fleet("moved").table().equals(first.table())
    code, out, _ = command("fleet", export, "--growth=25%", "--wider=20 MHz", "--out", first.folder, "--json")
    assert (code, json.loads(out)) == (0, first.to_json())


def test_a_written_cell_takes_the_prbs_in_the_simulator_that_its_counters_show(first):
    assert first.write_scenario(FORMULA).parent == first.folder / "cells"
    found = bandwise.compare(first.write_scenario("NEAR"), ["equal"], episodes=200, steps=2).to_json()
    metrics = found["policies"]["equal"]
    assert metrics["throughput_bps"]["mean"] == pytest.approx(0.55 * PEAKS["near"] * CAPACITY_MBPS * 1e6, rel=0.08)
    assert metrics["block_use"]["mean"] == pytest.approx(0.55 * PEAKS["near"], abs=0.05)


def test_numbers_are_the_same_in_small_jobs_on_a_cluster_and_after_a_stop(first, again, local_cluster, monkeypatch):
    asked = {"growth": "25%", "wider": "20 MHz"}
    monkeypatch.setattr(running, "_ROWS_A_JOB", 3 * len(HOURS))
    assert again(cluster=local_cluster.scheduler_address, **asked).table().equals(first.table())
    jobs = []

    def stopping_once(job):
        jobs.append(job)
        if len(jobs) == 3:
            raise OSError
        return summarise(job)

    monkeypatch.setattr(running, "summarise", stopping_once)
    with pytest.raises(OSError):  # noqa: PT011
        again(out="stopped", jobs=1, **asked)
    assert again(out="stopped", **asked).table().equals(first.table())
    assert len(jobs) == math.ceil(len(PEAKS) / 3) + 1


def test_a_new_slice_takes_its_own_rate_from_each_cell_s_headroom(first, again, monkeypatch):
    monkeypatch.setattr(model, "_TRAINING_STEPS", 40)
    traffic = {"model": "periodic", "rate": "4 Mbit/s", "size": "2 kB"}
    slices = {"cameras": {"users": 10, "deadline": "100 ms", "coverage": 0.9, "traffic": traffic}}
    cells = by_name(again(add_slice=bandwise.load_scenario("slicing", {"slices": slices})))
    assert [cells[name]["new_slice_fits"] for name in ("light", "over", "new")] == ["yes", "no", None]
    left = cells["half"]["what_ifs"]["new_slice"]["headroom"]["mean"] / cells["half"]["headroom"]["mean"]
    assert left == pytest.approx(1 - 4 / (0.8 * CAPACITY_MBPS), abs=0.07)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"growth": "25"}, "such as 25%"),
        ({"target": "sla"}, "needs slices"),
        ({"target": "80"}, "from 5% to 95%"),
        ({"target": "5 Mbit/s", "ue_throughput": "none"}, "has none"),
        ({"wider": "17 MHz"}, "no channel"),
        ({"scheduler": "tuned-sheduler"}, "tuned-scheduler"),
        ({"write_cell": "haf"}, "half"),
        ({"scenario": "urllc"}, "NR cell"),
        ({"scenario": "slicing", "add_slice": "slicing"}, "already have"),
    ],
)
def test_a_bad_question_is_refused_before_a_folder_is_made(export, options, message):
    with pytest.raises(InputError, match=message):
        bandwise.fleet(export, out="refused", **options)
    assert not Path("refused").exists()


def test_the_real_export_is_predicted_within_the_limits(shared, again):
    found = again(shared / "data" / "lte_counters.csv")
    use, throughput = (found.checks[each]["held_out"] for each in ("prb_use", "ue_throughput"))
    assert use["model"] < 0.05
    assert throughput["model"] < 0.25
    # The figures that come with the data.
    assert (use["line"], found.checks["prb_use"]["busiest"]["line"]) == pytest.approx((0.035, 0.068), abs=0.002)
    assert throughput["constant"] == pytest.approx(0.22, abs=0.01)
    assert "5 are already exhausted" in found.answer


def test_the_sla_s_limit_is_where_the_hours_violations_average_5_percent():
    """Violations rise evenly from a load of 0.5 to all at 1. At a load x in a tenth of hours, that gives x = 0.75."""
    usual = model.Curves(model.LOADS, np.minimum(model.LOADS, 1), np.ones(len(model.LOADS)))
    outlook = model.Outlook(usual.prb_use, usual.throughput, np.clip(2 * model.LOADS - 1, 0, 1))
    known = SimpleNamespace(usual=usual, outlooks=lambda radios, *_: [outlook] * len(radios))
    rate_bps = np.where(HOURS % 240 < 24, 3e6, 1e6)[None, :240]
    rows = Rows(rate_bps, rate_bps / 1e7, *np.zeros((3, 1, 0)))
    calendar = Calendar(0, 3600, np.ones(240, bool))
    cells = Summary(**summarise(Job(rows, np.array([np.nan]), calendar, usual, metadata.version("bandwise"))))
    radios = Radios(np.array([50]), np.array([1.0]), np.array([True]))
    [[mean, low, high]] = headroom_of(known, cells, radios, Targets(sla=True), model.Case(), radios.prbs)
    assert low < mean == pytest.approx(0.75 / 0.3, rel=0.04)
    assert high > mean


@pytest.mark.slow
def test_a_scheduler_that_follows_the_sub_bands_gives_slices_more_headroom(export, monkeypatch):
    for name, count in {"SLA_EPISODES": 6, "_TRAINING_STEPS": 20, "_SURVEY_EPISODES": 12, "_EPISODES": 8}.items():
        monkeypatch.setattr(model, name, count)
    slices = {
        "web": {
            "users": 20,
            "deadline": "50 ms",
            "coverage": 0.8,
            "traffic": {"model": "poisson", "rate": "5 Mbit/s", "size": "1 kB"},
        }
    }
    scenario = bandwise.load_scenario("slicing", {"slices": slices})
    [cell] = bandwise.fleet(export, where=["LTE cell name=half"], scenario=scenario, scheduler="gnb-subband").to_json()[
        "cells"
    ]
    assert 0.5 / PEAKS["half"] < cell["headroom"]["mean"] < cell["what_ifs"]["scheduler"]["headroom"]["mean"]


def test_a_full_cell_that_the_model_cannot_judge_is_not_cured_by_a_what_if(first):
    (key,), full = first.what_ifs, first.names.index("full")
    days = first.arrays[f"days.{key}"].copy()
    days[full] = np.nan
    unjudged = dataclasses.replace(first, arrays={**first.arrays, f"days.{key}": days})
    assert unjudged.days_with(key)[full] == first.arrays["days"][full, 0]
    assert "counts 1 full cell that" in unjudged.answer
