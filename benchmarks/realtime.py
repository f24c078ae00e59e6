"""Whether δt is held while learning on Reacher, beside Stable-Baselines3 in a sleep-paced loop.

Run it on an otherwise idle machine. It takes about 17 minutes.
"""

import time

import gymnasium
import numpy as np
from harness import machine, train
from peer import peer_env, peer_model

SECONDS = {0.008: 300, 0.004: 40, 0.002: 40}
PEER_SECONDS = {"reacher_ppo": 40, "reacher_sac": 12}  # one PPO batch takes 32 s


class SleepPaced(gymnasium.Wrapper):
    """The usual way: each step sleeps away what is left of its δt."""

    def __init__(self, env: gymnasium.Env, dt: float) -> None:
        super().__init__(env)
        self.dt, self.times = dt, [time.perf_counter()]

    def step(self, action: np.ndarray) -> tuple:
        time.sleep(max(0, self.times[-1] + self.dt - time.perf_counter()))
        self.times.append(time.perf_counter())
        return self.env.step(action)


def peer(experiment: str, dt: float) -> str:
    env = SleepPaced(peer_env(experiment, dt=dt), dt)
    model = peer_model(
        experiment, env, dt=dt, **({"warmup_time": 0} if "sac" in experiment else {})
    )
    end = time.perf_counter() + PEER_SECONDS[experiment]
    model.learn(10**9, callback=lambda *_: time.perf_counter() < end)
    periods = 1000 * np.diff(env.times[getattr(model, "learning_starts", 0) + 1 :])
    return f"{periods.mean():.1f}, {periods.max():.0f}"


def main() -> None:
    train("reacher_ppo", env_steps=2e4, mode="direct")  # so that no measured run compiles
    train("reacher_sac", env_steps=3600, mode="direct")
    print(f"{machine()}\n")
    print("| Learner | δt ms | Seconds | `held_dt` | Late | Latency p50, p99, max ms ", end="")
    print("| Period error p99 ms | Updates a second | Stable-Baselines3's period: mean, max ms |")
    print("|---" * 9 + "|")
    for dt, seconds in SECONDS.items():
        for experiment in PEER_SECONDS:
            summary = train(experiment, mode="realtime", dt=dt, env_steps=round(seconds / 0.002))
            timing = summary["timing"]
            cells = (
                experiment.removeprefix("reacher_").upper(),
                f"{1000 * dt:g}",
                str(seconds),
                str(timing["held_dt"]).lower(),
                f"{timing['late_fraction']:.2%}",
                ", ".join(f"{1000 * timing[f'latency_{of}']:.2f}" for of in ("p50", "p99", "max")),
                f"{1000 * timing['period_error_p99']:.2f}",
                f"{summary['updates'] / summary['wall_time']:.3g}",
                peer(experiment, dt),
            )
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
