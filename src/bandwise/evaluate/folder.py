"""Results folders: a manifest, and checkpoints that are written atomically."""

import io
import json
import shlex
import shutil
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from bandwise.contract.method import Role
from bandwise.core import checkpoints
from bandwise.core.arrays import Array
from bandwise.core.errors import InputError
from bandwise.core.executor import stop_if_interrupted
from bandwise.core.files import replacing, sha256_of, write_atomically
from bandwise.core.progress import note
from bandwise.evaluate.migrations import from_format_1

FORMAT = 2
MANIFEST = "run.json"
_MOST_UNPACKED_BYTES = 8 * 2**30

Arrays = Mapping[str, Array]


@dataclass(frozen=True)
class Folder:
    """A results folder, or a part of one. A piece of work that is whole in it is never done again."""

    path: Path

    def part(self, name: str) -> Folder:
        """A folder inside this one, for one run among many. The name must not be a user's text."""
        return Folder(self.path / name)

    def arrays(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        """The arrays stored as `name`, computed and stored first if they are missing or damaged."""
        path = self.path / f"{name}.npz"
        if path.exists():
            try:
                return read_arrays(path)
            except InputError:
                note(f"{path} is damaged, so it is computed again.")
        # Copied in the order that reading would give, so that a resumed run sums them alike.
        named = {name: np.array(each, order="A") for name, each in compute().items()}
        stop_if_interrupted()  # the folder is no longer locked then
        with replacing(path) as file:
            np.savez_compressed(file, allow_pickle=False, **named)
        return named

    @property
    def finished(self) -> bool:
        """Whether `finish` was reached, and every checkpoint is still as it was then."""
        manifest = read_manifest(self.path, finished=False)
        return "result" in manifest and not changed_files(self.path, manifest)

    def finish(self, result: Mapping[str, Any]) -> None:
        """Record the result, and the hash of every checkpoint, which marks the work as done."""
        shutil.rmtree(self.path / checkpoints.FOLDER, ignore_errors=True)
        for leftover in self.path.rglob(".*.partial"):
            leftover.unlink()
        hashes = {path.relative_to(self.path).as_posix(): sha256_of(path) for path in sorted(self.path.rglob("*.npz"))}
        write_manifest(self.path, read_manifest(self.path, finished=False) | {"result": result, "files": hashes})


def read_arrays(path: Path) -> Arrays:
    """Every array in an .npz file. Pickled objects are refused."""
    # Not `np.load`, which answers the key "a.npy" with the array "a".
    try:
        with zipfile.ZipFile(path) as archive:
            if not 0 < sum(member.file_size for member in archive.infolist()) <= _MOST_UNPACKED_BYTES:
                raise ValueError("it unpacks to nothing, or to over 8 GiB")
            return {
                name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(name)), allow_pickle=False)
                for name in archive.namelist()
            }
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged ({error}). Delete it and repeat the command that made it.") from error


def read_manifest(path: Path, finished: bool = True, kinds: Sequence[str] = ()) -> dict[str, Any]:
    """A folder's description. If it must be `finished`, its files are checked against their hashes.

    With `kinds`, one of those commands must have written it.
    """
    if not (path / MANIFEST).is_file():
        raise InputError(f"{path} is not a results folder: it has no {MANIFEST}. Give the folder that a run wrote.")
    try:
        manifest: dict[str, Any] = json.loads((path / MANIFEST).read_bytes())
    except (ValueError, RecursionError) as error:
        raise _damaged(path, str(error)) from error
    _require_shape(path, manifest, _Versioned)
    if manifest["format"] > FORMAT:
        raise InputError(f"{path} is in format {manifest['format']}, newer than {FORMAT}. Upgrade bandwise.")
    _require_shape(path, manifest, _Manifest)
    if manifest["format"] == 1:
        manifest = from_format_1(manifest)
    kind = manifest["request"]["kind"]
    if kinds and kind not in kinds:
        wanted = " or ".join(f"`{each}`" for each in kinds)
        raise InputError(f"{path} was written by `{kind}`. Give a folder that {wanted} wrote.")
    _require_shape(path, manifest, _SHAPES.get(kind, _Manifest))
    if finished and "result" not in manifest:
        raise InputError(f"{path} is unfinished. To finish it, {_how_to_resume(path, manifest)}")
    if finished and (changed := changed_files(path, manifest)):
        advice = f"Restore it. Or, to compute it again, {_how_to_resume(path, manifest)}"
        raise InputError(f"{path} is damaged: {changed[0]} is missing or changed. {advice}")
    return manifest


