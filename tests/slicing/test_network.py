"""Many cells, which interfere by their load."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import bandwise
from bandwise import InputError
from bandwise.contract.method import Model
from bandwise.core.episodes import Episode, episodes
from bandwise.envs import ParallelEnv
from bandwise.phy.layouts import Links
from bandwise.problems.slicing.engine.building import blueprint_of
from bandwise.problems.slicing.engine.dropping import drop_ues
from bandwise.problems.slicing.engine.network import RunningNetwork
from bandwise.problems.slicing.maps import draw_map
from bandwise.problems.slicing.problem import PROBLEM
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.ran.interference import attach
from benchmarks.network import coupled_every_slot

EPISODE = Episode(0, "test", 0)
BUSY = {"users": 10, "deadline": "100 ms", "traffic": {"model": "poisson", "rate": "22 Mbit/s"}}
SHORT = {"step": "50 ms", "evaluation.steps": 3, "evaluation.episodes": 3}


def mean(scenario, metric, count=2):
    played = PROBLEM.methods["equal"].play(scenario, Model(), episodes(0, "test", count))
    return np.divide(*np.sum([each.tallies[metric] for each in played], axis=0))


def step(network):
    for each in network.cells:
        each.simulate(np.array([51]))
        each.close_step()
    network.couple()


def test_each_ue_hears_the_prbs_that_its_neighbours_used_in_the_step_before(cell_with, tmp_path):
    (tmp_path / "g.csv").write_text("a,b,c\n-70,-80,-85\n-78,-70,-90")
    cell = {"gains": {"file": tmp_path / "g.csv"}, "neighbour_load": 0.3, "pattern": "DDDUU", "power": "10 dBm"}
    scenario = cell_with(BUSY | {"traffic": {"model": "poisson", "rate": "8 Mbit/s"}}, cell=cell)
    network = RunningNetwork(blueprint_of(scenario), EPISODE, 3)
    step(network)
    loads = [each.cell.counters["used_prbs"][0] / (51 * 120) for each in network.cells]
    step(network)
    noise = 10 ** ((-174 + 7 - 10) / 10) * 51 * 360e3
    expected = [1e-7 / (1e-8 * loads[1] + 0.3 * 10**-8.5 + noise), 1e-7 / (10**-7.8 * loads[0] + 0.3e-9 + noise)]
    assert 0.1 < min(loads) <= max(loads) < 0.9
    assert [each.cell.ues["sinr_db"][0] for each in network.cells] == pytest.approx(10 * np.log10(expected), abs=1e-3)


def test_an_episode_starts_at_the_load_at_which_it_would_settle(cell_with):
    network, loads = RunningNetwork(blueprint_of(cell_with(BUSY, cells=57, step="200 ms")), EPISODE, 15), []
    for _ in range(15):
        step(network)
        loads.append(network.loads.mean())
    assert loads[1] == pytest.approx(np.mean(loads[8:]), rel=0.04)


def test_one_cell_amid_that_load_uses_as_many_prbs_as_each_of_many(cell_with):
    load = mean(cell_with(BUSY, cells=57, evaluation={"steps": 5}), "block_use", 3)
    alone = cell_with(BUSY, cell={"neighbour_load": load}, evaluation={"steps": 5})
    assert mean(alone, "block_use", 170) == pytest.approx(load, rel=0.06)


@pytest.mark.slow
def test_coupling_by_step_is_near_a_twin_that_couples_every_slot(cell_with):
    scenario = cell_with(
        BUSY | {"traffic": {"model": "poisson", "rate": "19 Mbit/s"}}, cells=21, step="1 s", evaluation={"steps": 1}
    )
    twin = np.divide(*coupled_every_slot(scenario, EPISODE).tallies["block_use"])
    assert mean(scenario, "block_use", 1) == pytest.approx(twin, rel=0.06)


def test_the_loud_and_quiet_levels_have_the_mean_and_variance_of_neighbours_that_send_or_not():
    gains, loads, generator = np.array([[1, 0.5, 0.2, 0.1, 0.05]]), np.array([0.9, 0.3, 0.6]), np.random.default_rng(0)
    heard = attach(Links(np.zeros(1), np.arange(5)[None], gains, gains), np.zeros(3)).heard(loads, 0.4, 0.01)
    plain = (generator.random((200_000, 4)) < [0.3, 0.6, 0.4, 0.4]) @ gains[0, 1:] + 0.01
    chance, levels = heard.bursts[0, 0], 10 ** -((heard.sinr_db + heard.bursts[0, 1:]) / 10)
    assert levels @ [chance, 1 - chance] == pytest.approx(plain.mean(), rel=0.01)
    assert np.ptp(levels) ** 2 * chance * (1 - chance) == pytest.approx(plain.var(), rel=0.02)


def test_a_hot_spot_gathers_its_share_and_an_offset_sends_ues_away(cell_with):
    spot = {"hot_spots": {"a": {"east": "60 m", "radius": "20 m", "share": 0.3}}}
    even, hot, pushed = (
        drop_ues(cell_with(BUSY, {"users": 30}, cells=21, **keys), EPISODE)
        for keys in ({}, spot, spot | {"attachment_offsets": {1: "-8 dB"}})
    )
    assert (even.counts == [10, 30]).all()
    assert hot.counts.sum(axis=0).tolist() == pushed.counts.sum(axis=0).tolist() == [210, 630]
    assert (abs(hot.attached.points_m - 60) <= 20).mean() == pytest.approx(0.3, abs=0.02)
    assert hot.counts[0].sum() > 1.2 * pushed.counts[0].sum()
    assert (hot.counts[1:] <= pushed.counts[1:]).all()
    astray = {"a": {"north": "3 km", "radius": "1 m", "share": 1}}
    with pytest.raises(InputError, match="lies outside the 3 simulated"):
        drop_ues(cell_with({}, cells=3, hot_spots=astray, cell={"sites": [[0, 0], [0, 3000]]}), EPISODE)


@pytest.mark.parametrize("subbands", [1, 4])
def test_cells_with_no_ues_are_idle_and_every_packet_still_counts(cell_with, subbands):
    keys = {"hot_spots": {"a": {"east": "50 m", "radius": "5 m", "share": 1}}, "cell": {"subbands": subbands}}
    scenario = cell_with({"users": 1}, {"users": 2}, cells=21, inter_slice="lending", evaluation={"steps": 10}, **keys)
    assert (drop_ues(scenario, EPISODE).counts.sum(axis=1) == 0).any()
    (played,) = PROBLEM.methods["equal"].play(scenario, Model(), [EPISODE])
    assert played.tallies["loss"].out_of == pytest.approx(21 * 2 * 4e6 / 4000, rel=0.03)


def test_coverage_leaves_out_its_share_of_locations_whatever_the_load(cell_with):
    for rate in ("2 Mbit/s", "30 Mbit/s"):
        keys = BUSY | {"coverage": 0.9, "traffic": {"model": "poisson", "rate": rate}, "deadline": "10 ms"}
        scenario = cell_with(keys, cells=57, evaluation={"steps": 2})
        played = PROBLEM.methods["equal"].play(scenario, Model(), episodes(0, "test", 4))
        promised, offered = (sum(each.tallies[name].out_of for each in played) for name in ("promised_loss", "loss"))
        assert promised / offered == pytest.approx(0.9, abs=0.02)


def test_each_cell_is_an_agent_whose_action_sets_its_own_quotas():
    env = ParallelEnv("network", overrides=SHORT | {"inter_slice": "isolated"})
    env.reset(seed=0)
    assert env.agents == [f"cell{number}" for number in range(1, 22)]
    seen, rewards, *_ = env.step(dict.fromkeys(env.agents, (1, 0)) | {"cell5": (-1, 1)})
    granted = {agent: round(51 * each[env.features.index("embb.granted")]) for agent, each in seen.items()}
    assert granted == dict.fromkeys(env.agents, 34) | {"cell5": 1}
    assert rewards["cell5"] < 0 < max(rewards.values())


def test_your_own_policy_decides_for_every_cell_at_once(clean_slate):
    def mine(observation, mask):
        return np.tile([26, 25], (len(observation), 1))

    found = bandwise.compare("network", [mine, "static:embb=26,urllc=25"], overrides=SHORT)
    assert found.entries[0].means == found.entries[1].means
    with pytest.raises(InputError, match="a row for each of 21 cells"):
        bandwise.compare("network", lambda observation, mask: [26, 25], overrides=SHORT)


@pytest.mark.slow
def test_a_network_trains_plans_has_tables_and_draws_its_map(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keys = SHORT | {"cells": 6, "training.steps": 100, "training.seeds": 1}
    found = bandwise.run("network", ["demand-model"], overrides=keys)
    figure, sample = Figure(), found["demand-model"].samples[0]
    draw_map(figure, found.scenario, sample.timeline | sample.sums)
    sinrs, loads, _ = (axes.collections[0].get_array() for axes in figure.axes[:3])
    assert (len(sinrs), len(loads)) == (72, 6)
    assert 0 < loads.min() < loads.max() <= 100
    tables = bandwise.tables(found, "demand-model")
    assert tables["ues"]["ue"].to_list() == list(range(72))
    assert tables["steps"].height == 6 * 2 * 3
    assert tables["grants"].join(tables["ues"], ["ue", "cell"]).height == tables["grants"].height
    assert bandwise.compare("network", found.folder, overrides=keys | {"cells": 9}).entries[0].means["quota.embb"] > 0
    assert (
        bandwise.plan("network", policies=["equal"], overrides=keys, sla_miss=0.3).policies["equal"]["blocks"].mean > 2
    )


def test_a_file_of_many_cells_gets_fewer_episodes():
    table = {"cells": 57, "slices": {"a": BUSY}}
    assert SlicingScenario.model_validate(table).evaluation.episodes == 20
