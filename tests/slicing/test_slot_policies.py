"""`gnb`, `gnb-subband`, `tuned-scheduler` and `slot-scorer`."""

import json
import math

import numpy as np
import onnxruntime
import pytest

import bandwise
from bandwise import InputError
from bandwise.contract.method import Fitting
from bandwise.core.episodes import episodes
from bandwise.core.residual import Residual, formula_weights, with_random_units
from bandwise.deploy.graphs import to_onnx
from bandwise.phy.nr import subbands_of
from bandwise.problems.slicing.fitting.stages import found_shares
from bandwise.problems.slicing.problem import PROBLEM
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.slot import between, training
from bandwise.problems.slicing.slot.exporting import export_slot_policy
from bandwise.problems.slicing.slot.policy import Fitted, SlotPolicy, as_model
from bandwise.problems.slicing.slot.radios import with_subbands
from bandwise.ran import coordination, scorer
from bandwise.ran.hook import VIEW
from tests.slicing.test_contracts import random_cell

FORMULA = PROBLEM.methods["tuned-scheduler"]
SMALL = {"step": "100 ms", "training.steps": 200, "training.seeds": 2, "evaluation.episodes": 6, "evaluation.steps": 2}
LENDING = {"inter_slice": "lending"}


def with_units(weights, seed=0):
    generator = np.random.default_rng(seed)
    weights = with_random_units(weights, generator)
    Residual.of(weights).outputs[:] = 0.3 * generator.standard_normal((2, 16))
    return weights


NETWORK = with_units(training.START)
DIRECT, HIDDEN, OUTPUTS = (each.astype(np.float64) for each in Residual.of(NETWORK))


def model_of(scenario, weights=training.START):
    return as_model(scenario, Fitted(SlotPolicy(weights), 1.0, {}), found_shares(scenario))


def mean(outcomes, metric):
    return np.divide(*np.sum([each.tallies[metric] for each in outcomes], axis=0))


def by_hand(ue, output):
    """The manual's table of inputs."""
    timed, left_s = 1.0 * (ue.urgency > 0), max(ue.slack_s, 0.0)
    can_send = ue.rate_bps * (left_s + ue.harq_s / 5)
    taken = ue.average_bps / (ue.average_bps + ue.mean_rate_bps / 10)
    inputs = np.array(
        [
            2 * (ue.rate_bps - ue.mean_rate_bps) / (ue.rate_bps + ue.mean_rate_bps),
            (ue.mean_cqi - 10) / 5,
            timed * min(ue.head_delay_s / ue.deadline_s, 1.0),
            timed * ue.harq_s / (ue.harq_s + left_s),
            timed * 2 * ue.head_bits / (ue.head_bits + can_send),
            timed * (ue.slack_s < 0 or ue.head_bits > can_send),
            ue.queue_bits / (ue.queue_bits + ue.mean_rate_bps * ue.deadline_s / 10),
            timed * taken,
            (1 - timed) * taken,
            timed * (1 - ue.loss_budget) / 2,
            timed / (1 + ue.allowed_losses) * (ue.load < 0.98),
            ue.load,
            ue.harq_s / (ue.harq_s + ue.deadline_s),
            1 - timed,
            1.0,
        ]
    )
    levels = (inputs.reshape(-1, 1) * HIDDEN).sum(axis=0)
    return (inputs * DIRECT[output]).sum() + (np.maximum(levels, 0.0) * OUTPUTS[output]).sum()


def bler_by_hand(ue):
    odds = ue.bler_target / (1 - ue.bler_target) * math.exp(min(max(by_hand(ue, 1), -3.5), 0.9))
    return odds / (1 + odds)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bandwise.report.chart.Chart.files", lambda chart: (b"", b""))
        return bandwise.run("slicing", overrides=SMALL, out=tmp_path_factory.mktemp("scorer") / "run")


@pytest.mark.parametrize(("prbs", "count"), [(23, 1), (24, 6), (51, 13), (72, 18), (73, 10), (144, 18), (273, 18)])
def test_a_ue_reports_the_subbands_of_ts_38_214(prbs, count):
    assert subbands_of(prbs) == count


