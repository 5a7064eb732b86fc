"""Playing whole episodes: with a controller, without slices, or with knowledge of the future."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from bandwise.contract.method import Model
from bandwise.contract.outcome import Outcome, Tally
from bandwise.core.arrays import Floats, Ints
from bandwise.core.episodes import Episode
from bandwise.problems.slicing.control.demand import DemandController
from bandwise.problems.slicing.control.protection import floor_shares, unprotected
from bandwise.problems.slicing.control.rules import Controller
from bandwise.problems.slicing.controllers import within_limits
from bandwise.problems.slicing.engine.building import Blueprint, blueprint_of
from bandwise.problems.slicing.engine.running import RunningCell
from bandwise.problems.slicing.fitting.stamp import require_fit
from bandwise.problems.slicing.hindsight import Clairvoyant
from bandwise.problems.slicing.ledger import TIMELINE_STEPS
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.scoring import Scorer
from bandwise.problems.slicing.simulator import LiveEpisode, SlicingSimulator
from bandwise.ran.hook import Compiled, SchedulerFunction
from bandwise.ran.state import GUARANTEED, LENDING, NVS

_BATCH_BYTES = 64 * 2**20


def batches_that_fit(scenario: SlicingScenario, episodes: Sequence[Episode]) -> Iterator[Sequence[Episode]]:
    """The episodes in groups whose cells fit in memory together."""
    calendar_bytes = scenario.step_slots * (scenario.ue_count / 8 + 8 * len(scenario.slices))
    cell_bytes = (
        64 * scenario.packets_per_step + calendar_bytes + (500 + 400 * (scenario.cell_count > 1)) * scenario.ue_count
    )
    cell_bytes += 8 * scenario.evaluation.steps * len(scenario.slices)  # its load curves
    size = int(np.clip(_BATCH_BYTES // (scenario.cell_count * (cell_bytes + 8 * len(scenario.share_prbs) ** 2)), 1, 32))
    return (episodes[start : start + size] for start in range(0, len(episodes), size))


def play_controller(
    scenario: SlicingScenario,
    make_controller: Callable[[SlicingSimulator], Controller],
    episodes: Sequence[Episode],
    steps: int | None = None,
) -> list[Outcome]:
    """Let a controller run each episode. Busy hours are favoured, so each outcome counts by its weight."""
    outcomes = []
    for batch in batches_that_fit(scenario, episodes):
        simulator = SlicingSimulator(scenario, len(batch), steps, favour_busy=True)
        step, controller, forecasts = (
            simulator.reset(batch),
            make_controller(simulator),
            _Forecasts(len(batch), scenario.cell_count),
        )
        while not step.truncated.all():
            step = simulator.step(controller.decide(simulator.reports))
            if isinstance(inner := unprotected(controller), DemandController) and not scenario.lends:
                forecasts.add(inner, passed=simulator.scores[:, 3] == 0, lag=scenario.control.actuation_delay_s > 0)
        outcomes += [forecasts.added_to(simulator.outcome(env), env) for env in range(len(batch))]
    return outcomes


class _Forecasts:
    """What `demand-model` promised and when it handed over, beside what then happened."""

    def __init__(self, envs: int, cells: int) -> None:
        self._steps, self._cells = 0, cells
        self._sums = np.zeros((5, envs * cells))
        self._timeline: list[Floats] = []

    def add(self, controller: DemandController, passed: np.ndarray, lag: bool) -> None:
        # With a lag, the chance is about a later step than the one just played.
        chance = controller.chance
        near = (np.abs(chance - 0.95) <= 0.025) & (not lag)
        self._sums += [controller.handed_over, controller.spare, near, near * chance, near & passed]
        self._steps += 1
        if self._steps <= TIMELINE_STEPS:
            self._timeline.append(np.stack([controller.handed_over, chance]))

    def added_to(self, outcome: Outcome, env: int) -> Outcome:
        if not self._steps:
            return outcome
        handed_over, spare, near, promised, kept = self._sums.reshape(5, -1, self._cells)[:, env].mean(axis=1)
        tallies = {
            "handed_over": Tally(handed_over, self._steps),
            "spare_blocks": Tally(spare, self._steps),
            "promised": Tally(promised, near),
            "kept": Tally(kept, near),
        }
        timeline = dict(zip(("handed_over", "chance"), np.array(self._timeline)[..., env * self._cells].T, strict=True))
        return dataclasses.replace(
            outcome, tallies={**outcome.tallies, **tallies}, timeline={**outcome.timeline, **timeline}
        )


def play_pooled(scenario: SlicingScenario, _: Model, episodes: Sequence[Episode]) -> list[Outcome]:
    """Run episodes with no slices at all."""
    return [_play_without_reports(blueprint_of(scenario), episode, lambda: lambda _: None) for episode in episodes]


def play_guaranteed(scenario: SlicingScenario, model: Model, episodes: Sequence[Episode]) -> list[Outcome]:
    """Run episodes as one pool that keeps each slice's floor."""
    require_fit(scenario, model, same_width=False)
    return play_under(GUARANTEED, blueprint_of(scenario), kept_floors(scenario, model.arrays["floors"]), episodes)


