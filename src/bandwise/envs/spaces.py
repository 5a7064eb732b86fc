"""Each kind of action as a flat Gymnasium space, in the form that off-the-shelf agents learn on."""

from typing import Any

import numpy as np
from gymnasium import spaces

from bandwise.contract.actions import Actions, Shares, Switches
from bandwise.contract.simulator import Simulator
from bandwise.core.arrays import Array, Bools
from bandwise.core.errors import InputError

_LARGEST = float(np.finfo(np.float32).max)


def observation_space(features: int) -> spaces.Box:
    """Features are of order 1, but overload has no limit."""
    return spaces.Box(-_LARGEST, _LARGEST, (features,), np.float32)


def flat_spaces(simulator: Simulator) -> tuple[spaces.Box, spaces.Space[Any]]:
    """The observation and action spaces of one controller that takes every agent's part."""
    kind, features = simulator.actions, len(simulator.features)
    if isinstance(kind, Switches):
        return observation_space(len(kind.agents) * features), spaces.MultiBinary(len(kind.agents) * kind.count)
    if isinstance(kind, Shares):
        return observation_space(features), spaces.Box(-1, 1, (len(kind.parts),), np.float32)
    return observation_space(features), spaces.Discrete(kind.count)


def checked(actions: Any, shape: tuple[int, ...]) -> Array:
    """Actions as an array. Numbers can be repaired; the wrong count of them, or text, cannot."""
    array = np.asarray(actions)
    if array.shape != shape or array.dtype.kind not in "biuf":
        raise InputError(f"The action is {array.dtype} of shape {array.shape}. Give numbers of shape {shape}.")
    return array


def decoded(kind: Actions, actions: Array, masks: Bools) -> tuple[Array, Bools]:
    """Feasible actions for points [lane, ...] of the flat space, and which needed repair: [lane] or [lane, agent]."""
    if isinstance(kind, Shares):
        inside = np.fmin(np.fmax(actions, -1.0), 1.0, dtype=np.float64)
        return kind.repair(inside + 1), (inside != actions).any(axis=1)
    if isinstance(kind, Switches):
        actions = actions.reshape(masks.shape)
        switches = kind.repair(actions, masks)
        return switches, (switches != actions).any(axis=2)
    options = kind.repair(np.nan_to_num(actions) if actions.dtype.kind == "f" else actions, masks)
    return options, options != actions


def option_mask(kind: Actions, mask: Bools) -> Bools:
    """One lane's mask as MaskablePPO reads it, in which a switch has two options: off, then on."""
    return np.stack([np.ones_like(mask), mask], axis=-1).ravel() if isinstance(kind, Switches) else mask.copy()
