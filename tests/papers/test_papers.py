"""The whole of `reproduce`, with every policy replaced by one that reports made-up measurements."""

import dataclasses
import io
import json
import zlib

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import bandwise
from bandwise.cli.main import app
from bandwise.contract.method import Model
from bandwise.contract.outcome import Outcome, Tally
from bandwise.core.episodes import Episode
from bandwise.papers.claims import RULINGS
from bandwise.papers.paper import PAPERS, find_paper
from bandwise.papers.running import tasks_of
from bandwise.papers.sharing.experiments import during, over_time
from bandwise.problems.catalog import find_problem
from bandwise.report.chart import Chart
from bandwise.study.candidates import find_candidates

LEVELS = {
    "slicing": {"utility": 8.3, "spectral_efficiency": 430, "qoe.embb": 0.995, "qoe.urllc": 0.995},
    "urllc": {"slowdown": 3, "delay_s": 8e-4, "late": 0.2, "loss": 0.1}
    | {f"{name}.exit{n}": 1e-6 for name in ("slowdown", "delay_s", "decision_cost_s") for n in range(1, 5)},
    "sharing": {
        name + part: level
        for name, level in {"delay_s": 0.2, "usage": 0.1, "upt_bps": 5e7, "drop": 0.1, "throughput_bps": 1e7}.items()
        for part in ("", ".a", ".b", ".c")
    }
    | {"harmed": 0.1},
}
CURVES = {"slicing": ("step", *LEVELS["slicing"]), "urllc": ("update", "mean_reward", "best_reward", "delay_s")}
OUT_OF = 10**5


@pytest.fixture
def made_up(monkeypatch):
    """Every policy is alike but for a little noise, and the factors given for (policy, metric)."""
    factors, fitted = {}, []

    def candidates(problem, policies):
        return [
            dataclasses.replace(each, method=stand_in(problem.name, each))
            for each in find_candidates(problem, policies)
        ]

    def stand_in(paper, candidate):
        def fit(scenario, fitting):
            fitted.append(candidate.name)
            noise = np.random.default_rng(zlib.crc32(repr((candidate.name, fitting, scenario)).encode()))
            return Model(curve={name: np.arange(1, 41) + noise.random(40) for name in CURVES.get(paper, ())})

        def play(scenario, model, episodes):
            noise = np.random.default_rng(zlib.crc32(repr((candidate.name, episodes[0])).encode()))
            levels = {name: level * factors.get((candidate.name, name), 1) for name, level in LEVELS[paper].items()}
            timeline = {name: np.tile([level, 1], (100, 4, 1)) for name, level in levels.items() if "." not in name}
            return [
                Outcome(
                    {name: Tally(OUT_OF * x * noise.normal(1, 1e-3), OUT_OF) for name, x in levels.items()},
                    {},
                    timeline,
                )
                for _ in episodes
            ]

        return dataclasses.replace(candidate.method, fit=fit, play=play)

    def few_episodes(name, *arguments):
        tasks = tasks_of(name, *arguments)
        return [t._replace(scenario=bandwise.load_scenario(t.scenario, {"evaluation.episodes": 4})) for t in tasks]

    monkeypatch.setattr("bandwise.papers.running.find_candidates", candidates)
    monkeypatch.setattr("bandwise.papers.running.tasks_of", few_episodes)
    Image.new("RGB", (900, 500)).save(blank := io.BytesIO(), "png")
    monkeypatch.setattr(Chart, "files", lambda chart: (blank.getvalue(), b"pdf"))
    return factors, fitted


@pytest.mark.parametrize("quick", [True, False])
@pytest.mark.parametrize("paper", PAPERS)
def test_every_experiment_is_a_valid_scenario_with_a_key_of_its_own(paper, quick):
    tasks = tasks_of(paper, quick, 5, 0)
    assert len({task.experiment.key for task in tasks}) == len(tasks) > 5
    assert {task.scenario.training.seeds for task in tasks} == {5}


