"""The paper's network with four exits, playing whole episodes in compiled code."""

import math
from typing import NamedTuple

import numpy as np

from bandwise.compiled.draws import below, fork, uniform
from bandwise.compiled.jit import kernel, part
from bandwise.contract.compiled_network import compiled_forward
from bandwise.contract.network import Network
from bandwise.core.arrays import Bools, Floats, Ints, Records
from bandwise.learn.tape import Tape, best_option, draw_option, has_room, note_decision, note_end
from bandwise.problems.urllc.engine.arrivals import POLICY_STREAM
from bandwise.problems.urllc.engine.dynamics import begin, env_of, packet_at, play_move, training_reward, visible
from bandwise.problems.urllc.engine.observation import feature_names, move_of, observe
from bandwise.problems.urllc.engine.state import NEVER, Env, World


class View(NamedTuple):
    """What `observe` writes, and working space for the network."""

    order: Ints  # [slot]
    features: Floats
    mask: Bools
    scratch: Floats

    @staticmethod
    def blank(slots: int, masked: bool) -> "View":
        """Room for this many slots."""
        features = np.zeros(len(feature_names(slots)), np.float32)
        scratch = np.zeros((2, len(features)), np.float32)
        return View(np.full(slots, -1, np.int16), features, np.full(2 * slots + 1, not masked), scratch)


@part
def _exit_by_slack(env: Env, costs: Floats) -> int:
    """The deepest exit whose cost, in steps, the most urgent visible packet can spare. The first is always open."""
    slack, deepest = NEVER, 0
    for place in range(visible(env)):
        packet = packet_at(env, place)
        slack = min(slack, env.system.patience - (env.state.clock - packet.arrival + packet.length))
    while deepest + 1 < len(costs) and costs[deepest + 1] <= slack:
        deepest += 1
    return deepest


@part
def _write(env: Env, view: View, depth: int, taken: int, tape: Tape) -> None:
    if has_room(tape, 1):
        row, actions = tape.filled[1], len(view.mask)
        for column in range(len(view.features)):
            tape.inputs[row, column] = view.features[column]
        for column in range(tape.slopes.shape[1]):
            tape.slopes[row, column] = 0
        for action in range(actions):
            tape.slopes[row, depth * actions + action] = view.scratch[0, action]
    note_decision(tape, env.state.clock, training_reward(env), 0.0, view.scratch[0, taken], 1)


@kernel
def play_multipath(
    world: World, starts: Records, exits: tuple[Network, ...], costs: Floats, view: View, uses: Ints, tape: Tape
) -> None:
    """Play one episode an env, and count each env's `uses` of each exit.

    With a tape that has any room, draw the exit and the action and write them down. Otherwise choose the exit
    by slack and take the best action.
    """
    learning, actions, logits = len(tape.decisions) > 0, len(view.mask), view.scratch[0]
    for index in range(len(starts)):
        env = env_of(world, index)
        begin(env, starts[index])
        key = fork(fork(env.state.start.key, POLICY_STREAM), index)
        while not env.state.ended:
            draws = 2 * env.state.decisions
            depth = below(key, draws, len(exits)) if learning else _exit_by_slack(env, costs)
            uses[index, depth] += 1
            observe(env, view.order, view.features, view.mask)
            compiled_forward(exits[depth], view.features, view.scratch)
            for action in range(actions):
                logits[action] = logits[action] if view.mask[action] else -math.inf
            if learning:
                taken = draw_option(logits, actions, uniform(key, draws + 1))
                _write(env, view, depth, taken, tape)
            else:
                taken = best_option(logits, actions)
            play_move(env, move_of(taken, view.order))
        note_end(tape, env.state.clock, training_reward(env))


@kernel
def view_env(world: World, index: int, costs: Floats, view: View) -> int:
    """Observe one env, and return the exit that its slack allows."""
    env = env_of(world, index)
    observe(env, view.order, view.features, view.mask)
    return _exit_by_slack(env, costs)
