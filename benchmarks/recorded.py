"""Cases that were recorded on OCUDU's own scheduler, played on ours.

`python -m benchmarks.recorded FILE` prints each case's PRB percentages as JSON, and any misses on stderr.
"""

import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import bandwise
from bandwise.core.episodes import Episode
from bandwise.phy.link import CQI_SINR_DB, MCS_THRESHOLD_DB
from bandwise.phy.nr import CQI_EFFICIENCY, CQI_EFFICIENCY_64QAM, MCS_EFFICIENCY
from bandwise.problems.slicing.engine.building import blueprint_of
from bandwise.problems.slicing.engine.network import RunningNetwork
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.ran.counters import COUNTS
from benchmarks.places import SHARED
from benchmarks.timing import Figure

STEP_SLOTS, STEPS = 2000, 200
MOST_POINTS, MOST_RATE_ERROR, MOST_DELAY_ERROR, DELAY_SLOTS = 2.0, 0.05, 0.15, 0.5
UPLINK_SINRS_DB, UPLINK_MCSS = (1.8, 6.1, 12.4, 17.4, 21.7), (0, 4, 10, 20, 27)  # points on srsRAN's own curve
CLEAR_DB = 80.0

Case = Mapping[str, Any]


class Result(NamedTuple):
    prb_percent: float
    mbit_s: float
    delay_slots: float


def _traffic(own: Case, slot_s: float) -> dict[str, object]:
    if (load := own["load"]) == "saturated":
        return {"model": "full-buffer"}
    load = {"model": "poisson", "packet_bytes": 1000, "mbit_s": 1e-6} if load == "idle" else load
    rate_bps = load.get("mbit_s", 0) * 1e6 or own["ues"] * 8 * load["packet_bytes"] / (load["period_slots"] * slot_s)
    return {"model": load["model"], "rate": f"{rate_bps} bit/s", "size": f"{load['packet_bytes']} B"}


def _scenario(inputs: Case) -> SlicingScenario:
    cell, slot_s = inputs["cell"], 15e-3 / inputs["cell"]["subcarrier_spacing_khz"]
    slices = {
        f"s{number}": {
            "users": own["ues"],
            "best_effort": True,
            "direction": inputs["direction"],
            "scheduling_priority": own["priority"],
            "traffic": _traffic(own, slot_s),
        }
        for number, own in enumerate(inputs["slices"])
    }
    radio = {
        "blocks": cell["prbs"],
        "subcarrier_spacing": f"{cell['subcarrier_spacing_khz']} kHz",
        "pattern": cell["pattern"],
        "layers": cell["layers"],
        "mimo": "fixed",
        "short_block_loss": "0 dB",
        "special_symbols": cell.get("special_slot", {}).get("downlink_symbols", 8),
        "elements": cell["data_elements_per_prb"],
        "uplink": {"elements": cell["data_elements_per_prb"], "request_period_slots": cell.get("sr_period_slots", 40)},
    }
    keys = {"step": f"{STEP_SLOTS * slot_s} s", "slices": slices, "cell": radio, "quotas": {"target": "srsran"}}
    return bandwise.load_scenario("slicing", keys)


def _mcs(inputs: Case, own: Case) -> int:
    if inputs["direction"] == "uplink":
        return int(np.interp(inputs["cell"]["uplink_sinr_db"], UPLINK_SINRS_DB, UPLINK_MCSS))
    table = CQI_EFFICIENCY_64QAM if inputs["cell"]["mcs_table"].startswith("64") else CQI_EFFICIENCY
    return int(np.abs(MCS_EFFICIENCY - table[own["cqi"] - 1]).argmin())


