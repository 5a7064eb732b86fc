"""Playing whole episodes: with a controller, without slices, or with knowledge of the future."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from bandwise.contract.method import Model
from bandwise.contract.outcome import Outcome, Tally
from bandwise.core.arrays import Floats, Ints
from bandwise.core.episodes import Episode
from bandwise.problems.slicing.control.demand import DemandController
from bandwise.problems.slicing.control.rules import Controller
from bandwise.problems.slicing.engine.building import Blueprint, blueprint_of
from bandwise.problems.slicing.engine.running import RunningCell
from bandwise.problems.slicing.hindsight import Clairvoyant
from bandwise.problems.slicing.ledger import TIMELINE_STEPS
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.scoring import Scorer
from bandwise.problems.slicing.simulator import LiveEpisode, SlicingSimulator
from bandwise.ran.hook import Compiled

_BATCH_BYTES = 64 * 2**20


def batches_that_fit(scenario: SlicingScenario, episodes: Sequence[Episode]) -> Iterator[Sequence[Episode]]:
    """The episodes in groups whose cells fit in memory together."""
    calendar_bytes = scenario.step_slots * (scenario.ue_count / 8 + 8 * len(scenario.slices))
    cell_bytes = 64 * scenario.packets_per_step + calendar_bytes + 300 * scenario.ue_count
    cell_bytes += 8 * scenario.evaluation.steps * len(scenario.slices)  # its load curves
    size = int(np.clip(_BATCH_BYTES // (cell_bytes + 8 * len(scenario.share_prbs) ** 2), 1, 32))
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
        step, controller, forecasts = simulator.reset(batch), make_controller(simulator), _Forecasts(len(batch))
        while not step.truncated.all():
            step = simulator.step(controller.decide(simulator.reports))
            if isinstance(controller, DemandController):
                forecasts.add(
                    controller, passed=simulator.scores[:, 3] == 0, lag=scenario.control.actuation_delay_s > 0
                )
        outcomes += [forecasts.added_to(simulator.outcome(env), env) for env in range(len(batch))]
    return outcomes


class _Forecasts:
    """What `demand-model` promised and when it handed over, beside what then happened."""

    def __init__(self, envs: int) -> None:
        self._steps = 0
        self._sums = np.zeros((5, envs))
        self._timeline: list[Floats] = []

    def add(self, controller: DemandController, passed: np.ndarray, lag: bool) -> None:
        # With a lag, the chance is about a later step than the one just played.
        near = (np.abs(controller.chance - 0.95) <= 0.025) & (not lag)
        self._sums += [controller.handed_over, controller.spare, near, near * controller.chance, near & passed]
        self._steps += 1
        if self._steps <= TIMELINE_STEPS:
            self._timeline.append(np.stack([controller.handed_over, controller.chance]))

    def added_to(self, outcome: Outcome, env: int) -> Outcome:
        if not self._steps:
            return outcome
        handed_over, spare, near, promised, kept = self._sums[:, env]
        tallies = {
            "handed_over": Tally(handed_over, self._steps),
            "spare_blocks": Tally(spare, self._steps),
            "promised": Tally(promised, near),
            "kept": Tally(kept, near),
        }
        timeline = dict(zip(("handed_over", "chance"), np.array(self._timeline)[..., env].T, strict=True))
        return dataclasses.replace(
            outcome, tallies={**outcome.tallies, **tallies}, timeline={**outcome.timeline, **timeline}
        )


def play_scheduler(
    find: Callable[[], Compiled], scenario: SlicingScenario, _: Model, episodes: Sequence[Episode]
) -> list[Outcome]:
    """Run episodes as one pool, in which a scheduler orders the UEs of all slices."""
    blueprint = blueprint_of(scenario)
    blueprint = blueprint._replace(schedulers=(*blueprint.schedulers[:-1], find()))
    return [_play_without_reports(blueprint, episode, lambda _: None) for episode in episodes]


def play_clairvoyant(scenario: SlicingScenario, _: Model, episodes: Sequence[Episode]) -> list[Outcome]:
    """Run episodes with each step's split chosen by trying some."""
    blueprint, scorer = blueprint_of(scenario), Scorer(scenario)
    return [_play_without_reports(blueprint, episode, Clairvoyant(scenario, scorer).choose) for episode in episodes]


def _play_without_reports(
    blueprint: Blueprint, episode: Episode, choose: Callable[[RunningCell], Ints | None]
) -> Outcome:
    steps, scorer = blueprint.scenario.evaluation.steps, Scorer(blueprint.scenario)
    live = LiveEpisode(blueprint, episode, steps)
    live.run_in(lambda: choose(live.running))
    for _ in range(steps):
        live.finish(choose(live.running), scorer)
    return live.outcome()