def kept_floors(scenario: SlicingScenario, found_prbs: Ints) -> Ints:
    """As shares: each slice's stated floor, or else the one that was found."""
    found = [not each.has_floor for each in scenario.slices.values()]
    return floor_shares(found_prbs * found, scenario.shares, scenario.share_prbs)


def scheduled_by(compiled: Compiled, scenario: SlicingScenario) -> Blueprint:
    """A scenario with one scheduler for all its UEs."""
    blueprint = blueprint_of(scenario)
    gnb = blueprint.gnb.copy()
    gnb["one_auction"] = gnb["subband_cqi"] & ~gnb["exact_demands"]
    return blueprint._replace(gnb=gnb, schedulers=(compiled,) * len(blueprint.schedulers))


def under(rule: int, blueprint: Blueprint) -> Blueprint:
    """Another inter-slice rule than the scenario's. But walls stay walls."""
    return blueprint._replace(rule=rule, quota_prbs=None) if blueprint.scenario.lends else blueprint


def play_nvs(scenario: SlicingScenario, model: Model, episodes: Sequence[Episode]) -> list[Outcome]:
    """Run episodes under NVS, with a split as its reservations."""
    require_fit(scenario, model, same_width=True)
    return play_under(NVS, blueprint_of(scenario), within_limits(model.arrays["split"], scenario), episodes)


def play_scheduler(
    scheduler: SchedulerFunction, scenario: SlicingScenario, _: Model, episodes: Sequence[Episode]
) -> list[Outcome]:
    """Run episodes with one scheduler for all UEs: in a pool that keeps the stated floors, or within equal walls."""
    compiled, shares = Compiled.of(scheduler), scenario.shares
    blueprint = scheduled_by(compiled, scenario)
    floors = shares.least * [each.has_floor for each in scenario.slices.values()]
    if not scenario.lends:
        return play_under(blueprint.rule, blueprint, shares.repair(np.ones(len(floors))), episodes)
    if floors.any() or (scenario.caps < shares.total).any() or blueprint.slices["priority_class"].any():
        return play_under(LENDING if compiled.shares_equally else GUARANTEED, blueprint, floors, episodes)
    return [_play_without_reports(blueprint, episode, lambda: lambda _: None) for episode in episodes]


def play_under(rule: int, blueprint: Blueprint, shares: Ints, episodes: Sequence[Episode]) -> list[Outcome]:
    """Run episodes with fixed shares, `under` a rule."""
    blueprint = under(rule, blueprint)
    return [_play_without_reports(blueprint, episode, lambda: lambda _: shares) for episode in episodes]


def play_clairvoyant(scenario: SlicingScenario, _: Model, episodes: Sequence[Episode]) -> list[Outcome]:
    """Run episodes with each step's split chosen by trying some."""
    blueprint, scorer = blueprint_of(scenario), Scorer(scenario)
    return [
        _play_without_reports(blueprint, episode, lambda: Clairvoyant(scenario, scorer).choose) for episode in episodes
    ]


def _play_without_reports(
    blueprint: Blueprint, episode: Episode, new_chooser: Callable[[], Callable[[RunningCell], Ints | None]]
) -> Outcome:
    """Each cell gets a chooser of its own."""
    steps, scorer = blueprint.scenario.evaluation.steps, Scorer(blueprint.scenario)
    live = LiveEpisode(blueprint, episode, steps)
    choosers = [new_chooser() for _ in live.cells]

    def shares() -> list[Ints | None]:
        return [choose(each) for choose, each in zip(choosers, live.cells, strict=True)]

    live.run_in(shares)
    for _ in range(steps):
        live.finish(shares(), scorer)
    return live.outcome()
