"""The base of every table in a scenario file."""

import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationInfo, field_validator
from pydantic_core import core_schema

from bandwise.core.errors import InputError
from bandwise.core.units import EXAMPLES, Kind, format_quantity, parse_quantity

_UNIT_SUFFIX = re.compile(r"_(s|hz|bits|bps|m|mps|dbm|db|deg)$")

Name = Annotated[str, StringConstraints(min_length=1, max_length=60, pattern=r"^[^\x00-\x1f]+$")]


class Settings(BaseModel):
    """An immutable table. A field named `bandwidth_hz` in code is the key `bandwidth` in files.

    A validator's `ValueError` continues the sentence "KEY = VALUE ..." if it starts in lower case.
    """

    __slots__ = ("_derived",)  # not a field, so it is never copied, compared or stored

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        alias_generator=lambda name: _UNIT_SUFFIX.sub("", name),
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    def __hash__(self) -> int:
        return hash(tuple(frozenset(each.items()) if isinstance(each, dict) else each for _, each in self))

    def tables(self, key: str = "") -> Iterator[tuple[str, Settings]]:
        """This table and all those inside it, each with its dotted key."""
        yield key, self
        for name, field in type(self).model_fields.items():
            value, inner = getattr(self, name), f"{key}.{field.alias}".lstrip(".")
            for suffix, item in value.items() if isinstance(value, dict) else [(None, value)]:
                if isinstance(item, Settings):
                    yield from item.tables(inner if suffix is None else f"{inner}.{suffix}")


def derived[T: Settings, R](function: Callable[[T], R]) -> Callable[[T], R]:
    """Keep a function's result on the table that it is given, as `functools.cached_property` would for a method."""

    @functools.wraps(function)
    def kept(table: T) -> R:
        try:
            results: dict[object, R] = table._derived  # type: ignore[attr-defined]
        except AttributeError:
            object.__setattr__(table, "_derived", results := {})
        return results[function] if function in results else results.setdefault(function, function(table))

    return kept


@dataclass(frozen=True)
class Quantity:
    """Marks a float as written with a unit, within limits: `Annotated[float, Quantity("time", "1 us", "1 h")]`."""

    kind: Kind
    least: str
    most: str

    def _parse(self, text: object) -> float:
        value = parse_quantity(text, self.kind)
        if not parse_quantity(self.least, self.kind) <= value <= parse_quantity(self.most, self.kind):
            raise InputError(f"is out of range. Give {self.least} to {self.most}.")
        return value

    def __get_pydantic_core_schema__(self, _source: Any, _handler: Any) -> core_schema.CoreSchema:
        write = core_schema.plain_serializer_function_ser_schema(lambda value: format_quantity(value, self.kind))
        return core_schema.no_info_plain_validator_function(self._parse, serialization=write)

    def __get_pydantic_json_schema__(self, _schema: Any, _handler: Any) -> dict[str, Any]:
        return {"type": "string", "examples": [EXAMPLES[self.kind]], "x-quantity": self.kind}


class FileSettings(Settings):
    """A table that names an input file. Loading a scenario reads it once, and a run records its hash."""

    file: Path
    """Relative to the scenario file."""

    @field_validator("file")
    @classmethod
    def _from_scenario_folder(cls, file: Path, info: ValidationInfo) -> Path:
        folder: Path = (info.context or {}).get("folder", Path())
        try:
            return (folder / file.expanduser()).resolve()
        except RuntimeError, OSError, ValueError:
            raise ValueError("is not a usable path. Check it.") from None

    def read(self) -> object:
        """What the file holds. Raises `InputError` if it cannot be understood."""
        raise NotImplementedError


def input_files(*tables: Settings) -> list[Path]:
    """Each file that some tables name, in the order of their keys."""
    named = (each for table in tables for _, each in table.tables() if isinstance(each, FileSettings))
    return list(dict.fromkeys(each.file for each in named))