@pytest.mark.parametrize(
    ("cell", "keys", "count"),
    [
        ({}, {}, 13),
        ({"subbands": 1}, {}, 1),
        ({"subbands": 4}, {}, 4),
        ({}, {"speed": "12 km/h"}, 13),
        ({}, {"speed": "13 km/h"}, 1),
        ({"subband_cqi": False}, {}, 1),
        ({"mini_slot_symbols": 7}, {"mini_slots": True}, 1),
        ({}, {"target": 0.99999, "deadline": "1 ms"}, 1),
    ],
)
def test_subbands_are_used_unless_the_scenario_rules_them_out(cell_with, cell, keys, count):
    assert with_subbands(cell_with(keys, cell=cell)).cell.subband_count == count


@pytest.mark.parametrize(("name", "subbands"), [("gnb", 1), ("gnb-subband", 13)])
def test_a_gnb_is_fixed_quotas_under_proportional_fair(cell_with, name, subbands):
    busy, size = {"traffic": {"model": "poisson", "rate": "20 Mbit/s"}}, {"training": {"steps": 60}} | LENDING
    scenario, method, tests = cell_with(busy, busy, **size), PROBLEM.methods[name], episodes(0, "test", 2)
    model, fair = method.fit(scenario, Fitting(0)), busy | {"scheduler": "proportional-fair"}
    plain = PROBLEM.methods["static"].play(cell_with(fair, fair, cell={"subbands": subbands}, **size), model, tests)
    assert [each.tallies for each in method.play(scenario, model, tests)] == [each.tallies for each in plain]


def test_the_scorer_is_what_a_user_could_write_with_the_hook(cell_with):
    @bandwise.scheduler(bler_target=bler_by_hand)
    def mine(ue):
        return by_hand(ue, 0)

    timed = {"min_share": 0.3, "traffic": {"model": "poisson", "rate": "30 Mbit/s"}}
    files = {"min_share": 0.1, "best_effort": True, "traffic": {"model": "poisson", "rate": "20 Mbit/s"}}
    scenario = cell_with(timed, files, cell={"subbands": 13}, evaluation={"steps": 2}, **LENDING)
    tests = episodes(0, "test", 6)
    built_in, own = (
        FORMULA.play(scenario, model_of(scenario, NETWORK), tests),
        PROBLEM.scheduling(mine)(scenario, None, tests),
    )
    # Single precision can turn a near tie, after which two episodes part.
    assert sum(one.tallies == other.tallies for one, other in zip(built_in, own, strict=True)) >= 4
    assert built_in[0].tallies != FORMULA.play(scenario, model_of(scenario), tests[:1])[0].tallies


def test_the_exported_graphs_give_what_the_formulas_do_for_any_number_of_rows(cell_with):
    generator, scenario = np.random.default_rng(1), cell_with({})
    ues = np.zeros(300, VIEW).view(np.recarray)
    ues.deadline_s, ues.harq_s = generator.choice([0.002, 0.05], 300), 0.0025
    ues.head_delay_s = ues.deadline_s * generator.uniform(0.1, 1.2, 300)
    ues.slack_s, ues.urgency = ues.deadline_s - ues.head_delay_s, generator.integers(2, size=300)
    ues.rate_bps, ues.mean_rate_bps, ues.average_bps = 10 ** generator.uniform(5, 8, (3, 300))
    ues.head_bits, ues.queue_bits = np.sort(10 ** generator.uniform(2, 6, (2, 300)), axis=0)
    ues.mean_cqi, (ues.load, ues.loss_budget, ues.bler_target) = (
        generator.integers(1, 16, 300),
        generator.random((3, 300)),
    )
    ues.allowed_losses = generator.exponential(5, 300)
    levers = with_units(between.START)
    model = as_model(scenario, Fitted(SlotPolicy(NETWORK, levers), 1.0, {}), np.array([51]))
    graphs = export_slot_policy(scenario, model).graphs
    run = {name: onnxruntime.InferenceSession(to_onnx(name, graph)).run for name, graph in graphs.items()}
    fields = ["deadline_s", "slack_s", "urgency", "rate_bps", "average_bps", "queue_bits", "mean_cqi"]
    fields += ["mean_rate_bps", "head_bits", "harq_s", "bler_target", "allowed_losses", "loss_budget", "load"]
    priorities, targets = run["scheduler"](None, {"ues": np.column_stack([ues[name] for name in fields])})
    assert priorities[:, 0] == pytest.approx([by_hand(ue, 0) for ue in ues], abs=1e-4)
    assert targets[:, 0] == pytest.approx([bler_by_hand(ue) for ue in ues], rel=1e-4)
    cells = np.column_stack([generator.uniform(0, 2, (40, 3)), np.zeros(40), np.full(40, -0.5), np.ones(40)])
    (moves_db,) = run["between"](None, {"cells": cells})
    assert moves_db + np.array([0, -4.5]) == pytest.approx(coordination.moved_db(levers, cells), abs=1e-5)


