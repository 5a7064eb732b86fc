"""Where jobs run: in this process, in others on this machine, or on a Dask cluster. Results come as they finish."""

import io
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import joblib

from bandwise.core.errors import import_extra
from bandwise.core.executor import job_count
from bandwise.study.sweeps.jobs import Job, JobResult, Payload, failed, run_job, scratch_prefix

_WATCH_S = 0.2


def on_this_machine(jobs: Sequence[Job], payload: Payload) -> Iterator[JobResult]:
    """One process a core. A run holds the GIL for much of its time, so threads would fill fewer."""
    processes = min(job_count(), len(jobs))
    if processes <= 1:
        yield from (run_job(job, payload, job_count()) for job in jobs)
        return
    packed, left = payload.packed(), {job.number: job for job in jobs}

    def attempt(some: Sequence[Job]) -> Iterator[JobResult]:
        parallel = joblib.Parallel(
            processes,
            "loky",
            "generator_unordered",
            pre_dispatch="n_jobs",
            batch_size=1,
            initializer=_end_with,
            initargs=(os.getpid(),),
        )
        for done in parallel(joblib.delayed(_quietly)(job, packed, job_count() // processes) for job in some):
            del left[done.number]
            yield done

    while left:
        try:
            yield from attempt(list(left.values()))
        except BrokenExecutor:
            # A dead process takes the pool with it. Each job that was under way tries again alone.
            for job in list(left.values())[:processes]:
                try:
                    yield from attempt([job])
                except BrokenExecutor:
                    yield failed(left.pop(job.number), "Its process died, perhaps for lack of memory.")


def _end_with(parent: int) -> None:
    """Make a worker end when its parent does. A parent that is killed cannot end its workers itself."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_S)
        for scratch in Path(tempfile.gettempdir()).glob(f"{scratch_prefix()}*"):
            shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _quietly(job: Job, payload: bytes, threads: int) -> JobResult:
    """Several processes' progress bars would garble one terminal."""
    with redirect_stderr(io.StringIO()), redirect_stdout(io.StringIO()):
        return run_job(job, payload, threads)


def on_cluster(client: Any, jobs: Sequence[Job], payload: Payload, files: Sequence[str]) -> Iterator[JobResult]:
    """One job for each thread of a worker. The scheduler gives a lost worker's jobs to another."""
    # A task, unlike scattered data, can be made again when the worker that holds it dies.
    packed = client.submit(bytes, payload.packed(files), pure=False)
    futures = {client.submit(run_job, job, packed, pure=False): job for job in jobs}
    for future in import_extra("distributed", "cluster").as_completed(futures, loop=client.loop):
        job = futures.pop(future)
        try:
            done = future.result()
        except (Exception, CancelledError) as error:
            done = failed(job, error)
        future.release()
        yield done