def play(inputs: Case) -> list[Result]:
    """As in the recordings, each link has a fixed MCS and no errors."""
    scenario, slices = _scenario(inputs), inputs["slices"]
    blueprint, ssb = blueprint_of(scenario)._replace(quota_prbs=None), inputs["cell"].get("ssb")
    (running,) = RunningNetwork(blueprint, Episode(0, "test", 0), STEPS + 1).cells
    cell, margins_db = running.cell, [CQI_SINR_DB[-1] - MCS_THRESHOLD_DB[_mcs(inputs, own)] - 0.1 for own in slices]
    for field, value in {"sinr_db": CLEAR_DB, "bursts": 0, "olla_db": 0, "bler_odds": 0, "powered_prbs": 1e4}.items():
        cell.ues[field] = value
    cell.ues["margin_db"], cell.gnb["cces"] = np.take(margins_db, cell.ues["slice"]), inputs["cell"]["control_cces"]
    cell.slices["dedicated_prbs"] = scenario.share_prbs[[own["dedicated_percent"] for own in slices]]
    cell.ues["granted_slot"] = cell.slices["granted_slot"] = -STEP_SLOTS
    if ssb:
        cell.gnb["ssb_slots"], cell.gnb["ssb_prbs"] = ssb["period_slots"], ssb["prbs"]
    together = [isinstance(own["load"], dict) and own["load"].get("phase") == "same" for own in slices]
    running.sources["due_slots"][:, np.take(together, cell.ues["slice"])] = 0.5
    quotas, counts = np.array([own[key] for key in ("min_percent", "max_percent") for own in slices]), []
    for _ in range(STEPS + 1):
        running.simulate(quotas)
        running.close_step()
        counts.append(running.counts.reshape(-1, len(slices), len(COUNTS)).sum(axis=0))
    total = dict(zip(COUNTS, np.sum(counts[1:], axis=0).T, strict=True))
    slots = STEPS * STEP_SLOTS * blueprint.sending[int(inputs["direction"] == "uplink")].mean()
    columns = (
        100 * total["used_prbs"] / (slots * scenario.cell.total_prbs),
        total["received_bits"] / (STEPS * scenario.step_s * 1e6),
        total["delay_slots"] / np.maximum(total["delivered"], 1),
    )
    return list(map(Result._make, np.transpose(columns).tolist()))


def errors(case: Case, results: list[Result]) -> np.ndarray:
    """[slice, (points of PRB share, rate, delay)], each as a share of what is allowed."""
    return np.abs(
        [
            [
                (own.prb_percent - real["prb_percent"]) / MOST_POINTS,
                (own.mbit_s - real["mbit_s"]) / max(MOST_RATE_ERROR * real["mbit_s"], 1e-3),
                (own.delay_slots - slots) / max(MOST_DELAY_ERROR * slots, DELAY_SLOTS),
            ]
            for own, real in zip(results, case["outputs"]["slices"], strict=True)
            for slots in [real.get("delay_slots", {}).get("mean", own.delay_slots)]
        ]
    )


def measure(_baseline_step_s: float) -> Iterator[Figure]:
    cases = json.loads((SHARED / "recordings" / "ocudu.json").read_text())["cases"]
    points, rate, delay = np.concatenate([errors(each, play(each["inputs"])) for each in cases]).max(axis=0)
    yield Figure(f"{len(cases)} cases: the worst PRB share", points * MOST_POINTS, "points", at_most=MOST_POINTS)
    yield Figure("the worst rate", 100 * rate * MOST_RATE_ERROR, "%", at_most=100 * MOST_RATE_ERROR)
    yield Figure("the worst mean delay", delay, "of 15% or half a slot", at_most=1)


def main(path: Path) -> None:
    shares = {}
    for case in json.loads(path.read_text())["cases"]:
        results = play(case["inputs"])
        shares[case["id"]] = [round(each.prb_percent, 2) for each in results]
        if "outputs" in case and errors(case, results).max() > 1:
            print(f"{case['id']} misses: {results}", file=sys.stderr)
    print(json.dumps(shares))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else SHARED / "recordings" / "ocudu.json")
