"""Floors, caps, priorities and best effort, and what a flood can do to the other slices."""

from pathlib import Path
from types import SimpleNamespace as Namespace

import gymnasium
import numpy as np
import pytest

import bandwise
from bandwise import InputError
from bandwise.contract.method import Fitting
from bandwise.core.episodes import episodes
from bandwise.evaluate.floods import harms_under
from bandwise.phy.nr import transport_block_table
from bandwise.problems.slicing.problem import PROBLEM
from bandwise.problems.slicing.scenario import SlicingScenario

PERFECT = 'step = "100 ms"\ncell = { neighbour_load = 0, site_distance = "30 m", blocks = 50 }\n'
GREEDY = 'users = 2\ndeadline = "20 ms"\ntraffic = { model = "periodic", rate = "300 Mbit/s", size = "5 kB" }\n'
TENANTS = """
step = "200 ms"
training = { seeds = 1, steps = 1200 }
evaluation = { episodes = 16, steps = 5 }
slices.plant = { users = 5, deadline = "4 ms", traffic = { model = "poisson", rate = "4 Mbit/s", size = "500 B" } }
slices.phones = { users = 8, deadline = "60 ms", target = 0.95, traffic = { model = "poisson", rate = "12 Mbit/s" } }
slices.tenant = { users = 4, deadline = "20 ms", traffic = { model = "poisson", rate = "5 Mbit/s" } }
"""


@pytest.fixture
def saved(clean_slate):
    def save(text):
        Path("cell.toml").write_text(text)
        return "cell.toml"

    return save


def prbs_used(saved, policy, a="", b="", b_traffic=GREEDY, **options):
    cell = saved(f"{PERFECT}[slices.a]\n{GREEDY}{a}\n[slices.b]\n{b_traffic}{b}")
    (entry,) = bandwise.compare(cell, [policy], episodes=1, steps=2, **options).entries
    return [round(50 * entry.means[f"block_use.{name}"], 1) for name in "ab"]


def random_cell(seed):
    """Two to four slices, each loaded to between a tenth of its floor and a little over it. The first floods."""
    generator = np.random.default_rng(seed)
    pick, prbs, pattern = generator.choice, int(generator.choice([24, 51, 106])), generator.choice(["D", "D", "DDDSU"])
    slices = {}
    for number, floor in enumerate(generator.dirichlet([2] * generator.integers(2, 5)) * pick([1, 0.7])):
        rate = max(floor * prbs * pattern.count("D") / len(pattern) * generator.uniform(0.1, 1.1), 0.05)
        slices[f"s{number}"] = {
            "users": int(generator.integers(1, 13)),
            "deadline": f"{pick([2, 3, 5, 10, 20, 50, 150])} ms",
            "min_share": floor,
            "scheduler": pick(["earliest-deadline", "earliest-deadline", "proportional-fair", "round-robin"]),
            "priority": pick([1, 1, 5]),
            "traffic": {
                "model": pick(["poisson", "periodic"]),
                "rate": f"{rate:.3f} Mbit/s",
                "size": f"{pick([100, 1500, 8000])} B",
            },
            "flood": 1 if number else pick([3, 10, 100]),
        }
    return {
        "step": "250 ms",
        "cell": {"blocks": prbs, "pattern": pattern},
        "slices": slices,
        "evaluation": {"steps": 4},
    }


@pytest.mark.parametrize("seed", range(60))
def test_under_guaranteed_no_slice_loses_more_than_behind_its_wall(seed):
    cells = [
        SlicingScenario.model_validate(random_cell(seed) | {"inter_slice": rule}) for rule in ("lending", "isolated")
    ]
    others, floors = (
        list(cells[0].slices)[1:],
        ",".join(map("{}={}".format, cells[0].slices, cells[0].shares.least, strict=True)),
    )
    losses = []
    for cell, name, argument in zip(cells, ("guaranteed", "static"), ("", floors), strict=True):
        method = PROBLEM.methods[name]
        played = method.play(cell, method.fit(cell, Fitting(0, 0, argument)), episodes(seed, "test", 3))
        lost, offered = np.sum([[each.tallies[f"loss.{name}"] for name in others] for each in played], axis=0).T
        losses.append(lost / np.maximum(offered, 1))
    # In overload, the limit on grants makes losses depend on the order in which UEs are served.
    assert (losses[0] <= np.where(losses[1] < 0.1, losses[1] + 0.002, 1.1 * losses[1])).all()


