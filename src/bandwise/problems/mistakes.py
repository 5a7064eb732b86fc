"""A scenario's mistakes in words: the key as the file has it, what is wrong, and the mend."""

import functools
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from bandwise.contract.scenario import Scenario
from bandwise.core.errors import suggest
from bandwise.problems.schema import Schema, alternatives, file_schema

_BOUNDS = {"minimum": "at least", "exclusiveMinimum": "over", "maximum": "at most", "exclusiveMaximum": "under"}
_OUT_OF_RANGE = ("greater_than", "greater_than_equal", "less_than", "less_than_equal")
_EXPECTED = {
    "model": "a table",
    "dict": "a table",
    "tuple": "a list in square brackets",
    "list": "a list in square brackets",
    "int": "a whole number",
    "float": "a plain number",
    "bool": "true or false",
    "string": "text in quotes",
    "path": "a path in quotes",
}
_schema_of = functools.cache(file_schema)


def explain(kind: type[Scenario], data: Mapping[str, Any], error: ValidationError) -> list[str]:
    """One sentence for each key that is wrong."""
    root = _schema_of(kind)
    by_key: dict[str, str] = {}
    meant = set()
    for mistake in sorted(error.errors(), key=lambda mistake: mistake["type"] == "missing"):
        path, tables, nodes = _locate(root, data, mistake)
        key = ".".join(path)
        if mistake["type"] == "extra_forbidden":
            advice = _nearest_key(root, tables, path[-1])
            meant |= {".".join([*path[:-1], name]) for name in re.findall(r'mean "(.*)"', advice)}
            by_key[key] = f"{key} is not a known key. {advice}"
        elif key not in meant:  # a misspelt key is one mistake, not also a missing one
            sentence = _sentence(key, mistake, nodes)
            # A value that fits no member of a union fails once for each. A validator's own words say the most.
            by_key[key] = sentence if mistake["type"] == "value_error" else by_key.get(key, sentence)
    # Such a value may also have a mistake deeper inside, in the member that it was meant to be.
    parents = {key.rsplit(".", depth)[0] for key in by_key for depth in range(1, key.count(".") + 1)}
    return [text for key, text in by_key.items() if not (key in parents and "Give that" in text)]


def switches_for_numbers(given: Any, understood: Any, key: str = "") -> Iterator[str]:
    """Where a file has true or false for a number, which pydantic takes as 1 or 0."""
    if isinstance(given, Mapping) and isinstance(understood, Mapping):
        for name, value in given.items():
            yield from switches_for_numbers(value, understood.get(name), f"{key}.{name}".removeprefix("."))
    elif isinstance(given, list | tuple) and isinstance(understood, list | tuple):
        for value, meant in zip(given, understood, strict=False):
            yield from switches_for_numbers(value, meant, key)
    elif isinstance(given, bool) and type(understood) in (int, float):
        yield f"{key} = {_shown(given)} is not a number. Give one."


def _locate(root: Schema, data: Any, mistake: ErrorDetails) -> tuple[list[str], list[Schema], list[Schema]]:
    """A mistake's key, the schemas of the table that holds it, and its own.

    Pydantic's location also names the member of each union that it tried, which no file spells.
    """
    path: list[str] = []
    tables, nodes = [root], [root]
    for place, part in enumerate(mistake["loc"], 1):
        absent = mistake["type"] == "missing" and place == len(mistake["loc"])
        named = [node for node in nodes if _is_member(node, str(part))] if len(nodes) > 1 else []
        if named and not absent:
            nodes = named
        elif (
            absent
            or (isinstance(data, Mapping) and part in data)
            or (isinstance(data, list | tuple) and isinstance(part, int))
        ):
            path.append(str(part))
            data = None if absent else data[part]
            tables, nodes = nodes, [choice for node in nodes for choice in alternatives(root, _child(node, part))]
    return path, tables, nodes


def _is_member(node: Schema, tag: str) -> bool:
    model = node.get("properties", {}).get("model", {})
    titled = "properties" in node and not model and node.get("title", "").lower().startswith(tag.lower())
    return titled or tag in (model.get("const"), *model.get("enum", ()))


