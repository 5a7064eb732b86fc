"""A whole problem in one file: opportunistic access to channels that their owners use in bursts.

bandwise run access --learner quietest --plugin examples/own_problem/access.py
"""

import copy
import functools
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

import bandwise
from bandwise.contract.actions import Choice
from bandwise.contract.method import Method, Model
from bandwise.contract.outcome import Metric, Outcome, Tally
from bandwise.contract.problem import Problem
from bandwise.contract.scenario import Scenario
from bandwise.contract.simulator import Step
from bandwise.core.episodes import episodes


class AccessScenario(Scenario):
    problem: Literal["access"] = "access"
    busy: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field((0.7, 0.5, 0.3), min_length=2, max_length=64)
    memory: float = Field(0.8, ge=0, lt=1)


def owners(scenario, episode):
    """Whether each owner transmits, [slot, channel]. It depends on the episode alone, so comparisons are paired."""
    generator, shape = episode.generator("owners"), (scenario.evaluation.steps, len(scenario.busy))
    drawn, anew = generator.random(shape) < scenario.busy, generator.random(shape) >= scenario.memory
    last_draw = np.maximum.accumulate(anew * np.arange(shape[0])[:, None])
    return np.take_along_axis(drawn, last_draw, axis=0)


class AccessSimulator:
    """The observation is +1 for the channel just used if the packet got through, and -1 if it did not."""

    def __init__(self, scenario, envs):
        count = len(scenario.busy)
        self.scenario, self.actions = scenario, Choice(count)
        self.features = tuple(f"channel_{number}" for number in range(count))
        self.busy, self.chosen = [None] * envs, [[] for _ in range(envs)]
        self.current = Step(
            observation=np.zeros((envs, count), np.float32),
            mask=np.ones((envs, count), bool),
            reward=np.zeros(envs),
            elapsed_slots=np.zeros(envs, np.int64),
            terminated=np.zeros(envs, bool),
            truncated=np.ones(envs, bool),
        )

    def reset(self, episodes, envs=None):
        for env, episode in zip(range(len(self.busy)) if envs is None else envs, episodes, strict=True):
            self.busy[env], self.chosen[env] = owners(self.scenario, episode), []
            for array in (
                self.current.observation,
                self.current.reward,
                self.current.elapsed_slots,
                self.current.truncated,
            ):
                array[env] = 0
        return self.current

    def step(self, actions):
        current = self.current
        current.reward[:], current.elapsed_slots[:] = 0, ~current.truncated
        for env in np.flatnonzero(~current.truncated):
            channel, chosen = int(actions[env]), self.chosen[env]
            lost = self.busy[env][len(chosen), channel]
            chosen.append(channel)
            current.observation[env] = 0
            current.observation[env, channel] = -1 if lost else 1
            current.reward[env], current.truncated[env] = not lost, len(chosen) == len(self.busy[env])
        return current

    def snapshot(self):
        return copy.deepcopy((self.busy, self.chosen, self.current))

    def restore(self, snapshot):
        self.busy, self.chosen, self.current = copy.deepcopy(snapshot)

    def outcome(self, env):
        chosen = np.array(self.chosen[env], int)
        lost = self.busy[env][np.arange(len(chosen)), chosen]
        return Outcome({"loss": Tally(lost.sum(), len(lost))}, timeline={"chosen": chosen[:100], "lost": lost[:100]})


def simulate(choose, scenario, model, batch):
    simulator = AccessSimulator(scenario, len(batch))
    step = simulator.reset(batch)
    while not step.truncated.all():
        step = simulator.step(choose(model, step.observation))
    return [simulator.outcome(env) for env in range(len(batch))]


def stay(model, observations):
    return np.full(len(observations), model.settings.get("channel", 0))


def hop(model, observations):
    return (np.abs(observations).argmax(axis=1) + (observations.sum(axis=1) < 0)) % observations.shape[1]


def find_quietest(scenario, fitting):
    heard = [owners(scenario, episode) for episode in episodes(fitting.training_seed, "train", 20)]
    return Model(settings={"channel": int(np.mean(heard, axis=(0, 1)).argmin())})


class Access(Problem[AccessScenario]):
    name = "access"
    scenario_type = AccessScenario
    presets = Path(__file__).with_name("presets")
    goal = "loss"

    def __init__(self):
        self.metrics = {"loss": Metric("Packets lost", "%", "lower", events=True)}
        self.methods = {
            "first": Method("rule", "always the first channel", functools.partial(simulate, stay)),
            "hop": Method("rule", "moves to the next channel after a loss", functools.partial(simulate, hop)),
            "quietest": Method("learner", "the quietest in training", functools.partial(simulate, stay), find_quietest),
        }

    def simulator(self, scenario, envs):
        return AccessSimulator(scenario, envs)

    def baselines(self, scenario):
        return ("first", "hop")

    def columns(self, scenario):
        return ("loss",)

    def scale_traffic(self, scenario, factor):
        return scenario.model_copy(update={"busy": tuple(min(1.0, factor * share) for share in scenario.busy)})

    def draw(self, figure, scenario, timeline):
        axes, lost = figure.subplots(), timeline["lost"]
        axes.plot(timeline["chosen"], drawstyle="steps-mid")
        axes.plot(np.flatnonzero(lost), timeline["chosen"][lost], "kx")
        axes.set(xlabel="Slot (a cross is a loss)", ylabel="Channel", yticks=range(len(scenario.busy)))


bandwise.register(Access())
