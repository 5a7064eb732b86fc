import pytest

from bandwise.problems.slicing.scenario import SlicingScenario


@pytest.fixture(scope="session")
def cell_with():
    """Makes a scenario of short steps from changes to a plain slice, one set for each slice."""

    def make(*slices, **settings):
        plain = {"users": 5, "deadline": "20 ms", "traffic": {"model": "poisson", "rate": "4 Mbit/s", "size": "500 B"}}
        tables = {name: plain | changes for name, changes in zip("abcdefgh", slices, strict=False)}
        return SlicingScenario.model_validate({"step": "100 ms", "slices": tables} | settings)

    return make
