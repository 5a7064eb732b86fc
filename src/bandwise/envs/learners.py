"""A user's learner as a method, which is trained for each seed, fold and point as the built-in ones are."""

import copy
import functools
import hashlib
import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bandwise.contract.method import Fitting, Model
from bandwise.contract.scenario import Scenario
from bandwise.core.errors import InputError
from bandwise.core.plugins import blaming, fingerprint
from bandwise.envs.policies import Observed, Repaired, is_policy
from bandwise.problems.loading import stored_scenario

if TYPE_CHECKING:
    from bandwise.envs.batch import Reward
    from bandwise.envs.observing import Hook


@dataclass(frozen=True)
class Learner:
    """`fit(env, seed)`, with a `reward` for its training, and an `observation` for both its training and its test."""

    fit: Callable[[Any, int], Any]
    reward: Reward | None = None
    observation: Hook | None = None


def is_learner(thing: object) -> bool:
    """Whether this is a `Learner`, a function of (env, seed), or a class or an object with such a method `fit`."""
    try:
        names = list(inspect.signature(getattr(thing, "fit", thing)).parameters)  # type: ignore[arg-type]
    except TypeError, ValueError:
        return False
    return isinstance(thing, Learner) or ["env", "seed"] in (names[:2], names[1:3])


def settings_of(thing: object) -> str:
    """What tells one learner from another: its source, and the values that it holds."""
    if isinstance(thing, Learner):
        return " ".join(settings_of(each) for each in vars(thing).values() if each)
    if isinstance(thing, functools.partial):
        return f"{settings_of(thing.func)} {thing.args} {thing.keywords}"
    if inspect.ismethod(thing):
        return settings_of(thing.__self__)
    held = [each.cell_contents for each in getattr(thing, "__closure__", None) or ()]
    return f"{fingerprint(thing)} {held} {'' if inspect.isclass(thing) else getattr(thing, '__dict__', '')}"


class OwnLearner:
    """What `fit` returns is code, so it stays in memory. Its model holds only what it takes to train it again."""

    def __init__(self, name: str, learner: Any) -> None:
        self._name, self._learner, self._policies = name, learner, dict[str, object]()

    def __reduce__(self) -> tuple[Any, ...]:
        return OwnLearner, (self._name, self._learner)

    def fit(self, scenario: Scenario, fitting: Fitting) -> Model:
        """See `Method.fit`."""
        model = Model(settings={"seed": fitting.training_seed, "scenario": scenario.as_table()})
        self.policy_of(model)
        return model

    def policy_of(self, model: Model) -> object:
        """It is trained again if this process has not trained it, as after a resume."""
        key = hashlib.sha256(json.dumps(dict(model.settings), sort_keys=True).encode()).hexdigest()
        if key not in self._policies:
            self._policies[key] = self._trained(stored_scenario(model.settings["scenario"]), model.settings["seed"])
        return self._policies[key]

    def _trained(self, scenario: Scenario, seed: int) -> object:
        from bandwise.envs.single import Env

        own = self._learner if isinstance(self._learner, Learner) else Learner(self._learner)
        env = Env(scenario, seed=seed, reward=own.reward, observation=own.observation)
        env.action_space.seed(seed)
        with blaming(self._name):
            # An object may keep what it learns, so each training gets a copy of its own.
            fresh: Any = own.fit() if inspect.isclass(own.fit) else copy.deepcopy(own.fit)
            policy = getattr(fresh, "fit", fresh)(env, seed)
        if policy is None and (hasattr(fresh, "act") or hasattr(fresh, "predict")):
            policy = fresh
        if not is_policy(policy):
            raise InputError(
                f"{self._name} returned {type(policy).__name__} from fit. Return a Stable-Baselines3 model, or a "
                "function of (observation, mask) that gives an action of the environment."
            )
        return Repaired(Observed(policy, own.observation))
