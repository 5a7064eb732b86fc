"""Spreading work over threads. Kernels and JAX release the GIL, so threads fill the cores with no start-up."""

import contextvars
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar, cast

from bandwise.core.cores import job_count, off_the_core, on_a_core

T = TypeVar("T")
R = TypeVar("R")


def in_threads(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`function` of each item, in order. The first error is raised, and no further item is started."""
    if min(job_count(), len(items)) <= 1:
        return [function(item) for item in items]
    results: dict[int, R] = {}
    errors: list[BaseException] = []
    indices = iter(range(len(items)))

    def work() -> None:
        with on_a_core():
            try:
                while not errors and (index := next(indices, None)) is not None:
                    results[index] = function(items[index])
            except BaseException as error:
                errors.append(error)

    # The spare threads step in whenever an item lends its core. Daemon threads, unlike a pool's, let Ctrl-C end the
    # program without waiting for the item in hand.
    count = min(2 * job_count(), len(items))
    threads = [threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True) for _ in range(count)]
    with off_the_core():
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        except KeyboardInterrupt as interrupt:
            errors.insert(0, interrupt)
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(items))]


def side_by_side(first: Callable[[], T], second: Callable[[], R]) -> tuple[T, R]:
    """The results of two different pieces of work."""
    one, other = in_threads(lambda work: work(), [first, second])
    return cast(T, one), cast(R, other)


def in_batches(function: Callable[[Sequence[T]], list[R]], items: Sequence[T], most: int = 32) -> list[R]:
    """Like `in_threads` for a function that takes up to `most` items at once and answers for each."""
    jobs = job_count()
    count = min(len(items), jobs * -(-len(items) // (most * jobs)))
    batches = [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]
    return [result for batch in in_threads(function, batches) for result in batch]
