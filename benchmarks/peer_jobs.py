"""The peers' side of `benchmarks.peers`. It runs in their own environment, on one thread, and prints its result."""

import sys
import time

import numpy as np
import torch


def _cpu_seconds(work, count):
    """The best of three tries, for one of `count` pieces of work."""
    times = []
    for _ in range(4):
        start = time.process_time()
        work(count)
        times.append(time.process_time() - start)
    return min(times[1:]) / count


def sionna(resources):
    """CPU seconds for one UE in one slot: 64 cells of 30 UEs, with the band in `resources` parts."""
    from sionna.sys import OuterLoopLinkAdaptation, PFSchedulerSUMIMO, PHYAbstraction

    cells, ues = 64, 30
    phy = PHYAbstraction()
    adaptation = OuterLoopLinkAdaptation(phy, ues, batch_size=[cells])
    scheduler = PFSchedulerSUMIMO(ues, resources, 1, batch_size=[cells])
    # The channel is drawn beforehand, and is not timed.
    channel = 10 ** (2.5 * torch.rand(cells, ues)) * torch.empty(16, cells, ues).exponential_()

    @torch.no_grad()
    def run(slots):
        bits, feedback = torch.zeros(cells, ues), -torch.ones(cells, ues, dtype=torch.int32)
        for slot in range(slots):
            sinr = channel[slot % len(channel)]
            chosen = scheduler(bits, torch.log2(1 + sinr)[:, None, None, :].expand(cells, 1, resources, ues))
            elements = (chosen.sum(dim=(1, 2, 4)) * (51 * 126 // resources)).to(torch.int32)
            mcs = adaptation(elements, feedback, sinr, mcs_table_index=2, mcs_category=1)
            bits, feedback, *_ = phy(mcs, sinr_eff=sinr, num_allocated_re=elements, mcs_table_index=2, mcs_category=1)

    return _cpu_seconds(run, 40) / (cells * ues)


def uplink_power(prbs):
    """A UE's power in dBm under Sionna's open-loop control, at path losses of 60 to 159 dB."""
    from sionna.sys import open_loop_uplink_power_control

    losses = 10 ** (torch.arange(60.0, 160.0) / 10)
    watts = open_loop_uplink_power_control(losses, torch.full((100,), 12 * prbs), 0.8, -80.0, 23.0)
    return (10 * torch.log10(watts) + 30).tolist()


def mobile_env(_):
    """CPU seconds for one UE in one step of its large scenario, which also has 30 UEs."""
    import gymnasium
    import mobile_env  # noqa: F401

    env = gymnasium.make("mobile-large-central-v0")

    def run(steps):
        env.reset(seed=0)
        for _ in range(steps):
            env.step(env.action_space.sample())

    return _cpu_seconds(run, 40) / len(env.unwrapped.users)


def stable_baselines(actions):
    """CPU seconds for one DQN update of a 2-32-32 network on a batch of 32."""
    import gymnasium
    from stable_baselines3 import DQN

    class Noise(gymnasium.Env):
        observation_space = gymnasium.spaces.Box(0, 1, (2,), np.float32)
        action_space = gymnasium.spaces.Discrete(actions)

        def reset(self, *, seed=None, options=None):
            return self.observation_space.sample(), {}

        def step(self, action):
            return self.observation_space.sample(), 1.0, False, False, {}

    model = DQN("MlpPolicy", Noise(), buffer_size=20_000, policy_kwargs={"net_arch": [32, 32]}, device="cpu").learn(500)
    return _cpu_seconds(lambda updates: model.train(updates, batch_size=32), 300)


torch.set_num_threads(1)
print(globals()[sys.argv[1]](int(sys.argv[2])))
