"""Spreading work over threads. Kernels and JAX release the GIL, so threads fill the cores with no start-up."""

import contextvars
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar, cast

from bandwise.core.cores import cores_here, job_count, off_the_core, on_a_core, stop_if_interrupted

T = TypeVar("T")
R = TypeVar("R")

# On Windows, and for some notebooks' stop buttons, a wait with no time limit does not hear Ctrl-C.
_WAKE_S = 0.1


def in_threads(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`function` of each item, in order. The first error is raised, and no further item is started.

    The main thread only waits, since it could not hear Ctrl-C in compiled code. Ctrl-C is raised at once. Each other
    thread then stops before its next item or kernel.
    """

    def answer(item: T) -> R:
        stop_if_interrupted()
        return function(item)

    # The spare threads step in whenever an item lends its core.
    count = min(2 * job_count() if job_count() > 1 else 1, len(items))
    if count <= 1 and threading.current_thread() is not threading.main_thread():
        return [answer(item) for item in items]
    cores = cores_here()
    results: dict[int, R] = {}
    errors: list[BaseException] = []
    indices = iter(range(len(items)))

    def work() -> None:
        with on_a_core(cores):
            try:
                while not errors and (index := next(indices, None)) is not None:
                    results[index] = answer(items[index])
            except BaseException as error:
                errors.append(error)

    # Daemon threads, unlike a pool's, let Ctrl-C end the program without waiting for the item in hand.
    threads = [threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True) for _ in range(count)]
    with off_the_core():
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                while thread.is_alive():
                    thread.join(_WAKE_S)
        except BaseException:
            cores.interrupted = True
            raise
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
