"""Seeded random slicing scenarios: each is refused in plain words, or gives figures that can be true.

`RANDOM_SCENARIOS=400` plays more of them, and `NUMBA_BOUNDSCHECK=0` plays them as users get the code.
"""

import math
import os
import random

import pytest

import bandwise
from bandwise import InputError
from bandwise.contract.method import Fitting
from bandwise.core.episodes import episodes
from bandwise.envs import Env
from bandwise.evaluate.display import metric_of
from bandwise.problems.slicing.problem import PROBLEM
from bandwise.problems.slicing.scenario import SlicingScenario

pytestmark = pytest.mark.usefixtures("clean_slate")

COUNT = int(os.environ.get("RANDOM_SCENARIOS", "7"))
LEARNERS = ("slot-scorer", "demand-model", "slot-scorer", "dueling-dqn", "demand-model")
TOP = {
    "inter_slice": ["isolated"],
    "traffic_scale": [0.01, 8],
    "objective": ["utility"],
    "quotas": [{"target": "srsran"}, {"target": "oai", "max_move": 3}, {"dedicated": 0.5, "headroom": 0}],
    "control": [
        {"observations": "standard", "report_age": "30 ms"},
        {"actuation_delay": "20 ms", "smoothing": 0.5},
        {"caps": True},
        {"reports": "websocket"},
    ],
}
NETWORK = {
    "cells": [2, 3, 7],
    "hot_spots": [{"mall": {"east": "40 m", "north": "10 m", "radius": "15 m", "share": 0.9}}],
    "attachment_offsets": [{1: "25 dB"}, {2: "-30 dB"}],
}
CELL = {
    "environment": ["urban-macro", "urban-micro", "rural-macro", "factory-sparse-high", "factory-dense-low"],
    "blocks": [3, 11, 24, 273],
    "subcarrier_spacing": ["15 kHz", "60 kHz"],
    "sectors": [1],
    "wrap_around": [False],
    "indoor_share": [0.0, 1.0],
    "power": ["0 dBm"],
    "neighbour_load": [0.0, 1.0],
    "bursty_neighbours": [False],
    "layers": [2, 4],
    "ue_antennas": [1, 4],
    "mimo": ["fixed"],
    "diversity": [1, 8],
    "subbands": [1, 2, 13],
    "subband_cqi": [False],
    "special_symbols": [0, 3, 13],
    "cqi_period_slots": [1, 77],
    "harq_slots": [1, 32],
    "harq_feedback": ["any-slot"],
    "harq_tries": [1, 16],
    "grants_per_slot": [1, 3, 500],
    "average_slots": [2],
    "preemption": [False],
    "processing": ["0.3 ms"],
    "uplink": [{"request_period_slots": 1, "first_grant": "3 B"}, {"alpha": 1.0, "p0": "-120 dBm", "antennas": 1}],
}
SLICE = {
    "target": [0.5, 0.999, 1.0],
    "coverage": [0.8],
    "min_rate": ["1 Mbit/s"],
    "scheduler": ["round-robin", "proportional-fair", "max-cqi", "m-lwdf", "exp-pf"],
    "scheduling_priority": [0, 7],
    "min_share": [0.0, 0.3],
    "max_share": [0.4],
    "traffic_scale": [0.001, 5],
    "speed": ["0 km/h", "300 km/h"],
    "block_error_target": [0.5, 0.001],
    "profile": [{"shape": "office"}],
}
UPLINK = {"grant": ["configured"], "repetitions": [2, 16]}
TRAFFIC = [
    {"model": "poisson", "rate": "3 Mbit/s", "size": "300 B"},
    {"model": "poisson", "rate": "1 kbit/s", "size": "20 B"},
    {"model": "periodic", "gap": "4 ms", "size": "3 kB", "jitter": "1 ms"},
    {"model": "ftp", "rate": "20 Mbit/s", "size": "100 kB"},
]


def random_scenario(draw):
    def some(options, chance=0.17):
        return {key: draw.choice(values) for key, values in options.items() if draw.random() < chance}

    both_ways, mini = draw.random() < 0.4, draw.random() < 0.25
    cell = some(CELL) | {"pattern": draw.choice(["DU", "DSUUU", "DDDSU", *["D"] * (1 if both_ways else 4)])}
    slices = {}
    for name in "abc"[: draw.randint(1, 3)]:
        own = some(SLICE) | {"users": draw.choice([1, 2, 9, 65]), "traffic": draw.choice(TRAFFIC)}
        if draw.random() < 0.2:
            own |= {"best_effort": True, "traffic": draw.choice([own["traffic"], {"model": "full-buffer"}])}
            own = {key: value for key, value in own.items() if key not in ("target", "coverage")}
        else:
            own |= {"deadline": draw.choice(["2 ms", "5 ms", "40 ms"]), "mini_slots": mini and draw.random() < 0.6}
        if both_ways and draw.random() < 0.7:
            keys = some(UPLINK, 0.3)
            own |= draw.choice([keys | {"direction": "uplink"}, {"uplink": keys}])
        slices[name] = own
    cell |= {"mini_slot_symbols": draw.choice([2, 4, 7])} if mini else {}
    network = {"cells": 3} | some(NETWORK, 0.5) if draw.random() < 0.3 else {}
    sizes = {"evaluation": {"episodes": 2, "steps": 3}, "training": {"steps": 12, "seeds": 1}}
    return some(TOP) | network | sizes | {"step": draw.choice(["10 ms", "35 ms"]), "cell": cell, "slices": slices}


def accepted(draw):
    """The next scenario whose keys go together."""
    while True:
        keys = random_scenario(draw)
        try:
            return SlicingScenario.model_validate(keys), keys
        except ValueError:
            continue


@pytest.mark.parametrize("seed", range(COUNT))
def test_a_random_scenario_gives_possible_figures(seed):
    scenario, keys = accepted(draw := random.Random(seed))
    print(keys)
    rules = sorted(name for name, method in PROBLEM.methods.items() if method.role == "rule")
    entries = list(bandwise.compare(scenario, "equal").entries)
    for name in draw.sample(rules, 2):
        try:
            entries += bandwise.compare(scenario, name).entries
        except InputError as refusal:
            print(name, refusal)
    for entry in entries:
        check(scenario, entry.means)


@pytest.mark.parametrize("seed", range(COUNT // 4))
def test_learners_and_environments_take_a_random_scenario(seed):
    scenario, keys = accepted(random.Random(f"learners {seed}"))
    print(keys, learner := LEARNERS[seed % len(LEARNERS)])
    try:
        env, method = Env(scenario), PROBLEM.methods[learner]
        env.action_space.seed(seed)
        for episode in range(2):
            assert env.reset(seed=episode)[0] in env.observation_space
            assert all(env.step(env.action_space.sample())[0] in env.observation_space for _ in range(3))
        check(scenario, env.metrics())
        (outcome,) = method.play(scenario, method.fit(scenario, Fitting(0)), episodes(0, "test", 1))
    except InputError as refusal:
        pytest.skip(str(refusal))
    check(scenario, {name: total / count for name, (total, count) in outcome.tallies.items() if count})


def check(scenario, means):
    for name, mean in means.items():
        if metric_of(PROBLEM.metrics, name).unit == "%":
            assert math.isnan(mean) or 0 <= mean <= 1 + 1e-9, name
    # 256QAM carries under 8 bits in a resource element, and a second has 14 symbols for each 15 kHz.
    peak_bps = 8 * 14 / 15 * scenario.cell.layers * scenario.cell.total_prbs * scenario.cell.block_hz
    assert 0 <= means["throughput_bps"] <= 2 * peak_bps
