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
LOSSES_DB = np.arange(-12.0, 19.0, 3.0)
TODAY = "gnb"
SLA_EPISODES = 200
"""At each load."""
_EPISODES, _PLAIN_STEPS, _SURVEY_EPISODES = 48, 4, 96
_SURVEYED_LOAD, _FITTED_LOAD, _TRAINING_STEPS = 0.3, 0.7, 800
_HOPELESS = 0.9


class Curves(NamedTuple):
    """Each is [..., load]."""

    carried: Floats
    """Over the capacity."""
    prb_use: Floats
    throughput: Floats
    """A UE's, over the capacity."""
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
            rows = self._kept("usual", self._reference, Case(), for_sla=False)
        return _on_loads(rows, _capacity_bps(rows))

    def curves(self, radios: Sequence[Radio], case: Case, for_sla: bool) -> dict[Radio, Curves]:
        """For radios at `LOSSES_DB`. Loads are those of today's cell, whatever the case."""
        with progress("Simulating the fleet's radios", len(radios)) as advance:

            def curves_of(radio: Radio) -> Curves:
                name = f"{'sla' if for_sla else 'load'}-{radio.prbs}-prbs-{radio.loss_db:g}-db"
                today, own = (self._kept(f"{each.name}-{name}", radio, each, for_sla) for each in (Case(), case))
                advance(1)
                return _on_loads(own, _capacity_bps(today))

            return dict(zip(radios, side_by_side(curves_of, radios), strict=True))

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

    def _kept(self, name: str, radio: Radio, case: Case, for_sla: bool) -> Array:
        return self._folder.arrays(name, lambda: {"rows": self._simulated(radio, case, for_sla)})["rows"]

    def _simulated(self, radio: Radio, case: Case, for_sla: bool) -> Floats:
        """[(offered, then as `Curves` but in bit/s), load]."""

        def scenario_at(own: Radio, load: float) -> SlicingScenario:
            capacity_bps = self.survey.capacity_bps(own)
            scenario = self.template.at(own, self.survey.offered_bps(own, load * capacity_bps), capacity_bps)
            return self._short(
                scenario.model_copy(update={"slices": scenario.slices | dict(case.added)}),
                1 if for_sla else _PLAIN_STEPS,
            )

        model, rows = self._fitted(scenario_at(radio._replace(loss_db=0.0), _FITTED_LOAD), case.policy), list[Floats]()
        for number, load in enumerate(LOADS):
            # Violations hang on the UEs' places, so for those each load meets others. Past the edge a few will do.
            many = for_sla and not (rows and rows[-1][-1] > _HOPELESS and load > 0.5)
            tests = episodes(self._seed, "tune", SLA_EPISODES if many else _EPISODES, number * SLA_EPISODES * for_sla)
            sample = play_sample(METHODS[case.policy], scenario := scenario_at(radio, load), model, tests)
            rows.append(np.array([load * self.survey.capacity_bps(radio), *self._measured(scenario, sample)]))
        return np.transpose(rows)

    def _short(self, scenario: SlicingScenario, steps: int) -> SlicingScenario:
        return scenario.model_copy(update={"evaluation": scenario.evaluation.model_copy(update={"steps": steps})})

    def _fitted(self, scenario: SlicingScenario, policy: str) -> Model:
        training = scenario.training.model_copy(update={"steps": min(scenario.training.steps, _TRAINING_STEPS)})
        return computed(METHODS[policy].fit, scenario.model_copy(update={"training": training}), Fitting(self._seed))

    def _measured(self, scenario: SlicingScenario, sample: Sample) -> tuple[float, float, float, float]:
        """As a gNB counts: the downlink, and of its PRBs only those in which it can send."""
        own = [name for name, each in self.template.scenario.slices.items() if not each.uplink]
        use = sum(_mean(sample, f"block_use.{name}") for name, each in scenario.slices.items() if not each.uplink)
        return (
            sum(_mean(sample, f"throughput_bps.{name}") for name in own),
            use / blueprint_of(scenario).sending[0].mean(),
            _volume_over_time(sample, own),
            max(_mean(sample, name) for name in ("sla_miss", *(f"sla_miss.{name}" for name in scenario.slices))),
        )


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
    offered_bps, _, use = rows[:3]
    weights = np.exp(-(((use - 0.5) / 0.2) ** 2))
    return float(weights @ offered_bps / (weights @ use))


def _on_loads(rows: Floats, capacity_bps: float) -> Curves:
    loads, units = rows[0] / capacity_bps, (capacity_bps, 1, capacity_bps, 1)
    return Curves._make(np.interp(LOADS, loads, each / unit) for each, unit in zip(rows[1:], units, strict=True))
