"""Exact outcomes of each inter-slice rule, link and scheduler. After a change to the model, run this file."""

import itertools
import json
from pathlib import Path

import pytest

from bandwise.contract.method import Model
from bandwise.core.episodes import episodes
from bandwise.problems.slicing.problem import PROBLEM
from bandwise.problems.slicing.scenario import SlicingScenario

RECORDED = Path(__file__).with_name("recorded.json")
METRICS = ("loss", "throughput_bps", "delay_s", "block_use", "block_error")
WALLS = {"inter_slice": "isolated"}
RULES = {
    "isolated": (WALLS, "proportional"),
    "borrowing": ({"borrowing": True}, "equal"),
    "quotas": ({"quotas": {"dedicated": 0.3, "headroom": 25}}, "equal"),
    "pooled": ({}, "pooled"),
    "replayed": (WALLS, "clairvoyant"),
}
CELLS = {
    "nr": {"environment": "urban-macro", "site_distance": "900 m"},
    "tdd": {"pattern": "DDDSU", "layers": 2, "harq_tries": 2},
    "subbands": {"subbands": 7, "layers": 2},
    "paper": {"model": "paper", "bandwidth": "5 MHz", "rate_gain": 0.33},
}
SCHEDULERS = ("round-robin", "proportional-fair", "earliest-deadline")
CASES = list(map("/".join, itertools.product(RULES, CELLS, SCHEDULERS)))


def outcome_of(case):
    rule, cell, scheduler = case.split("/")
    settings, policy = RULES[rule]
    slices = {
        "a": {"users": 70, "deadline": "30 ms", "traffic": {"model": "poisson", "rate": "22 Mbit/s"}, "coverage": 0.9},
        "b": {"users": 6, "deadline": "2 ms", "traffic": {"model": "poisson", "rate": "5 Mbit/s", "size": "200 B"}},
        "c": {"users": 4, "deadline": "10 ms", "traffic": {"model": "periodic", "rate": "9 Mbit/s", "size": "4 kB"}},
    }
    slices = {name: each | {"scheduler": scheduler, "speed": "30 km/h"} for name, each in slices.items()}
    table = {"step": "100 ms", "cell": CELLS[cell], "slices": slices, "evaluation": {"steps": 6}} | settings
    played = PROBLEM.methods[policy].play(SlicingScenario.model_validate(table), Model(), episodes(3, "test", 2))
    return [
        float(sum(each.tallies[f"{metric}.{name}"].total for each in played)) for name in slices for metric in METRICS
    ]


@pytest.mark.parametrize("case", CASES)
def test_the_outcome_is_the_recorded_one(case):
    assert outcome_of(case) == pytest.approx(json.loads(RECORDED.read_text())[case], rel=1e-9)


if __name__ == "__main__":
    lines = (f"{json.dumps(case)}: {json.dumps(outcome_of(case))}" for case in CASES)
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