def write_manifest(path: Path, manifest: Mapping[str, Any]) -> None:
    write_atomically(path / MANIFEST, json.dumps(manifest, indent=1, allow_nan=False))


def changed_files(path: Path, manifest: Mapping[str, Any]) -> list[str]:
    """The checkpoints of a finished folder that are missing, or are not as they were written."""
    hashes = manifest["files"].items()
    return [name for name, expected in hashes if not (path / name).is_file() or sha256_of(path / name) != expected]


def _how_to_resume(path: Path, manifest: Mapping[str, Any]) -> str:
    """The end of a sentence. A command in it works as it stands, from the present working folder."""
    if manifest["request"].get("bandwise") != metadata.version("bandwise"):
        return f"start again in a new folder, since another version of bandwise wrote it: {manifest['command']}"
    if "started_in" not in manifest:
        return "repeat the Python call or the sweep that wrote it, with the same `out`."
    # The command's paths start where it was typed. If that folder has moved, the user is most likely in it.
    start = Path(manifest["started_in"])
    if start == Path.cwd() or not start.is_dir():
        return f"run: {manifest['command']} --out {shlex.quote(str(path))}"
    return f"run: cd {shlex.quote(str(start))} && {manifest['command']} --out {shlex.quote(str(path.resolve()))}"


def _damaged(path: Path, reason: str) -> InputError:
    return InputError(f"{path / MANIFEST} is damaged ({reason}). Restore it, or delete {path} and repeat the run.")


def _require_shape(path: Path, manifest: object, shape: type[BaseModel]) -> None:
    try:
        shape.model_validate(manifest)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the whole file"
        reason = "it must be a table" if first["type"] == "model_type" else first["msg"].removeprefix("Value error, ")
        raise _damaged(path, f"{place}: {reason.lower()}") from error


class _Shape(BaseModel):
    """The keys of a manifest that readers rely on. It may have others."""

    model_config = ConfigDict(strict=True, defer_build=True)


class _Versioned(_Shape):
    format: int = Field(ge=1)


class _Request(_Shape):
    kind: str
    inputs: dict[str, str] = {}


class _Manifest(_Shape):
    command: str
    started_in: str = ""
    versions: dict[str, str]
    request: _Request
    result: object = None
    files: dict[str, str] = {}

    @model_validator(mode="after")
    def _has_hashes_once_finished(self) -> Self:
        if "result" in self.model_fields_set and (self.result is None or "files" not in self.model_fields_set):
            raise ValueError("it must have both a result and files, or no result")
        return self


class _Scenario(_Shape):
    problem: str


class _StudyRequest(_Request):
    seed: int = Field(ge=0)
    scenario: _Scenario
    inputs: dict[str, str]


class _Entry(_Shape):
    name: str
    method: str
    role: Role
    summary: str
    seeds: int = Field(ge=1)
    bursts: dict[str, float]
    reasons: dict[str, str]


class _Metric(_Shape):
    label: str
    unit: str
    better: Literal["lower", "higher"] | None
    events: bool
    percentile: Annotated[tuple[str, float], Field(strict=False)] | None
    meaning: str


class _Terms(_Shape):
    goals: dict[str, str]
    promises: dict[str, dict[str, float]]
    part: str


