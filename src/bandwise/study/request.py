"""What every study starts from: a checked scenario, its problem, and the command that repeats the work."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from bandwise.contract.problem import Problem
from bandwise.contract.scenario import Scenario
from bandwise.core.errors import InputError, suggest
from bandwise.core.files import sha256_of, write_atomically
from bandwise.core.plugins import fingerprint, plugin_files
from bandwise.core.settings import input_files
from bandwise.data.words import inline_toml
from bandwise.evaluate.claiming import OWN_SCENARIO, SCENARIO_FILE
from bandwise.evaluate.contest import Candidate
from bandwise.evaluate.folder import Folder
from bandwise.problems.catalog import find_problem, own_code
from bandwise.problems.loading import ScenarioSource, load_scenario
from bandwise.problems.overrides import Overrides, parse_overrides
from bandwise.study.candidates import OWN, PolicySource, find_candidates, identity_of, listed, require_unseen


@dataclass(frozen=True)
class Request:
    """The part of a study's arguments that all studies share."""

    kind: str
    problem: Problem[Any]
    scenario: Scenario
    seed: int
    words: tuple[str, ...]
    """The scenario and options, as typed on the command line."""

    @property
    def stem(self) -> str:
        """The start of the default folder's name."""
        return Path(self.words[0]).stem + ("" if self.kind == "run" else f"-{self.kind}")

    def command(self, *options: tuple[str, Iterable[object]]) -> str:
        """The command line, with each of a study's own options once for each of its values."""
        own = [word for option, values in options for value in values for word in (option, str(value))]
        plugins = [word for file in plugin_files for word in ("--plugin", file)] if own_code(self.scenario) else []
        return shlex.join(["bandwise", self.kind, *self.words, *own, *plugins])

    def files(self) -> list[Path]:
        """The scenario's input files, in the order of its keys. That order is the same wherever the files are."""
        return input_files(self.scenario)

    def definition(self, candidates: Sequence[Candidate]) -> dict[str, Any]:
        """All that decides the results, for `claim_folder`."""
        require_unseen(candidates, self.scenario)
        return {
            "kind": self.kind,
            "seed": self.seed,
            "policies": [[each.typed, identity_of(each, self.scenario)] for each in candidates],
            "plugins": {name: fingerprint(code) for (_, name), code in own_code(self.scenario).items()},
            "scenario": self.scenario.as_table(),
            "inputs": {str(file): sha256_of(file) for file in self.files()},
        }

    def write_scenario(self, folder: Folder) -> None:
        """Leave the resolved scenario in the folder, ready to run again."""
        write_atomically(folder.path / SCENARIO_FILE, tomli_w.dumps(self.scenario.as_table()))


def make_request(
    kind: str, source: ScenarioSource, overrides: Overrides, seed: int, episodes: int | None, steps: int | None
) -> Request:
    """Load and check the scenario, with `episodes` and `steps` as the size of its evaluation."""
    check_seed(seed)
    settings = parse_overrides(overrides)
    sizes = {name: size for name, size in (("episodes", episodes), ("steps", steps)) if size is not None}
    scenario = load_scenario(source, settings | {f"evaluation.{name}": size for name, size in sizes.items()})
    words = [OWN_SCENARIO if isinstance(source, Scenario) else str(source)]
    for key, value in settings.items():
        if value is None:
            raise InputError(
                f"{key} is None, which no command could repeat. Give load_scenario's result as the scenario."
            )
        words += ["--set", f"{key}={as_typed(value)}"]
    for name, number in {**sizes, "seed": seed}.items():
        words += [f"--{name}", str(number)]
    return Request(kind, find_problem(scenario.problem), scenario, seed, tuple(words))


def check_seed(seed: int) -> None:
    """Refuse one that no episode can have."""
    if not 0 <= seed < 2**63:
        raise InputError(f"--seed is {seed}. Give a whole number from 0 to 2**63 - 1.")


def as_typed(value: object) -> str:
    """A value as `--set` would read it back."""
    if isinstance(value, str) and parse_overrides([f"key={value or 0}"])["key"] == value:
        return value
    return inline_toml(value)


def chosen_learners(request: Request, learners: PolicySource) -> list[Candidate]:
    """The learners that the user gave, or else the scenario's."""
    known = [name for name, method in request.problem.methods.items() if method.role == "learner"]
    sources = listed(learners) or list(request.scenario.training.learners)
    for name in (each for each in sources if isinstance(each, str) and not re.search(r"\.py\b|=", each)):
        if name.partition(":")[0] not in known:
            raise InputError(f'"{name}" is not a {request.problem.name} learner. {suggest(name, known)}')
    # A scenario holds names alone, and must never cause a file to run.
    if not listed(learners) and (strays := [name for name in map(str, sources) if name.partition(":")[0] not in known]):
        raise InputError(f'training.learners has "{strays[0]}". Give a learner of your own as --learner.')
    candidates = find_candidates(request.problem, sources)
    for each in candidates:
        if each.models or each.method.role != "learner":
            own = "Give a function of (env, seed)" if each.method_name == OWN else "Give a learner"
            raise InputError(f"{each.name} is not trained here. {own}, or give it to `compare` as a --policy.")
    return candidates


def with_rivals(request: Request, learners: Sequence[Candidate]) -> list[Candidate]:
    """Some learners, and all that they are set against."""
    methods = [each.method_name for each in learners]
    names = [name for name in request.problem.with_rivals(request.scenario, methods) if name not in methods]
    if taken := [each.name for each in learners if each.name in names]:
        raise InputError(f'A baseline is called "{taken[0]}" too. Give your learner another name: {{"mine": fit}}.')
    return [*learners, *find_candidates(request.problem, names)]
