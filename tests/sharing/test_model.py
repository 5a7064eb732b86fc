"""The simulator against queueing theory, reference figures and a plain twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bandwise.compiled.draws import fork
from bandwise.core.episodes import Episode, episodes
from bandwise.problems.sharing.baselines import rules
from bandwise.problems.sharing.baselines.running import run_rule
from bandwise.problems.sharing.engine.building import new_state
from bandwise.problems.sharing.engine.channel import fading_start, log2
from bandwise.problems.sharing.problem import PROBLEM

EPISODE = Episode(0, "test", 0)


@pytest.mark.parametrize(
    ("policy", "scheduler", "expected_s"),
    [
        ("fixed", "oldest-first", 0.12 * (1 + 0.48 / (2 * 0.52))),
        ("fixed", "round-robin", 0.12 / 0.52),
        ("pooled", "oldest-first", 0.04 * (1 + 0.48 / (2 * 0.52))),
    ],
)
def test_one_cell_obeys_the_queueing_formulas(lab, policy, scheduler, expected_s):
    # 9 MHz at 7.4 bit/s/Hz serves this file in 120 ms, so four a second are a load of 0.48.
    sizes = {f"operators__{name}__file_size": "7992000 bit" for name in "abc"}
    quiet = {"cells": 1, "deadline": "60 s", "radio__power": "80 dBm", "layout__speed": "0 km/h"}
    scenario = lab.scenario((4, 4, 4), 3000, scheduler=scheduler, protection=False, **sizes, **quiet)
    assert lab.mean(lab.play(scenario, policy), "delay_s") == pytest.approx(expected_s, rel=0.02)


@pytest.mark.parametrize(
    ("policy", "delay_ms"),
    {
        "fixed": 250,
        "proportional": 150,
        "grab": 151,
        "protected": 127,
        "lend": 109,
        "pooled": 104,
        "pairwise": 78,
        "coordinated": 76,
    }.items(),
)
def test_each_rule_is_within_a_tenth_of_its_reference_delay(lab, policy, delay_ms):
    assert lab.mean(lab.play(lab.scenario(steps=60), policy, 8), "delay_s") == pytest.approx(delay_ms / 1e3, rel=0.1)


@pytest.mark.parametrize(("wrap", "expected_db"), [(False, (-2.4, 3.6, 12.9)), (True, (-3.2, 2.0, 11.1))])
def test_the_layout_has_its_reference_spread_of_sinr_with_all_cells_on(lab, wrap, expected_db):
    scenario = lab.scenario(steps=1, layout__wrap_around=wrap)
    gains = np.concatenate([new_state(scenario, episode, 1, False).gains for episode in episodes(0, "test", 60)])
    sinr = gains.max(axis=1) / (1 + gains.sum(axis=1, dtype=float) - gains.max(axis=1))
    assert np.percentile(10 * np.log10(sinr), [5, 50, 95]) == pytest.approx(expected_db, abs=0.3)


@given(st.floats(2.0**-30, 2.0**60, width=32))
def test_the_fast_logarithm_agrees_with_the_library(value):
    assert log2(np.float32(value)) == pytest.approx(np.log2(value), rel=3e-7, abs=3e-7)


def fading(state, ue, site, slot):
    start = fading_start(fork(state.run[0]["fading_key"], slot // 38 * len(state.ues) + ue), site)
    return state.rayleigh[start : start + 30].astype(float)


def test_fading_is_exponential_and_independent_between_coherence_intervals(lab):
    state = new_state(lab.scenario(), EPISODE, 1, False)
    draws = np.array([fading(state, 3, 2, 38 * interval) for interval in range(300)])
    assert stats.kstest(draws.ravel(), "expon").statistic < 0.02
    assert abs(np.corrcoef(draws[1:].ravel(), draws[:-1].ravel())[0, 1]) < 0.03


def plain_grab(state, efficiency):
    """Every slot in turn, in floating point. Returns each file's end and bits left, and the ledger."""
    arrival, left = state.arrivals["slot"][:-1], state.arrivals["bits"][:-1].astype(float)
    ue, operator = state.files["ue"][:-1], state.files["operator"][:-1]
    cell, end, ledger, faded = state.ues["cell"][ue], np.zeros(len(left), int), np.zeros((3, 3)), {}
    for slot in range(arrival.max() + 501):
        end[(end == 0) & (arrival + 500 == slot)] = slot
        heads = {(cell[file], operator[file]): file for file in np.flatnonzero((arrival <= slot) & (end == 0))[::-1]}
        sends = np.zeros((7, 3, 3))
        for site, sender in heads:
            sends[site, sender] = [band == sender or (site, band) not in heads for band in range(3)]
        ledger += 50 * sends.sum(axis=0)
        power = sends.sum(axis=1).repeat(10, axis=1)
        for (site, sender), file in heads.items():
            if (file, slot // 38) not in faded:
                draws = [fading(state, ue[file], other, slot) for other in range(7)]
                faded[file, slot // 38] = state.gains[ue[file], :, None] * np.array(draws)
            received = faded[file, slot // 38] * power
            sinr = received[site] / (1 + received.sum(axis=0) - received[site])
            clear = (sends[site, sender].repeat(10) == 1) & (power[site] == 1)
            left[file] = max(0, left[file] - 900 * efficiency(sinr[clear]).sum())
            end[file] = 0 if left[file] else slot + 1
    return end, left, ledger


@pytest.mark.parametrize(
    ("rate", "efficiency"),
    [
        ("capped", lambda sinr: np.minimum(np.log2(1 + sinr), 7.4)),
        ("shannon", lambda sinr: np.log2(1 + sinr)),
        ("attenuated", lambda sinr: np.minimum(0.6 * np.log2(1 + sinr), 4.4) * (sinr >= 0.1)),
    ],
)
def test_jumping_between_events_matches_a_plain_slot_loop(lab, rate, efficiency):
    scenario = lab.scenario((4, 4, 4), 1, radio__rate=rate)
    state = new_state(scenario, EPISODE, 1, False)
    end, left, ledger = plain_grab(state, efficiency)
    run_rule(scenario, state, rules.GRAB)
    assert left.any()
    assert not left.all()
    assert state.usage[..., -1].any()
    assert state.files["end_slot"][:-1].tolist() == end.tolist()
    assert state.files["left_bits"][:-1] == pytest.approx(left, abs=1000)  # rates are rounded to whole bits
    assert state.usage[..., :-1].sum(axis=0).tolist() == ledger.tolist()


@pytest.mark.parametrize("keys", [{}, {"layout__moving": True, "layout__speed": "300 km/h"}])
def test_bits_that_arrived_were_delivered_or_dropped_or_still_wait(lab, keys):
    simulator = PROBLEM.simulator(lab.scenario((3, 3, 3), 2, protection=False, **keys), 1)
    step, delivered = simulator.reset([EPISODE]), 0
    queues, files, arrivals = (getattr(simulator._states, name)[0] for name in ("queues", "files", "arrivals"))
    for _ in range(1500):
        busy = queues["length"] > 0
        waiting = files["left_bits"][queues["served"][busy]]
        step = simulator.step(np.tile(np.eye(3), (1, 7, 1)))
        delivered += np.minimum(waiting, queues["bits_per_slot"][busy]).sum()
    arrived = arrivals["slot"] <= simulator._states.run[0, 0]["now"]
    dropped, queued = (files["left_bits"][arrived & (ended == (files["end_slot"] > 0))].sum() for ended in (1, 0))
    assert not step.truncated[0]
    assert min(dropped, queued) > 0
    assert delivered + dropped + queued == arrivals["bits"][arrived].sum(dtype=np.int64)


@given(st.integers(0, 1000))
def test_an_added_interferer_never_raises_a_rate(lab, seed):
    simulator = PROBLEM.simulator(lab.scenario((40, 40, 40), 1, protection=False, owner_preempts=False), 1)
    simulator.reset([Episode(seed, "test", 0)])
    for _ in range(60):
        simulator.step(np.zeros((1, 21, 3)))
    generator, snapshot, rates = np.random.default_rng(seed), simulator.snapshot(), []
    fewer, more = generator.random((2, 1, 21, 3)) < 0.3
    fewer[0, :3], more[0, :3] = np.eye(3), False
    for switches in fewer, fewer | more:
        simulator.restore(snapshot)
        simulator.step(switches)
        rates.append(simulator._states.queues["bits_per_slot"][0, :3])
    assert (rates[1] <= rates[0]).all()
    assert rates[1].sum() < rates[0].sum()


def test_colliding_operators_deliver_nothing_and_keep_their_bits(lab):
    scenario = lab.scenario((300, 300, 0), 1, cells=1, protection=False, owner_preempts=False, deadline="2 s")
    (outcome,) = lab.step_through(scenario, lambda step: np.ones_like(step.mask))
    assert lab.mean([outcome], "collisions") > 0.98
    assert lab.mean([outcome], "drop") > 0.99


def test_neighbours_that_always_transmit_make_fixed_drop_most_files(lab):
    assert 0.55 < lab.mean(lab.play(lab.scenario(steps=30, radio__interference="always"), "fixed", 4), "drop") < 0.73


def test_serving_the_least_remaining_file_first_beats_the_other_schedulers_on_mixed_sizes(lab):
    keys = {"cells": 1, "deadline": "60 s", "protection": False, "operators__a__sizes": "exponential"}
    delays = {
        name: lab.mean(lab.play(lab.scenario((5, 0, 0), 300, scheduler=name, **keys), "fixed"), "delay_s")
        for name in ("least-remaining", "oldest-first", "round-robin")
    }
    assert delays["least-remaining"] < 0.8 * min(delays["oldest-first"], delays["round-robin"])


def test_a_band_four_times_as_wide_is_four_times_as_fast(lab):
    scenario = lab.scenario((0.05, 0.05, 0), 400, cells=1, operators__b__bandwidth="40 MHz", radio__group_size=7)
    outcomes = lab.play(scenario, "fixed")
    assert lab.mean(outcomes, "delay_s.a") == pytest.approx(8e6 / (9e6 * 7.4), rel=0.03)
    assert lab.mean(outcomes, "delay_s.b") == pytest.approx(8e6 / (36e6 * 7.4), rel=0.04)


def test_moving_ues_are_handed_over_with_their_files_to_the_strongest_site(lab):
    scenario = lab.scenario((2, 2, 2), 4, layout__moving=True, layout__speed="300 km/h", protection=False)
    simulator = PROBLEM.simulator(scenario, 1)
    step, cells_of_file = simulator.reset([EPISODE]), {}
    files, gains, arrivals = (getattr(simulator._states, name)[0] for name in ("files", "gains", "arrivals"))
    while not step.truncated[0]:
        waiting = np.flatnonzero((arrivals["slot"] <= simulator._states.run[0, 0]["now"]) & (files["end_slot"] == 0))
        assert (files["cell"][waiting] == gains[files["ue"][waiting]].argmax(axis=1)).all()
        for file in waiting:
            cells_of_file.setdefault(file, set()).add(files["cell"][file])
        step = simulator.step(np.tile(np.eye(3), (1, 7, 1)))
    assert sum(len(cells) > 1 for cells in cells_of_file.values()) > 10


def test_ues_that_barely_move_fare_as_those_that_stand_still(lab):
    still, moving = (lab.scenario(steps=10, layout__speed="0.01 km/h", layout__moving=flag) for flag in (False, True))
    assert lab.mean(lab.play(moving, "lend"), "delay_s") == pytest.approx(
        lab.mean(lab.play(still, "lend"), "delay_s"), rel=0.005
    )


def test_coordination_still_beats_pooling_when_too_many_cells_are_busy_to_try_every_subset(lab):
    scenario = lab.scenario(cells=19)
    pooled, coordinated = (lab.mean(lab.play(scenario, name), "delay_s") for name in ("pooled", "coordinated"))
    assert coordinated < 0.85 * pooled


def test_a_full_floor_makes_proportional_the_same_as_fixed(lab):
    scenario = lab.scenario(proportional__floor=1)
    assert lab.play(scenario, "proportional")[0].tallies == lab.play(scenario, "fixed")[0].tallies
