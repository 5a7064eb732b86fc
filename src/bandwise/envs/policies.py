"""Simulating a user's own policy on the simulator, one episode after another."""

import inspect
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bandwise.contract.actions import Actions, Choice, Shares
from bandwise.contract.method import Model
from bandwise.contract.outcome import Outcome
from bandwise.contract.scenario import Scenario
from bandwise.contract.simulator import Simulator, Step
from bandwise.core.arrays import Array, Bools, Floats, as_array
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.core.plugins import blaming
from bandwise.problems.catalog import find_problem

if TYPE_CHECKING:
    from bandwise.envs.observing import Hook

Act = Callable[[Floats, Bools], Any]


@dataclass(frozen=True)
class Task:
    """What a policy is told before each episode."""

    scenario: Any
    features: tuple[str, ...]
    """The name of each number in an observation."""
    actions: Actions
    """The kind of action, with its sizes and limits."""
    generator: np.random.Generator
    """For the policy's own random choices, so that its results repeat."""


@dataclass(frozen=True)
class Repaired:
    """A policy whose infeasible actions are repaired, as environments do, and not refused."""

    policy: Any


@dataclass(frozen=True)
class Observed:
    """A policy that sees and acts as in an environment with this `observation`, and so in its flat spaces."""

    policy: Any
    observation: Hook | None = None


def rule[T](policy: T) -> T:
    """Mark your policy or scheduler as one that learned nothing, so that learners are set against it."""
    policy.role = "rule"  # type: ignore[attr-defined]
    return policy


def is_policy(policy: object) -> bool:
    """Whether this is a function, a class or object with `act`, or an agent with Stable-Baselines3's `predict`."""
    if isinstance(policy, Repaired | Observed):
        return is_policy(policy.policy)
    if isinstance(policy, type):
        return hasattr(policy, "act")
    return hasattr(policy, "act") or hasattr(policy, "predict") or callable(policy)


@dataclass(frozen=True)
class OwnPlay:
    """`Method.play` for a user's policy, which `policy_of` finds for a model."""

    name: str
    policy_of: Callable[[Model], object]

    def __call__(self, scenario: Scenario, model: Model, episodes: Sequence[Episode]) -> list[Outcome]:
        simulator, outcomes = find_problem(scenario.problem).simulator(scenario, 1), []
        for episode in episodes:
            step = simulator.reset([episode])
            with blaming(self.name):
                decide = self.stepwise(scenario, model, simulator, episode)
                while not (step.terminated[0] or step.truncated[0]):
                    step = simulator.step(decide(step))
            outcomes.append(simulator.outcome(0))
        return outcomes

    def stepwise(
        self, scenario: Scenario, model: Model, simulator: Simulator, episode: Episode
    ) -> Callable[[Step], Array]:
        """From each step of one episode to its checked action, with an axis for the one environment."""
        kind, decisions = simulator.actions, itertools.count()
        task = Task(scenario, simulator.features, kind, episode.generator("policy"))
        act = _started(self.policy_of(model), task, simulator)

        def decide(step: Step) -> Array:
            mask, decision = step.mask[0], next(decisions)
            action = as_array(act(step.observation[0].copy(), mask.copy()))
            if fault := kind.fault(action, mask) if action.dtype.kind in "biuf" else "it is not numbers":
                text = " ".join(np.array2string(action, separator=", ", threshold=20).split())
                advice = (
                    "Fix it, or wrap it in bandwise.envs.Repaired to repair actions as environments do"
                    if _can_be_repaired(action, kind, mask)
                    else f"Return numbers of shape {_action_shape(kind, mask)}"
                )
                raise InputError(
                    f"{self.name} chose the infeasible action {text} at decision {decision} of episode "
                    f"{episode.number}: {fault}. {advice}."
                )
            return action[None]

        return decide


def _action_shape(kind: Actions, mask: Bools) -> tuple[int, ...]:
    return () if isinstance(kind, Choice) else mask.shape


def _can_be_repaired(action: Array, kind: Actions, mask: Bools) -> bool:
    return action.dtype.kind in "biuf" and action.shape == _action_shape(kind, mask)


def _started(policy: Any, task: Task, simulator: Simulator) -> Act:
    """The policy, ready for a new episode. It may be wrapped in any order, and the innermost `observation` counts."""
    wrappers = []
    while isinstance(policy, Repaired | Observed):
        wrappers.append(policy)
        policy = policy.policy
    hooks = [each.observation for each in wrappers if isinstance(each, Observed)]
    if isinstance(policy, type):
        policy = policy(task) if inspect.signature(policy).parameters else policy()
    elif hasattr(policy, "act") and hasattr(policy, "reset"):
        policy.reset(task)
    act: Act = getattr(policy, "act", policy)
    if hooks or (hasattr(policy, "predict") and not hasattr(policy, "act")):
        act = _in_flat_spaces(policy, simulator, next(filter(None, reversed(hooks)), None))
    return _repairing(act, task.actions) if len(hooks) < len(wrappers) else act


def _repairing(act: Act, kind: Actions) -> Act:
    def repair(observation: Floats, mask: Bools) -> Any:
        action = as_array(act(observation, mask.copy()))
        if not _can_be_repaired(action, kind, mask) or kind.fault(action, mask) is None:
            return action
        if isinstance(kind, Choice) and np.isnan(action):
            action = np.array(kind.count)
        return kind.repair(action[None], mask[None])[0]

    return repair


def _in_flat_spaces(agent: Any, simulator: Simulator, hook: Hook | None) -> Act:
    """An agent that was trained on `Env` sees and acts as it did there."""
    from bandwise.envs.observing import Observer
    from bandwise.envs.spaces import decoded, flat_spaces, option_mask

    observe, predicts = Observer(simulator.features, hook), hasattr(agent, "predict") and not hasattr(agent, "act")
    kind, (observations, actions) = simulator.actions, flat_spaces(simulator, observe.size)
    trained = getattr(agent, "observation_space", observations), getattr(agent, "action_space", actions)
    if trained[0].shape != observations.shape or trained[1] != actions:
        raise InputError(
            f"The agent was trained on {trained[0].shape} observations and {trained[1]}, but this scenario has "
            f"{observations.shape} and {actions}. Give the scenario that it was trained on."
        )
    masked, memory = predicts and "action_masks" in inspect.signature(agent.predict).parameters, None

    def act(observation: Floats, mask: Bools) -> Any:
        nonlocal memory
        extra: dict[str, Any] = {"action_masks": option_mask(kind, mask)} if masked else {}
        if memory is not None:
            extra["state"] = memory
        if predicts:
            action, memory = agent.predict(observe(observation).ravel(), deterministic=True, **extra)
        else:
            action = getattr(agent, "act", agent)(observe(observation).ravel(), mask.ravel())
        action = as_array(action)
        action = action.reshape(mask.shape) if mask.ndim > 1 and action.size == mask.size else action
        if isinstance(kind, Shares) and _can_be_repaired(action, kind, mask) and np.isfinite(action).all():
            return decoded(kind, action[None], mask[None])[0][0]
        return action

    return act
