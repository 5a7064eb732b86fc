"""The batched slicing simulator, with the delays that lie between a cell and its controller."""

import copy
import dataclasses
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from bandwise.contract.outcome import Outcome
from bandwise.contract.simulator import Step
from bandwise.core.arrays import Array, Floats, Ints
from bandwise.core.episodes import Episode
from bandwise.problems.slicing import reports
from bandwise.problems.slicing.engine.building import Blueprint, blueprint_of
from bandwise.problems.slicing.engine.measuring import as_reported
from bandwise.problems.slicing.engine.network import RunningNetwork
from bandwise.problems.slicing.engine.running import RunningCell
from bandwise.problems.slicing.ledger import Ledger
from bandwise.problems.slicing.outcomes import outcome_of
from bandwise.problems.slicing.quotas import moved
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.scoring import Score, Scorer

Splits = Ints | Sequence[Ints | None]
"""Each cell's shares. Without them, it has one pool for all."""


class LiveEpisode:
    """One episode of all the cells. It begins with an unscored step, so that the first decision has a report.

    That decision takes effect at once, as one made earlier would have, and holds while the queues settle.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        episode: Episode,
        steps: int,
        traffic_factor: float = 1.0,
        favour_busy: bool = False,
    ) -> None:
        scenario = blueprint.scenario
        self.network = RunningNetwork(blueprint, episode, steps, traffic_factor, favour_busy)
        self.cells, self.ledger, self.steps = self.network.cells, Ledger(scenario), 0
        self.network.warm_up()
        self.latest = np.array(list(map(as_reported, self.cells)))
        """The newest reports [cell, slice, field] that have reached the controller, as the gNBs sent them."""
        self._reports = deque([self.latest] * scenario.steps_in(scenario.control.report_age_s))
        self._lag_steps = scenario.steps_in(scenario.control.actuation_delay_s)
        self._decisions: deque[Ints] = deque()
        self._max_move = scenario.quotas.max_move if scenario.quotas else None

    def in_force(self, decisions: Ints) -> Ints:
        """Send decisions [cell, share] on their way, and return those that take effect now."""
        if not self.steps:
            self._decisions.extend([decisions] * self._lag_steps)
            self.run_in(lambda: decisions)
        elif self._max_move:
            decisions = moved(self._decided, decisions, self._max_move)
        self._decided: Ints = decisions
        self._decisions.append(decisions)
        return self._decisions.popleft()

    def run_in(self, shares: Callable[[], Splits]) -> None:
        """Play the unscored steps that are left."""
        while self.cells[0].step <= 0:
            self._simulate(shares())

    def finish(self, shares: Splits, scorer: Scorer) -> list[Score]:
        """Play the coming step for good, and return each cell's score."""
        self._simulate(shares)
        latest, scores = np.array(list(map(as_reported, self.cells))), []
        for number, each in enumerate(self.cells):
            scores.append(scorer.score(counts := each.counts))
            self.ledger.add(number, counts, each.report, scores[-1])
        self.steps += 1
        if self.steps <= self._lag_steps:
            # A controller that has just started cannot know the grants that were decided before it.
            latest = latest.copy()
            latest[..., reports.GRANTED] = 0
        self._reports.append(latest)
        self.latest = self._reports.popleft()
        return scores

    def _simulate(self, shares: Splits) -> None:
        for each, split in zip(self.cells, shares, strict=True):
            each.simulate(split)
            each.close_step()
        self.network.couple()

    def outcome(self) -> Outcome:
        """The results so far."""
        return outcome_of(self.ledger, self.network)


def observation_scales(scenario: SlicingScenario) -> Floats:
    """What each field [slice, field] of a report is divided by, to be of order 1 at the slice's mean load."""
    scales = np.ones((len(scenario.slices), len(reports.FIELDS)))
    for row, each in zip(scales, scenario.slices.values(), strict=True):
        packets, bits = np.maximum(each.load, 1e-9) * scenario.traffic_scale * scenario.step_s
        if each.full_buffer:
            packets, bits = 1.0, scenario.cell.spectrum_hz * scenario.step_s
        row[[reports.ARRIVED, reports.SERVED]] = packets
        row[[reports.ARRIVED_BITS, reports.THROUGHPUT_BITS, reports.BACKLOG_BITS]] = bits
    scales[:, [reports.NEEDED, reports.USED, reports.GRANTED]] = scenario.cell.total_prbs
    scales[:, reports.CQI] = 15
    return scales


