"""`fleet` against a real export, and against `plan` on cells that the whole simulator played."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import bandwise
from bandwise.contract.method import Fitting
from bandwise.core.episodes import episodes
from bandwise.core.executor import using_jobs
from bandwise.core.workers import in_threads
from bandwise.problems.loading import changed
from bandwise.problems.slicing.problem import PROBLEM
from bandwise.problems.slicing.scenario import SlicingScenario
from benchmarks.places import SHARED
from benchmarks.timing import Figure

CELLS, HOURS, EPISODES_AN_HOUR = 20, 168, 4
SLICES = ("embb", "urllc", "video")


def real(_baseline_step_s: float) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        found = bandwise.fleet(SHARED / "data" / "lte_counters.csv", out=folder)
    for counter, tests in found.checks.items():
        for test, errors in tests.items():
            for predictor, error in errors.items():
                limit = (
                    {"at_most": 5 if counter == "prb_use" else 25} if (test, predictor) == ("held_out", "model") else {}
                )
                yield Figure(
                    f"{counter}, {test}, {predictor}", 100 * error, "points" if counter == "prb_use" else "%", **limit
                )


def simulated_cell(folder: Path, seed: int) -> tuple[SlicingScenario, pl.DataFrame]:
    """The slices of `slicing` with a radio and a week of load of their own, and the counters that they give."""
    generator, hours = np.random.default_rng(seed), np.arange(HOURS)
    mhz = int(generator.choice([10, 20, 30, 40]))
    cell = {"cell.bandwidth": f"{mhz} MHz", "cell.neighbour_load": generator.uniform(0.2, 0.7)}
    cell |= {
        "cell.site_distance": f"{generator.uniform(150, 260):.0f} m",
        "cell.indoor_share": generator.uniform(0.5, 0.9),
    }
    shape = (1 + generator.uniform(0.4, 0.85) * np.sin(np.pi * hours / 12)) * generator.lognormal(0, 0.12, HOURS)
    loads, times = (
        shape * generator.uniform(0.3, 0.9) * mhz / 20,
        np.datetime64("2026-03-02T00", "us") + hours * np.timedelta64(1, "h"),
    )
    pl.DataFrame({"time": times, "load": loads}).write_csv(file := folder / f"load{seed}.csv")
    cell |= {"training.steps": 1500}
    steady = bandwise.load_scenario("slicing", cell | {"evaluation.steps": 1})
    steady = steady.model_copy(
        update={"slices": {name: each.model_copy(update={"profile": None}) for name, each in steady.slices.items()}}
    )
    gnb = PROBLEM.methods["gnb"]
    model = gnb.fit(PROBLEM.scale_traffic(steady, float(loads.max())), Fitting(seed))

    def counters(hour: int) -> list[float]:
        tests = episodes(seed, "train", EPISODES_AN_HOUR, hour * EPISODES_AN_HOUR)
        played = gnb.play(PROBLEM.scale_traffic(steady, float(loads[hour])), model, tests)
        metrics = ("throughput_bps", "block_use", "ue_throughput_bps")
        return [np.divide(*np.sum([each.tallies[name] for each in played], axis=0)) for name in metrics]

    rate_bps, use, throughput_bps = np.transpose(in_threads(counters, hours.tolist()))
    rows = {
        "time": times,
        "cell": f"cell{seed}",
        "bandwidth": mhz,
        "volume (GB)": rate_bps * 450e-9,
        "PRB use": use,
        "UE throughput (Mbps)": throughput_bps / 1e6,
    }
    profile = {"file": str(file), "time": "time", "value": "load", "mean": 1.0}
    return changed(steady, {f"slices.{name}.profile": profile for name in SLICES}), pl.DataFrame(rows)


def known(_baseline_step_s: float, first_seed: int = 100, cells: int = CELLS) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder, planned, rows = Path(name), {}, []
        for seed in range(first_seed, first_seed + cells):
            with using_jobs(None):
                scenario, own = simulated_cell(folder, seed)
            plan = bandwise.plan(
                scenario, ["gnb"], find="traffic", episodes=900, steps=1, seed=seed, out=folder / f"plan{seed}"
            )
            planned[f"cell{seed}"] = np.nan_to_num(plan.policies["gnb"]["traffic_scale"])
            rows.append(own)
        pl.concat(rows).write_csv(folder / "export.csv")
        for label, bandwidth in (("stated widths", "bandwidth"), ("fitted widths", "none")):
            table = bandwise.fleet(
                folder / "export.csv", scenario="slicing", bandwidth=bandwidth, out=folder / bandwidth
            ).table()
            truth, least, most = np.transpose([planned[each] for each in table["cell"]])
            mean, low, high = table.select("headroom", "headroom_low", "headroom_high").to_numpy().T
            sharp = (0.9 * truth <= least) & (most <= 1.1 * truth) & (truth > 0)
            errors = np.abs(mean / truth - 1)
            yield Figure(f"{label}: within 10% of plan", 100 * np.mean(errors <= 0.1), "% of cells", at_least=90)
            yield Figure(
                f"{label}: of the {sharp.sum()} that plan itself knows within 10%",
                100 * np.mean(errors[sharp] <= 0.1),
                "%",
            )
            yield Figure(f"{label}: the median error", 100 * np.median(errors), "%")
            yield Figure(
                f"{label}: the interval covers it",
                100 * np.mean((low <= truth) & (truth <= high)),
                "% of cells",
                at_least=90,
            )
            yield Figure(
                f"{label}: the median interval", np.median(high / np.maximum(low, 1e-9)), "times, from end to end"
            )


def measure(baseline_step_s: float) -> Iterator[Figure]:
    yield from real(baseline_step_s)
    yield from known(baseline_step_s)
