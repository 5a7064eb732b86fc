"""Processes that take work off a study's threads, when those spend their time waiting for one another's Python.

With short steps or many cells, most of an episode is not in a kernel, and threads alone would fill one core.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import IO, cast

import cloudpickle

_WAIT_S = 1.0
"""One more is started each time that threads have waited this long, and a task counts for half of that at most."""
_MOST = 8  # each holds about 300 MB


class _Companion:
    """One process, and one task at a time. It ends when its input does, and so when its parent is killed."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "bandwise.core.serving"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent
        )
        self._tasks, self._results = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)

    def result[R](self, task: Callable[[], R]) -> list[R]:
        """Empty if the task failed or cannot be sent, or the process has ended."""
        try:
            pickle.dump(cloudpickle.dumps(task), self._tasks)
            self._tasks.flush()
            return [pickle.load(self._results)]
        except Exception:
            return []

    def end(self) -> None:
        self._process.kill()
        with contextlib.suppress(OSError), self._process:
            pass


class Companions:
    """Those of one study. A thread hands its task to an idle one and waits, so no more cores are used than before."""

    def __init__(self, jobs: int) -> None:
        self._room, self._waited_s, self._changing = min(jobs - 1, _MOST), 0.0, threading.Lock()
        self._all: list[_Companion] = []
        self._idle: list[_Companion] = []

    def run[R](self, task: Callable[[], R]) -> R:
        """A task's result. One that fails elsewhere is done again here, so that its error is raised here."""
        with self._changing:
            companion = self._idle.pop() if self._idle else None
        if companion and (results := self._run_on(companion, task)):
            return results[0]
        start_s = time.perf_counter() - time.thread_time()
        result = task()
        with self._changing:
            self._waited_s += min(time.perf_counter() - time.thread_time() - start_s, _WAIT_S / 2)
            if self._waited_s >= _WAIT_S and len(self._all) < self._room:
                self._waited_s = 0.0
                self._all.append(_Companion())
                # It loads its kernels on this task once more. Nothing waits for that, as the study may end first.
                threading.Thread(target=self._run_on, args=(self._all[-1], task), daemon=True).start()
        return result

    def _run_on[R](self, companion: _Companion, task: Callable[[], R]) -> list[R]:
        if results := companion.result(task):
            self._idle.append(companion)
        return results

    def end(self) -> None:
        """End them all, and start no more."""
        with self._changing:
            self._room = 0
        for each in self._all:
            each.end()
