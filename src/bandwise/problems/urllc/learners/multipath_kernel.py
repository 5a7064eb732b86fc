"""The paper's network with four exits, simulating whole episodes in compiled code."""

import math
from typing import NamedTuple

import numpy as np

from bandwise.compiled.choosing import argmax
from bandwise.compiled.draws import below, fork, uniform
from bandwise.compiled.jit import kernel, part
from bandwise.contract.compiled_network import compiled_forward
from bandwise.contract.network import Network
from bandwise.core.arrays import Bools, Floats, Ints, Records
from bandwise.learn.rollout_buffer import RolloutBuffer, add_decision, end_rollout, has_room, sample_softmax
from bandwise.problems.urllc.engine.arrivals import POLICY_STREAM
from bandwise.problems.urllc.engine.dynamics import apply_move, begin, env_view, packet_at, training_reward, visible
from bandwise.problems.urllc.engine.observation import feature_names, move_of, observe
from bandwise.problems.urllc.engine.state import NEVER, EnvView, World

_Exits = tuple[Network, ...]


class Scratch(NamedTuple):
    """Scratch buffers: what `observe` writes, and the network's units."""

    order: Ints  # [slot]
    features: Floats
    mask: Bools
    units: Floats

    @staticmethod
    def blank(slots: int, masked: bool) -> Scratch:
        features = np.zeros(len(feature_names(slots)), np.float32)
        units = np.zeros((2, len(features)), np.float32)
        return Scratch(np.full(slots, -1, np.int16), features, np.full(2 * slots + 1, not masked), units)


@part
def _exit_by_slack(env: EnvView, costs: Floats) -> int:
    """The deepest exit whose cost, in steps, the most urgent visible packet can spare. The first is always open."""
    slack, deepest = NEVER, 0
    for place in range(visible(env)):
        packet = packet_at(env, place)
        slack = min(slack, env.system.patience - (env.state.clock - packet.arrival + packet.length))
    while deepest + 1 < len(costs) and costs[deepest + 1] <= slack:
        deepest += 1
    return deepest


@part
def _store(env: EnvView, scratch: Scratch, depth: int, taken: int, out: RolloutBuffer) -> None:
    if has_room(out, 1):
        row, actions = out.filled[1], len(scratch.mask)
        for column in range(len(scratch.features)):
            out.inputs[row, column] = scratch.features[column]
        for column in range(out.logit_gradients.shape[1]):
            out.logit_gradients[row, column] = 0
        for action in range(actions):
            out.logit_gradients[row, depth * actions + action] = scratch.units[0, action]
    add_decision(out, env.state.clock, training_reward(env), 0.0, scratch.units[0, taken], 1)


@kernel
def simulate_multipath(
    world: World, starts: Records, exits: _Exits, costs: Floats, scratch: Scratch, uses: Ints, out: RolloutBuffer
) -> None:
    """Simulate one episode in each environment, and count in `uses` how often each exit decides.

    In training, sample the exit and the action, and store them in `out`. With `NO_BUFFER`, choose the exit by
    slack and take the best action.
    """
    learning, actions, logits = len(out.decisions) > 0, len(scratch.mask), scratch.units[0]
    for index in range(len(starts)):
        env = env_view(world, index)
        begin(env, starts[index])
        key = fork(fork(env.state.start.key, POLICY_STREAM), index)
        while not env.state.ended:
            draws = 2 * env.state.decisions
            depth = below(key, draws, len(exits)) if learning else _exit_by_slack(env, costs)
            uses[index, depth] += 1
            observe(env, scratch.order, scratch.features, scratch.mask)
            compiled_forward(exits[depth], scratch.features, scratch.units)
            for action in range(actions):
                logits[action] = logits[action] if scratch.mask[action] else -math.inf
            if learning:
                taken = sample_softmax(logits, actions, uniform(key, draws + 1))
                _store(env, scratch, depth, taken, out)
            else:
                taken = argmax(logits, actions)
            apply_move(env, move_of(taken, scratch.order))
        end_rollout(out, env.state.clock, training_reward(env))


@kernel
def observe_env(world: World, index: int, costs: Floats, scratch: Scratch) -> int:
    """Observe one environment, and return the exit that its slack allows."""
    env = env_view(world, index)
    observe(env, scratch.order, scratch.features, scratch.mask)
    return _exit_by_slack(env, costs)