@pytest.mark.parametrize("seed", range(30))
def test_under_a_flood_no_slice_loses_more_than_behind_its_wall(seed):
    cells = [
        SlicingScenario.model_validate(random_cell(seed) | {"inter_slice": rule}) for rule in ("lending", "isolated")
    ]
    others, tests, static = list(cells[0].slices)[1:], episodes(seed, "test", 3), PROBLEM.methods["static"]
    floors = ",".join(f"{name}={share}" for name, share in zip(cells[0].slices, cells[0].shares.least, strict=True))
    own, walled = (
        np.array([mean(played, f"loss.{name}") for name in others])
        for played in (
            FORMULA.play(cells[0], model_of(cells[0]), tests),
            static.play(cells[1], static.fit(cells[1], Fitting(0, 0, floors)), tests),
        )
    )
    assert not (own > np.where(walled < 0.1, walled + 0.002, 1.1 * walled)).any()


def test_a_found_floor_waits_for_urgent_packets_and_a_stated_one_does_not(cell_with):
    patient = {"users": 8, "deadline": "200 ms", "traffic": {"model": "poisson", "rate": "15 Mbit/s", "size": "20 kB"}}
    urgent = {"deadline": "0.5 ms", "target": 0.9, "traffic": {"model": "poisson", "rate": "2 Mbit/s", "size": "1 kB"}}
    losses = []
    for floor in ({}, {"min_share": 45 / 51}):
        scenario = cell_with(patient | floor, urgent, cell={"neighbour_load": 0}, evaluation={"steps": 4}, **LENDING)
        model = as_model(scenario, Fitted(SlotPolicy(training.START), 1.0, {}), np.array([45, 1]))
        played = FORMULA.play(scenario, model, episodes(0, "test", 4))
        assert mean(played, "loss.a") < 0.001
        losses.append(mean(played, "loss.b"))
    assert losses[0] < losses[1] / 2


def test_best_effort_ues_get_equal_shares_of_the_prbs_however_good_their_links(cell_with):
    scenario = cell_with(
        {"users": 6, "traffic": {"model": "full-buffer"}}, step="1 s", evaluation={"steps": 4}, **LENDING
    )
    (played,) = FORMULA.play(scenario, model_of(scenario), [episodes(0, "test", 1)[0]._replace(recorded=True)])
    assert np.ptp(played.tables["ues"]["sinr_db"]) > 10
    assert played.tables["ues"]["used_prbs"] == pytest.approx([51 / 6] * 6, rel=0.3)


@pytest.mark.slow
def test_tuning_mends_a_formula_that_prefers_the_worst_subbands(cell_with, monkeypatch):
    busy = {"users": 12, "traffic": {"model": "poisson", "rate": "35 Mbit/s"}}
    scenario = cell_with(busy, training={"steps": 8000}, step="50 ms", evaluation={"steps": 4}, **LENDING)
    bad = formula_weights(scorer.INPUTS, {"gain": -0.3, "age": 0.3}, {})
    monkeypatch.setattr(training, "START", bad)
    tuned = FORMULA.fit(scenario, Fitting(0))
    before, after = (
        mean(FORMULA.play(scenario, each, episodes(0, "test", 30)), "loss") for each in (model_of(scenario, bad), tuned)
    )
    assert Residual.of(tuned.arrays["scheduler"]).direct[0, 0] > 0
    assert after < 0.7 * before


