"""The capacity model that all cells share: what the simulator gives for a few radios, at each of a few loads.

A load is traffic over capacity, and a cell's capacity is twice the traffic that takes half its PRBs. On that scale the
curves of different radios nearly agree, so a cell's own counters matter far more than which radio stands for it.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bandwise.contract.method import Fitting, Model
from bandwise.core.arrays import Array, Floats
from bandwise.core.episodes import episodes
from bandwise.core.progress import progress
from bandwise.core.workers import computed, side_by_side
from bandwise.evaluate.folder import Folder
from bandwise.evaluate.samples import Distribution, Sample, play_sample
from bandwise.phy.link import sinr_of_cqi_db
from bandwise.problems.slicing.engine.building import blueprint_of
from bandwise.problems.slicing.methods import METHODS
from bandwise.problems.slicing.reports import CQI
from bandwise.problems.slicing.scenario import Slice, SlicingScenario
from bandwise.problems.slicing.simulator import LiveEpisode
from bandwise.study.fleet.radios import Radio, Template

LOADS = np.array([0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.15, 1.35, 1.7, 2.5])
LOSSES_DB = np.array([-12.0, -6.0, -3.0, 0.0, 3.0, 6.0, 12.0, 18.0])
TODAY = "gnb"
SLA_EPISODES = 200
"""At each load."""
_EPISODES, _PLAIN_STEPS, _SURVEY_EPISODES = 48, 4, 96
_SURVEYED_LOAD, _FITTED_LOAD, _TRAINING_STEPS = 0.3, 0.7, 800
_BRIEF_EPISODES, _BRIEF_STEPS = 24, 2
_HOPELESS, _SHIELDED = 0.8, 0.01
_NEVER_MET, _LIGHT_LOADS = 0.25, 3


class Curves(NamedTuple):
    """Each is [..., load]."""

    carried: Floats
    """Over the capacity."""
    prb_use: Floats
    throughput: Floats
    """A UE's, over the capacity."""


class Outlook(NamedTuple):
    """A radio in some `Case`. Each is [..., load]."""

    prb_use: Floats
    throughput_gain: Floats
    violations: Floats


class Survey(NamedTuple):
    """At each of `LOSSES_DB`."""

    prb_bps: Floats
    """The capacity of a PRB."""
    reported_db: Floats
    """The SINR that the mean CQI stands for."""
    covered: Floats
    """The share of UEs that can be served."""

    def capacity_bps(self, radio: Radio) -> float:
        """About a radio's."""
        return radio.prbs * float(np.exp(np.interp(radio.loss_db, LOSSES_DB, np.log(self.prb_bps))))

    def offered_bps(self, radio: Radio, rate_bps: float) -> float:
        """Counters see only the UEs that are served. The simulator offers the others as much."""
        return rate_bps / float(np.interp(radio.loss_db, LOSSES_DB, self.covered))


class Case(NamedTuple):
    """How the cells are run."""

    name: str = "today"
    """For its checkpoints. Never a user's text."""
    policy: str = TODAY
    added: Mapping[str, Slice] = {}
    """Slices whose traffic does not grow with the cell's."""


