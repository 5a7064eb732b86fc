"""Gymnasium and PettingZoo views of any problem's simulator. They load on first use."""

from typing import TYPE_CHECKING

from bandwise.core.lazy import lazy_names

if TYPE_CHECKING:
    from bandwise.envs.batch import Transition as Transition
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
    "Transition": "batch",
    "VectorEnv": "vector",
}

__getattr__, __dir__ = lazy_names(__name__, _HOMES)
