"""Every slicing policy, by name."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from bandwise.contract.actions import Shares
from bandwise.contract.method import Method, Model
from bandwise.contract.outcome import Outcome
from bandwise.core.arrays import Floats, Ints
from bandwise.core.episodes import Episode
from bandwise.core.workers import Staged
from bandwise.problems.slicing.control.demand import DemandController, network_predictor
from bandwise.problems.slicing.control.flat import FlatController
from bandwise.problems.slicing.control.rules import Controller, Fixed, Proportional, Tuned
from bandwise.problems.slicing.fitting.demand import demand_stage
from bandwise.problems.slicing.fitting.flat import fit_flat
from bandwise.problems.slicing.fitting.labels import load_growth
from bandwise.problems.slicing.fitting.rules import static_stage, tuned_plus_stage, tuned_stage
from bandwise.problems.slicing.fitting.stamp import require_fit
from bandwise.problems.slicing.playing import play_clairvoyant, play_controller, play_scheduler
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.simulator import SlicingSimulator
from bandwise.ran.hook import Compiled
from bandwise.ran.schedulers import SCHEDULERS

Play = Callable[[SlicingScenario, Model, Sequence[Episode]], list[Outcome]]


def _playing(controller: Callable[[Model, SlicingSimulator], Controller]) -> Play:
    def play(scenario: SlicingScenario, model: Model, episodes: Sequence[Episode]) -> list[Outcome]:
        if model.settings:
            require_fit(scenario, model, same_width="split" in model.arrays or "splits" in model.arrays)
        return play_controller(scenario, functools.partial(controller, model), episodes)

    return play


def _demand(model: Model, simulator: SlicingSimulator, foresight: bool = False) -> Controller:
    scenario, predict = simulator.scenario, network_predictor(model.arrays)

    def with_foresight(signals: Floats) -> Floats:
        return predict(np.concatenate([signals, load_growth(simulator)[..., None]], axis=-1))

    priorities = np.array([each.priority for each in scenario.slices.values()])
    return DemandController(
        model.arrays,
        with_foresight if foresight else predict,
        scenario.shares,
        scenario.share_prbs,
        priorities,
        scenario.control.guard,
    )


def _within_limits(splits: Ints, shares: Shares) -> Ints:
    """Stored splits [..., slice], repaired where they break a `max_share` that they were not fitted under."""
    return np.where((splits > shares.most).any(axis=-1, keepdims=True), shares.repair(splits), splits)


def _flat(model: Model, simulator: SlicingSimulator) -> Controller:
    return FlatController({**model.arrays, "splits": _within_limits(model.arrays["splits"], simulator.actions)})


def _scheduling(name: str) -> Play:
    return functools.partial(play_scheduler, functools.partial(Compiled.of, SCHEDULERS[name]))


def _summary(function: object) -> str:
    text = str(function.__doc__).rstrip(".")
    return text[0].lower() + text[1:]


_TUNED = _playing(lambda model, run: Tuned(run.actions, model.arrays["line"], model.arrays.get("forecast")))
_FLAT = {
    "q-table": "tabular Q-learning",
    "dqn": "a deep Q-network",
    "double-dqn": "Double DQN",
    "dueling-dqn": "Double DQN with a dueling head, the paper's learner",
}

METHODS: dict[str, Method[SlicingScenario]] = {
    "demand-model": Method(
        "learner",
        "learns each slice's chance with each share, and takes the best split",
        _playing(_demand),
        Staged(demand_stage),
    ),
    **{
        name: Method(
            "learner",
            summary,
            _playing(_flat),
            functools.partial(fit_flat, name),
        )
        for name, summary in _FLAT.items()
    },
    "equal": Method(
        "rule",
        "the same share for each slice",
        _playing(lambda _, run: Fixed(run.actions.repair(np.ones(len(run.actions.parts))))),
    ),
    "static": Method(
        "rule",
        "the best fixed split",
        _playing(lambda model, run: Fixed(_within_limits(model.arrays["split"], run.actions))),
        Staged(static_stage),
        takes_argument=True,
    ),
    "proportional": Method(
        "rule", "shares follow the last step's arrived bits", _playing(lambda _, run: Proportional(run.actions))
    ),
    "tuned": Method("rule", "shares follow a fitted line in the last step's need", _TUNED, Staged(tuned_stage)),
    "tuned-plus": Method("rule", "tuned, given every input that demand-model has", _TUNED, Staged(tuned_plus_stage)),
    **{
        name: Method("rule", f"one pool for all slices: {_summary(function)}", _scheduling(name))
        for name, function in SCHEDULERS.items()
    },
    "pooled": Method(
        "reference",
        "no slices, and so no isolation",
        _scheduling("earliest-deadline"),
    ),
    "foresight": Method(
        "bound",
        "demand-model, told the coming mean load but not the arrivals",
        _playing(functools.partial(_demand, foresight=True)),
        Staged(functools.partial(demand_stage, foresight=True)),
    ),
    "clairvoyant": Method(
        "bound",
        "tries splits on the coming step's real arrivals and fading",
        play_clairvoyant,
    ),
}