class SlicingSimulator:
    """See `contract.simulator.Simulator`. Shares that add up to less than the total leave PRBs with no owner.

    Many cells are as many agents. `reports` and `scores` have a row for each cell of each environment.
    """

    def __init__(
        self, scenario: SlicingScenario, envs: int, steps: int | None = None, favour_busy: bool = False
    ) -> None:
        self.scenario = scenario
        self.blueprint = blueprint_of(scenario)
        self._favour_busy = favour_busy
        self._cells = cells = scenario.cell_count
        agents = tuple(f"cell{number + 1}" for number in range(cells)) * (cells > 1)
        caps, lead = scenario.caps if scenario.control.caps else None, (envs, cells) if agents else (envs,)
        self.actions = dataclasses.replace(scenario.shares, caps=caps, agents=agents)
        self.scorer = Scorer(scenario)
        self.envs: dict[int, LiveEpisode] = {}
        self._fields = np.array(reports.OBSERVED[scenario.control.observations])
        self.features = tuple(f"{name}.{reports.FIELDS[field]}" for name in scenario.slices for field in self._fields)
        self.failure_names = tuple(scenario.slices)
        self._steps = steps or scenario.evaluation.steps
        self._scales = observation_scales(scenario)
        self.reports = np.zeros((envs * cells, *self._scales.shape))
        """What a controller reads: [row, slice, field], aged, smoothed, and with only what it may see."""
        self.scores = np.zeros((envs * cells, 4))
        """Each row's last `Scorer.score`."""
        self._step = Step(
            observation=np.zeros((*lead, len(self.features)), np.float32),
            mask=np.ones((*lead, self.actions.size), bool),
            reward=np.zeros((*lead, 1) if agents else envs),
            elapsed_slots=np.zeros(envs, np.int64),
            terminated=np.zeros(envs, bool),
            truncated=np.ones(envs, bool),
        )

    def reset(self, episodes: Sequence[Episode], envs: Sequence[int] | None = None) -> Step:
        for number, episode in zip(range(len(self._step.truncated)) if envs is None else envs, episodes, strict=True):
            self.start(number, LiveEpisode(self.blueprint, episode, self._steps, favour_busy=self._favour_busy))
        return self._observe()

    def start(self, number: int, env: LiveEpisode) -> None:
        """Put a new episode in an environment."""
        self.envs[number] = env
        rows = slice(number * self._cells, (number + 1) * self._cells)
        self.reports[rows] = self._visible(env.latest)
        self.scores[rows] = self._step.elapsed_slots[number] = self._step.truncated[number] = 0

    @property
    def cells(self) -> list[RunningCell]:
        """The cell of each row."""
        return [each for _, env in sorted(self.envs.items()) for each in env.cells]

    def step(self, actions: Array) -> Step:
        live, cells = ~self._step.truncated, self._cells
        self.scores[:] = self._step.elapsed_slots[:] = 0
        decisions, latest = np.array(actions, np.int64).reshape(len(live), cells, -1), []
        for number in live.nonzero()[0].tolist():
            env = self.envs[number]
            self.scores[number * cells : (number + 1) * cells] = env.finish(
                env.in_force(decisions[number]), self.scorer
            )
            self._step.elapsed_slots[number] = env.cells[0].slots
            self._step.truncated[number] = env.steps >= self._steps
            latest.append(env.latest)
        if latest:
            visible, weight = self._visible(np.concatenate(latest)), self.scenario.control.smoothing
            rows = live.repeat(cells)
            self.reports[rows] = reports.smoothed(self.reports[rows], visible, weight) if weight else visible
        return self._observe()

    def _visible(self, report: Floats) -> Floats:
        return reports.from_standard(report) if self.scenario.control.observations == "standard" else report

    def _observe(self) -> Step:
        self._step.reward.ravel()[:] = self.scores[:, 2]
        self._step.observation.reshape(len(self.reports), -1)[:] = reports.observe(
            self.reports, self._scales, self._fields
        )
        return self._step

    def failures(self) -> Floats:
        """[env, slice]: the steps in which it violated its SLA, summed over the cells."""
        return np.array([self.envs[number].ledger.slice_violations for number in range(len(self.envs))])

    def snapshot(self) -> object:
        return copy.deepcopy((self.envs, self.reports, self.scores, self._step))

    def restore(self, snapshot: object) -> None:
        assert isinstance(snapshot, tuple)
        self.envs, self.reports, self.scores, self._step = copy.deepcopy(snapshot)

    def outcome(self, env: int) -> Outcome:
        return self.envs[env].outcome()
