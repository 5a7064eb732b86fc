"""The state of a training loop, kept every few seconds so that a killed run goes on from there.

A file holds numbers alone. They are poured into the objects that the loop has just built, so it names no class.
"""

import contextlib
import contextvars
import hashlib
import io
import json
import time
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bandwise.core.arrays import Array
from bandwise.core.executor import stop_if_interrupted, take_turns
from bandwise.core.files import write_atomically

FOLDER = "training"
PERIOD_S = 5.0
_place: contextvars.ContextVar[Path | None] = contextvars.ContextVar("checkpoints", default=None)


@contextlib.contextmanager
def checkpoints_in(results: Path) -> Iterator[None]:
    """Keep them in this results folder."""
    token = _place.set(results / FOLDER)
    try:
        yield
    finally:
        _place.reset(token)


class Checkpoint:
    """Of one loop, which is known by all that decides its course. Outside a results folder it does nothing."""

    def __init__(self, *identity: object) -> None:
        texts = [each.tobytes() if isinstance(each, np.ndarray) else each for each in identity] if _place.get() else []
        name = hashlib.sha256(repr(texts).encode()).hexdigest()[:32]
        self._path, self._kept_at = (place := _place.get()) and place / f"{name}.state", time.monotonic()

    def resumed[*Ts](self, *state: *Ts) -> tuple[*Ts]:
        """What was last kept or, if nothing whole was, this first state. Objects are changed in place."""
        try:
            with np.load(self._path or "", allow_pickle=False) as file:
                arrays = dict(file)
            tree = json.loads(arrays["tree"].tobytes())
        except OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile:
            return state
        return tuple(_poured(tree, state, arrays))

    def keep(self, *state: object) -> None:
        """Write the state, and let other work have a turn, if either is due."""
        take_turns()
        if self._path and time.monotonic() - self._kept_at >= PERIOD_S:
            arrays: dict[str, Any] = {}
            arrays["tree"] = np.frombuffer(json.dumps(_numbers(state, arrays)).encode(), np.uint8)
            np.savez(buffer := io.BytesIO(), allow_pickle=False, **arrays)
            stop_if_interrupted()  # the folder is no longer locked then
            write_atomically(self._path, buffer.getvalue())
            self._kept_at = time.monotonic()


def _numbers(value: Any, arrays: dict[str, Array]) -> Any:
    """As JSON, with each array or NumPy number put aside."""
    if hasattr(value, "dtype"):
        arrays[name := f"a{len(arrays)}"] = np.asarray(value)
        return {"array": name}
    if isinstance(value, list | tuple):
        return [_numbers(each, arrays) for each in value]
    if isinstance(value, int | float | str):
        return value
    if isinstance(value, np.random.Generator):
        value = value.bit_generator.state
    named = value if isinstance(value, dict) else getattr(value, "__dict__", {})
    return {"named": {key: _numbers(each, arrays) for key, each in named.items()}}


def _poured(tree: Any, like: Any, arrays: Mapping[str, Array]) -> Any:
    """The inverse, in the types of `like`. A list that has grown takes the type of its first item."""
    if isinstance(tree, list):
        models = list(like or [None])
        items = [_poured(each, models[at if at < len(models) else 0], arrays) for at, each in enumerate(tree)]
        return like._make(items) if hasattr(like, "_make") else tuple(items) if isinstance(like, tuple) else items
    if not isinstance(tree, dict):
        return tree
    if "array" in tree:
        return arrays[tree["array"]][()]
    if isinstance(like, np.random.Generator):
        like.bit_generator.state = _poured(tree, {}, arrays)
    elif isinstance(like, dict) or (like is None and tree["named"]):
        return {
            key: _poured(each, {} if isinstance(each, dict) else None, arrays) for key, each in tree["named"].items()
        }
    else:
        for key in tree["named"].keys() & getattr(like, "__dict__", {}).keys():
            setattr(like, key, _poured(tree["named"][key], getattr(like, key), arrays))
    return like
