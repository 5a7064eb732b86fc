"""Pre-emption against reserved PRBs, the factory's plan, and uplink power beside Sionna's."""

import json
import tempfile
import time
from collections.abc import Iterator

import numpy as np

import bandwise
from bandwise.problems.slicing.radios import NrCell
from benchmarks.peers import peer_output
from benchmarks.timing import Figure

_URGENT = {"users": 20, "deadline": "1 ms", "target": 0.9999}
_BURSTS = {"traffic": {"model": "poisson", "rate": "2 Mbit/s", "size": "100 B"}}
_FULL = {"users": 10, "traffic": {"model": "full-buffer"}}
_WAYS = {"10 PRBs reserved": (False, 10), "20 PRBs reserved": (False, 20), "pre-emption": (True, 106)}


def preemption(_baseline_step_s: float) -> Iterator[Figure]:
    """The factory's cell, as 40 MHz of FDD downlink."""
    for name, (preempts, prbs) in _WAYS.items():
        cell = {"environment": "factory-sparse-high", "bandwidth": "40 MHz", "neighbour_load": 0, "ue_antennas": 4}
        cell |= {"processing": "0.25 ms", "preemption": preempts, "mini_slot_symbols": 2}
        slices = {"urgent": _URGENT | _BURSTS | {"mini_slots": True}, "data": _FULL}
        with tempfile.TemporaryDirectory() as folder:
            keys, policy = {"cell": cell, "slices": slices}, f"static:urgent={prbs},data=0"
            (entry,) = bandwise.compare("slicing", policy, overrides=keys, episodes=50, steps=4, out=folder).entries
        yield Figure(f"{name}: mean delay", 1e3 * entry.means["delay_s.urgent"], "ms")
        yield Figure("loss", 100 * entry.means["loss.urgent"], "%")
        yield Figure("PRBs used for it", 100 * entry.means["block_use.urgent"], "%")
        yield Figure("eMBB", entry.means["throughput_bps.data"] / 1e6, "Mbit/s")


def plan(_baseline_step_s: float) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        start, found = time.perf_counter(), bandwise.plan("factory", out=folder)
        yield Figure(found.answer, time.perf_counter() - start, "s", at_most=150)


def power(_baseline_step_s: float) -> Iterator[Figure]:
    """At 15 kHz, since Sionna leaves the standard's 2^mu out."""
    control, gains = NrCell(subcarrier_spacing="15 kHz").power_control, 10 ** (-np.arange(60, 160) / 10)
    for prbs in (1, 20, 100):
        theirs = json.loads(peer_output("peer_jobs.py", "uplink_power", prbs))
        yield Figure(f"{prbs} PRBs", np.abs(control.power_dbm(gains, prbs) - theirs).max(), "dB off", at_most=0.01)


measure = plan
