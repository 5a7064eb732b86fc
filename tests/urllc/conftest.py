import pytest

from bandwise.contract.method import Fitting
from bandwise.core.episodes import episodes
from bandwise.problems.urllc.problem import PROBLEM


@pytest.fixture(scope="session")
def play():
    def play(scenario, name, count=None, model=None):
        method = PROBLEM.methods[name]
        model = model or method.fit(scenario, Fitting(0))
        batch = episodes(0, "test", count or scenario.evaluation.episodes)
        return [
            outcome for at in range(0, len(batch), 500) for outcome in method.play(scenario, model, batch[at:][:500])
        ]

    return play


@pytest.fixture(scope="session")
def mean():
    def mean(outcomes, metric):
        return sum(each.tallies[metric].total for each in outcomes) / sum(
            each.tallies[metric].out_of for each in outcomes
        )

    return mean
