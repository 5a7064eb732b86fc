"""One run of a sweep, with all that it needs, so that a worker shares no disk with us."""

import copy
import hashlib
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from bandwise.contract.method import Method, Model
from bandwise.contract.problem import Problem
from bandwise.core.errors import InputError
from bandwise.core.executor import using_jobs
from bandwise.core.plugins import Kind, own_modules, registered
from bandwise.evaluate.contest import Candidate, hold_contest
from bandwise.evaluate.folder import Folder
from bandwise.problems.catalog import find_problem
from bandwise.problems.loading import stored_scenario
from bandwise.problems.overrides import file_tables
from bandwise.study.candidates import find_candidates
from bandwise.study.cluster import require_version


class Job(NamedTuple):
    """What differs between the runs."""

    number: int
    scenario: dict[str, Any]
    seed: int
    policies: list[str]


class Fitted(NamedTuple):
    """A policy from a run folder or a user's code. A problem's own methods travel by name."""

    name: str
    method_name: str
    models: Sequence[Model]
    method: Method[Any] | None


@dataclass(frozen=True)
class Payload:
    """The code, models and files that all the runs share, sent to each worker."""

    fitted: Mapping[str, Fitted]
    code: Mapping[tuple[Kind, str], Any]
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Input files, by their path on the machine that started the sweep. Workers on that machine need none."""
    version: str = metadata.version("bandwise")

    def packed(self, files: Sequence[str] = ()) -> bytes:
        """Pickled for another process. Users' modules go by value, since it may be unable to import them."""
        modules = [module for module in own_modules() if sys.modules.get(module.__name__) is module]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return bytes(cloudpickle.dumps(replace(self, files={name: Path(name).read_bytes() for name in files})))
        except Exception as error:
            raise InputError(f"Your code cannot be sent to other processes ({error}). Use --jobs 1.") from error
        finally:
            for module in {module.__name__: module for module in modules}.values():
                cloudpickle.unregister_pickle_by_value(module)


class JobResult(NamedTuple):
    """A job's checkpoints and their description, or else why there are none."""

    number: int
    files: Mapping[str, bytes]
    described: Mapping[str, Any]
    error: str | None = None


def failed(job: Job, error: BaseException | str) -> JobResult:
    """The result of a job that could not be done."""
    reason = str(error) if isinstance(error, InputError | str) else f"{type(error).__name__}: {error}"
    return JobResult(job.number, {}, {}, reason)


def scratch_prefix() -> str:
    """How the names of this process's scratch folders begin."""
    return f"bandwise-{os.getpid()}-"


def run_job(job: Job, payload: Payload | bytes, threads: int = 1) -> JobResult:
    """Do one job in a scratch folder. An error becomes its result, so that the other jobs continue."""
    try:
        with tempfile.TemporaryDirectory(prefix=scratch_prefix()) as scratch, using_jobs(threads):
            return _run(job, cloudpickle.loads(payload) if isinstance(payload, bytes) else payload, Path(scratch))
    except (Exception, SystemExit) as error:
        return failed(job, error)


def _run(job: Job, payload: Payload, scratch: Path) -> JobResult:
    require_version(payload.version)
    registered.update(payload.code)
    scenario = stored_scenario(_unpacked(job.scenario, payload.files, scratch / "inputs"))
    problem, out = find_problem(scenario.problem), scratch / "out"
    candidates = [_candidate(problem, name, payload.fitted.get(name)) for name in job.policies]
    comparison = hold_contest(problem, scenario, candidates, job.seed, Folder(out))
    files = {path.relative_to(out).as_posix(): path.read_bytes() for path in out.rglob("*.npz")}
    return JobResult(job.number, files, comparison.describe() | {"scenario": job.scenario})


def _candidate(problem: Problem[Any], name: str, fitted: Fitted | None) -> Candidate:
    if fitted is None:
        return find_candidates(problem, [name])[0]
    method = fitted.method or problem.methods[fitted.method_name]
    return Candidate(fitted.name, fitted.method_name, method, models=fitted.models)


def _unpacked(table: dict[str, Any], files: Mapping[str, bytes], folder: Path) -> dict[str, Any]:
    """A scenario's table, with each file that came along written under `folder` and named there."""
    table = copy.deepcopy(table)
    for _, each in file_tables(table):
        if (file := each["file"]) in files:
            path = folder / hashlib.sha256(file.encode()).hexdigest()[:16] / Path(file).name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(files[file])
            each["file"] = str(path)
    return table
