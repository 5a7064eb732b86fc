"""From a problem's description of a graph to an ONNX file, and to words about its inputs and outputs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bandwise.contract.export import Operation, Port, Value
from bandwise.core.arrays import Array

# Old enough for the runtimes that RIC images carry.
OPERATOR_SET, IR_VERSION = 17, 8

Graph = Mapping[Port, Value]


def _in_order(graph: Graph) -> list[Value]:
    """Every value once, each after those that it is computed from."""
    found: dict[int, Value] = {}

    def visit(value: Value) -> None:
        if id(value) not in found:
            for source in value.inputs if isinstance(value, Operation) else ():
                visit(source)
            found[id(value)] = value

    for value in graph.values():
        visit(value)
    return list(found.values())


def to_onnx(name: str, graph: Graph) -> bytes:
    """The content of an ONNX file, with its types and shapes checked."""
    values = _in_order(graph)
    names = {id(value): value.name if isinstance(value, Port) else f"v{n}" for n, value in enumerate(values)}
    names |= {id(value): port.name for port, value in graph.items()}
    nodes = [_node(value, names) for value in values if isinstance(value, Operation)]
    constants = [numpy_helper.from_array(value, names[id(value)]) for value in values if isinstance(value, np.ndarray)]
    inputs = [_declared(value) for value in values if isinstance(value, Port)]
    model = helper.make_model(
        helper.make_graph(nodes, name, inputs, [_declared(port) for port in graph], constants),
        opset_imports=[helper.make_opsetid("", OPERATOR_SET)],
        ir_version=IR_VERSION,
        producer_name="bandwise",
    )
    onnx.checker.check_model(model, full_check=True)
    content: bytes = model.SerializeToString()
    return content


def _node(operation: Operation, names: Mapping[int, str]) -> onnx.NodeProto:
    attributes: dict[str, Any] = {
        key: helper.np_dtype_to_tensor_dtype(value) if isinstance(value, np.dtype) else value
        for key, value in operation.attributes.items()
    }
    sources = [names[id(source)] for source in operation.inputs]
    return helper.make_node(operation.operator, sources, [names[id(operation)]], **attributes)


def _declared(port: Port) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(port.dtype))
    return helper.make_tensor_value_info(port.name, element, port.shape, doc_string=port.meaning)


def describe(graph: Graph, seen: Mapping[str, Array]) -> dict[str, Any]:
    """Inputs and outputs in JSON values. An input that was `seen` gets its range, over its first axis."""
    inputs = [value for value in _in_order(graph) if isinstance(value, Port)]
    return {
        "inputs": {port.name: _described(port) | _range(seen.get(port.name)) for port in inputs},
        "outputs": {port.name: _described(port) for port in graph},
    }


def _described(port: Port) -> dict[str, Any]:
    units = {"units": dict(port.units)} if port.units else {}
    return {"type": port.dtype, "shape": list(port.shape), "meaning": port.meaning} | units


def _range(rows: Array | None) -> dict[str, Any]:
    if rows is None or not len(rows) or rows.dtype.kind != "f":
        return {}
    ends = {"low": np.fmin.reduce(rows), "high": np.fmax.reduce(rows)}
    return {
        "training_range": {name: np.where(np.isnan(end), np.array(None), end).tolist() for name, end in ends.items()}
    }
