"""Telling Numba the type of a NamedTuple of many arrays. Working it out takes most of each call of a kernel."""

from collections.abc import Callable
from typing import Any

import numba
import numba.extending
from numba._dispatcher import compute_fingerprint


class _Typed(tuple[Any, ...]):
    __slots__ = ()


numba.extending.typeof_impl.register(_Typed)(lambda value, _: value._numba_type_)
_known: dict[tuple[type, bytes], Any] = {}


def typed_like[T: tuple[Any, ...]](example: T) -> Callable[[T], T]:
    """Makes a kernel's argument of any tuple whose arrays have the example's dtypes, dimensions and order in memory."""
    key = type(example), compute_fingerprint(example)
    if key not in _known:
        _known[key] = type("Typed", (_Typed,), {"__slots__": (), "_numba_type_": numba.typeof(example)})
    return _known[key]  # type: ignore[no-any-return]
