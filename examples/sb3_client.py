"""Stable-Baselines3 learns through a running env node. In two terminals:

dt-rl train reacher_ppo start_agent:=false namespace:=lab
python examples/sb3_client.py lab
"""

import argparse

import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import dt_rl_env  # noqa: F401 (registers dt_rl/Remote-v0)

parser = argparse.ArgumentParser()
parser.add_argument("namespace", help="of the env node")
parser.add_argument("--cycles", type=int, default=200_000, help="action cycles to learn from")
parser.add_argument("--episodes", type=int, default=100, help="in each score")
options = parser.parse_args()
torch.set_num_threads(1)  # leaves the env node a core

with Monitor(gymnasium.make("dt_rl/Remote-v0", namespace=options.namespace)) as env:
    model = PPO("MlpPolicy", env, seed=0, device="cpu")
    print(f"return before: {evaluate_policy(model, env, options.episodes)[0]:.2f}")
    model.learn(options.cycles)
    print(f"return after: {evaluate_policy(model, env, options.episodes)[0]:.2f}")
