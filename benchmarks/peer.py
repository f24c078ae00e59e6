"""Stable-Baselines3, set up with the values of one of our experiments, on one thread."""

import gymnasium
import stable_baselines3 as sb3
import torch
from threadpoolctl import threadpool_limits

from dt_rl.experiments import load_experiment
from dt_rl_core.settings.dt_rules import scale_to_dt
from dt_rl_env.tasks import TASKS


def peer_env(experiment: str, **overrides: object) -> gymnasium.Env:
    settings = load_experiment(experiment, overrides)
    return gymnasium.make(TASKS[settings.task].gymnasium_id, dt=settings.dt)


def peer_model(experiment: str, env: gymnasium.Env, **overrides: object) -> sb3.PPO | sb3.SAC:
    torch.set_num_threads(1)
    threadpool_limits(1)
    ours = scale_to_dt(load_experiment(experiment, overrides))
    shared = {
        "learning_rate": ours.learning_rate,
        "gamma": ours.gamma,
        "batch_size": ours.minibatch_size,
        "policy_kwargs": {"net_arch": list(ours.hidden_sizes)},
        "seed": ours.seed,
        "device": "cpu",
    }
    if ours.algorithm == "sac":
        return sb3.SAC(
            "MlpPolicy",
            env,
            buffer_size=ours.buffer_size,
            learning_starts=max(ours.minibatch_size, round(ours.warmup_time / ours.dt)),
            tau=ours.tau,
            **shared,
        )
    return sb3.PPO(
        "MlpPolicy",
        env,
        n_steps=ours.batch_size,
        n_epochs=ours.epochs,
        gae_lambda=ours.gae_lambda,
        clip_range=ours.clip_range,
        vf_coef=1.0,
        **shared,
    )
