"""`gnb`: a simulated srsRAN cell to rehearse `control --connect` on."""

import contextlib
import itertools
import shlex
import time
from collections.abc import Mapping
from pathlib import Path

from bandwise.contract.upgrades import scenario_from_format_1
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.core.progress import note
from bandwise.deploy.folder import DESCRIPTION, read_description
from bandwise.deploy.ocudu.stand_in import StandIn
from bandwise.deploy.ratios import SRSRAN_CELL, TEST_PLMN, Cell, Quota
from bandwise.problems.loading import ScenarioSource, changed, load_scenario, stored_scenario
from bandwise.problems.overrides import Overrides
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.study.request import check_seed

_MOST_STEPS, _SPEEDS = 2_000_000, (0.01, 1000)
_AS_SRSRAN = {
    "quotas.target": "srsran",
    "quotas.rule": "target",
    "quotas.dedicated": 0.0,
    "quotas.max_move": 100,
    "control.observations": "standard",
    "control.reports": "websocket",
    "control.report_age": "0 s",
}


def gnb(
    scenario: ScenarioSource = "slicing-srsran",
    *,
    overrides: Overrides = (),
    port: int = 8001,
    steps: int = 600,
    speed: float = 1.0,
    seed: int = 0,
    rlc: bool = True,
    plmn: str = TEST_PLMN,
    snssai: Mapping[str, str] | None = None,
) -> dict[str, float]:
    """Serve a test episode of a scenario, or of an export's, on loopback. Returns its share of SLA violations.

    Time starts with the first subscriber, and runs at `speed` times real time. Until then no slice has a quota.
    """
    check_seed(seed)
    if not (1 <= steps <= _MOST_STEPS and _SPEEDS[0] <= speed <= _SPEEDS[1]):
        raise InputError(f"Give --steps from 1 to {_MOST_STEPS:,}, and --speed from {_SPEEDS[0]} to {_SPEEDS[1]}.")
    export = scenario if isinstance(scenario, str | Path) and Path(scenario, DESCRIPTION).is_file() else None
    own = as_srsran(load_scenario(_scenario_of(Path(export)) if export else scenario, overrides))
    cell, quotas = (
        Cell.named(list(own.slices), plmn, SRSRAN_CELL, snssai or {}),
        dict.fromkeys(own.slices, Quota(0, 0, 100)),
    )
    stand_in = StandIn(own, cell, quotas, Episode(seed, "test", 0), steps, rlc)
    with stand_in.listening(port) as address, contextlib.suppress(KeyboardInterrupt):
        ranges = itertools.pairwise(itertools.accumulate((each.users for each in own.slices.values()), initial=0))
        words = [f"--user={first}-{stop - 1}={name}" for name, (first, stop) in zip(own.slices, ranges, strict=True)]
        words += [f"--plmn={plmn}"] * (plmn != TEST_PLMN) + [f"--snssai={k}={v}" for k, v in (snssai or {}).items()]
        line = shlex.join(["bandwise", "control", str(export or "EXPORT"), "--connect", address, *words, "--apply"])
        note(f"Waiting for a controller, such as: {line}")
        stand_in.subscribed.wait()
        start_s = time.monotonic()
        for step in range(steps):
            stand_in.publish()
            period_s = own.step_s / speed
            if stand_in.quitting.wait(max(start_s + (step + 1) * period_s - time.monotonic(), period_s / 2)):
                break
            stand_in.advance()
    tallies = stand_in.outcome().tallies
    return {name: each.total / each.out_of for name, each in tallies.items() if "sla_miss" in name and each.out_of}


def _scenario_of(export: Path) -> ScenarioSource:
    description = read_description(export)
    if description["format"] == 1:
        scenario_from_format_1(description["scenario"])
    return stored_scenario(description["scenario"])


def as_srsran(scenario: object) -> SlicingScenario:
    """With srsRAN's rule and its JSON metrics."""
    if not isinstance(scenario, SlicingScenario) or scenario.cell_count > 1 or scenario.borrowing:
        raise InputError("The stand-in is one NR cell with slices. Start from `bandwise scenarios slicing-srsran`.")
    if any(each.uplink for each in scenario.slices.values()):
        raise InputError("The stand-in reports the downlink only. Leave the uplink slices out.")
    return changed(scenario, _AS_SRSRAN)
