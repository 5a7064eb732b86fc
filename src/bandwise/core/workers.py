"""Spreading work over threads. Kernels and JAX release the GIL, so threads fill the cores with no start-up."""

import contextvars
import functools
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

import joblib

from bandwise.core.errors import InputError

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")

MOST_JOBS = 1024
_jobs: contextvars.ContextVar[int | None] = contextvars.ContextVar("jobs", default=None)


@contextmanager
def using_jobs(jobs: int | None) -> Iterator[None]:
    """Use this many threads inside the block. `None` keeps the setting, which starts as one a core."""
    if jobs is not None and not 1 <= jobs <= MOST_JOBS:
        raise InputError(f"--jobs is {jobs}. Give 1 to {MOST_JOBS}, or leave it out to use every core.")
    token = _jobs.set(jobs or _jobs.get())
    try:
        yield
    finally:
        _jobs.reset(token)


def job_count() -> int:
    """How many threads `in_threads` uses here."""
    return _jobs.get() or _cores()


@functools.cache
def _cores() -> int:
    return int(joblib.cpu_count())


def in_threads(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`function` of each item, in order. The first error is raised, and no further item is started."""
    count = min(job_count(), len(items))
    if count <= 1:
        return [function(item) for item in items]
    results: dict[int, R] = {}
    errors: list[BaseException] = []
    indices = iter(range(len(items)))

    def work() -> None:
        try:
            while not errors and (index := next(indices, None)) is not None:
                results[index] = function(items[index])
        except BaseException as error:
            errors.append(error)

    # Daemon threads, unlike a pool's, let Ctrl-C end the program without waiting for the item in hand.
    threads = [threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True) for _ in range(count)]
    for thread in threads:
        thread.start()
    try:
        for thread in threads:
            thread.join()
    except KeyboardInterrupt as interrupt:
        errors.insert(0, interrupt)
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(items))]


def in_batches(function: Callable[[Sequence[T]], list[R]], items: Sequence[T], most: int = 32) -> list[R]:
    """Like `in_threads` for a function that takes up to `most` items at once and answers for each."""
    jobs = job_count()
    count = min(len(items), jobs * -(-len(items) // (most * jobs)))
    batches = [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]
    return [result for batch in in_threads(function, batches) for result in batch]


def shared(size: int) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Keep a function's last `size` results. Threads that ask for the same one compute it once.

    Arguments are told apart by `repr`, so scenarios may be among them.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        entries: OrderedDict[str, tuple[threading.Lock, list[Any]]] = OrderedDict()
        looking_up = threading.Lock()

        @functools.wraps(function)
        def once(*args: P.args, **kwargs: P.kwargs) -> R:
            key = repr((args, kwargs))
            with looking_up:
                computing, found = entries.setdefault(key, (threading.Lock(), []))
                entries.move_to_end(key)
                if len(entries) > size:
                    entries.popitem(last=False)
            with computing:
                if not found:
                    found.append(function(*args, **kwargs))
            result: R = found[0]
            return result

        return once

    return decorate
