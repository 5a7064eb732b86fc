"""The one executor of a study: a thread for each core, and the stages that they work through.

Kernels and JAX release the GIL, so threads fill the cores with no start-up.
"""

import contextvars
import functools
import math
import queue
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import contextmanager
from typing import Any, NamedTuple

import joblib

from bandwise.core.companions import Companions
from bandwise.core.errors import InputError

MOST_JOBS = 1024
# On Windows, and for some notebooks' stop buttons, a wait with no time limit does not hear Ctrl-C.
_WAKE_S = 0.1
_TURN_S = 1.0


class Stage[R](NamedTuple):
    """`work(*inputs)`. An input that is a stage is replaced by its result. Equal stages of a study run once."""

    work: Callable[..., R]
    inputs: tuple[Hashable, ...]


class Executor:
    """Runs tasks in the order in which they become ready. No task waits for one that has not started."""

    def __init__(self, jobs: int) -> None:
        self.jobs, self.stopped, self.companions = jobs, False, Companions(jobs)
        self._ready: queue.SimpleQueue[Callable[[], None] | Future[None] | None] = queue.SimpleQueue()
        self._stages: dict[Stage[Any], Future[Any]] = {}
        self._adding = threading.RLock()
        for _ in range(jobs):
            self._add_thread()

    def _add_thread(self) -> None:
        # Daemon threads, unlike a ThreadPoolExecutor's, let Ctrl-C end a program that is deep in a kernel.
        threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        for task in iter(self._ready.get, None):
            if isinstance(task, Future):
                task.set_result(None)  # the thread that gave way takes this one's core
                break
            task()

    def give_way(self) -> None:
        """Let the tasks that are ready have this thread's core, and wait behind them."""
        if not self._ready.empty():
            self._ready.put(turn := Future[None]())
            self._add_thread()
            awaited(turn)

    def submit[R](self, work: Callable[[], R], gives_way: bool = True) -> Future[R]:
        """Queue a task. One that another task waits for must not give way."""
        return self._after([], work, gives_way)

    def submit_stage[R](self, stage: Stage[R]) -> Future[R]:
        """Queue a stage, and before it each stage that it needs."""
        with self._adding:
            if stage not in self._stages:
                needs = {each: self.submit_stage(each) for each in stage.inputs if isinstance(each, Stage)}
                self._stages[stage] = self._after(
                    list(needs.values()),
                    lambda: stage.work(*(needs[x].result() if isinstance(x, Stage) else x for x in stage.inputs)),
                )
            return self._stages[stage]

    def _after[R](self, needs: list[Future[Any]], work: Callable[[], R], gives_way: bool = True) -> Future[R]:
        future: Future[R] = Future()
        context = contextvars.copy_context()
        context.run(_on_worker.set, True)

        def task() -> None:
            _turn_ends.set(time.monotonic() + _TURN_S if gives_way else math.inf)
            fulfil(future, work)

        def queue_when_ready(_: object = None) -> None:
            if needs:
                needs.pop().add_done_callback(queue_when_ready)
            else:
                self._ready.put(lambda: context.run(task))

        queue_when_ready()
        return future

    def stop(self) -> None:
        """Each thread ends at its next task or kernel."""
        self.stopped = True
        self.companions.end()
        for _ in range(self.jobs):
            self._ready.put(None)


_current: contextvars.ContextVar[Executor | None] = contextvars.ContextVar("executor", default=None)
_on_worker = contextvars.ContextVar("on a worker", default=False)
_turn_ends = contextvars.ContextVar("the end of a task's turn", default=math.inf)
_core_count = functools.cache(joblib.cpu_count)


@contextmanager
def using_jobs(jobs: int | None) -> Iterator[Executor]:
    """A new executor on this many cores. `None` keeps the number, which starts as all of them."""
    if jobs is not None and not 1 <= jobs <= MOST_JOBS:
        raise InputError(f"--jobs is {jobs}. Give 1 to {MOST_JOBS}, or leave it out to use every core.")
    executor = Executor(jobs or job_count())
    current, on_worker = _current.set(executor), _on_worker.set(False)
    try:
        yield executor
    finally:
        executor.stop()
        _current.reset(current)
        _on_worker.reset(on_worker)


@contextmanager
def executor_here() -> Iterator[Executor]:
    """The executor of the study in hand or, outside any, a new one."""
    if executor := _current.get():
        yield executor
    else:
        with using_jobs(None) as executor:
            yield executor


def job_count() -> int:
    """How many cores may be used here."""
    executor = _current.get()
    return executor.jobs if executor else int(_core_count())


def on_worker() -> bool:
    """Whether this code is a task of an executor."""
    return _on_worker.get()


def take_turns() -> None:
    """For a long loop that holds no lock. By turns, three trainings on two cores end together, with no core idle."""
    if on_worker() and time.monotonic() >= _turn_ends.get() and (executor := _current.get()):
        executor.give_way()
        _turn_ends.set(time.monotonic() + _TURN_S)


def stop_if_interrupted() -> None:
    """Raise `KeyboardInterrupt` if this thread's study has ended. Python raises it in the main thread only."""
    if (executor := _current.get()) and executor.stopped:
        raise KeyboardInterrupt


def fulfil[R](future: Future[R], work: Callable[[], R]) -> None:
    """Do some work, unless it was cancelled, and leave its result or its error in the future."""
    if future.set_running_or_notify_cancel():
        try:
            stop_if_interrupted()
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)


def awaited[R](future: Future[R]) -> R:
    """A future's result. The wait ends on Ctrl-C."""
    await_all([future])
    return future.result()


def await_all(futures: Sequence[Future[Any]]) -> None:
    """Wait until all are done, or raise the first error at once."""
    while True:
        done, left = wait(futures, _WAKE_S, FIRST_EXCEPTION)
        for each in done:
            each.result()
        if not left:
            return
        stop_if_interrupted()
