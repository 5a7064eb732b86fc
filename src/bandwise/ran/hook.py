"""`@bandwise.scheduler`: a plain function from a UE to its priority, which the slot loop calls as machine code."""

import difflib
import functools
import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_type_hints, overload

import numpy as np

from bandwise.compiled.callbacks import Callback, compile_callback
from bandwise.core.arrays import Floats, Record, record_type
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
    mean_cqi: int
    """Its CQI without fading."""
    mean_rate_bps: float
    """`rate_bps` without fading."""
    head_bits: float
    """What is left to send of its oldest unsent packet."""
    harq_s: float
    """The longest from a transmission to its retransmission."""
    bler_target: float
    """Its slice's."""
    allowed_losses: float
    """The packets that its slice may lose in a step like the last."""
    loss_budget: float
    """The share of those that is left in this step, from 1 down to -1."""
    load: float
    """The share of the cell's PRBs that were used in the last step, in its direction."""
    weights: Floats
    """Those of a built-in scheduler that is fitted."""


type SchedulerFunction = Callable[[Ue], float]
Allocation = Literal["in-order", "equal"]

MOST_WEIGHTS = 320
_NUMBERS = {name: np.dtype(kind) for name, kind in get_type_hints(Ue).items() if name != "weights"}
VIEW = record_type(**_NUMBERS, weights=(np.float32, MOST_WEIGHTS))
SCHEDULER = record_type(address=np.uint64, bler_address=np.uint64, reads=np.int64, shares_equally=np.bool_)
SETS_BLER = 1 << len(Ue._fields)
"""In `reads`, for a scheduler that chooses BLER targets."""
_MARK = "bandwise_scheduler"


class NoPriorityError(Exception):
    """Compiled code raises this when a scheduler fails or returns NaN."""


@overload
def scheduler(function: SchedulerFunction, /) -> SchedulerFunction: ...
@overload
def scheduler(
    *, allocation: Allocation = ..., bler_target: SchedulerFunction | None = ...
) -> Callable[[SchedulerFunction], SchedulerFunction]: ...
def scheduler(
    function: SchedulerFunction | None = None,
    /,
    *,
    allocation: Allocation = "in-order",
    bler_target: SchedulerFunction | None = None,
) -> Any:
    """Make a function of a `Ue` a scheduler. The UE with the highest value is served first.

    By default each UE in turn gets all the PRBs that it needs. With `allocation="equal"` they get equal shares, and
    the order only decides who gets the PRBs that do not divide. `bler_target` is a second function of the UE, which
    gives the BLER to aim at in this slot, and so sets the MCS.
    """
    if allocation not in ("in-order", "equal"):
        raise InputError(f'allocation = {allocation!r} is not known. Give "in-order" or "equal".')

    def mark(function: SchedulerFunction) -> SchedulerFunction:
        for each in (function, bler_target or function):
            if not inspect.isfunction(each) or len(inspect.signature(each).parameters) != 1:
                name = getattr(each, "__name__", repr(each))
                raise InputError(f"{name} cannot be a scheduler. Give a plain function with one argument, the UE.")
        setattr(function, _MARK, (allocation, bler_target))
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
    callbacks: dict[SchedulerFunction, Callback]
    """Its own, and then that of any `bler_target`."""

    @staticmethod
    def of(function: SchedulerFunction) -> Compiled:
        """Compile a scheduler, unless nothing that it depends on has changed since the last time."""
        return Compiled(function, {each: _compile(each) for each in (function, getattr(function, _MARK)[1]) if each})

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled.of, (self.function,)

    @property
    def shares_equally(self) -> bool:
        """Whether its allocation is "equal"."""
        return bool(getattr(self.function, _MARK)[0] == "equal")

    @functools.cached_property
    def record(self) -> tuple[int, int, int, bool]:
        """For `Cell.schedulers`. It is good only in this process, and while this object lives."""
        reads = reading(*(name for name in Ue._fields if any(name in each.names for each in self.callbacks.values())))
        bler = self.callbacks.get(getattr(self.function, _MARK)[1])
        addresses = self.callbacks[self.function].address, bler.address if bler else 0
        return *addresses, reads | SETS_BLER * bool(bler), self.shares_equally

    def explain_failure(self, view: Record, slice_name: str) -> InputError:
        """Why the scheduler gave no number for this view. Running it as Python shows the line of any exception."""
        ue = Ue(*view)
        for function, callback in self.callbacks.items():
            name = f'The scheduler "{function.__name__}"'
            seen = ", ".join(f"ue.{key} = {view[key]:.6g}" for key in _NUMBERS if key in callback.names)
            place = f"a UE of the slice {slice_name}" + (f" with {seen}" if seen else "")
            with blaming(f"{name}, given {place},"), warnings.catch_warnings(action="ignore"):
                value = function(ue)
            if np.isnan(value):
                break
        code = function.__code__
        return InputError(
            f"{name} ({code.co_filename}, line {code.co_firstlineno}) returned {value} for {place}. "
            "Return a number for every UE; 0/0 and the logarithm or root of a negative number are NaN."
        )


def _compile(function: SchedulerFunction) -> Callback:
    callback = compile_callback(function, VIEW, f'The scheduler "{function.__name__}"', _advice)
    if "random" in callback.names:
        raise InputError(
            f'The scheduler "{function.__name__}" draws random numbers, so its results would not repeat. '
            "Use ue.draw, which is new in each slot."
        )
    return callback


def _advice(problem: str) -> str:
    """How to fix a scheduler that the compiler refuses for this reason."""
    if problem.startswith("There is no field"):
        asked = problem.split("'")[1]
        nearest = "".join(f"Did you mean ue.{name}? " for name in difflib.get_close_matches(asked, Ue._fields, 1, 0.5))
        return f"ue has no {asked}. {nearest}It has {', '.join(_NUMBERS)}."
    if problem.endswith("a text."):
        return f"{problem} ue.slice is a number: 0 for the scenario's first slice, 1 for the next."
    return (
        f"{problem} Return a number, and use only arithmetic, math, NumPy, your own functions, and constants that are "
        "numbers, tuples or arrays."
    )