@pytest.mark.parametrize(("change", "kept"), [(-1.0, True), (0.0, False), (1.0, False)])
def test_the_network_is_kept_only_if_it_does_better_on_tuning_traffic(cell_with, monkeypatch, change, kept):
    scenario, learner = cell_with({}, training={"steps": 40}, **LENDING), PROBLEM.methods["slot-scorer"]
    monkeypatch.setattr(training, "_trial_costs", lambda *_: np.array([[0, 0] * 5, [change - 0.1, change + 0.1] * 5]))
    model, formula = (each.fit(scenario, Fitting(0)) for each in (learner, FORMULA))
    assert (learner.falls_back(scenario, model) is None) == kept
    assert np.array_equal(model.arrays["scheduler"], formula.arrays["scheduler"]) != kept


def test_a_fit_is_the_same_on_any_number_of_cores(tmp_path):
    keys = SMALL | {"cells": 3, "training.steps": 60}
    models = [
        bandwise.compare("slicing", ["tuned-scheduler"], overrides=keys, jobs=jobs, out=tmp_path / str(jobs))
        .entries[0]
        .models[0]
        for jobs in (1, 2)
    ]
    assert not np.array_equal(models[0].arrays["scheduler"], training.START)
    assert all(np.array_equal(each, models[1].arrays[name]) for name, each in models[0].arrays.items())


@pytest.mark.parametrize(
    ("name", "keys", "learner"),
    [
        ("slicing", {}, "slot-scorer"),
        ("network", {}, "slot-scorer"),
        ("xr", {}, "slot-scorer"),
        ("slicing", {"training.learners": ["dqn"]}, "dqn"),
        ("slicing", {"control.observations": "standard"}, "demand-model"),
        ("slicing", {"quotas.headroom": 10}, "demand-model"),
        ("slicing-isolated", {}, "demand-model"),
    ],
)
def test_the_default_learner_is_the_scorer_unless_quotas_are_meant(name, keys, learner):
    assert bandwise.load_scenario(name, keys).training.learners == (learner,)


def test_a_run_sets_the_scorer_against_its_rivals_and_says_what_a_gnb_needs(trained):
    needs = {row[0].split()[0]: row[-1] for row in trained.capacity_rows()[1:]}
    assert {needs[name] for name in ("gnb", "static", "tuned-plus")} == {"quotas alone"}
    assert {needs[name] for name in ("slot-scorer", "tuned-scheduler", "gnb-subband", "nvs")} == {"a changed scheduler"}
    assert trained.capacities.reference == "gnb"
    assert bandwise.open_run(trained.folder).answer == trained.answer != trained.verdict.sentence


@pytest.mark.parametrize(
    ("name", "keys"),
    [("xr", {}), ("network", {"cells": 3}), ("factory", {}), ("slicing-isolated", {}), ("slicing-oran", {})],
)
def test_one_model_serves_other_ues_slices_and_cells(trained, clean_slate, name, keys):
    keys = keys | SMALL | {"evaluation.episodes": 2, "traffic_scale": 0.3}
    (entry,) = bandwise.compare(name, [trained.folder], overrides=keys).entries
    assert entry.means["loss"] < 0.05 < entry.means["block_use"] * 20


def test_the_export_is_a_scheduler_which_control_refuses(trained, tmp_path):
    folder = bandwise.export(trained.folder, tmp_path / "export")
    described = json.loads((folder / "export.json").read_text())
    assert sorted(described["files"]) == ["scheduler.onnx"]
    assert list(described["settings"]["floor_prbs"]) == ["embb", "urllc", "video"]
    with pytest.raises(InputError, match="sets no quotas"):
        bandwise.Controller(folder)


@pytest.mark.parametrize("name", ["gnb", "gnb-subband", "tuned-scheduler"])
def test_the_papers_cell_is_refused(clean_slate, name):
    with pytest.raises(InputError, match="paper's cell lacks"):
        bandwise.compare("slicing-paper", [name])


def test_weights_of_another_size_are_refused(cell_with):
    scenario = cell_with({}, training={"steps": 8})
    with pytest.raises(InputError, match="damaged"):
        FORMULA.play(scenario, model_of(scenario, np.zeros(5000, np.float32)), episodes(0, "test", 1))
