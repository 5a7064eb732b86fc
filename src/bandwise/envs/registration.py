"""Gymnasium's id for each built-in problem."""

import functools
from pathlib import Path


@functools.cache
def register_environments() -> None:
    """Register `bandwise/Slicing-v0` and the others. Nothing of theirs is imported until one is made."""
    import gymnasium

    for path in sorted(Path(__file__).parents[1].glob("problems/*/problem.py")):
        name = path.parent.name
        gymnasium.register(
            f"bandwise/{name.capitalize()}-v0",
            entry_point="bandwise.envs.single:Env",
            vector_entry_point="bandwise.envs.vector:VectorEnv",
            kwargs={"scenario": name, "problem": name},
        )
