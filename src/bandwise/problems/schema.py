"""A scenario's JSON Schema, as its files are written: quantities with units, and no null."""

from collections.abc import Iterable, Iterator
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from bandwise.contract.scenario import Scenario
from bandwise.core.units import format_quantity

Schema = dict[str, Any]


def file_schema(kind: type[Scenario], optional: Iterable[str] = ()) -> Schema:
    """The schema of one kind of scenario. `optional` are required keys that loading fills in."""
    schema: Schema = _as_written(kind.model_json_schema())
    schema["required"] = [key for key in schema.get("required", []) if key not in ("problem", *optional)]
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema}


def alternatives(root: Schema, node: Schema) -> Iterator[Schema]:
    """The plain schemas that a node stands for, with references followed and unions opened."""
    if "$ref" in node:
        yield from alternatives(root, root["$defs"][node["$ref"].rpartition("/")[2]])
    elif choices := node.get("anyOf") or node.get("oneOf"):
        for choice in choices:
            yield from alternatives(root, choice)
    else:
        yield node


def _as_written(node: Any) -> Any:
    if isinstance(node, list):
        return [_as_written(item) for item in node if item != {"type": "null"}]
    if not isinstance(node, dict):
        return node
    # A discriminator is OpenAPI's, and a table that leaves its model out may fit several choices at once.
    written = {
        "anyOf" if key == "oneOf" else key: _as_written(value)
        for key, value in node.items()
        if value is not None and key != "discriminator"
    }
    if len(written.get("anyOf", ())) == 1:
        written = written.pop("anyOf")[0] | written
    if "default" in written:
        written["default"] = _with_unit(written["default"], written)
    if "x-word" in written:
        # A field marks a word that files may write for one number, as in `window = "all"`, with [word, number].
        word, number = written.pop("x-word")
        about = {key: written.pop(key) for key in ("title", "description", "default") if key in written}
        if "default" in about and about["default"] == number:
            about["default"] = word
        return {**about, "anyOf": [written, {"const": word}]}
    return written


def _with_unit(value: Any, node: Schema) -> Any:
    if isinstance(value, list):
        items = node.get("prefixItems") or [node.get("items", {})] * len(value)
        return [_with_unit(each, item) for each, item in zip(value, items, strict=True)]
    kinds = [choice["x-quantity"] for choice in node.get("anyOf", [node]) if "x-quantity" in choice]
    return format_quantity(value, kinds[0]) if kinds and isinstance(value, int | float) else value
