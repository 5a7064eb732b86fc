"""What every scenario has, whatever its problem."""

from typing import Any

from pydantic import Field

from bandwise.core.settings import Settings


class Evaluation(Settings):
    """The size of a comparison. A problem subclasses it to set its own defaults and limits."""

    episodes: int = Field(20, ge=1, le=1_000_000)
    """Test episodes, the same ones for every policy."""
    steps: int = Field(100, ge=1, le=10**9)
    """Steps in an episode."""


class Training(Settings):
    """How learners are trained. A problem subclasses it to add lengths and rates."""

    learners: tuple[str, ...] = ()
    """What `run` trains when no learner is named."""
    seeds: int = Field(3, ge=1, le=1000)
    """How many times each learner is trained. Intervals cover the spread between them."""


class Planning(Settings):
    """What `plan` asks, unless its options say otherwise."""

    goal: float = Field(0.05, gt=0, lt=1)
    of: str | None = None
    policies: tuple[str, ...] = ()
    patterns: tuple[str, ...] = Field((), max_length=16)
    """TDD patterns to choose from."""


class Scenario(Settings):
    """A whole scenario file. The defaults of a subclass are those of its problem's first preset."""

    problem: str
    evaluation: Evaluation = Evaluation()
    training: Training = Training()
    plan: Planning | None = None

    def mistakes_with_files(self) -> list[str]:
        """What is wrong between the keys and the input files, once each file has been read."""
        return []

    def as_table(self) -> dict[str, Any]:
        """Every setting as a file would give it. TOML has no null, so unset keys are left out."""
        return _without_nulls(self.model_dump(mode="json"))


def _without_nulls(table: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_nulls(value) if isinstance(value, dict) else value
        for key, value in table.items()
        if value is not None
    }
