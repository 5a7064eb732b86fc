"""A user's plain Python function as machine code that a kernel calls by its address.

The kernel is compiled once for all such functions, and each of them compiles in a moment.
"""

import dis
import functools
import random
import re
from collections.abc import Callable, Hashable
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.core import errors
from numba.extending import intrinsic

from bandwise.compiled.jit import cached
from bandwise.core.arrays import Record
from bandwise.core.errors import InputError
from bandwise.core.plugins import is_users_file


class Callback(NamedTuple):
    """A compiled function from a record to a float."""

    address: int
    names: frozenset[str]
    """Every name and text in it and in its helpers, and so every field that it can read."""
    owner: object
    """Keeps the machine code alive."""


class _Snapshot:
    """A copy of a function in which all that it refers to is fixed, and the user's other functions are compiled."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.names: set[str] = set()
        self.dispatchers: dict[Any, Any] = {}
        self._constants: list[object] = []
        self.entry = self._function(function)

    def __hash__(self) -> int:
        return hash(tuple(self._constants))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Snapshot) and self._constants == other._constants

    def _function(self, function: Any) -> Any:
        if function in self.dispatchers:
            return self.dispatchers[function]
        code, scope = function.__code__, {"__name__": __name__}
        names, cells = _names_in(code), tuple(CellType() for _ in code.co_freevars)
        self.names |= names
        self._constants += [code, code.co_filename]
        defaults = function.__defaults__ and self._value(function.__defaults__, names)
        copy = FunctionType(code, scope, function.__name__, defaults, cells)
        # A number divided by zero gives inf or NaN, as in NumPy, and an index out of range is an error.
        self.dispatchers[function] = numba.njit(error_model="numpy", boundscheck=True)(copy)
        scope |= self._values(function.__globals__, names)
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self._value(original.cell_contents, names)
        return self.dispatchers[function]

    def _values(self, scope: dict[str, Any], names: set[str]) -> dict[str, Any]:
        return {name: self._value(scope[name], names) for name in sorted(names & set(scope))}

    def _value(self, value: Any, names: set[str]) -> Any:
        plain = getattr(value, "py_func", value)
        if isinstance(plain, FunctionType) and (plain is not value or _is_plain_helper(plain)):
            return self._function(plain)
        if isinstance(value, ModuleType) and is_users_file(getattr(value, "__file__", None)):
            copy = ModuleType(value.__name__)
            vars(copy).update(self._values(vars(value), names - {value.__name__}))
            return copy
        if type(value) in (tuple, list):
            self._constants.append(len(value))
            return tuple(self._value(each, names) for each in value)
        if isinstance(value, str):
            self.names.add(value)
        if isinstance(getattr(value, "__self__", None), random.Random | np.random.RandomState):
            self.names.add("random")
        if isinstance(value, np.ndarray):
            self._constants.append((value.dtype, value.shape, value.tobytes()))
            return value.copy()
        self._constants.append((type(value), value if isinstance(value, Hashable) else object()))
        return value


def _is_plain_helper(function: FunctionType) -> bool:
    """Numba has its own versions of libraries' functions."""
    return is_users_file(function.__code__.co_filename) or function.__module__.startswith("bandwise.")


def _names_in(code: CodeType) -> set[str]:
    inner = (
        _names_in(each) if isinstance(each, CodeType) else {each}
        for each in code.co_consts
        if isinstance(each, CodeType | str)
    )
    return set(code.co_names).union(*inner)


def compile_callback(
    function: Callable[..., Any], record: np.dtype[np.void], label: str, advise: Callable[[str], str]
) -> Callback:
    """Compile `function`, unless it and all that it refers to are as they were at an earlier call.

    If it cannot be compiled, the error has its `label`, the line, and what `advise` makes of the reason.
    """
    if function.__module__.startswith("bandwise."):
        return _built_in(function, record)
    snapshot = _Snapshot(function)
    try:
        return _compiled(snapshot, record)
    except Exception as error:
        text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
        reason = next((each for each in map(str.strip, text.splitlines()) if each and "Failed in" not in each), "")
        reason = re.split(
            r"\. Raised from| for '\$", f"There is no field {reason}" if isinstance(error, KeyError) else reason
        )[0]
        place = _place_of(text, [each.__code__ for each in snapshot.dispatchers])
        raise InputError(f"{label} cannot be compiled at {place}: {advise(reason.rstrip('.:') + '.')}") from error


def _place_of(error: str, codes: list[CodeType]) -> str:
    """The user's line that Numba's error points to or, failing that, the first that uses the name that it quotes."""
    for file, line in re.findall(r'(?:File "|Raised from )([^"\n]+)(?:", line | \()(\d+)', error):
        if is_users_file(Path(file).absolute()):
            return f"{file}, line {line}"
    quoted = re.findall(r"'(\w+)'", error)[-1:]
    uses = ((code, each.positions) for code in codes for each in dis.get_instructions(code) if each.argval in quoted)
    code, place = next(uses, (codes[0], None))
    return f"{code.co_filename}, line {place.lineno if place else code.co_firstlineno}"


@functools.cache
def _built_in(function: Callable[..., Any], record: np.dtype[np.void]) -> Callback:
    return _callback(cached(function), record, _Snapshot(function).names)


@functools.lru_cache(64)
def _compiled(snapshot: _Snapshot, record: np.dtype[np.void]) -> Callback:
    callback = _callback(snapshot.entry, record, snapshot.names)
    for result in (each for dispatcher in snapshot.dispatchers.values() for each in dispatcher.overloads.values()):
        for call, signature in result.type_annotation.calltypes.items():
            kinds = {getattr(each, "dtype", each) for each in map(types.unliteral, getattr(signature, "args", ()))}
            if {types.unicode_type, types.int64} <= kinds and isinstance(signature.return_type, types.Boolean):
                # Numba would make that false without a word.
                raise errors.TypingError("It compares a number with a text", loc=call.loc)
    return callback


def _callback(dispatcher: Any, record: np.dtype[np.void], names: set[str]) -> Callback:
    signature = types.float64(numba.from_dtype(record))
    dispatcher.compile(signature)
    result = dispatcher.overloads[signature.args]
    return Callback(result.library.get_pointer_to_function(result.fndesc.llvm_func_name), frozenset(names), dispatcher)


def _type_call(_context: Any, address: Any, record: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        convention = context.call_conv
        callee = builder.inttoptr(arguments[0], convention.get_function_type(types.float64, [record]).as_pointer())
        status, value = convention.call_function(builder, callee, types.float64, [record], arguments[1:])
        return builder.select(status.is_ok, value, value.type(float("nan")))

    return types.float64(types.uint64, record), emit


if TYPE_CHECKING:

    def call_at(address: int, record: Record) -> float:
        """The result of the callback at an address, or NaN if it raises. For compiled code only."""

else:
    call_at = intrinsic(_type_call)
