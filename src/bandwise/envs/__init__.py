"""Gymnasium and PettingZoo views of any problem's simulator. They load on first use."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bandwise.envs.lanes import Transition as Transition
    from bandwise.envs.parallel import ParallelEnv as ParallelEnv
    from bandwise.envs.policies import Repaired as Repaired
    from bandwise.envs.policies import Task as Task
    from bandwise.envs.single import Env as Env
    from bandwise.envs.vector import VectorEnv as VectorEnv

_HOMES = {
    "Env": "single",
    "ParallelEnv": "parallel",
    "Repaired": "policies",
    "Task": "policies",
    "Transition": "lanes",
    "VectorEnv": "vector",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"bandwise.envs has no attribute {name!r}")
    return getattr(importlib.import_module(f"bandwise.envs.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
