"""Each kind of action as a flat Gymnasium space, in the form that off-the-shelf agents learn on."""

import dataclasses
from typing import Any

import numpy as np
from gymnasium import spaces

from bandwise.compiled.jit import kernel
from bandwise.contract.actions import Actions, Shares, Switches
from bandwise.contract.simulator import Simulator
from bandwise.core.arrays import Array, Bools, Floats, Ints, as_array
from bandwise.core.errors import InputError
from bandwise.envs.observing import observation_space


def flat_spaces(simulator: Simulator, features: int) -> tuple[spaces.Box, spaces.Space[Any]]:
    """The observation and action spaces of one controller that acts for all agents, each with `features`."""
    kind = simulator.actions
    if isinstance(kind, Switches):
        return observation_space(len(kind.agents) * features), spaces.MultiBinary(len(kind.agents) * kind.count)
    if isinstance(kind, Shares):
        agents = len(kind.agents) or 1
        return observation_space(agents * features), spaces.Box(-1, 1, (agents * kind.size,), np.float32)
    return observation_space(features), spaces.Discrete(kind.count)


def checked(actions: Any, shape: tuple[int, ...]) -> Array:
    """Actions as an array. Numbers can be repaired; the wrong count of them, or text, cannot."""
    array = as_array(actions)
    if array.shape != shape or array.dtype.kind not in "biuf":
        raise InputError(f"The action is {array.dtype} of shape {array.shape}. Give numbers of shape {shape}.")
    return array


def decoded(kind: Actions, actions: Array, masks: Bools) -> tuple[Array, Bools]:
    """Feasible actions for points [env, ...] of the flat space, and which needed repair: [env] or [env, agent]."""
    if isinstance(kind, Shares) and kind.agents:
        shares, repaired = decoded(dataclasses.replace(kind, agents=()), actions.reshape(-1, kind.size), masks)
        return shares.reshape(masks.shape), repaired.reshape(masks.shape[:2])
    if isinstance(kind, Shares) and kind.caps is not None:
        floors, wishes = np.split(actions, 2, axis=1)
        shares, repaired = decoded(dataclasses.replace(kind, caps=None), floors, masks)
        caps = shares + np.rint((kind.caps - shares) * (np.fmin(np.fmax(wishes, -1), 1) + 1) / 2).astype(np.int64)
        return np.hstack([shares, caps]), repaired | ~(np.abs(wishes) <= 1).all(axis=1)
    if isinstance(kind, Shares) and kind.pools:
        parts, faults = zip(*(decoded(kind.of_pool(each), actions[:, each], masks) for each in kind.pools), strict=True)
        return np.hstack(parts)[:, np.concatenate(kind.pools).argsort()], np.any(faults, axis=0)
    if isinstance(kind, Shares):
        shares, repaired = np.empty(actions.shape, np.int64), np.empty(len(actions), np.bool_)
        if _divide(actions.astype(np.float64, order="C"), kind.total, kind.least, kind.most, shares, repaired):
            capped = (shares > kind.most).any(axis=1)
            shares[capped], repaired[capped] = kind.repair(shares[capped]), True
        return shares, repaired
    if isinstance(kind, Switches):
        actions = actions.reshape(masks.shape)
        switches = kind.repair(actions, masks)
        return switches, (switches != actions).any(axis=2)
    # `fmin` turns NaN into an option past the last.
    options = kind.repair(np.fmin(actions, kind.count) if actions.dtype.kind == "f" else actions, masks)
    return options, options != actions


def encoded(kind: Actions, action: Array) -> Array:
    """The point of the flat space that `decoded` turns into one environment's feasible action."""
    if not isinstance(kind, Shares):
        return action.astype(np.int8).ravel() if isinstance(kind, Switches) else np.array(action, np.int64)
    shares, spare = action[..., : len(kind.parts)], action[..., : len(kind.parts)] - kind.least
    points = [2 * spare / np.maximum(kind.sums(spare), 1) - 1]
    if kind.caps is not None:
        caps = action[..., len(kind.parts) :] if action.shape[-1] == kind.size else kind.caps
        points.append(2 * (caps - shares) / np.maximum(kind.caps - shares, 1) - 1)
    return np.concatenate(points, axis=-1, dtype=np.float32).ravel()


@kernel
def _divide(actions: Floats, total: int, least: Ints, most: Ints, shares: Ints, outside: Bools) -> bool:
    """Allocate each part its minimum, and the rest in proportion to action + 1. Returns whether any is over its cap.

    Compiled, since in NumPy this takes a quarter as long as the slicing step that follows it.
    """
    over = False
    for env in range(len(actions)):
        weights, spare, whole, outside[env] = actions[env], total, 0.0, False
        for part in range(len(weights)):
            outside[env] |= not -1 <= weights[part] <= 1
            weights[part] = (min(weights[part], 1.0) + 1 if weights[part] > -1 else 0.0) + 1e-12
            whole, spare = whole + weights[part], spare - least[part]
        running, given = 0.0, 0
        for part in range(len(weights)):
            running += weights[part]
            due = int(spare * running / whole + 0.5)
            shares[env, part], given = least[part] + due - given, due
            over |= shares[env, part] > most[part]
    return over


def option_mask(kind: Actions, mask: Bools) -> Bools:
    """One environment's mask as MaskablePPO reads it, in which a switch has two options: off, then on."""
    return np.stack([np.ones_like(mask), mask], axis=-1).ravel() if isinstance(kind, Switches) else mask.flatten()
