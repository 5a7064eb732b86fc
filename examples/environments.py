"""The three views of one simulator: Gymnasium, its vector form, and PettingZoo."""

import gymnasium

from bandwise.envs import ParallelEnv

env = gymnasium.make("bandwise:bandwise/Slicing-v0", scenario="slicing", overrides={"traffic_scale": 0.8})
observation, info = env.reset(seed=0)
for _ in range(20):
    observation, reward, terminated, truncated, info = env.step([0.2, -0.5, -0.2])  # a weight for each slice
print("Slicing, share of steps that violate the SLA:", env.unwrapped.metrics()["sla_miss"])

envs = gymnasium.make_vec("bandwise:bandwise/Urllc-v0", num_envs=256)
observations, infos = envs.reset(seed=0)
for _ in range(1000):
    observations, rewards, terminated, truncated, infos = envs.step(infos["action_mask"].argmax(axis=1))
print("URLLC, share of packets lost in the first copy:", envs.metrics(0)["loss"])

operators = ParallelEnv("sharing", overrides={"evaluation.steps": 1})
observations, infos = operators.reset(seed=0)
while operators.agents:
    grab = {agent: infos[agent]["action_mask"] for agent in operators.agents}
    observations, rewards, terminated, truncated, infos = operators.step(grab)
print("Sharing, mean delay in seconds:", operators.metrics()["delay_s"])
