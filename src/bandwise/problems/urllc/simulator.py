"""The simulator that stops at every decision, for Gymnasium and users' own policies."""

import copy
from collections.abc import Sequence

import numpy as np

from bandwise.compiled.jit import kernel
from bandwise.contract.actions import Choice
from bandwise.contract.outcome import Outcome
from bandwise.contract.simulator import Step
from bandwise.core.arrays import Array, Floats, Ints, Records
from bandwise.core.episodes import Episode
from bandwise.problems.urllc.engine.building import layout_of
from bandwise.problems.urllc.engine.dynamics import apply_move, begin, env_view
from bandwise.problems.urllc.engine.observation import feature_names, move_of, observe
from bandwise.problems.urllc.engine.state import START, World
from bandwise.problems.urllc.scenario import UrllcScenario
from bandwise.problems.urllc.scoring import outcome_of

_NO_STARTS = np.zeros(0, START)


@kernel
def _advance(world: World, envs: Ints, starts: Records, actions: Ints, orders: Ints, step: Step) -> None:
    """Start an episode in each of `envs` if there are `starts`, and otherwise act in each."""
    for number, env_index in enumerate(envs):
        env = env_view(world, env_index)
        state, reward, clock = env.state, env.state.reward, env.state.clock
        if len(starts):
            begin(env, starts[number])
            reward, clock = 0.0, 0
        elif not state.ended:
            apply_move(env, move_of(actions[env_index], orders[env_index]))
        observe(env, orders[env_index], step.observation[env_index], step.mask[env_index])
        step.reward[env_index], step.elapsed_slots[env_index] = state.reward - reward, state.clock - clock
        step.terminated[env_index] = state.ended


class UrllcSimulator:
    """Action 2 x slot + band starts that slot's packet in the unlicensed (0) or licensed (1) band; the last waits.

    An episode is never truncated: after the last arrival it runs until every packet is sent or dropped.
    """

    failure_names = ("short", "long")

    def __init__(self, scenario: UrllcScenario, envs: int) -> None:
        self.scenario = scenario
        self._layout = layout_of(scenario)
        slots = self._layout.slots
        self.actions = Choice(2 * slots + 1)
        self.features = feature_names(slots)
        self.world = self._layout.new_world(envs)
        self.world.states["ended"] = True
        self.orders = np.full((envs, slots), -1, np.int16)
        """[env, slot]: how many waiting packets are older than the one in each slot, or -1 for an empty slot."""
        self._all = np.arange(envs)
        self._episodes: list[Episode | None] = [None] * envs
        self._step = Step(
            observation=np.zeros((envs, len(self.features)), np.float32),
            mask=np.full((envs, self.actions.count), not scenario.decisions.masked),
            reward=np.zeros(envs),
            elapsed_slots=np.zeros(envs, np.int64),
            terminated=np.zeros(envs, np.bool_),
            truncated=np.zeros(envs, np.bool_),
        )

    def reset(self, episodes: Sequence[Episode], envs: Sequence[int] | None = None) -> Step:
        chosen = self._all if envs is None else self._all[np.asarray(envs, np.int64)]
        for env, episode in zip(chosen.tolist(), episodes, strict=True):
            self._episodes[env] = episode
        _advance(self.world, chosen, self._layout.starts(episodes), self._all, self.orders, self._step)
        return self._step

    def step(self, actions: Array) -> Step:
        """Act in every environment. An action that does not fit is a wait."""
        actions = np.ascontiguousarray(actions, np.int64).reshape(len(self._all))
        _advance(self.world, self._all, _NO_STARTS, actions, self.orders, self._step)
        return self._step

    def failures(self) -> Floats:
        """[env, class]: the packets lost."""
        return np.asarray(self.world.states["dropped"], np.float64)

    def _changing(self) -> tuple[Array, ...]:
        return (self.world.states, self.world.queues, self.world.releases, self.orders, *self._step)

    def snapshot(self) -> object:
        return copy.deepcopy(self._changing()), list(self._episodes)

    def restore(self, snapshot: object) -> None:
        assert isinstance(snapshot, tuple)
        arrays, self._episodes[:] = snapshot
        for array, saved in zip(self._changing(), arrays, strict=True):
            array[...] = saved

    def outcome(self, env: int) -> Outcome:
        """Results for the packets that an environment has so far sent or dropped."""
        state, releases = self.world.states[env], self.world.releases[env, :, :3]
        steps_left = (np.arange(len(releases)) - state["clock"]) % len(releases)
        return outcome_of(self.scenario, state, self._episodes[env], with_timeline=True, booked=steps_left @ releases)
