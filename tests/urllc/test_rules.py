from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bandwise.contract.method import Model
from bandwise.core.episodes import Episode, episodes
from bandwise.problems.loading import load_scenario
from bandwise.problems.urllc.baselines.rules import TUNED_TERMS
from bandwise.problems.urllc.engine.packets import packets_of
from bandwise.problems.urllc.problem import PROBLEM


def plain_twin(scenario, packets, rule):
    """Delays and drops, from lists and a calendar of every step."""
    capacity = [scenario.pools.unlicensed, scenario.pools.licensed, scenario.pools.power]
    deadline = round(scenario.deadline_s / scenario.step_s) if scenario.drops else np.inf
    coming = packets[["arrival", "length", "width", "power"]].tolist()
    free = np.tile(capacity, (scenario.evaluation.steps + sum(packet[1] for packet in coming) + 1, 1))
    queue, sent, dropped = [], [], 0

    def rank(option):
        (arrival, length, width, power), band = option
        room = free[now].tolist()
        alignment = Fraction(width * room[band], capacity[band] ** 2) + Fraction(power * room[2], capacity[2] ** 2)
        return {"sff": length, "greedy": 0, "least-slack": arrival - length, "tetris": -alignment}[rule]

    for now in range(len(free)):
        queue += [packet for packet in coming if packet[0] == now]
        on_time = [packet for packet in queue if now - packet[0] + packet[1] <= deadline]
        queue, dropped = on_time, dropped + len(queue) - len(on_time)
        while options := [
            (packet, band)
            for packet in queue[: scenario.window or None]
            for band in (0, 1)
            if (free[now : now + packet[1], [band, 2]] >= packet[2:]).all()
        ]:
            packet, band = min(options, key=rank)
            queue.remove(packet)
            free[now : now + packet[1], [band, 2]] -= packet[2:]
            sent.append((now - packet[0] + packet[1], packet[1]))
    return sent, dropped


@given(
    rule=st.sampled_from(["sff", "greedy", "least-slack", "tetris"]),
    load=st.floats(0.3, 2.5),
    deadline=st.sampled_from(["none", "0.25 ms", "1 ms"]),
    window=st.sampled_from([1, 3, 10, "all"]),
    pools=st.sampled_from(["default", "tight", {"unlicensed": 5, "licensed": 20, "power": 90}]),
    seed=st.integers(0, 999),
)
def test_each_rule_sends_every_packet_when_a_plain_twin_does(rule, load, deadline, window, pools, seed):
    overrides = {"load": load, "deadline": deadline, "window": window, "pools": pools, "evaluation.steps": 150}
    scenario, episode = load_scenario("urllc", overrides), Episode(seed, "test", 1)
    sent, dropped = plain_twin(scenario, packets_of(scenario, episode), rule)
    (outcome,) = PROBLEM.methods[rule].play(scenario, Model(), [episode])
    assert outcome.tallies["loss"] == (dropped, dropped + len(sent))
    assert outcome.tallies["slowdown"].total == pytest.approx(sum(delay / length for delay, length in sent))
    assert outcome.tallies["late"].total == dropped + sum(delay > 64 for delay, _ in sent)
    assert outcome.tallies["delay_s.long"].out_of == sum(length > 20 for _, length in sent)
    lost = [round(scenario.deadline_s / scenario.step_s) + 1] * dropped if dropped else []
    histogram, delays = outcome.histograms["delay_s"], np.sort([delay for delay, _ in sent] + lost)
    assert outcome.tallies["offered_delay_s"] == pytest.approx((delays.sum() * scenario.step_s, len(delays)))
    binned = np.repeat(histogram.values, histogram.counts) / scenario.step_s
    assert ((binned > delays - 1e-6) & (binned < np.where(delays < 512, delays + 1e-6, delays * 65 / 64))).all()


@pytest.mark.parametrize(("rule", "slowdown"), [("sff", 7.09), ("tetris", 13.47)])
def test_the_deeprm_preset_has_the_slowdown_of_the_public_deeprm_code(play, mean, rule, slowdown):
    assert mean(play(load_scenario("urllc-deeprm"), rule, 10_000), "slowdown") == pytest.approx(slowdown, rel=0.02)


