"""The radio against 3GPP's calibrations. `python -m benchmarks calibration:picture` draws the manual's figure."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bandwise.phy.pathloss import to_db
from bandwise.problems.loading import load_scenario
from bandwise.ran.interference import attach
from benchmarks.timing import Figure

PERCENTS = (5, 50, 95)
# These calibrations count noise over all 10 MHz, so the PRBs' 9.36 MHz get that share of the power.
_RP = {"cell.carrier": "4 GHz", "cell.bandwidth": "10 MHz", "cell.subcarrier_spacing": "15 kHz"}
_RP_MACRO = {
    "environment": "urban-macro",
    "power": "45.71 dBm",
    "noise_figure": "7 dB",
    "least_distance": "10 m",
    "antenna_rows": 8,
    "row_spacing": 0.8,
    "tilt": "99 deg",
    "indoor_share": 0.2,
    "high_loss_share": 0,
    "floors": False,
}


class Case(NamedTuple):
    """A scenario, and the 5, 50 and 95% points of the companies' results, in dB."""

    source: str
    keys: dict[str, object]
    sinr_db: tuple[float, float, float]
    gain_db: tuple[float, float, float]
    sir_db: tuple[float, float, float] | None = None


CASES = {
    "TR 38.901 UMa": Case("calibration-uma", {}, (-9.5, 5.8, 24.7), (-150.4, -120.3, -86.0), (-1.0, 8.6, 25.6)),
    "TR 38.901 UMi": Case("calibration-umi", {}, (-7.0, 5.5, 23.9), (-142.3, -112.2, -74.8), (-1.7, 7.3, 24.9)),
    "RP-180524 urban macro": Case(
        "slicing",
        _RP | {f"cell.{key}": value for key, value in _RP_MACRO.items()},
        (-2.3, 5.4, 22.6),
        (-127.3, -103.5, -77.7),
    ),
    "RP-180524 dense urban": Case(
        "slicing", _RP | {"cell.power": "40.71 dBm"}, (2.3, 15.0, 32.3), (-116.6, -93.3, -72.5)
    ),
}


def drawn_db(case: Case, ues: int) -> dict[str, np.ndarray]:
    """Each UE's SINR, gain and SIR with all cells at full load, named as in `Case`."""
    scenario, generator = load_scenario(case.source, case.keys | {"cells": 1}), np.random.default_rng(0)
    heard = attach(scenario.layout.served_by(np.zeros(ues, np.int64), generator), np.zeros(1))
    sinr_db, sir_db = (heard.heard(np.ones(1), 1.0, noise).sinr_db for noise in (scenario.cell.noise_share, 0.0))
    # What the two presets call a loss only stands for the guard bands.
    guards_db = 0.0 if scenario.cell.angular_spread else scenario.cell.usual.antenna_loss_db
    return {"sinr_db": sinr_db, "gain_db": to_db(heard.signal) + guards_db, "sir_db": sir_db}


def measure(_baseline_step_s: float) -> Iterator[Figure]:
    for name, case in CASES.items():
        for key, values_db in drawn_db(case, 100_000).items():
            if reference := getattr(case, key):
                ours = np.percentile(values_db, PERCENTS)
                yield Figure(f"{name}, {key} {ours.round(1)}", np.abs(ours - reference).max(), "dB off at most")


def picture(_baseline_step_s: float) -> Iterator[Figure]:
    import matplotlib.figure

    from bandwise.contract.palette import series_colour

    figure = matplotlib.figure.Figure(figsize=(8, 3.6), layout="constrained")
    panels, shares = figure.subplots(1, 2, sharey=True), np.linspace(0.2, 99.8, 250)
    for number, (name, case) in enumerate(CASES.items()):
        drawn = drawn_db(case, 100_000)
        for axes, key in zip(panels, ("sinr_db", "gain_db"), strict=True):
            axes.plot(np.percentile(drawn[key], shares), shares, color=series_colour(number), label=name)
            axes.plot(getattr(case, key), PERCENTS, "o", color=series_colour(number), markeredgecolor="black")
            axes.grid(True, alpha=0.3)
    panels[0].set(xlabel="SINR at full load (dB)", ylabel="UEs below (%)", xlim=(-15, 40), ylim=(0, 100))
    panels[1].set(xlabel="Coupling gain (dB)", xlim=(-160, -60))
    panels[0].plot([], "o", color="white", markeredgecolor="black", label="3GPP's results")
    panels[0].legend(frameon=False, fontsize="small", loc="lower right")
    figure.savefig(path := Path(__file__).parents[1] / "docs" / "calibration.png", dpi=110)
    yield Figure(path.name, path.stat().st_size / 1e3, "kB")
