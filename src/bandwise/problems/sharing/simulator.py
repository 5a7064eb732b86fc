"""The stepwise simulator, for environments and users' own policies."""

import copy
from collections.abc import Sequence

import numpy as np

from bandwise.contract.actions import Switches
from bandwise.contract.outcome import Outcome
from bandwise.contract.simulator import Step
from bandwise.core.arrays import Array, Floats
from bandwise.core.episodes import Episode
from bandwise.problems.sharing.baselines.running import lateness_alone
from bandwise.problems.sharing.engine.building import new_state
from bandwise.problems.sharing.engine.demand import arrival_rates
from bandwise.problems.sharing.engine.state import State
from bandwise.problems.sharing.engine.stepping import ObservationBuffers, advance
from bandwise.problems.sharing.engine.views import NEIGHBOUR_FEATURES, load_features, queue_features
from bandwise.problems.sharing.scenario import SharingScenario
from bandwise.problems.sharing.scoring import score

FRONT_FEATURE = "front"


class SharingSimulator:
    """One agent for each operator in each cell, cell by cell, named as in `a_0`.

    Actions: a switch for each band. An agent transmits on a band when its switch is on and it has data. With
    protection, the mask closes bands whose owners are busy, and an agent's own band is on whatever its switch says.

    Observations: the paper's state, each operator's UEs and arrival rate, whether this agent holds the cell's
    front file (the one with the fewest bits left), and if so what it knows of its neighbours.

    Rewards: minus the delay that the period added to the agent's files, in decision periods, and the same for each
    band. It is 0 for a file that had all bands at the peak rate, and -1 for each file that only waited. An episode's
    rewards add up to minus its total delay, with a dropped file counting its deadline, plus a part that no policy
    changes.

    Start: the first period with a file. Periods in which no one has data are skipped, and add to `elapsed_slots`.

    End: truncated, once `evaluation.steps` seconds have passed and the last file has ended.
    """

    def __init__(self, scenario: SharingScenario, envs: int) -> None:
        names, cell_count = list(scenario.operators), len(scenario.sites_m())
        self.actions = Switches(tuple(f"{name}_{cell}" for cell in range(cell_count) for name in names), len(names))
        self.features = (*queue_features(names), *load_features(names), FRONT_FEATURE, *NEIGHBOUR_FEATURES)
        self._scenario, self._envs = scenario, np.arange(envs)
        self._episodes: dict[int, Episode] = {}
        self._states: State | None = None
        switches = (envs, len(self.actions.agents), len(names))
        self._step = Step(
            np.zeros((*switches[:2], len(self.features)), np.float32),
            np.zeros(switches, bool),
            np.zeros(switches, np.float32),
            np.zeros(envs, np.int64),
            np.zeros(envs, bool),
            np.ones(envs, bool),
        )
        self._buffers = ObservationBuffers(
            np.zeros((envs, scenario.evaluation.steps, len(names))),
            np.zeros((envs, cell_count, len(NEIGHBOUR_FEATURES)), np.float32),
            np.zeros((2, cell_count), np.int64),
            np.zeros(cell_count),
            np.zeros((envs, len(names))),
        )
        self.failure_names = tuple(names)

    def reset(self, episodes: Sequence[Episode], envs: Sequence[int] | None = None) -> Step:
        chosen = self._envs if envs is None else self._envs[list(envs)]
        for env, episode in zip(chosen.tolist(), episodes, strict=True):
            self._store(env, self._new_state(episode))
            self._buffers.rates[env] = arrival_rates(self._scenario, episode, self._scenario.evaluation.steps)
            self._episodes[env], self._buffers.dropped[env] = episode, 0
        advance(self._started(), chosen, True, self._step.mask, self._buffers, self._step)
        return self._step

    def step(self, actions: Array) -> Step:
        """Apply switches [env, agent, band], and run each environment to its next decision."""
        switches = np.array(actions, bool, order="C")
        if switches.shape != self._step.mask.shape:
            raise ValueError(f"Actions have the shape {switches.shape}, but must have {self._step.mask.shape}.")
        advance(self._started(), self._envs, False, switches, self._buffers, self._step)
        return self._step

    def failures(self) -> Floats:
        """[env, operator]: the files dropped."""
        return self._buffers.dropped.copy()

    def snapshot(self) -> object:
        return copy.deepcopy((self._episodes, self._states, self._buffers, self._step))

    def restore(self, snapshot: object) -> None:
        assert isinstance(snapshot, tuple)
        self._episodes, self._states, self._buffers, step = copy.deepcopy(snapshot)
        for mine, saved in zip(self._step, step, strict=True):
            mine[...] = saved

    def outcome(self, env: int) -> Outcome:
        """An environment's results, over the files that have ended."""
        episode = self._episodes[env]
        alone = lateness_alone(self._scenario, self._new_state(episode))
        state = State(*(array[env] for array in self._started()))
        return score(self._scenario, episode, state._replace(files=state.files[: len(alone)]), alone)

    def _new_state(self, episode: Episode) -> State:
        return new_state(self._scenario, episode, self._scenario.evaluation.steps, bool(self._scenario.protection))

    def _started(self) -> State:
        if self._states is None:
            raise RuntimeError("Call reset first.")
        return self._states

    def _store(self, env: int, state: State) -> None:
        """Copy a state into an environment. States differ in size only by their files, whose arrays grow as needed."""
        if self._states is None:
            self._states = State(*(np.zeros((len(self._envs), *array.shape), array.dtype) for array in state))
        held = self._states.files.shape[1]
        if len(state.files) > held:
            room = ((0, 0), (0, len(state.files) * 9 // 8 - held))
            self._states = self._states._replace(
                arrivals=np.pad(self._states.arrivals, room, "empty"), files=np.pad(self._states.files, room, "empty")
            )
        for batch, array in zip(self._states, state, strict=True):
            batch[env, : len(array)] = array
