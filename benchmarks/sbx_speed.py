"""Compare the speed of fast_sac and our PPO with SBX (Stable-Baselines3 in JAX) on one core.

SBX's SAC uses fast_sac's networks, batch size and update count. Needs `pip install sbx-rl`.
"""

import os
import time

import sbx
from harness import machine, train
from peer import peer_env

DT, UPDATES = 0.016, 16  # seconds, and updates per cycle


def per_second(model: sbx.SAC | sbx.PPO, first: int, cycles: int) -> float:
    model.learn(first)  # compile before measuring
    start = time.perf_counter()
    model.learn(cycles, reset_num_timesteps=False)
    return cycles / (time.perf_counter() - start)


def main() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # JAX would use every available core
    shared = {"policy_kwargs": {"net_arch": [64, 64]}, "seed": 0}
    options = {"policy_kwargs": {"net_arch": [64, 64], "layer_norm": True}, "policy_delay": 2}
    sac = sbx.SAC(
        "MlpPolicy",
        peer_env("reacher_sac"),
        batch_size=128,
        gradient_steps=UPDATES,
        **shared | options,
    )
    ppo = sbx.PPO("MlpPolicy", peer_env("reacher_ppo"), n_steps=2000, batch_size=50, **shared)
    given = {"mode": "direct", "updates_per_second": UPDATES / DT}
    train("reacher_fast_sac", duration=2, **given)  # compile before measuring
    train("reacher_ppo", mode="direct", env_steps=2e4)
    sbx_speeds = UPDATES * per_second(sac, 150, 600), 8 * per_second(ppo, 2000, 6000)
    runs = (
        train("reacher_fast_sac", duration=30, **given),
        train("reacher_ppo", mode="direct", env_steps=5e5),
    )
    print(f"{machine()}\n\n| A second | dt_rl | SBX | Ratio |\n|---|---|---|---|")
    for name, key, run, peer in zip(
        ("SAC", "PPO"), ("updates", "env_steps"), runs, sbx_speeds, strict=True
    ):
        ours = run[key] / run["wall_time"]
        print(
            f"| {name}'s {key.replace('_', ' ')} | {ours:,.0f} | {peer:,.0f} | {ours / peer:.1f}× |"
        )


if __name__ == "__main__":
    main()
