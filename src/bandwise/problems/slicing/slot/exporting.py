"""`slot-scorer` and `tuned-scheduler` for `bandwise export`."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from bandwise.contract.export import Export, Port, Value, apply, through_layers, units_of, whole
from bandwise.contract.method import Model
from bandwise.contract.tracing import Symbol, value_of
from bandwise.core.arrays import Floats
from bandwise.core.residual import OUTPUTS, UNITS, Residual
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.slot.policy import SlotPolicy
from bandwise.ran import coordination, scorer
from bandwise.ran.hook import Compiled, Ue

_UNITS = {"_bps": "bit/s", "_bits": "bit", "_s": "s", "cqi": "CQI index"}
_USAGE = (
    "scheduler.onnx runs inside the gNB's scheduler. Give it a row for each waiting UE, with the CQI of its best free "
    "sub-band. The highest priority wins that sub-band, and its MCS aims at its BLER target. Each slice's floor comes "
    "first. Where there is a between.onnx, it runs once a step, with a row for each cell."
)


def export_slot_policy(scenario: SlicingScenario, model: Model) -> Export:
    """The graphs take any number of UEs and cells."""
    policy = SlotPolicy.of(model)
    graphs = {"scheduler": _scheduler_graph(policy.scheduler)}
    if policy.between.any():
        graphs["between"] = _between_graph(policy.between)
    settings = {
        "kind": "slot",
        "step_s": scenario.step_s,
        "floor_prbs": dict(zip(scenario.slices, model.arrays["prbs"].tolist(), strict=True)),
        "handicap_cqis": policy.handicap,
    }
    return Export(graphs, _USAGE, "gnb", lambda _: {}, settings)


def _scheduler_graph(weights: Floats) -> dict[Port, Value]:
    read = Compiled.of(scorer.network).callbacks[scorer.network].names | {"bler_target"}
    fields = [name for name in Ue._fields if name in read and name != "weights"]
    ues = Port(
        "ues",
        "float64",
        ("ue", len(fields)),
        "What the manual's page on schedulers calls `ue`.",
        units_of(fields, _UNITS),
    )
    columns = {name: Symbol(apply("Gather", ues, whole(place), axis=1)) for place, name in enumerate(fields)}
    ue: Any = SimpleNamespace(**columns)
    *inputs, one = scorer.inputs_of(ue)
    scores = _scores(weights, apply("Concat", *map(value_of, [*inputs, 0 * ue.load + one]), axis=1))
    priority, bler = (apply("Gather", scores, whole(each), axis=1) for each in (scorer.PRIORITY, scorer.BLER))
    return {
        Port("priority", "float64", ("ue", 1), "The highest is served first."): priority,
        Port("bler_target", "float64", ("ue", 1), "For its next new transport block."): scorer.bler_target_of(
            ue, Symbol(bler)
        ).value,
    }


def _between_graph(weights: Floats) -> dict[Port, Value]:
    units = dict.fromkeys(coordination.INPUTS, "ratio")
    cells = Port("cells", "float64", ("cell", len(units)), "As `bandwise.ran.coordination.INPUTS` says.", units)
    meaning = (
        f"What to add to each cell's levers. Keep the offset within {coordination.LIMIT_DB:g} dB of 0, and the power "
        "no more than that under full."
    )
    limits = (np.array(sign * coordination.MOST_MOVE_DB) for sign in (-1, 1))
    moves = Port("moves", "float64", ("cell", OUTPUTS), meaning, {"offset": "dB", "power": "dB"})
    return {moves: apply("Clip", _scores(weights, cells), *limits)}


def _scores(weights: Floats, inputs: Value) -> Value:
    """`Residual.scores`."""
    direct, hidden, outputs = (each.astype(np.float32) for each in Residual.of(weights))
    inputs = apply("Cast", inputs, to=np.dtype(np.float32))
    layers: list[tuple[Value, Value]] = [
        (hidden, np.zeros(UNITS, np.float32)),
        (outputs.T, apply("MatMul", inputs, direct.T)),
    ]
    return apply("Cast", through_layers(layers, inputs), to=np.dtype(np.float64))
