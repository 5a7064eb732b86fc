"""One full-buffer network of 57 cells in bandwise and in Sionna SYS: its throughputs, and the time that it takes."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import bandwise
from bandwise.problems.loading import load_scenario
from benchmarks.network import simulated_second_s
from benchmarks.peers import peer_output
from benchmarks.timing import Figure

_DROPS, _UES = 6, 10
_CHANNELS_A_SECOND = 20  # one for every 100 slots
_RADIO = {"cell.angular_spread": True, "cell.high_loss_share": 0}
_STILL = {"cell.antenna_loss": "0 dB", "slices.all.speed": "0 km/h", "step": "1 s", "evaluation.steps": 2}


def _throughputs(name: str, cell_bps: float, edge_bps: float) -> Iterator[Figure]:
    yield Figure(name, cell_bps / 1e6, f"Mbit/s a cell; the 5% UE has {edge_bps / 1e3:.0f} kbit/s")


def _ours(name: str, keys: dict[str, object], out: Path) -> Iterator[Figure]:
    (entry,) = bandwise.compare("calibration-uma", "proportional-fair", overrides=_STILL | keys, out=out).entries
    return _throughputs(name, *(entry.estimates[each].mean for each in ("throughput_bps", "ue_throughput_p5_bps")))


def throughputs(_baseline_step_s: float) -> Iterator[Figure]:
    theirs = json.loads(peer_output("sionna_network.py", _DROPS))
    for name, ue_bps in theirs["ue_bps"].items():
        yield from _throughputs(f"Sionna SYS, {name}", _UES * np.mean(ue_bps), np.percentile(ue_bps, 5))
    with tempfile.TemporaryDirectory() as folder:
        gains = Path(folder, "gains.csv")
        header = ",".join(f"cell{number}" for number in range(1, 58))
        np.savetxt(gains, theirs["gains_db"], "%.2f", ",", header=header, comments="")
        yield from _ours("bandwise, on Sionna's mean gains", {"cell.gains.file": str(gains)}, Path(folder, "a"))
        yield from _ours("bandwise, on its own", _RADIO, Path(folder, "b"))


def measure(_baseline_step_s: float) -> Iterator[Figure]:
    """The time alone, for which one drop is enough."""
    theirs = json.loads(peer_output("sionna_network.py", 1))
    moving = _RADIO | {"step": "1 s", "evaluation.steps": 20, "slices.all.scheduler": "proportional-fair"}
    second_s = simulated_second_s(load_scenario("calibration-uma", moving))
    yield Figure("a second in bandwise", second_s * 1e3, "ms")
    yield Figure("against Sionna's slot loop alone", theirs["second_s"] / second_s, "times")
    for name, channels in (("one channel in 20 s", 1 / 20), ("a new channel every 100 slots", _CHANNELS_A_SECOND)):
        yield Figure(f"with {name}", (theirs["second_s"] + channels * theirs["drop_s"]) / second_s, "times")