FLOORS = {"plant": 0.3, "phones": 0.3, "tenant": 0.1}


@pytest.mark.parametrize(
    ("rule", "floors"),
    [
        pytest.param("lending", {}, marks=pytest.mark.slow),
        pytest.param("isolated", FLOORS, marks=pytest.mark.slow),
        ("lending", FLOORS),
        pytest.param("isolated", {}, marks=pytest.mark.slow),
    ],
)
def test_every_default_policy_keeps_the_guarantees_and_the_pool_does_not(saved, rule, floors):
    keys = {"inter_slice": rule, "training.steps": 600}
    keys |= {f"slices.{name}.min_share": share for name, share in floors.items()}
    found = bandwise.run(saved(TENANTS), ["demand-model", "slot-scorer"], overrides=keys)
    assert found.failing == ["pooled"]
    assert {each.flooder for each in found.harms["demand-model"]} == {"plant", "phones", "tenant"}
    assert rule in found.verdict.sentence
    names = [f"{found.folder}:{each.name}" for each in found.entries if each.role in ("rule", "learner")]
    flooded = bandwise.compare("cell.toml", names, flood="tenant=100", overrides=keys)
    assert flooded.failing == []
    for entry in flooded.entries:
        assert entry.means["loss.tenant"] > 0.5
        granted = entry.samples[0].timeline["granted"]
        assert (granted >= [int(51 * floors.get(name, 0)) for name in ("plant", "phones", "tenant")]).all()
        assert granted[:, 2].max() < 26


def test_a_policy_that_breaks_a_guarantee_ranks_below_one_that_keeps_it(saved):
    """The first hands the cell to the flood, which the overall throughput rewards."""
    cell = saved(TENANTS)
    found = bandwise.compare(cell, ["static:plant=1,phones=1,tenant=49", "guaranteed"], flood=["tenant=30"], out="out")
    assert found.failing == bandwise.open_run("out").failing == ["static:plant=1,phones=1,tenant=49"]
    assert found.verdict.sentence.count("Only guaranteed keeps the guarantees") == 1
    assert list(found.slices()["guaranteed"]) == ["plant", "phones"]
    assert found["guaranteed"].means["sla_miss"] < 0.5 < found["guaranteed"].means["sla_miss.tenant"]


@pytest.mark.parametrize(
    ("lost", "broken", "kept"),
    [([10, 11, 9], False, True), ([10, 900, 10], False, False), ([500, 510, 490], True, False)],
)
def test_a_large_harm_that_is_not_clear_is_neither_kept_nor_broken(lost, broken, kept):
    def entry(packets):
        return Namespace(samples=[Namespace(tallies={"loss.a": np.column_stack([packets, [1000.0] * 3])})])

    wall = entry([10, 11, 9])
    (harm,) = harms_under(Namespace(judged=["a"], stated=["a"]), wall, wall, {"b": entry(lost)})
    assert (harm.broken, harm.kept) == (broken, kept)


def test_too_many_ues_for_the_grants_is_named_as_the_cause(saved):
    crowd = 'users = 300\ndeadline = "2 ms"\ntraffic = { model = "poisson", rate = "2 Mbit/s", size = "20 B" }'
    cell = saved(f"[cell]\ngrants_per_slot = 4\n[slices.a]\n{crowd}")
    assert "4 grants a slot" in bandwise.compare(cell, "equal", episodes=3, steps=1).verdict.sentence