def test_every_claim_gets_a_verdict_and_every_figure_a_counterpart(made_up, tmp_path):
    done = CliRunner().invoke(app, ["reproduce", "--quick", "--seeds", "2", "--json", "--out", str(tmp_path)])
    assert done.exit_code == 0, done.exception
    printed = json.loads(done.stdout)
    assert [sum(claim["paper"] == paper for claim in printed["claims"]) for paper in PAPERS] == [5, 11, 7]
    assert all(claim["claim"] and claim["claimed"] and claim["measured"] for claim in printed["claims"])
    assert {claim["verdict"] for claim in printed["claims"]} <= set(RULINGS)
    page = bandwise.open_report(tmp_path)
    assert "rough" in page.answer
    drawn = {name.rstrip("abc") for name, chart in page.charts.items() if chart.figure().axes[0].lines}
    numbers = {"slicing": range(3, 15), "urllc": range(6, 12), "sharing": range(5, 12)}
    assert drawn == {f"{paper}-fig{number}" for paper, each in numbers.items() for number in each}
    assert "sharing-table1" in page.tables
    markdown = (tmp_path / "verdicts.md").read_text(encoding="utf-8")
    assert all(f"| {claim['claim']} | {claim['verdict']} |" in markdown for claim in printed["claims"])


@pytest.mark.parametrize(("factor", "verdict"), [(1.12, "holds"), (1.04, "holds in part"), (0.98, "does not hold")])
def test_a_papers_verdict_follows_its_measurements(made_up, tmp_path, factor, verdict):
    made_up[0]["dueling-dqn", "utility"] = factor
    claims = bandwise.reproduce("slicing", quick=True, seeds=2, out=tmp_path).claims
    assert next(claim for claim in claims if claim.claimed == "by 11%, 8% and 2%").verdict == verdict


def test_the_lone_page_fits_a_laptop_and_a_phone(made_up, tmp_path, fits_screens):
    fits_screens(bandwise.reproduce("slicing", quick=True, seeds=2, out=tmp_path / "out").folder / "report.html")


def test_a_stopped_run_resumes_without_repeating_work(made_up, tmp_path, monkeypatch):
    whole = bandwise.reproduce("slicing", quick=True, seeds=2, jobs=1, out=tmp_path / "whole")
    fitted, paper = made_up[1], find_paper("slicing")
    everything = fitted.copy()
    fitted.clear()

    def stop_part_way(method):
        if len(fitted) > 12:
            raise KeyboardInterrupt
        return method

    with monkeypatch.context() as patch:
        stopping = dataclasses.replace(paper, instrument=stop_part_way)
        patch.setattr("bandwise.papers.slicing.paper.PAPER", stopping)
        with pytest.raises(KeyboardInterrupt):
            bandwise.reproduce("slicing", quick=True, seeds=2, jobs=1, out=tmp_path / "stopped")
    resumed = bandwise.reproduce("slicing", quick=True, seeds=2, jobs=1, out=tmp_path / "stopped")
    assert fitted == everything
    assert resumed.to_json()["claims"] == whole.to_json()["claims"]
    with pytest.raises(bandwise.InputError, match="holds another run"):
        bandwise.reproduce("slicing", quick=True, seeds=3, out=tmp_path / "stopped")


def test_the_windows_of_a_real_sharing_episode_add_up_to_it():

    scenario = bandwise.load_scenario("sharing-paper", {"evaluation.steps": 10})
    method = over_time(find_problem("sharing").methods["fixed"])
    tallies = method.play(scenario, Model(), [Episode(0, "test", 0)])[0].tallies
    for metric, operator, scored in (("delay_s", "", "delay_s"), ("upt_bps", "b", "upt_bps.b")):
        second_half = np.sum([tallies[during(metric, window, operator)] for window in range(5, 10)], axis=0)
        assert second_half == pytest.approx(tallies[scored])
        assert tallies[scored].out_of > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"papers": "slcing"}, 'Did you mean "slicing"'), ({"seeds": 1}, "--seeds is 1"), ({"seed": -1}, "--seed is")],
)
def test_bad_arguments_are_refused_before_any_work(arguments, message, tmp_path):
    with pytest.raises(bandwise.InputError, match=message):
        bandwise.reproduce(**arguments, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
