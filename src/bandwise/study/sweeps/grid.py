"""The points of a sweep: every combination of the varied keys."""

import itertools
import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bandwise.core.errors import InputError
from bandwise.problems.overrides import HOLDOUT, parse_overrides

MOST_JOBS = 10_000
SEED = "seed"

Vary = Mapping[str, Iterable[object]] | Iterable[str]
"""Values by dotted key, or `KEY=A,B,C` texts as `--vary` takes them."""


def parse_grid(vary: Vary) -> dict[str, list[Any]]:
    """Each key's values, as JSON values."""
    texts = [vary] if isinstance(vary, str) else vary
    grid: dict[str, list[Any]] = {}
    for key, values in vary.items() if isinstance(vary, Mapping) else map(_parsed, texts):
        if key in grid:
            raise InputError(f"--vary names {key} twice. Give all its values at once: {key}=A,B,C.")
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            raise InputError(f"The values of {key} are {values!r}. Give a list of them.")
        try:
            text = json.dumps(list(itertools.islice(values, MOST_JOBS + 1)), default=_plain, allow_nan=False)
        except ValueError:
            raise InputError(f"--vary {key} has a value that is not a finite number. Leave it out.") from None
        grid[key] = json.loads(text)
        if not grid[key] or len(set(map(repr, grid[key]))) < len(grid[key]):
            raise InputError(f"--vary {key} has no values, or one of them twice. Give each once.")
    if not grid:
        raise InputError("There is nothing to vary. Add, for example, --vary traffic_scale=0.5,1,2 or --vary seed=0,1.")
    if math.prod(map(len, grid.values())) > MOST_JOBS:
        raise InputError(f"The grid has over {MOST_JOBS:,} runs, which is the limit. Vary fewer keys or values.")
    if any(type(seed) is not int for seed in grid.get(SEED, ())):
        raise InputError("--vary seed takes whole numbers, such as seed=0,1,2.")
    return grid


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def _parsed(text: str) -> tuple[str, Iterable[object]]:
    key, _, values = (part.strip() for part in text.partition("="))
    if not (key and all(value.strip() for value in values.split(","))):
        raise InputError(f'--vary "{text}" is not KEY=A,B,C. Write, for example, --vary traffic_scale=0.5,1,2.')
    # As a TOML array, values may hold commas of their own. Bare text such as 10 MHz is split at each comma.
    as_array = parse_overrides([f"values=[{values}]"])["values"]
    if isinstance(as_array, list):
        return key, as_array
    return key, [parse_overrides([f"value={value}"])["value"] for value in values.split(",")]


def points_of(grid: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    """Every combination. The last key changes fastest."""
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def seed_at(point: Mapping[str, Any], seed: int) -> int:
    """A run's seed. The thirds of a trace are pooled as independent, so each needs its own UE positions."""
    third = point.get(HOLDOUT)
    return int(point.get(SEED, seed)) + (third if third in (1, 2) else 0)


def value_label(value: object) -> str:
    """A value as a reader would write it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def point_label(point: Mapping[str, object]) -> str:
    """Such as "load=0.5, seed=1"."""
    return ", ".join(f"{key}={value_label(value)}" for key, value in point.items())