def test_a_flood_multiplies_one_slices_test_traffic_alone(saved, command):
    cell = saved(TENANTS)
    calm, flooded = (bandwise.compare(cell, "static", flood=each, episodes=4)["static"] for each in ([], ["tenant"]))
    offered = [
        [each.samples[0].tallies[f"loss.{name}"][:, 1].sum() for name in ("plant", "tenant")]
        for each in (flooded, calm)
    ]
    assert np.divide(*offered) == pytest.approx([1, 10], rel=0.05)
    np.testing.assert_equal(calm.models[0].arrays, flooded.models[0].arrays)
    assert 'Did you mean "tenant"?' in command("compare", cell, "--flood", "tenat")[2]


@pytest.mark.parametrize(
    ("policy", "a", "b", "expected"),
    [
        ("static:a=10,b=20", "", "", [20, 30]),
        ("static:a=10,b=20", "priority = 2", "", [30, 20]),
        ("static:a=10,b=20", "priority = 2", "scheduling_priority = 3", [10, 40]),
        ("static:a=10-14,b=20", "", "", [14, 36]),
        ("equal", "min_share = 0.8", "", [40, 10]),
        ("guaranteed", "min_share = 0.2", "min_share = 0.4\nscheduling_priority = 2", [10, 40]),
        ("guaranteed", "min_share = 0", "min_share = 0\nscheduling_priority = 2\nmax_share = 0.7", [15, 35]),
        ("max-cqi", "min_share = 0.3", "min_share = 0.7", [15, 35]),
        ("round-robin", "min_share = 0.9", "min_share = 0.1", [45, 5]),
        ("nvs:a=10,b=30", "", "", [12.5, 37.5]),
    ],
)
def test_two_greedy_slices_share_the_cell_as_their_contracts_say(saved, policy, a, b, expected):
    assert prbs_used(saved, policy, a, b) == pytest.approx(expected, abs=0.6 if policy.startswith("nvs") else 0)


def test_idle_prbs_are_lent_unless_there_are_walls(saved):
    idle = GREEDY.replace("300 Mbit/s", "1 bit/s")
    assert prbs_used(saved, "equal", b_traffic=idle) == [50, 0]
    for policy in ("equal", "max-cqi"):
        assert prbs_used(saved, policy, b_traffic=idle, overrides={"inter_slice": "isolated"}) == [25, 0]


def test_best_effort_gets_only_what_is_left_and_has_no_deadline(saved):
    files = 'users = 2\nbest_effort = true\ntraffic = { model = "ftp", rate = "200 Mbit/s", size = "2 MB" }\n'
    assert prbs_used(saved, "guaranteed", "min_share = 0", b_traffic=files) == [50, 0]
    assert prbs_used(saved, "guaranteed", "min_share = 0\nmax_share = 0.4", b_traffic=files) == [20, 30]
    found = bandwise.compare("cell.toml", "guaranteed", episodes=2, steps=20)
    assert (found["guaranteed"].means["loss.b"], list(found.slices()["guaranteed"])) == (0, ["a"])


@pytest.mark.parametrize(("share", "violations"), [(0.9, 0), (1.1, 1)])
def test_best_effort_is_judged_by_each_ues_throughput(saved, share, violations):
    each_bps = 2000 * transport_block_table(126, 1)[27, 50] / 4
    cell = saved(
        f'{PERFECT}[slices.a]\nusers = 4\ntraffic.model = "full-buffer"\nmin_rate = "{share * each_bps} bit/s"'
    )
    assert bandwise.compare(cell, "equal", episodes=2, steps=2)["equal"].means["sla_miss.a"] == violations


