"""Every slicing policy, by name."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bandwise.contract.method import Method, Model
from bandwise.contract.outcome import Outcome
from bandwise.core.arrays import Floats
from bandwise.core.episodes import Episode
from bandwise.core.workers import Staged
from bandwise.problems.slicing.control.demand import network_predictor
from bandwise.problems.slicing.control.protection import protected
from bandwise.problems.slicing.control.rules import Controller, Proportional
from bandwise.problems.slicing.controllers import (
    Make,
    demand_controller,
    fixed_controller,
    flat_controller,
    tuned_controller,
)
from bandwise.problems.slicing.fitting import stages
from bandwise.problems.slicing.fitting.flat import fit_flat
from bandwise.problems.slicing.fitting.labels import load_growth
from bandwise.problems.slicing.fitting.stamp import require_fit, stamp
from bandwise.problems.slicing.playing import (
    play_clairvoyant,
    play_controller,
    play_guaranteed,
    play_nvs,
    play_pooled,
    play_scheduler,
    play_under,
)
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.simulator import SlicingSimulator
from bandwise.problems.slicing.slot.policy import SlotPolicy, stored_shares
from bandwise.problems.slicing.slot.radios import as_gnb, as_subband_gnb, require_nr
from bandwise.ran.schedulers import SCHEDULERS
from bandwise.ran.state import GUARANTEED

Play = Callable[[SlicingScenario, Model, Sequence[Episode]], list[Outcome]]


@dataclass(frozen=True)
class QuotaPlay:
    """`Method.play` for a controller. With no way to make that from the arrays alone, it is `foresight`."""

    make: Make | None

    def __call__(self, scenario: SlicingScenario, model: Model, episodes: Sequence[Episode]) -> list[Outcome]:
        return play_controller(scenario, functools.partial(self.controller, model), episodes)

    def controller(self, model: Model, simulator: SlicingSimulator) -> Controller:
        """A new one, for a batch of episodes."""
        scenario = simulator.scenario
        if model.settings:
            require_fit(scenario, model, same_width="split" in model.arrays or "splits" in model.arrays)
        inner = self.make(scenario, model.arrays) if self.make else _with_foresight(model, simulator)
        return protected(inner, model.arrays, scenario.shares, scenario.share_prbs)


def _with_foresight(model: Model, simulator: SlicingSimulator) -> Controller:
    network = network_predictor(model.arrays)

    def predict(signals: Floats) -> Floats:
        return network(np.concatenate([signals, load_growth(simulator)[..., None]], axis=-1))

    return demand_controller(simulator.scenario, model.arrays, predict)


def _on_static(scenario: SlicingScenario, model: Model) -> tuple[str, Model] | None:
    if model.arrays.get("weight") != 0:
        return None
    require_fit(scenario, model, same_width=False)
    return "static", Model({"split": scenario.shares.repair(model.arrays["fixed"])}, stamp(scenario))


def _as_gnb(variant: Callable[[SlicingScenario], SlicingScenario]) -> Play:
    return lambda scenario, model, episodes: QuotaPlay(fixed_controller)(variant(scenario), model, episodes)


def _play_slot_policy(scenario: SlicingScenario, model: Model, episodes: Sequence[Episode]) -> list[Outcome]:
    require_nr(scenario)
    shares = stored_shares(scenario, model)
    shares = stages.found_shares(scenario) if shares is None else shares
    return play_under(GUARANTEED, SlotPolicy.of(model).blueprint(scenario), shares, episodes)


def _on_formula(scenario: SlicingScenario, model: Model) -> tuple[str, Model] | None:
    return None if SlotPolicy.of(model).has_units else ("tuned-scheduler", model)


def _summary(function: object) -> str:
    text = str(function.__doc__).rstrip(".")
    return text[0].lower() + text[1:]


_FLAT = {
    "q-table": "tabular Q-learning",
    "dqn": "a deep Q-network",
    "double-dqn": "Double DQN",
    "dueling-dqn": "Double DQN with a dueling head, the paper's learner",
}

METHODS: dict[str, Method[SlicingScenario]] = {
    "slot-scorer": Method(
        "learner",
        "a small network gives each UE its priority and BLER target, and each cell its offset and power",
        _play_slot_policy,
        Staged(functools.partial(stages.slot_policy, learns=True)),
        falls_back=_on_formula,
        rivals=("gnb", "gnb-subband", "tuned-scheduler"),
        in_the_slot=True,
    ),
    "demand-model": Method(
        "learner",
        "learns each slice's chance with each share, and takes the best split",
        QuotaPlay(demand_controller),
        Staged(stages.demand_model),
        falls_back=_on_static,
    ),
    **{
        name: Method("learner", summary, QuotaPlay(flat_controller), functools.partial(fit_flat, name))
        for name, summary in _FLAT.items()
    },
    "equal": Method("rule", "the same share for each slice", QuotaPlay(fixed_controller)),
    "static": Method(
        "rule", "the best fixed split", QuotaPlay(fixed_controller), Staged(stages.static), takes_argument=True
    ),
    "proportional": Method(
        "rule",
        "shares follow the last step's arrived bits",
        QuotaPlay(lambda scenario, _: Proportional(scenario.shares)),
        Staged(stages.proportional),
    ),
    "tuned": Method(
        "rule",
        "shares follow a fitted line in the last step's need",
        QuotaPlay(tuned_controller),
        Staged(stages.tuned),
        falls_back=_on_static,
    ),
    "tuned-plus": Method(
        "rule",
        "tuned, given every input that demand-model has",
        QuotaPlay(tuned_controller),
        Staged(stages.tuned_plus),
        falls_back=_on_static,
    ),
    "gnb": Method(
        "rule",
        "today's base station: the best fixed quotas, and wideband proportional fair",
        _as_gnb(as_gnb),
        Staged(functools.partial(stages.gnb, by_subband=False)),
    ),
    "gnb-subband": Method(
        "rule",
        "gnb, with proportional fair on each sub-band",
        _as_gnb(as_subband_gnb),
        Staged(functools.partial(stages.gnb, by_subband=True)),
        in_the_slot=True,
    ),
    "tuned-scheduler": Method(
        "rule",
        "weighted sums, with every input and lever that slot-scorer has",
        _play_slot_policy,
        Staged(functools.partial(stages.slot_policy, learns=False)),
        in_the_slot=True,
    ),
    "guaranteed": Method(
        "rule",
        "one pool by deadline, in which each slice is sure of its floor",
        play_guaranteed,
        Staged(stages.guaranteed),
        in_the_slot=True,
    ),
    "nvs": Method(
        "rule",
        "the slice furthest behind its reservation takes the slot",
        play_nvs,
        Staged(stages.static),
        takes_argument=True,
        in_the_slot=True,
    ),
    **{
        name: Method(
            "rule",
            f"a scheduler for all UEs: {_summary(function)}",
            functools.partial(play_scheduler, function),
            in_the_slot=True,
        )
        for name, function in SCHEDULERS.items()
    },
    "pooled": Method("reference", "no slices, and so no isolation", play_pooled, in_the_slot=True),
    "foresight": Method(
        "bound",
        "demand-model, told the coming mean load but not the arrivals",
        QuotaPlay(None),
        Staged(functools.partial(stages.demand_model, foresight=True)),
    ),
    "clairvoyant": Method("bound", "tries splits on the coming step's real arrivals and fading", play_clairvoyant),
}