def _child(node: Schema, part: str | int) -> Schema:
    patterned = next(iter(node.get("patternProperties", {}).values()), None)
    child = node.get("properties", {}).get(part) or node.get("additionalProperties") or patterned or node.get("items")
    return child if isinstance(child, dict) else {}


def _nearest_key(root: Schema, tables: Sequence[Schema], word: str) -> str:
    here = [name for table in tables for name in table.get("properties", {})]
    if word == "file" and word not in here:
        return "To read a file, replace the whole table with one such as `bandwise trace` prints."
    for home, node in root["properties"].items():
        for table in alternatives(root, node):
            rows = list(alternatives(root, _child(table, ""))) if "properties" not in table else []
            if word not in here and table not in tables and word in table.get("properties", {}):
                sibling = any(choice in tables for choice in alternatives(root, node))
                return f"It belongs to another model of [{home}]." if sibling else f"It belongs under [{home}]."
            if tables == [root] and any(word in row.get("properties", {}) for row in rows):
                return f"It belongs under [{home}.NAME]."
    if word in root["properties"] and not suggest(word, here).startswith("Did"):
        return "It belongs at the top of the file, above the first table."
    return suggest(word, here or root["properties"])


def _sentence(key: str, mistake: ErrorDetails, nodes: Sequence[Schema]) -> str:
    kind, value, context = mistake["type"], mistake["input"], mistake.get("ctx", {})
    node = nodes[0] if nodes else {}
    models = [str(model) for each in nodes if (model := each.get("properties", {}).get("model", {}).get("const"))]
    if kind == "missing":
        choices = f", one of: {', '.join(map(str, node['enum']))}" if "enum" in node else ""
        example = f", such as {_shown(node['examples'][0])}" if "examples" in node else choices
        return f"{key} is missing. Add it{example}."
    if kind == "union_tag_not_found" and isinstance(value, Mapping):
        return f"{key}.model is missing. Add it, one of: {', '.join(models)}."
    if kind == "union_tag_invalid":
        return f"{key}.model = {_shown(context['tag'])} is not known. {suggest(context['tag'], models)}"
    stated = f"{key} = {_shown(value)}"
    if kind == "finite_number" or (isinstance(value, float) and not math.isfinite(value) and kind != "value_error"):
        return f"{stated} is not a finite number. Give one."
    if kind in _OUT_OF_RANGE and (
        limits := [f"{word} {node[name]:,}" for name, word in _BOUNDS.items() if name in node]
    ):
        return f"{stated} is out of range. It must be {' and '.join(limits)}."
    if kind == "literal_error":
        known = [
            str(choice) for each in nodes for choice in each.get("enum", [each.get("const")]) if choice is not None
        ]
        return f"{stated} is not known. {suggest(str(value), known)}"
    if kind in ("too_short", "too_long"):
        limit = f"at least {context['min_length']}" if kind == "too_short" else f"at most {context['max_length']:,}"
        return f"{key} has {len(value):,} entries. Give {limit}."
    if mistake["loc"][-1:] == ("[key]",):
        return f"{key.rpartition('.')[0]}: {_shown(value)} cannot be a name. Give 1 to 60 printable characters."
    word = "".join(f", or {_shown(each['const'])}" for each in nodes if "const" in each)
    subject, _, failure = kind.partition("_")
    if subject in _EXPECTED and failure in ("type", "parsing", "from_float", "attributes_type"):
        return f"{stated} is not {_EXPECTED[subject]}. Give that{word}."
    reason = mistake["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
    reason += "" if reason.endswith("?") else "."
    about_a_table = isinstance(value, Mapping) and not reason.startswith(("is ", "has "))
    return f"{key}: {reason}".removeprefix(": ") if about_a_table else f"{stated} {reason}"


def _shown(value: object) -> str:
    text = str(value) if isinstance(value, float) else json.dumps(value, default=str, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:77]}..."
