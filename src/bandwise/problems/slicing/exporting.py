"""Slicing policies for `bandwise export`: the graph, and the settings of the controller around it."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bandwise.contract.export import Export, Port, Value, apply, first_best, through, units_of, whole
from bandwise.contract.method import Model
from bandwise.contract.network import Network
from bandwise.core.arrays import Array, Floats, Ints
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.problems.slicing.control.flat import TABLE_EDGES, FlatController
from bandwise.problems.slicing.control.rules import Controller, Tuned
from bandwise.problems.slicing.control.signals import FLOORS, SIGNALS, Memory
from bandwise.problems.slicing.engine.measuring import carrier_of
from bandwise.problems.slicing.playing import play_controller
from bandwise.problems.slicing.reports import FIELDS
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.slot.exporting import export_slot_policy

_RECORDED_STEPS = 72
_FLOAT32 = np.dtype(np.float32)
_UNITS = {
    "kilobits_per_block": "kbit a step for each PRB",
    "_per_": "ratio",
    "kilobits": "kbit in a step",
    "_bits": "bit",
    "delay": "share of the deadline",
    "failed": "share of packets",
    "cqi": "CQI index",
    **dict.fromkeys(("arrived", "served", "packets"), "packets in a step"),
    **dict.fromkeys(("need", "used", "granted", "backlog"), "PRBs a slot"),
}
_USAGE = {
    "demand": "The graph gives each slice's distribution of the PRBs it will need. bandwise.deploy.controller makes "
    "the signals from reports, finds the split with the best joint chance, and runs the guard.",
    "flat": "The graph turns one step's reports into each slice's share. bandwise.deploy.controller checks and "
    "smooths the reports, and turns shares into quotas.",
    "tuned": "This rule needs no graph. bandwise.deploy.controller plays it from the arrays in the settings.",
}


def export(scenario: SlicingScenario, method: str, model: Model, rules: Mapping[str, Model]) -> Export:
    """A learner, or one of the tuned rules. Both fall back on the best fixed split."""
    arrays = model.arrays
    if method in ("slot-scorer", "tuned-scheduler"):
        return export_slot_policy(scenario, model)
    if any(each.uplink for each in scenario.slices.values()):
        raise InputError("An exported controller reads and sets the downlink only. Train on those slices alone.")
    if method == "demand-model":
        kind, graphs = "demand", {"policy": _demand_graph(arrays)}
    elif "splits" in arrays:
        kind, graphs = "flat", {"policy": _flat_graph(scenario, arrays)}
    elif method in ("tuned", "tuned-plus"):
        kind, graphs = "tuned", {}
    else:
        raise InputError(f"{method} cannot be exported. Choose a learner, tuned, tuned-plus or tuned-scheduler.")
    # With no fixed split at hand, the floors that the model holds set the proportions.
    fixed = rules["static"].arrays["split"] if "static" in rules else arrays.get("fixed", arrays.get("floors"))
    fallback = "equal" if fixed is None else "static"
    fallback_shares = scenario.shares.repair(
        np.ones(len(scenario.slices)) if fixed is None else fixed[: len(scenario.slices)]
    )
    in_graph = ("demand", "q", "table", "splits")
    settings = _cell_settings(scenario) | {
        "kind": kind,
        "fallback_shares": fallback_shares.tolist(),
        "arrays": {name: array.tolist() for name, array in arrays.items() if name.partition(".")[0] not in in_graph},
    }
    return Export(graphs, _USAGE[kind], fallback, functools.partial(_record, scenario, arrays), settings)


def _demand_graph(arrays: Mapping[str, Array]) -> dict[Port, Value]:
    network, (slices, count) = Network.from_arrays(arrays, "demand"), arrays["mean"].shape
    meaning = "For each slice, what the controller remembers of the reports so far. None is negative."
    signals = Port("signals", "float64", ("cell", slices, count), meaning, units_of(list(SIGNALS), _UNITS))
    mean, spread = (arrays[name].astype(np.float64) for name in ("mean", "spread"))
    scaled = apply("Div", apply("Sub", apply("Log", apply("Add", signals, FLOORS)), mean), spread)
    widened = apply("Pad", apply("Cast", scaled, to=_FLOAT32), whole(0, 0, 0, 0, 0, slices))
    which_slice = np.eye(slices, count + slices, count, np.float32)
    meaning = "A mixture of logistics over log PRBs: logits, centres (measured from the need) and log widths."
    mixture = Port("mixture", "float32", ("cell", slices, int(network.sizes[-1])), meaning)
    return {mixture: through(network, apply("Add", widened, which_slice))}


def _flat_graph(scenario: SlicingScenario, arrays: Mapping[str, Array]) -> dict[Port, Value]:
    fields, slices = arrays["fields"].tolist(), len(scenario.slices)
    meaning = "The last step's report on each slice. The delay is NaN if nothing was sent."
    units = units_of([FIELDS[field] for field in fields], _UNITS)
    reports = Port("reports", "float64", ("cell", slices, len(fields)), meaning, units)
    scaled, missing = (
        apply("Cast", apply("Div", reports, arrays["scales"][:, fields]), to=_FLOAT32),
        -np.ones(1, _FLOAT32),
    )
    observed = apply("Where", apply("IsNaN", scaled), missing, apply("Max", scaled, missing))
    if "table" in arrays:
        reached = apply("GreaterOrEqual", apply("Gather", observed, whole(0), axis=2), TABLE_EDGES)
        places = (len(TABLE_EDGES) + 1) ** np.arange(slices, dtype=np.int64)[:, None]
        state = apply(
            "ReduceSum", apply("Mul", apply("Cast", reached, to=places.dtype), places), whole(1, 2), keepdims=0
        )
        best: Value = apply("Gather", arrays["table"].argmax(axis=1), state)
    else:
        best = first_best(through(Network.from_arrays(arrays, "q"), apply("Flatten", observed)))
    units = dict.fromkeys(scenario.slices, "percent" if scenario.quotas else "blocks")
    shares = Port("shares", "int64", ("cell", slices), "Each slice's share in the coming step.", units)
    return {shares: apply("Gather", arrays["splits"], best)}


def _cell_settings(scenario: SlicingScenario) -> dict[str, Any]:
    slices, shares, control, quotas = scenario.slices.values(), scenario.shares, scenario.control, scenario.quotas
    return {
        "slices": list(scenario.slices),
        "step_s": scenario.step_s,
        "report_age_steps": scenario.steps_in(control.report_age_s),
        "actuation_delay_steps": scenario.steps_in(control.actuation_delay_s),
        "observations": control.observations,
        "smoothing": control.smoothing,
        "guard": control.guard,
        "quotas": quotas and quotas.model_dump(mode="json") | {"headroom": quotas.headroom * scenario.lends},
        "reports": control.reports,
        **{key: getattr(carrier_of(scenario), key) for key in ("block_hz", "downlink_share", "elements")},
        "layers": getattr(scenario.cell, "layers", 4),
        "share_blocks": scenario.share_prbs.tolist(),
        "least": shares.least.tolist(),
        "most": shares.most.tolist(),
        "caps_percent": [int(100 * each.max_share + 1e-9) for each in slices],
        "deadlines_s": [scenario.deadline_slots(each) * scenario.cell.tti_s for each in slices],
        "priorities": [each.priority for each in slices],
    }


class _Recorder:
    """Keeps what a controller was shown, in both of the forms that graphs take."""

    def __init__(self, controller: Controller, seen: list[tuple[Floats, Floats]]) -> None:
        self._controller, self._seen, self._memory = controller, seen, Memory()

    def decide(self, reports: Floats) -> Ints:
        self._seen.append((reports.copy(), self._memory.update(reports)))
        return self._controller.decide(reports)


def _record(scenario: SlicingScenario, arrays: Mapping[str, Array], episodes: Sequence[Episode]) -> dict[str, Array]:
    """`demand-model` was trained on steps that the tuned rule played, so that rule plays here."""
    flat, seen = "splits" in arrays, list[tuple[Floats, Floats]]()

    def recorder(_simulator: object) -> Controller:
        controller = FlatController(arrays) if flat else Tuned(scenario.shares, arrays["line"], arrays.get("forecast"))
        return _Recorder(controller, seen)

    play_controller(scenario, recorder, episodes, min(_RECORDED_STEPS, scenario.training.steps))
    reports, signals = (np.concatenate(column) for column in zip(*seen, strict=True))
    return {"reports": reports[..., arrays["fields"]]} if flat else {"signals": signals}
