"""The scorer, simulating whole episodes in compiled code."""

from bandwise.compiled.choosing import argmax
from bandwise.compiled.draws import fork, uniform
from bandwise.compiled.jit import kernel, part
from bandwise.contract.compiled_network import compiled_forward
from bandwise.contract.network import Network
from bandwise.core.arrays import Bools, Floats, Ints, Records
from bandwise.learn.rollout_buffer import RolloutBuffer, add_decision, end_rollout, has_room, sample_softmax
from bandwise.problems.urllc.engine.arrivals import POLICY_STREAM
from bandwise.problems.urllc.engine.dynamics import apply_move, begin, can_wait, env_view, training_reward
from bandwise.problems.urllc.engine.state import WAIT, EnvView, World
from bandwise.problems.urllc.learners.scorer_inputs import Scratch, describe_for_critic, describe_starts


@part
def _score(env: EnvView, scratch: Scratch, actor: Network, units: Floats) -> tuple[int, int]:
    """Give each start its logit, and waiting the logit 0. Returns the numbers of starts and of options."""
    starts = describe_starts(env, scratch)
    for option in range(starts):
        compiled_forward(actor, scratch.inputs[option], units)
        scratch.logits[option] = units[0, 0]
    scratch.logits[starts], scratch.moves[starts] = 0, WAIT
    return starts, starts + can_wait(env)


@part
def _store(
    env: EnvView, scratch: Scratch, starts: int, taken: int, critic: Network, units: Floats, out: RolloutBuffer
) -> None:
    value = 0.0
    if has_room(out, starts):
        critic_inputs, first = out.critic_inputs[out.filled[0]], out.filled[1]
        describe_for_critic(env, scratch, critic_inputs)
        compiled_forward(critic, critic_inputs, units)
        value = units[0, 0]
        for option in range(starts):
            out.logit_gradients[first + option, 0] = scratch.logits[option]
            for column in range(out.inputs.shape[1]):
                out.inputs[first + option, column] = scratch.inputs[option, column]
    add_decision(out, env.state.clock, training_reward(env), value, scratch.logits[taken], starts)


@kernel
def simulate_scorer(
    world: World, starts: Records, actor: Network, critic: Network, scratch: Scratch, units: Floats, out: RolloutBuffer
) -> None:
    """Simulate one episode in each environment. Sample actions into `out`, or with `NO_BUFFER` take the best."""
    learning = len(out.decisions) > 0
    for index in range(len(starts)):
        env = env_view(world, index)
        begin(env, starts[index])
        key = fork(fork(env.state.start.key, POLICY_STREAM), index)
        while not env.state.ended:
            rows, options = _score(env, scratch, actor, units)
            if learning:
                taken = sample_softmax(scratch.logits, options, uniform(key, env.state.decisions))
                _store(env, scratch, rows, taken, critic, units, out)
            else:
                taken = argmax(scratch.logits, options)
            apply_move(env, scratch.moves[taken])
        end_rollout(out, env.state.clock, training_reward(env))


@kernel
def describe_envs(world: World, orders: Ints, scratch: Scratch, inputs: Floats, mask: Bools) -> None:
    """Write the inputs of each environment's starts, by the simulator's action numbers, into zeroed arrays."""
    for index in range(len(orders)):
        env = env_view(world, index)
        starts = describe_starts(env, scratch)
        mask[index, -1] = can_wait(env) or starts == 0
        for option in range(starts):
            for slot in range(orders.shape[1]):
                if orders[index, slot] == scratch.moves[option] >> 1:
                    action = 2 * slot + (scratch.moves[option] & 1)
                    mask[index, action] = True
                    for column in range(inputs.shape[2]):
                        inputs[index, action, column] = scratch.inputs[option, column]
