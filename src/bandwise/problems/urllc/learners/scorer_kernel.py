"""The scorer playing whole episodes in compiled code."""

from bandwise.compiled.draws import fork, uniform
from bandwise.compiled.jit import kernel, part
from bandwise.contract.compiled_network import compiled_forward
from bandwise.contract.network import Network
from bandwise.core.arrays import Bools, Floats, Ints, Records
from bandwise.learn.tape import Tape, best_option, draw_option, has_room, note_decision, note_end
from bandwise.problems.urllc.engine.arrivals import POLICY_STREAM
from bandwise.problems.urllc.engine.dynamics import begin, can_wait, env_of, play_move, training_reward
from bandwise.problems.urllc.engine.state import WAIT, Env, World
from bandwise.problems.urllc.learners.scorer_inputs import Survey, describe_situation, describe_starts


@part
def _score(env: Env, survey: Survey, network: Network, scratch: Floats) -> tuple[int, int]:
    """Give each start its logit, and waiting the logit 0. Returns the numbers of starts and of options."""
    starts = describe_starts(env, survey)
    for option in range(starts):
        compiled_forward(network, survey.inputs[option], scratch)
        survey.logits[option] = scratch[0, 0]
    survey.logits[starts], survey.moves[starts] = 0, WAIT
    return starts, starts + can_wait(env)


@part
def _write(env: Env, survey: Survey, starts: int, taken: int, critic: Network, scratch: Floats, tape: Tape) -> None:
    value = 0.0
    if has_room(tape, starts):
        situation, first = tape.situations[tape.filled[0]], tape.filled[1]
        describe_situation(env, survey, situation)
        compiled_forward(critic, situation, scratch)
        value = scratch[0, 0]
        for option in range(starts):
            tape.slopes[first + option, 0] = survey.logits[option]
            for column in range(tape.inputs.shape[1]):
                tape.inputs[first + option, column] = survey.inputs[option, column]
    note_decision(tape, env.state.clock, training_reward(env), value, survey.logits[taken], starts)


@kernel
def play_scorer(
    world: World, starts: Records, network: Network, critic: Network, survey: Survey, scratch: Floats, tape: Tape
) -> None:
    """Play one episode an env. With a tape that has any room, sample and write down; otherwise take the best."""
    learning = len(tape.decisions) > 0
    for index in range(len(starts)):
        env = env_of(world, index)
        begin(env, starts[index])
        key = fork(fork(env.state.start.key, POLICY_STREAM), index)
        while not env.state.ended:
            rows, options = _score(env, survey, network, scratch)
            if learning:
                taken = draw_option(survey.logits, options, uniform(key, env.state.decisions))
                _write(env, survey, rows, taken, critic, scratch, tape)
            else:
                taken = best_option(survey.logits, options)
            play_move(env, survey.moves[taken])
        note_end(tape, env.state.clock, training_reward(env))


@kernel
def describe_envs(world: World, orders: Ints, survey: Survey, inputs: Floats, mask: Bools) -> None:
    """Write the inputs of each env's starts under the simulator's action numbers. The arrays come zeroed."""
    for index in range(len(orders)):
        env = env_of(world, index)
        starts = describe_starts(env, survey)
        mask[index, -1] = can_wait(env) or starts == 0
        for option in range(starts):
            for slot in range(orders.shape[1]):
                if orders[index, slot] == survey.moves[option] >> 1:
                    action = 2 * slot + (survey.moves[option] & 1)
                    mask[index, action] = True
                    for column in range(inputs.shape[2]):
                        inputs[index, action, column] = survey.inputs[option, column]
