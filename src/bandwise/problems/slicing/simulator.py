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
from bandwise.problems.slicing.engine.running import RunningCell
from bandwise.problems.slicing.ledger import Ledger
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.scoring import Scorer


class LiveEpisode:
    """One episode. It begins with an unscored step, so that the first decision has a report.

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
        self.running = RunningCell(blueprint, episode, steps, traffic_factor, favour_busy)
        self.ledger = Ledger(scenario)
        self.running.warm_up()
        self._reports = deque([self.running.report.copy()] * scenario.steps_in(scenario.control.report_age_s))
        self._lag_steps = scenario.steps_in(scenario.control.actuation_delay_s)
        self._decisions: deque[Ints] = deque()
        self.latest = self.running.report.copy()
        """The newest report that has reached the controller, as the gNB sent it."""

    def in_force(self, decision: Ints) -> Ints:
        """Send a decision on its way, and return the one that takes effect now."""
        if not self.ledger.steps:
            self._decisions.extend([decision] * self._lag_steps)
            self.run_in(lambda: decision)
        self._decisions.append(decision)
        return self._decisions.popleft()

    def run_in(self, shares: Callable[[], Ints | None]) -> None:
        """Play the unscored steps that are left."""
        while self.running.step <= 0:
            self.running.simulate(shares())
            self.running.close_step()

    def finish(self, shares: Ints | None, scorer: Scorer) -> tuple[float, float, float, float]:
        """Play the coming step for good, and return its score. Without shares, there is one pool for all."""
        self.running.simulate(shares)
        self.running.close_step()
        counts, report = self.running.counts, self.running.report.copy()
        score = scorer.score(counts)
        self.ledger.add(counts, report, score)
        if self.ledger.steps <= self._lag_steps:
            # A controller that has just started cannot know the grants that were decided before it.
            report = report.copy()
            report[:, reports.GRANTED] = 0
        self._reports.append(report)
        self.latest = self._reports.popleft()
        return score

    def outcome(self) -> Outcome:
        """The results so far."""
        return self.ledger.outcome(self.running)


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
    """See `contract.simulator.Simulator`. Shares that add up to less than the total leave PRBs with no owner."""

    def __init__(
        self, scenario: SlicingScenario, envs: int, steps: int | None = None, favour_busy: bool = False
    ) -> None:
        self.scenario = scenario
        self.blueprint = blueprint_of(scenario)
        self._favour_busy = favour_busy
        self.actions = dataclasses.replace(scenario.shares, caps=scenario.caps if scenario.control.caps else None)
        self.scorer = Scorer(scenario)
        self.envs: dict[int, LiveEpisode] = {}
        self._fields = np.array(reports.OBSERVED[scenario.control.observations])
        self.features = tuple(f"{name}.{reports.FIELDS[field]}" for name in scenario.slices for field in self._fields)
        self._steps = steps or scenario.evaluation.steps
        self._scales = observation_scales(scenario)
        self.reports = np.zeros((envs, *self._scales.shape))
        """What a controller reads: [env, slice, field], aged, smoothed, and with only what it may see."""
        self.scores = np.zeros((envs, 4))
        """Each env's last `Scorer.score`."""
        self._step = Step(
            observation=np.zeros((envs, len(self.features)), np.float32),
            mask=np.ones((envs, self.actions.size), bool),
            reward=np.zeros(envs),
            elapsed_slots=np.zeros(envs, np.int64),
            terminated=np.zeros(envs, bool),
            truncated=np.ones(envs, bool),
        )

    def reset(self, episodes: Sequence[Episode], envs: Sequence[int] | None = None) -> Step:
        for number, episode in zip(range(len(self.reports)) if envs is None else envs, episodes, strict=True):
            self.start(number, LiveEpisode(self.blueprint, episode, self._steps, favour_busy=self._favour_busy))
        return self._observe()

    def start(self, number: int, env: LiveEpisode) -> None:
        """Put a new episode in an environment."""
        self.envs[number] = env
        self.reports[number] = self._visible(env.latest)
        self.scores[number] = self._step.elapsed_slots[number] = self._step.truncated[number] = 0

    def step(self, actions: Array) -> Step:
        live = ~self._step.truncated
        self.scores[:] = self._step.elapsed_slots[:] = 0
        decisions, latest = np.array(actions, np.int64), []
        for number in live.nonzero()[0].tolist():
            env = self.envs[number]
            self.scores[number] = env.finish(env.in_force(decisions[number]), self.scorer)
            self._step.elapsed_slots[number] = env.running.slots
            self._step.truncated[number] = env.ledger.steps >= self._steps
            latest.append(env.latest)
        if latest:
            visible, weight = self._visible(np.array(latest)), self.scenario.control.smoothing
            self.reports[live] = reports.smoothed(self.reports[live], visible, weight) if weight else visible
        return self._observe()

    def _visible(self, report: Floats) -> Floats:
        return reports.from_standard(report) if self.scenario.control.observations == "standard" else report

    def _observe(self) -> Step:
        self._step.reward[:] = self.scores[:, 2]
        self._step.observation[:] = reports.observe(self.reports, self._scales, self._fields)
        return self._step

    def snapshot(self) -> object:
        return copy.deepcopy((self.envs, self.reports, self.scores, self._step))

    def restore(self, snapshot: object) -> None:
        assert isinstance(snapshot, tuple)
        self.envs, self.reports, self.scores, self._step = copy.deepcopy(snapshot)

    def outcome(self, env: int) -> Outcome:
        return self.envs[env].outcome()