def test_one_server_with_fixed_lengths_waits_as_the_m_d_1_queue_does(play, mean):
    packets = {"short": [10, 10], "short_share": 1, "width": [1, 1], "power": [1, 1]}
    overrides = {"pools": {"unlicensed": 0, "licensed": 1, "power": 1}, "packets": packets, "load": 0.6}
    scenario = load_scenario("urllc", overrides | {"deadline": "none", "evaluation.steps": 500_000})
    outcomes = play(scenario, "greedy", 8)
    # Pollaczek and Khinchine: the mean wait is load / (2 (1 - load)) service times.
    assert mean(outcomes, "slowdown") == pytest.approx(1 + 0.6 / (2 * 0.4), rel=0.01)
    assert mean(outcomes, "pool_use.licensed") == pytest.approx(0.6, rel=0.01)


def test_the_load_is_the_offered_share_of_the_scarcer_pool():
    packets = packets_of(load_scenario("urllc", {"evaluation.steps": 10**6}), Episode(0, "test", 0))
    assert (packets["length"] * packets["power"]).sum() / 100 / 10**6 == pytest.approx(0.86, rel=0.01)
    assert packets["length"].mean() == pytest.approx(14.8, rel=0.01)
    assert np.bincount(packets["arrival"]).var() == pytest.approx(0.86 / 3.7, rel=0.02)
    assert (packets["width"].min(), packets["width"].max()) == (2, 10)


def test_random_does_not_favour_short_packets_as_sff_does(play, mean):
    scenario = load_scenario("urllc-paper", {"packets.width": [6, 6], "packets.power": [25, 25]})
    random, greedy, sff = (mean(play(scenario, rule, 1000), "delay_s") for rule in ("random", "greedy", "sff"))
    # With equal demands, every order that is blind to length has the same mean delay.
    assert random == pytest.approx(greedy, rel=0.01)
    assert sff < 0.9 * random


def test_the_tuned_rule_with_no_other_term_is_shortest_first(play):
    scenario = load_scenario("urllc-paper")
    model = Model(settings=dict.fromkeys(TUNED_TERMS, 0.0) | {"eagerness": 99.0})
    assert [each.tallies for each in play(scenario, "tuned", 20, model)] == [
        each.tallies for each in play(scenario, "sff", 20)
    ]


@pytest.mark.slow
def test_the_search_finds_a_rule_that_beats_shortest_first(play, mean):
    scenario = load_scenario("urllc-paper")
    assert mean(play(scenario, "tuned", 500), "slowdown") < 0.97 * mean(play(scenario, "sff", 500), "slowdown")


def test_background_traffic_that_never_stops_is_the_same_as_having_no_unlicensed_band(play):
    common = {"evaluation.steps": 2000, "pools.power": 50}
    crowded = load_scenario("urllc", common | {"background.share": 1, "load": 0.5 * 7.4})
    alone = load_scenario("urllc", common | {"pools.unlicensed": 0, "load": 0.5 * 7.4})
    assert play(crowded, "greedy", 1)[0].tallies["loss"] == play(alone, "greedy", 1)[0].tallies["loss"]


def test_background_traffic_is_on_for_its_share_of_the_time():
    scenario = load_scenario("urllc", {"background.share": 0.3, "load": 1e-9, "evaluation.steps": 500})
    simulator = PROBLEM.simulator(scenario, 400)
    simulator.reset(episodes(0, "test", 400))
    present = np.array([simulator.outcome(env).timeline["background"] == 12 for env in range(400)])
    assert present.mean() == pytest.approx(0.3, abs=0.02)
    assert present.sum() / (present[:, 1:] < present[:, :-1]).sum() == pytest.approx(32, rel=0.1)


def test_packets_beyond_a_full_queue_are_counted_as_lost(play):
    scenario = load_scenario("urllc-paper", {"load": 100, "evaluation.steps": 6000})
    (outcome,) = play(scenario, "greedy", 1)
    assert outcome.tallies["loss"].out_of == len(packets_of(scenario, Episode(0, "test", 0)))
    assert outcome.tallies["loss"].total == outcome.tallies["overflow"].total > 0
    assert any("The queue holds 65,536" in note for note in PROBLEM.notes(scenario))
