"""Which threads may work now. However deeply work is nested, no more do than there are cores to use."""

import contextvars
import functools
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import joblib

from bandwise.core.errors import InputError

MOST_JOBS = 1024


class Cores:
    """The cores of one piece of work, and of all the work nested in it.

    It is a semaphore that serves in order of arrival. Python's own lets the thread that just left straight back in.
    """

    def __init__(self, count: int) -> None:
        self.interrupted = False
        self._free = count
        self._queue: deque[threading.Event] = deque()
        self._changing = threading.Lock()

    def take(self) -> None:
        with self._changing:
            if self._free:
                self._free -= 1
                return
            self._queue.append(turn := threading.Event())
        turn.wait()

    def leave(self) -> None:
        with self._changing:
            if self._queue:
                self._queue.popleft().set()
            else:
                self._free += 1


_chosen: contextvars.ContextVar[int | None] = contextvars.ContextVar("chosen jobs", default=None)
_held: contextvars.ContextVar[Cores | None] = contextvars.ContextVar("held core", default=None)
_core_count = functools.cache(joblib.cpu_count)


@contextmanager
def using_jobs(jobs: int | None) -> Iterator[None]:
    """Use this many cores inside the block. `None` keeps the setting, which starts as all of them."""
    if jobs is not None and not 1 <= jobs <= MOST_JOBS:
        raise InputError(f"--jobs is {jobs}. Give 1 to {MOST_JOBS}, or leave it out to use every core.")
    token = _chosen.set(jobs or _chosen.get())
    try:
        yield
    finally:
        _chosen.reset(token)


def job_count() -> int:
    """How many cores may be used here."""
    return _chosen.get() or int(_core_count())


def cores_here() -> Cores:
    """Those of the work that this thread is part of, or else new ones. So interrupted work holds up no later work."""
    return _held.get() or Cores(job_count())


def stop_if_interrupted() -> None:
    """Raise `KeyboardInterrupt` if this thread's work was interrupted. Python raises it in the main thread only."""
    cores = _held.get()
    if cores and cores.interrupted:
        raise KeyboardInterrupt


@contextmanager
def on_a_core(cores: Cores) -> Iterator[None]:
    """Wait for a core, and keep it for the block."""
    cores.take()
    token = _held.set(cores)
    try:
        yield
    finally:
        _held.reset(token)
        cores.leave()


@contextmanager
def off_the_core() -> Iterator[None]:
    """Lend this thread's core, if it has one, while the block waits for other threads."""
    cores = _held.get()
    if cores:
        cores.leave()
    try:
        yield
    finally:
        if cores:
            cores.take()


def take_turns() -> None:
    """Let waiting work go first. A long loop calls this, so that three such loops on two cores end together."""
    with off_the_core():
        pass
    stop_if_interrupted()


@contextmanager
def holding(lock: threading.Lock) -> Iterator[None]:
    """Hold a lock. Waiting for it on a core could leave its holder without one, and so both stuck."""
    if not lock.acquire(blocking=False):
        with off_the_core():
            lock.acquire()
    try:
        yield
    finally:
        lock.release()
