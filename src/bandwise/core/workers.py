"""The ways to hand work to the executor. The main thread only waits, since compiled code cannot hear Ctrl-C."""

import contextvars
import functools
import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from bandwise.core.executor import (
    Stage,
    await_all,
    awaited,
    executor_here,
    fulfil,
    job_count,
    on_worker,
    stop_if_interrupted,
)
from bandwise.core.plugins import own_names, registered
from bandwise.core.settings import Settings, derived, input_files

_LEADS_A_CORE = 6
_MOST_INPUT_BYTES = 2**25


def stage[R](work: Callable[..., R], *inputs: Hashable) -> Stage[R]:
    """A piece of work that several fits may need. It starts when the stages among its inputs have ended."""
    return Stage(work, inputs)


def result_of[R](last: Stage[R]) -> R:
    """Run a stage and those before it. A task cannot wait for others, so inside one they run in turn."""
    if on_worker():
        return last.work(*(result_of(each) if isinstance(each, Stage) else each for each in last.inputs))
    with executor_here() as executor:
        return awaited(executor.submit_stage(last))


@dataclass(frozen=True)
class Staged[**P, R]:
    """A function whose work is a graph of stages. `stages` only lays them out."""

    stages: Callable[P, Stage[R]]

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return result_of(self.stages(*args, **kwargs))


def computed[**P, R](work: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    """The result of one piece of work, done on the executor."""
    if on_worker() or isinstance(work, Staged):
        return work(*args, **kwargs)
    with executor_here() as executor:
        return awaited(executor.submit(lambda: work(*args, **kwargs)))


def in_threads[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`function` of each item, in order, on as many of the executor's threads as are free."""
    if not on_worker():
        return computed(in_threads, function, items)
    take_items, results = _sharing_out(function, items)
    with executor_here() as executor:
        helpers = [executor.submit(take_items, gives_way=False) for _ in range(min(executor.jobs, len(items)) - 1)]
    try:
        take_items()
    finally:
        await_all([helper for helper in helpers if not helper.cancel()])
    return results()


def in_batches[T, R](function: Callable[[Sequence[T]], list[R]], items: Sequence[T], most: int = 32) -> list[R]:
    """Like `in_threads` for a function that takes up to `most` items at once and answers for each."""
    jobs = job_count()
    count = min(len(items), jobs * -(-len(items) // (most * jobs)))
    batches = [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]
    return [result for batch in in_threads(function, batches) for result in batch]


def anywhere[**P, R](work: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    """The result of work that changes nothing outside it, done in this thread or in a companion process.

    Users' own code stays here, and so does a scenario with large files, which each process would read again.
    """
    if not on_worker() or any(kind == "problem" for kind, _ in list(registered)) or any(map(_stays_here, args)):
        return work(*args, **kwargs)
    with executor_here() as executor:
        return executor.companions.run(_Task(functools.partial(work, **kwargs), args))


def _stays_here(argument: object) -> bool:
    if isinstance(argument, functools.partial):
        return any(map(_stays_here, argument.args))
    if isinstance(argument, Settings):
        return _is_tied_here(argument)
    return any(argument is code for code in list(registered.values()))


@derived
def _is_tied_here(scenario: Settings) -> bool:
    return bool(own_names(scenario)) or sum(each.stat().st_size for each in input_files(scenario)) > _MOST_INPUT_BYTES


@dataclass(frozen=True)
class _Task[R]:
    work: Callable[..., R]
    arguments: tuple[object, ...]

    def __call__(self) -> R:
        return self.work(*self.arguments)

    def __reduce__(self) -> tuple[object, ...]:
        return _received, (self.work, self.arguments)


def _received[R](work: Callable[..., R], arguments: tuple[object, ...]) -> _Task[R]:
    """Equal scenarios become one object, which keeps what was `derived` from it."""
    return _Task(work, tuple(_first_equal(each) if isinstance(each, Settings) else each for each in arguments))


_first_equal = functools.lru_cache(64)(lambda scenario: scenario)


def side_by_side[T, R](lead: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Like `in_threads` for a function that only hands out work and waits for it. It takes none of the cores.

    The first error is raised at once, while the other items' work goes on until their study ends.
    """
    if on_worker() or job_count() == 1:
        return [lead(item) for item in items]
    take_items, results = _sharing_out(lead, items)
    with executor_here() as executor:
        leads: list[Future[None]] = [Future() for _ in range(min(_LEADS_A_CORE * executor.jobs, len(items)))]
        for each in leads:
            threading.Thread(
                target=contextvars.copy_context().run, args=(fulfil, each, take_items), daemon=True
            ).start()
        await_all(leads)
    return results()


def _sharing_out[T, R](
    function: Callable[[T], R], items: Sequence[T]
) -> tuple[Callable[[], None], Callable[[], list[R]]]:
    """A loop that any number of threads may join, and its results. An error in one of them ends it for all."""
    found: dict[int, R] = {}
    indices, failed = iter(range(len(items))), threading.Event()

    def take_items() -> None:
        try:
            while not failed.is_set() and (index := next(indices, None)) is not None:
                stop_if_interrupted()
                found[index] = function(items[index])
        except BaseException:
            failed.set()
            raise

    return take_items, lambda: [found[index] for index in range(len(items))]