@pytest.mark.parametrize(("deadline", "pattern"), [("50 ms", "D"), ("2 ms", "D"), ("100 ms", "DDDSU")])
def test_the_floor_of_a_guaranteed_rate_carries_it_in_about_95_of_100_drops(cell_with, deadline, pattern):
    traffic = {"model": "periodic", "rate": "12 Mbit/s", "size": "300 B"}
    promise = {"users": 6, "deadline": deadline, "guaranteed_rate": "12 Mbit/s", "traffic": traffic}
    cell = cell_with(promise, cell={"pattern": pattern}, evaluation={"steps": 4})
    floor, carried = int(cell.shares.least[0]), {}
    for prbs in (floor, int(0.7 * floor)):
        unbound = cell_with(promise | {"guaranteed_rate": None}, cell={"pattern": pattern}, evaluation={"steps": 4})
        method = PROBLEM.methods["static"]
        played = method.play(unbound, method.fit(unbound, Fitting(0, 0, f"a={prbs}")), episodes(0, "test", 100))
        carried[prbs] = np.mean([np.divide(*each.tallies["throughput_bps"]) > 0.97 * 12e6 for each in played])
    assert carried[floor] >= 0.9 > carried[int(0.7 * floor)]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"slices.plant.min_share": 0.7, "slices.phones.min_share": 0.4}, "add up to 1.1"),
        ({"slices.plant.min_share": 0.5, "slices.plant.max_share": 0.4}, "above max_share"),
        ({"slices.plant.guaranteed_rate": "500 Mbit/s"}, "do not fit in 51 PRBs"),
        ({"slices.plant.guaranteed_rate": "10 Mbit/s", "slices.plant.max_share": 0.1}, "more than its max_share"),
        ({"slices.plant.guaranteed_rate": "1 Mbit/s", "slices.plant.min_share": 0.1}, "Keep one"),
        ({"slices.plant.min_share": 1, "inter_slice": "isolated"}, "no PRB behind its wall"),
    ],
)
def test_contracts_that_cannot_be_kept_are_refused(saved, keys, words):
    with pytest.raises(InputError, match=words):
        bandwise.load_scenario(saved(TENANTS), keys)


def test_no_stored_model_agent_or_own_policy_goes_under_a_floor(saved):
    old = bandwise.run(saved(TENANTS), overrides={"training.steps": 60}, episodes=2, steps=1)
    floor = {"slices.tenant.min_share": 0.6}
    names = [f"{old.folder}:{each.name}" for each in old.entries if each.role in ("rule", "learner")]
    for entry in bandwise.compare("cell.toml", names, overrides=floor, episodes=2).entries:
        assert entry.samples[0].timeline["granted"][:, 2].min() >= 30
    with pytest.raises(InputError, match="tenant must get 30"):
        bandwise.compare("cell.toml", lambda observation, mask: [20, 20, 11], overrides=floor)
    env = gymnasium.make("bandwise/Slicing-v0", scenario="cell.toml", overrides=floor)
    env.reset(seed=0)
    env.step([1, 1, -1])
    assert env.unwrapped.metrics()["quota.tenant"] == 30


def test_a_policy_and_an_agent_can_set_caps_apart_from_floors(saved):
    caps = {"control.caps": True}
    assert prbs_used(saved, lambda observation, mask: [5, 5, 8, 30], overrides=caps) == [8, 30]
    with pytest.raises(InputError, match="cap of a"):
        prbs_used(saved, lambda observation, mask: [5, 5, 4, 30], overrides=caps)
    env = gymnasium.make(
        "bandwise/Slicing-v0", scenario="cell.toml", overrides=caps | {"slices.b.traffic.rate": "1 bit/s"}
    )
    for action, used in (([0, 0, -1, 1], 25), ([0, 0, 1, 1], 50)):
        env.reset(seed=0)
        env.step(action)
        assert env.unwrapped.metrics()["block_use.a"] == used / 50


@pytest.mark.slow
def test_a_learner_that_cannot_beat_the_fixed_minimums_says_so_and_still_suits_any_width(saved):
    found = bandwise.run(saved(TENANTS), ["demand-model"], overrides={"traffic_scale": 0.1}, episodes=2, steps=2)
    assert "demand-model did not beat static on tuning traffic, so it acts as static." in found.notes
    wider = bandwise.compare("cell.toml", found.folder, overrides={"cell.blocks": 102}, episodes=1).entries[0]
    assert wider.means["quota.plant"] == 2 * found["static"].means["quota.plant"]
