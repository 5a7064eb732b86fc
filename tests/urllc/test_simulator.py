import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from bandwise.core.episodes import episodes
from bandwise.problems.loading import load_scenario
from bandwise.problems.urllc.engine.packets import packets_of
from bandwise.problems.urllc.problem import PROBLEM


def run(simulator, step, choose):
    """Each environment's total reward and elapsed steps."""
    rewards, elapsed = step.reward.copy(), step.elapsed_slots.copy()
    while not step.terminated.all():
        step = simulator.step(choose(step))
        rewards, elapsed = rewards + step.reward, elapsed + step.elapsed_slots
    return rewards, elapsed


def first_open(step):
    return step.mask.argmax(axis=1)


@given(
    load=st.floats(0.2, 4),
    deadline=st.sampled_from(["none", "0.3 ms"]),
    window=st.sampled_from([1, 4, "all"]),
    pools=st.sampled_from(["default", "tight"]),
    background=st.sampled_from([0, 0.5]),
    masked=st.booleans(),
    may_wait=st.booleans(),
    seed=st.integers(0, 999),
)
def test_no_pool_is_ever_overdrawn_and_no_packet_vanishes_whatever_the_actions(
    load, deadline, window, pools, background, masked, may_wait, seed
):
    overrides = {"load": load, "deadline": deadline, "window": window, "pools": pools, "background.share": background}
    decisions = {"masked": masked, "may_wait": may_wait}
    scenario = load_scenario("urllc", overrides | {"decisions": decisions, "evaluation.steps": 60})
    simulator, batch, generator = PROBLEM.simulator(scenario, 3), episodes(seed, "test", 3), np.random.default_rng(seed)
    capacity = [scenario.pools.unlicensed, scenario.pools.licensed, scenario.pools.power]

    def reckless(step):
        free = simulator.world.states["free"]
        assert ((free >= 0) & (free <= capacity)).all()
        assert (free + simulator.world.releases.sum(axis=1)[:, :3] == capacity).all()
        assert step.mask.any(axis=1).all()
        allowed = (step.mask * generator.random(step.mask.shape)).argmax(axis=1)
        return np.where(generator.random(3) < 0.5, allowed, generator.integers(-2, simulator.actions.count + 2, 3))

    run(simulator, simulator.reset(batch), reckless)
    for env, episode in enumerate(batch):
        packets, tallies = packets_of(scenario, episode), simulator.outcome(env).tallies
        assert tallies["loss"].out_of == len(packets)
        if deadline == "none":
            assert tallies["pool_use.power"].total == (packets["length"] * packets["power"]).sum()


@pytest.mark.parametrize("window", [5, "all"])
@pytest.mark.parametrize(("order", "rule"), [("length", "sff"), ("age", "greedy")])
def test_taking_the_first_open_slot_step_by_step_is_the_compiled_rule(play, window, order, rule):
    overrides = {"load": 1.28, "window": window, "decisions.order": order, "background.share": 0.2}
    scenario = load_scenario("urllc", overrides | {"evaluation.steps": 1500})
    simulator = PROBLEM.simulator(scenario, 4)
    run(simulator, simulator.reset(episodes(9, "train", 4)), first_open)
    run(simulator, simulator.reset(episodes(0, "test", 4)), first_open)
    for env, outcome in enumerate(play(scenario, rule, 4)):
        assert simulator.outcome(env).tallies == outcome.tallies
        assert np.array_equal(simulator.outcome(env).histograms["delay_s"], outcome.histograms["delay_s"])


@pytest.mark.parametrize("objective", ["slowdown", "delay", "loss"])
def test_rewards_add_up_to_the_objective(objective):
    overrides = {"objective": objective, "deadline": "0.5 ms" if objective == "loss" else "none"}
    scenario, batch = load_scenario("urllc-paper", overrides), episodes(0, "test", 1)
    simulator = PROBLEM.simulator(scenario, 1)
    (reward,), (elapsed,) = run(simulator, simulator.reset(batch), first_open)
    tallies, packets = simulator.outcome(0).tallies, packets_of(scenario, batch[0])
    expected = {
        "slowdown": len(packets) - tallies["slowdown"].total,
        "delay": packets["length"].sum() - tallies["delay_s"].total / scenario.step_s,
        "loss": len(packets) - tallies["loss"].total,
    }
    assert reward == pytest.approx(expected[objective])
    assert elapsed * 100 == tallies["pool_use.power"].out_of


def test_the_first_observation_shows_idle_pools_and_the_first_packet_and_bars_waiting():
    scenario, batch = load_scenario("urllc-paper", {"load": 0.1}), episodes(0, "test", 1)
    simulator, packet = PROBLEM.simulator(scenario, 1), packets_of(scenario, batch[0])[0]
    step = simulator.reset(batch)
    slot = [packet["length"] / 40, packet["width"] / 10, packet["power"] / 40, 0]
    assert step.observation[0] == pytest.approx([1] * 30 + slot + [0] * 37)
    assert step.mask[0].tolist() == [True, True] + [False] * 19
    assert len(simulator.features) == 71


def test_what_was_observed_before_leaves_no_trace_in_an_observation():
    scenario = load_scenario("urllc-paper")
    used, new = PROBLEM.simulator(scenario, 2), PROBLEM.simulator(scenario, 1)
    step = used.reset(episodes(0, "test", 2))
    for _ in range(30):
        step = used.step(first_open(step))
    untouched = step.observation[0].copy()
    step, expected = used.reset(episodes(5, "test", 1), [1]), new.reset(episodes(5, "test", 1))
    assert np.array_equal(step.observation[0], untouched)
    assert all(np.array_equal(one[1], other[0]) for one, other in zip(step, expected, strict=True))


def test_a_snapshot_replays_the_same_future_any_number_of_times():
    simulator = PROBLEM.simulator(load_scenario("urllc-paper"), 2)
    step = simulator.reset(episodes(0, "test", 2))
    for _ in range(20):
        step = simulator.step(first_open(step))
    snapshot, futures = simulator.snapshot(), []
    for _ in range(3):
        futures.append((run(simulator, step, first_open)[0].tolist(), simulator.outcome(1).tallies))
        simulator.restore(snapshot)
    assert futures[0] == futures[1] == futures[2]


def test_the_picture_has_a_panel_for_each_pool_that_exists_and_one_for_the_queue():
    for name, panels in (("urllc", 4), ("urllc-deeprm", 3)):
        scenario, figure = load_scenario(name), Figure()
        simulator = PROBLEM.simulator(scenario, 1)
        simulator.reset(episodes(0, "test", 1))
        PROBLEM.draw(figure, scenario, simulator.outcome(0).timeline)
        assert len(figure.axes) == panels
