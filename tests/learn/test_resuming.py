"""A training that is killed part way goes on from its last checkpoint, and ends with the very same model."""

from pathlib import Path

import numpy as np
import pytest

import bandwise
from bandwise.contract.method import Fitting
from bandwise.core import checkpoints
from bandwise.core.checkpoints import Checkpoint, checkpoints_in
from bandwise.core.executor import using_jobs
from bandwise.problems.catalog import find_problem

CELL = {"step": "20 ms", "training.steps": 160}
CASES = {
    "scorer": ("urllc", {"training.updates": 12}),
    "multipath": ("urllc", {"training.updates": 12, "window": 4}),
    "neighbour-aware": ("sharing", {"training.steps": 2, "training.rounds": 5, "traffic_scale": 2}),
    "dueling-dqn": ("slicing-paper", {"step": "5 ms", "training.steps": 1600}),
    "q-table": ("slicing-paper", {"step": "5 ms", "training.steps": 1600}),
    "demand-model": ("slicing-isolated", CELL),
    "tuned-scheduler": ("slicing", CELL | {"training.steps": 600, "cell.subbands": 1}),
}


class KilledError(Exception):
    pass


@pytest.fixture
def keeps(monkeypatch, clean_slate):
    """Every chance to keep the state is taken and noted. The run dies when the list reaches `dies_at`."""

    class Noted(list):
        dies_at = 0

    noted, keep = Noted(), Checkpoint.keep

    def noting(self, *state):
        keep(self, *state)
        noted.append(None)
        if len(noted) == noted.dies_at:
            raise KilledError

    monkeypatch.setattr(checkpoints, "PERIOD_S", 0)
    monkeypatch.setattr(Checkpoint, "keep", noting)
    return noted


@pytest.mark.parametrize("learner", CASES)
def test_a_killed_training_does_only_the_rest_and_ends_alike(learner, keeps):
    scenario = bandwise.load_scenario(*CASES[learner])

    def fit(folder):
        keeps.clear()
        with checkpoints_in(Path(folder)), using_jobs(1):
            return find_problem(scenario.problem).methods[learner].fit(scenario, Fitting(0))

    whole, rounds = fit("whole"), len(keeps)
    keeps.dies_at = done = rounds - 1
    with pytest.raises(KilledError):
        fit("killed")
    keeps.dies_at = 0
    resumed = fit("killed")
    assert done > 2
    assert len(keeps) == 2
    for part in ("arrays", "curve"):
        np.testing.assert_equal(dict(getattr(resumed, part)), dict(getattr(whole, part)))


def test_a_run_resumes_inside_its_model_and_leaves_no_state_behind(keeps):
    def run(out):
        keeps.clear()
        sizes = {"training.updates": 9, "training.seeds": 1, "training.search_rounds": 1}
        return bandwise.run("urllc", overrides=sizes, episodes=2, steps=200, jobs=1, out=out).to_json()["policies"]

    whole, keeps.dies_at = run("whole"), 7
    with pytest.raises(KilledError):
        run("killed")
    assert run("killed") == whole
    assert len(keeps) == 3
    assert not Path("killed/training").exists()


def test_a_damaged_checkpoint_is_passed_over(keeps):
    with checkpoints_in(Path()):
        Checkpoint("any").keep(np.arange(50.0), 7)
        assert Checkpoint("any").resumed(None, 0)[1] == 7
        assert Checkpoint("other").resumed(None, 0)[1] == 0
        (file,) = Path("training").iterdir()
        file.write_bytes(file.read_bytes().replace(np.float64(20).tobytes(), np.float64(21).tobytes()))
        assert Checkpoint("any").resumed(None, 0)[1] == 0
