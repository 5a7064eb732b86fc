"""The three kinds of action, each able to find and to repair an infeasible one. NumPy only."""

from dataclasses import dataclass

import numpy as np

from bandwise.core.arrays import Array, Bools, Floats, Ints


def apportion(weights: Floats, total: int, least: Ints, most: Ints) -> Ints:
    """Whole shares of `total`, as near to proportional to `weights` [..., part] as the limits allow."""
    weights = np.maximum(weights, 0.0)
    weights = weights + np.maximum(weights.sum(-1, keepdims=True), 1e-100) * 1e-12
    total = min(total, int(most.sum()))
    exact: Floats = weights * (total / weights.sum(-1, keepdims=True))
    if np.count_nonzero((exact < least) | (exact > most)):
        exact = _within_limits(weights, total, least, most)
    shares = exact.astype(np.int64)
    rank = np.where(shares < most, shares - exact, 1.0).argsort(axis=-1, kind="stable").argsort(axis=-1)
    result: Ints = shares + (rank < total - shares.sum(-1, keepdims=True))
    return result


def _within_limits(weights: Floats, total: int, least: Ints, most: Ints) -> Floats:
    """Weights times the one factor at which, clipped to the limits, they add up to `total`."""
    factors = np.sort(np.concatenate([least / weights, most / weights], axis=-1), axis=-1)
    corners = np.clip(factors[..., None] * weights[..., None, :], least[..., None, :], most)  # [..., corner, part]
    above = np.clip((corners.sum(-1) < total).sum(-1), 1, factors.shape[-1] - 1)[..., None, None]
    low, high = (np.take_along_axis(corners, index, axis=-2)[..., 0, :] for index in (above - 1, above))
    short = total - low.sum(-1, keepdims=True)
    exact: Floats = low + (high - low) * short / np.maximum((high - low).sum(-1, keepdims=True), 1e-300)
    return np.clip(exact, least, most)


@dataclass(frozen=True)
class Choice:
    """One of `count` options. Actions are [env]; masks are [env, option], with one option always open."""

    count: int

    def fault(self, action: Array, mask: Bools) -> str | None:
        """Why one env's action is infeasible, if it is."""
        if action.shape != () or action.item() not in range(self.count):
            return f"it must be one whole number from 0 to {self.count - 1}"
        return None if mask[int(action)] else f"the mask allows only {np.flatnonzero(mask).tolist()}"

    def repair(self, actions: Array, masks: Bools) -> Ints:
        """The same actions, with the last open option in place of each infeasible one."""
        options: Ints = np.minimum(np.maximum(actions, 0), np.int64(self.count - 1)).astype(np.int64)
        allowed = masks[np.arange(len(options)), options]
        if np.count_nonzero(allowed) < len(allowed):
            closed = ~allowed
            options[closed] = self.count - 1 - masks[closed, ::-1].argmax(axis=1)
        return options


@dataclass(frozen=True, eq=False)
class Shares:
    """Whole shares of `total` for named parts. Actions are [env, part]; masks are too, and all true.

    With `caps`, an action has twice the numbers: each part's share, and then the most that each may borrow up to.
    With `agents`, each has a `total` of its own, and actions and masks are [env, agent, part].
    With `pools`, the parts of each pool share a `total` of their own.
    """

    parts: tuple[str, ...]
    total: int
    least: Ints  # [part]
    most: Ints  # [part]
    caps: Ints | None = None  # [part]: the highest caps
    agents: tuple[str, ...] = ()
    pools: tuple[Ints, ...] = ()
    """The parts in each, if there are several."""

    @property
    def every_pool(self) -> tuple[Ints, ...]:
        """`pools`, or else the one pool of all parts."""
        return self.pools or (np.arange(len(self.parts)),)

    def sums(self, shares: Array) -> Array:
        """For each part [..., part], the sum over its pool. With one pool the last axis has one entry."""
        if not self.pools:
            return np.asarray(shares.sum(axis=-1, keepdims=True))
        sums = np.zeros(shares.shape, np.result_type(shares, np.int64))
        for pool in self.pools:
            sums[..., pool] = shares[..., pool].sum(axis=-1, keepdims=True)
        return sums

    def fits(self, shares: Array) -> bool:
        """Whether no pool has more than its total."""
        return bool((self.sums(shares) <= self.total).all())

    def of_pool(self, pool: Ints) -> "Shares":
        """One pool alone."""
        return Shares(tuple(self.parts[each] for each in pool), self.total, self.least[pool], self.most[pool])

    def divide(self, weights: Floats, least: Ints, most: Ints) -> Ints:
        """`apportion` in each pool."""
        if not self.pools:
            return apportion(weights, self.total, least, most)
        shares = np.zeros(weights.shape, np.int64)
        for pool in self.pools:
            shares[..., pool] = apportion(weights[..., pool], self.total, least[..., pool], most[pool])
        return shares

    @property
    def size(self) -> int:
        """The numbers in an action."""
        return len(self.parts) * (1 if self.caps is None else 2)

    def fault(self, action: Array, mask: Bools) -> str | None:
        """Why one env's action is infeasible, if it is."""
        if not self.agents:
            return self._fault(action)
        if action.shape != mask.shape:
            return f"it must have a row for each of {len(self.agents)} cells"
        faults = zip(self.agents, map(self._fault, action), strict=True)
        return next((f"in {agent}, {fault}" for agent, fault in faults if fault), None)

    def _fault(self, action: Array) -> str | None:
        if action.shape != (self.size,) or (action != np.round(action)).any():
            twice = "" if self.caps is None else ", and then a cap for each"
            return f"it must be a whole number for each of {', '.join(self.parts)}{twice}"
        action, caps = action[: len(self.parts)], action[len(self.parts) :]
        for part, share, cap, highest in (
            zip(self.parts, action, caps, self.caps, strict=True) if self.caps is not None else ()
        ):
            if not share <= cap <= highest:
                return f"the cap of {part} must be from its share up to {highest}"
        for part, share, least, most in zip(self.parts, action, self.least, self.most, strict=True):
            if not least <= share <= most:
                return f"{part} must get {least} to {most}"
        return None if self.fits(action) else f"it adds up to {self.sums(action).max():g}, but there are {self.total}"

    def repair(self, actions: Array, masks: Bools | None = None) -> Ints:
        """Feasible shares in proportion to `actions`, which may be any weights. Caps are rounded and clipped."""
        weights = np.minimum(np.fmax(np.asarray(actions, np.float64), 0.0), 1e30)
        shares = self.divide(weights[..., : len(self.parts)], self.least, self.most)
        if weights.shape[-1] == len(self.parts):
            return shares
        return np.concatenate([shares, np.clip(weights[..., len(self.parts) :].round(), shares, self.caps)], -1).astype(
            np.int64
        )


@dataclass(frozen=True)
class Switches:
    """On or off for each of `count` things, by each agent. Actions and masks are [env, agent, switch]."""

    agents: tuple[str, ...]
    count: int

    def fault(self, action: Array, mask: Bools) -> str | None:
        """Why one env's action is infeasible, if it is."""
        if action.shape != mask.shape or ((action != 0) & (action != 1)).any():
            return f"it must be 0 or 1 for each of {self.count} switches of {len(self.agents)} agents"
        if not (closed := (action != 0) & ~mask).any():
            return None
        agent, switch = np.argwhere(closed)[0]
        return f"the mask does not let {self.agents[agent]} turn on switch {switch}"

    def repair(self, actions: Array, masks: Bools) -> Bools:
        """The same actions, with masked switches off."""
        return (actions > 0) & masks


Actions = Choice | Shares | Switches