class CapacityModel:
    """It simulates what it is asked for, and keeps that in a folder."""

    def __init__(self, template: Template, seed: int, folder: Folder) -> None:
        self.template, self._seed, self._folder = template, seed, folder.part("model")
        self._reference = Radio(template.cell.total_prbs, 0.0)

    @functools.cached_property
    def survey(self) -> Survey:
        """Of the template's own width."""
        return Survey(
            **self._folder.arrays(
                "survey", lambda: Survey(*np.transpose(side_by_side(self._surveyed, list(LOSSES_DB))))._asdict()
            )
        )

    @functools.cached_property
    def usual(self) -> Curves:
        """The curves that every cell is fitted to. All loads meet the same UEs, which keeps them smooth."""
        with progress("Simulating a usual cell", 1):
            rows = self._kept("usual", self._reference, Case(), _EPISODES, _PLAIN_STEPS)
        return Curves(*_on_loads(rows, _capacity_bps(rows))[:3])

    def outlooks(self, radios: Sequence[Radio], case: Case, for_sla: bool) -> list[Outlook]:
        """For radios at `LOSSES_DB`. Loads are those of today's cell, whatever the case."""
        usual, size = self.usual, (SLA_EPISODES, 1) if for_sla else (_BRIEF_EPISODES, _BRIEF_STEPS)

        def outlook_of(radio: Radio) -> Outlook:
            name = f"{'sla' if for_sla else 'load'}-{radio.prbs}-prbs-{radio.loss_db:g}-db"
            cases = (case if case.policy == TODAY else Case(), case)
            today, own = (self._kept(f"{each.name}-{name}", radio, each, *size) for each in cases)
            before, after = (_on_loads(each, _capacity_bps(today)) for each in (today, own))
            advance(1)
            # Both meet the same UEs, so their ratios are smooth. To the others, an added slice is so much more load.
            use = np.minimum(usual.prb_use * after[1] / np.maximum(before[1], 1e-9) + after[3], 1)
            crowding = (
                np.interp(np.minimum(usual.prb_use + after[3], 1), usual.prb_use, usual.throughput) / usual.throughput
            )
            return Outlook(use, (crowding if case.added else 1) * after[2] / np.maximum(before[2], 1e-9), after[4])

        with progress("Simulating the fleet's radios", len(radios)) as advance:
            return side_by_side(outlook_of, radios)

    def _surveyed(self, loss_db: float) -> tuple[float, float, float]:
        radio, cell = self._reference._replace(loss_db=loss_db), self.template.cell
        # Far too little traffic for any radio to fill its PRBs.
        guess_bps = radio.prbs * cell.block_hz * 2 ** (1 - max(loss_db, 0) / 10)
        scenario = self._short(self.template.at(radio, _SURVEYED_LOAD * guess_bps, guess_bps), 1)
        model = self._fitted(self.template.at(self._reference, cell.spectrum_hz, 2 * cell.spectrum_hz), TODAY)
        sample = play_sample(METHODS[TODAY], scenario, model, episodes(self._seed, "tune", _SURVEY_EPISODES))
        carried_bps, use = self._measured(scenario, sample)[:2]
        downlink = [not each.uplink for each in scenario.slices.values()]
        reports = computed(
            lambda: [
                LiveEpisode(blueprint_of(scenario), each, 1).latest[0, downlink, CQI]
                for each in episodes(self._seed, "tune", _EPISODES)
            ]
        )
        return (
            carried_bps / (use * radio.prbs),
            float(sinr_of_cqi_db(np.mean(reports), "256QAM")),
            1 - _mean(sample, "out_of_coverage"),
        )

    def _kept(self, name: str, radio: Radio, case: Case, count: int, steps: int) -> Array:
        return self._folder.arrays(name, lambda: {"rows": self._simulated(radio, case, count, steps)})["rows"]

    def _simulated(self, radio: Radio, case: Case, count: int, steps: int) -> Floats:
        """[(the offered rate, then `_measured`), load], from `count` episodes at each."""

        def scenario_at(own: Radio, load: float) -> SlicingScenario:
            capacity_bps = self.survey.capacity_bps(own)
            scenario = self.template.at(own, self.survey.offered_bps(own, load * capacity_bps), capacity_bps)
            return self._short(
                scenario.model_copy(update={"slices": scenario.slices | dict(case.added)}),
                steps,
            )

        def played(each_load: int) -> Floats:
            rows: list[list[float]] = []
            for number, load in enumerate(LOADS):
                # Violations hang on the UEs' places, so for those each load meets others.
                tests = episodes(self._seed, "tune", each_load, number * each_load * for_sla)
                sample = play_sample(METHODS[case.policy], scenario := scenario_at(radio, load), model, tests)
                rows.append([load * self.survey.capacity_bps(radio), *self._measured(scenario, sample)])
                violations = [each[-1] for each in rows]
                if for_sla and number >= _LIGHT_LOADS and (violations[-1] > _HOPELESS or min(violations) > _NEVER_MET):
                    break
            return np.transpose(rows)

        # The cell's own slices need the same shares on any radio. An added slice needs more on a weak one.
        fitted_on = radio if case.added else radio._replace(loss_db=0.0)
        model, for_sla = self._fitted(scenario_at(fitted_on, _FITTED_LOAD), case.policy), count == SLA_EPISODES
        # Beside best effort alone, a slice's quota often shields it at every load. A few episodes show that.
        if case.added and self.template.plain and (brief := played(_BRIEF_EPISODES))[-1].mean() < _SHIELDED:
            return brief
        return played(count)

    def _short(self, scenario: SlicingScenario, steps: int) -> SlicingScenario:
        return scenario.model_copy(update={"evaluation": scenario.evaluation.model_copy(update={"steps": steps})})

    def _fitted(self, scenario: SlicingScenario, policy: str) -> Model:
        training = scenario.training.model_copy(update={"steps": min(scenario.training.steps, _TRAINING_STEPS)})
        return computed(METHODS[policy].fit, scenario.model_copy(update={"training": training}), Fitting(self._seed))

    def _measured(self, scenario: SlicingScenario, sample: Sample) -> list[float]:
        """The cell's own slices' rate, PRB use and UE throughput; the added slices' PRB use; and the violations.

        As a gNB does, it counts the downlink, and of its PRBs only those in which it can send.
        """
        sending, downlink = (
            blueprint_of(scenario).sending[0].mean(),
            [name for name, each in scenario.slices.items() if not each.uplink],
        )
        own = [name for name in downlink if name in self.template.scenario.slices]
        return [
            sum(_mean(sample, f"throughput_bps.{name}") for name in own),
            sum(_mean(sample, f"block_use.{name}") for name in own) / sending,
            _volume_over_time(sample, own),
            sum(_mean(sample, f"block_use.{name}") for name in downlink if name not in own) / sending,
            max(_mean(sample, name) for name in ("sla_miss", *(f"sla_miss.{name}" for name in scenario.slices))),
        ]


