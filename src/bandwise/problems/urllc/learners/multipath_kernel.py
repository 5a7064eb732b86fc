"""The paper's network with four exits, playing whole episodes in compiled code."""

import math
from typing import NamedTuple

import numpy as np

from bandwise.contract.compiled_network import compiled_forward
from bandwise.contract.network import Network
from bandwise.core.arrays import Bools, Floats, Ints, Records
from bandwise.core.draws import below, fork, uniform
from bandwise.core.jit import kernel, part
from bandwise.learn.tape import Tape, best_option, draw_option, has_room, note_decision, note_end
from bandwise.problems.urllc.engine.arrivals import POLICY_STREAM
from bandwise.problems.urllc.engine.dynamics import begin, lane_of, packet_at, play_move, training_reward, visible
from bandwise.problems.urllc.engine.observation import feature_names, move_of, observe
from bandwise.problems.urllc.engine.state import NEVER, Lane, World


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
def _exit_by_slack(lane: Lane, costs: Floats) -> int:
    """The deepest exit whose cost, in steps, the most urgent visible packet can spare. The first is always open."""
    slack, deepest = NEVER, 0
    for place in range(visible(lane)):
        packet = packet_at(lane, place)
        slack = min(slack, lane.system.patience - (lane.state.clock - packet.arrival + packet.length))
    while deepest + 1 < len(costs) and costs[deepest + 1] <= slack:
        deepest += 1
    return deepest


@part
def _write(lane: Lane, view: View, depth: int, taken: int, tape: Tape) -> None:
    if has_room(tape, 1):
        row, actions = tape.filled[1], len(view.mask)
        for column in range(len(view.features)):
            tape.inputs[row, column] = view.features[column]
        for column in range(tape.slopes.shape[1]):
            tape.slopes[row, column] = 0
        for action in range(actions):
            tape.slopes[row, depth * actions + action] = view.scratch[0, action]
    note_decision(tape, lane.state.clock, training_reward(lane), 0.0, view.scratch[0, taken], 1)


@kernel
def play_multipath(
    world: World, starts: Records, exits: tuple[Network, ...], costs: Floats, view: View, uses: Ints, tape: Tape
) -> None:
    """Play one episode a lane, and count each lane's `uses` of each exit.

    With a tape that has any room, draw the exit and the action and write them down. Otherwise choose the exit
    by slack and take the best action.
    """
    learning, actions, logits = len(tape.decisions) > 0, len(view.mask), view.scratch[0]
    for index in range(len(starts)):
        lane = lane_of(world, index)
        begin(lane, starts[index])
        key = fork(fork(lane.state.start.key, POLICY_STREAM), index)
        while not lane.state.ended:
            draws = 2 * lane.state.decisions
            depth = below(key, draws, len(exits)) if learning else _exit_by_slack(lane, costs)
            uses[index, depth] += 1
            observe(lane, view.order, view.features, view.mask)
            compiled_forward(exits[depth], view.features, view.scratch)
            for action in range(actions):
                logits[action] = logits[action] if view.mask[action] else -math.inf
            if learning:
                taken = draw_option(logits, actions, uniform(key, draws + 1))
                _write(lane, view, depth, taken, tape)
            else:
                taken = best_option(logits, actions)
            play_move(lane, move_of(taken, view.order))
        note_end(tape, lane.state.clock, training_reward(lane))


@kernel
def view_lane(world: World, index: int, costs: Floats, view: View) -> int:
    """Observe one lane, and return the exit that its slack allows."""
    lane = lane_of(world, index)
    observe(lane, view.order, view.features, view.mask)
    return _exit_by_slack(lane, costs)
