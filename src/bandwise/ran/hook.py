"""`@bandwise.scheduler`: a plain function from a UE to its priority, which the slot loop calls as machine code."""

import difflib
import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_type_hints, overload

import numpy as np

from bandwise.compiled.callbacks import Callback, compile_callback
from bandwise.core.arrays import Record, record_type
from bandwise.core.errors import InputError
from bandwise.core.plugins import blaming, registered


class Ue(NamedTuple):
    """What a scheduler knows of a UE that has data to send."""

    head_delay_s: float
    """The delay of its oldest unsent packet if it went now, so at least a slot. With a full buffer, the time since
    its last grant."""
    deadline_s: float
    slack_s: float
    """`deadline_s` - `head_delay_s`."""
    urgency: float
    """-ln(1 - target) x `head_delay_s` / `deadline_s`, and 0 for best effort."""
    mean_urgency: float
    """Over the UEs that it competes with, itself included."""
    rate_bps: float
    """What its CQI says that it could get now, if the whole band were like the sub-band in question."""
    average_bps: float
    """What it was granted, averaged over about `cell.average_slots`. Never 0."""
    queue_bits: float
    """Bits that were never sent. A full buffer has 1e12."""
    cqi: int
    slice: int
    """Its slice's place in the scenario, from 0."""
    number: int
    """Its place among all the cell's UEs, from 0."""
    turn: int
    """How many UEs come before it in a round robin."""
    draw: float
    """A random number between 0 and 1, new in each slot."""
    granted_prbs: int
    """0, unless a mini-slot must pre-empt someone. Then each UE with a grant is asked again, and the lowest loses."""


type SchedulerFunction = Callable[[Ue], float]
Allocation = Literal["in-order", "equal"]

VIEW = record_type(**{name: np.dtype(kind) for name, kind in get_type_hints(Ue).items()})
SCHEDULER = record_type(address=np.uint64, reads=np.int64, shares_equally=np.bool_)
_MARK = "bandwise_allocation"


class NoPriorityError(Exception):
    """Compiled code raises this when a scheduler fails or returns NaN."""


@overload
def scheduler(function: SchedulerFunction, /) -> SchedulerFunction: ...
@overload
def scheduler(*, allocation: Allocation) -> Callable[[SchedulerFunction], SchedulerFunction]: ...
def scheduler(function: SchedulerFunction | None = None, /, *, allocation: Allocation = "in-order") -> Any:
    """Make a function of a `Ue` a scheduler. The UE with the highest value is served first.

    By default each UE in turn gets all the PRBs that it needs. With `allocation="equal"` they get equal shares, and
    the order only decides who gets the PRBs that do not divide.
    """
    if allocation not in ("in-order", "equal"):
        raise InputError(f'allocation = {allocation!r} is not known. Give "in-order" or "equal".')

    def mark(function: SchedulerFunction) -> SchedulerFunction:
        if not inspect.isfunction(function) or len(inspect.signature(function).parameters) != 1:
            name = getattr(function, "__name__", repr(function))
            raise InputError(f"{name} cannot be a scheduler. Give a plain function with one argument, the UE.")
        setattr(function, _MARK, allocation)
        registered["scheduler", function.__name__] = function
        return function

    return mark if function is None else mark(function)


def is_scheduler(thing: object) -> bool:
    """Whether this has passed through `scheduler`."""
    return inspect.isfunction(thing) and hasattr(thing, _MARK)


def reading(*fields: str) -> int:
    """The bits that stand for some fields of `Ue` in a scheduler's `reads`."""
    return sum(1 << Ue._fields.index(name) for name in fields)


@dataclass(frozen=True)
class Compiled:
    """A scheduler with its machine code, which holds the constants and helpers as they were when it was made."""

    function: SchedulerFunction
    callback: Callback

    @staticmethod
    def of(function: SchedulerFunction) -> Compiled:
        """Compile a scheduler, unless nothing that it depends on has changed since the last time."""
        callback = compile_callback(function, VIEW, f'The scheduler "{function.__name__}"', _advice)
        if "random" in callback.names:
            raise InputError(
                f'The scheduler "{function.__name__}" draws random numbers, so its results would not repeat. '
                "Use ue.draw, which is new in each slot."
            )
        return Compiled(function, callback)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled.of, (self.function,)

    @property
    def shares_equally(self) -> bool:
        """Whether its allocation is "equal"."""
        return bool(getattr(self.function, _MARK) == "equal")

    def as_record(self) -> tuple[int, int, bool]:
        """For `Cell.schedulers`. It is good only in this process, and while this object lives."""
        reads = reading(*(name for name in Ue._fields if name in self.callback.names))
        return self.callback.address, reads, self.shares_equally

    def explain_failure(self, view: Record, slice_name: str) -> InputError:
        """Why the scheduler gave no priority for this view. Running it as Python shows the line of any exception."""
        name, ue = f'The scheduler "{self.function.__name__}"', Ue(*view)
        seen = ", ".join(f"ue.{key} = {value:.6g}" for key, value in ue._asdict().items() if key in self.callback.names)
        place = f"a UE of the slice {slice_name}" + (f" with {seen}" if seen else "")
        with blaming(f"{name}, given {place},"), warnings.catch_warnings(action="ignore"):
            value = self.function(ue)
        code = self.function.__code__
        return InputError(
            f"{name} ({code.co_filename}, line {code.co_firstlineno}) returned {value} for {place}. "
            "Return a number for every UE; 0/0 and the logarithm or root of a negative number are NaN."
        )


def _advice(problem: str) -> str:
    """How to fix a scheduler that the compiler refuses for this reason."""
    if problem.startswith("There is no field"):
        asked = problem.split("'")[1]
        nearest = "".join(f"Did you mean ue.{name}? " for name in difflib.get_close_matches(asked, Ue._fields, 1, 0.5))
        return f"ue has no {asked}. {nearest}It has {', '.join(Ue._fields)}."
    if problem.endswith("a text."):
        return f"{problem} ue.slice is a number: 0 for the scenario's first slice, 1 for the next."
    return (
        f"{problem} Return a number, and use only arithmetic, math, NumPy, your own functions, and constants that are "
        "numbers, tuples or arrays."
    )