class _Harm(_Shape):
    flooder: str
    slice: str
    loss: float
    wall_loss: float
    broken: bool
    kept: bool


class _Estimate(_Shape):
    mean: float | None
    low: float | None
    high: float | None


class _Capacity(_Shape):
    traffic: _Estimate
    gain: _Estimate
    in_the_slot: bool


class _Capacities(_Shape):
    policies: dict[str, _Capacity]
    reference: str
    goal: float


class _Comparison(_Shape):
    scenario: _Scenario
    entries: list[_Entry] = Field(min_length=1)
    metrics: dict[str, _Metric]
    columns: list[str] = Field(min_length=1)
    failing: list[str]
    terms: _Terms
    chosen: str | None
    harms: dict[str, list[_Harm]]
    capacities: _Capacities | None
    notes: list[str]

    @model_validator(mode="after")
    def _describes_its_columns(self) -> Self:
        if missing := {column.partition(".")[0] for column in self.columns} - set(self.metrics):
            raise ValueError(f"metrics has no {min(missing)}")
        return self


class _Run(_Manifest):
    request: _StudyRequest
    result: _Comparison | None = None


class _Point(_Estimate):
    at: float


class _Part(_Estimate):
    result: str


_Inside = list[Annotated[str, Field(pattern=r"^[\w-]+$")]]


class _Fitted(_Shape):
    comparison: _Comparison
    fitted_in: _Inside
    tested_in: _Inside


class _Answers(_Shape):
    answer: str
    goal: float
    goal_label: str
    metric: str
    reference: str | None
    roles: dict[str, Role]
    policies: dict[str, dict[str, _Estimate]] = Field(min_length=1)
    curves: dict[str, list[_Point]]
    slices: dict[str, dict[str, _Part]]
    quotas: dict[str, dict[str, float]]
    fitted: dict[str, _Fitted]
    part: str
    notes: list[str]
    pattern: str | None
    hardest_hit: str

    @model_validator(mode="after")
    def _describes_its_policies(self) -> Self:
        for name in {*self.policies, *self.curves}:
            if name not in self.roles or name not in self.slices or self.metric not in self.policies.get(name, {}):
                raise ValueError(f"{name} has no role, no slices, or no {self.metric}")
        return self


class _Plan(_Manifest):
    request: _StudyRequest
    result: _Answers | None = None


_Values = Annotated[list[Any], Field(min_length=1)]


class _SweepRequest(_StudyRequest):
    vary: list[Annotated[tuple[str, _Values], Field(strict=False)]] = Field(min_length=1)


class _SweepResult(_Shape):
    left_out: dict[str, str]


class _Sweep(_Manifest):
    request: _SweepRequest
    result: _SweepResult | None = None


class _ReproductionRequest(_Request):
    quick: bool
    experiments: dict[str, dict[str, dict[str, Any]]]


class _Reproduction(_Manifest):
    request: _ReproductionRequest
    result: dict[str, dict[str, _Comparison]] | None = None

    @model_validator(mode="after")
    def _has_every_experiment(self) -> Self:
        found = {paper: set(each) for paper, each in (self.result or {}).items()}
        if self.result is not None and found != {paper: set(each) for paper, each in self.request.experiments.items()}:
            raise ValueError("its results are not those of its experiments")
        return self


class _FleetRequest(_StudyRequest):
    lte: bool
    plain: bool
    throughput_bps: float


class _Forecast(_Shape):
    last_day: Annotated[date, Field(strict=False)]
    target: str
    growth: float | None
    what_ifs: dict[Literal["wider", "scheduler", "new_slice"], str]
    understood: list[str]


class _Fleet(_Manifest):
    request: _FleetRequest
    result: _Forecast | None = None


_SHAPES: dict[str, type[_Manifest]] = {
    "run": _Run,
    "compare": _Run,
    "plan": _Plan,
    "fleet": _Fleet,
    "sweep": _Sweep,
    "reproduce": _Reproduction,
}