def _volume_over_time(sample: Sample, slices: Sequence[str]) -> float:
    """UE throughput as TS 28.552 counts it. UEs are offered equal volumes, so that is their harmonic mean."""
    rates_bps, counts = functools.reduce(
        Distribution.merged, (sample.distributions[f"ue_throughput_bps.{name}"] for name in slices)
    )
    ues = counts.sum(axis=0)[rates_bps > 0]
    return float(ues.sum() / (ues @ (1 / rates_bps[rates_bps > 0]) + 1e-300))


def _mean(sample: Sample, metric: str) -> float:
    total, out_of = sample.tallies[metric].sum(axis=0)
    return float(total / out_of) if out_of else 0.0


def _capacity_bps(rows: Floats) -> float:
    """From all the loads that take about half the PRBs, of which each alone is noisier."""
    offered_bps, _, use, _, added_use, _ = rows
    weights = np.exp(-(((use + added_use - 0.5) / 0.2) ** 2))
    return float(weights @ offered_bps / (weights @ use))


def _on_loads(rows: Floats, capacity_bps: float) -> list[Floats]:
    """`_measured`, with rates over the capacity. Beyond the last load that was played, every step violates the SLA."""
    loads, (rate_bps, use, throughput_bps, added_use, violations) = rows[0] / capacity_bps, rows[1:]
    curves = [
        np.interp(LOADS, loads, each)
        for each in (rate_bps / capacity_bps, use, throughput_bps / capacity_bps, added_use)
    ]
    return [*curves, np.interp(LOADS, loads, violations, right=1.0)]
