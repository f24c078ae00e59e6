"""Stable-Baselines3 models with the hyperparameters of a dt_rl experiment, on one thread."""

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
    settings = scale_to_dt(load_experiment(experiment, overrides))
    shared = {
        "learning_rate": settings.learning_rate,
        "gamma": settings.gamma,
        "batch_size": settings.minibatch_size,
        "policy_kwargs": {"net_arch": list(settings.hidden_sizes)},
        "seed": settings.seed,
        "device": "cpu",
    }
    if settings.algorithm == "sac":
        return sb3.SAC(
            "MlpPolicy",
            env,
            buffer_size=settings.buffer_size,
            learning_starts=max(settings.minibatch_size, round(settings.warmup_time / settings.dt)),
            tau=settings.tau,
            **shared,
        )
    return sb3.PPO(
        "MlpPolicy",
        env,
        n_steps=settings.batch_size,
        n_epochs=settings.epochs,
        gae_lambda=settings.gae_lambda,
        clip_range=settings.clip_range,
        vf_coef=1.0,
        **shared,
    )
