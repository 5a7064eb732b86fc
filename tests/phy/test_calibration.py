"""The radio against the companies' results in TR 38.901 and RP-180524."""

import numpy as np
import pytest

import bandwise
from benchmarks.calibration import CASES, PERCENTS, drawn_db


@pytest.mark.parametrize("name", CASES)
def test_sinr_sir_and_gain_are_those_of_3gpp(name):
    case, drawn = (
        CASES[name],
        {key: np.percentile(each, PERCENTS) for key, each in drawn_db(CASES[name], 60_000).items()},
    )
    assert drawn["sinr_db"] == pytest.approx(case.sinr_db, abs=1.5 if "dense" in name else 1)
    assert drawn["gain_db"] == pytest.approx(case.gain_db, abs=1.5 if case.sir_db else 2.5)
    if case.sir_db:
        assert drawn["sir_db"] == pytest.approx(case.sir_db, abs=1)
        assert drawn_db(case, 5000)["sir_db"].max() < 27.1  # a site's other two sectors are at most 30 dB down


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("TR 38.901 UMa", {}),
        ("TR 38.901 UMi", {"cells": 21, "evaluation.episodes": 60}),
        ("TR 38.901 UMi", {"cells": 1, "slices.all.users": 300}),
        ("TR 38.901 UMi", {"cells": 4, "slices.all.users": 80}),
    ],
)
def test_a_comparison_reports_that_sinr_however_many_cells_are_simulated(clean_slate, name, keys):
    found = bandwise.compare(CASES[name].source, "round-robin", overrides=keys | {"step": "10 ms"})["round-robin"]
    assert [found.means[f"sinr_p{each}_db"] for each in PERCENTS] == pytest.approx(CASES[name].sinr_db, abs=1)
