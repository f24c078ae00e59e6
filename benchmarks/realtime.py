"""Measure whether real-time SAC on Reacher holds δt, compared with Stable-Baselines3.

Stable-Baselines3 is paced by sleeping. Run this on an otherwise idle machine. It takes about ten
minutes.
"""

import os
import time

import gymnasium
import numpy as np
from harness import busy, machine, train
from peer import peer_env, peer_model

from dt_rl_core.priority import ENV, POLICY

EXPERIMENT, PEER_SECONDS, FLOOR_SECONDS = "reacher_sac", 5, 15
# δt, busy processes, realtime_priority, seconds
CASES = [
    (0.002, 0, "true", 300),
    (0.004, 0, "true", 60),
    (0.004, 4, "true", 60),
    (0.004, 4, "false", 10),
]


class SleepPaced(gymnasium.Wrapper):
    """Paces an env in the usual way: each step sleeps for the rest of its δt."""

    def __init__(self, env: gymnasium.Env, dt: float) -> None:
        super().__init__(env)
        self.dt, self.times = dt, [time.perf_counter()]

    def step(self, action: np.ndarray) -> tuple:
        time.sleep(max(0, self.times[-1] + self.dt - time.perf_counter()))
        self.times.append(time.perf_counter())
        return self.env.step(action)


def peer(dt: float) -> str:
    env = SleepPaced(peer_env(EXPERIMENT, dt=dt), dt)
    model = peer_model(EXPERIMENT, env, dt=dt, warmup_time=0)
    end = time.perf_counter() + PEER_SECONDS
    model.learn(10**9, callback=lambda *_: time.perf_counter() < end)
    periods = 1000 * np.diff(env.times[model.learning_starts + 1 :])
    return f"{periods.mean():.1f}"


def floor(dt: float, priority: bool) -> float:
    """Return the share of cycles that start over δt/2 late in a loop that only sleeps."""
    if priority:
        os.sched_setscheduler(0, POLICY, os.sched_param(ENV))
    cycles, late, start = round(FLOOR_SECONDS / dt), 0, time.perf_counter()
    for cycle in range(cycles):
        time.sleep(max(0, start + cycle * dt - time.perf_counter()))
        late += time.perf_counter() > start + (cycle + 0.5) * dt
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    return late / cycles


def main() -> None:
    train(EXPERIMENT, env_steps=3600, mode="direct")  # compile before measuring
    print(f"{machine()}\n")
    print(
        "| δt | Busy processes | Priority | Seconds | `held_dt` | Late | Latency p50, p99 ", end=""
    )
    print("| Period error p99 | Updates a second | Exit, s | Floor | Stable-Baselines3's period |")
    print("|---" * 12 + "|")
    for dt, spinners, priority, seconds in CASES:
        given = {"dt": dt, "env_period": dt / 2, "duration": seconds, "realtime_priority": priority}
        with busy(spinners):
            summary, period = train(EXPERIMENT, mode="realtime", **given), peer(dt)
            least = floor(dt, priority == "true")
        timing = summary["timing"]
        cells = (
            f"{1000 * dt:g} | {spinners} | {priority} | {seconds}",
            str(timing["held_dt"]).lower(),
            f"{timing['late_fraction']:.2%}",
            ", ".join(f"{1000 * timing[f'latency_{of}']:.2f}" for of in ("p50", "p99")),
            f"{1000 * timing['period_error_p99']:.2f}",
            f"{summary['updates'] / summary['wall_time']:.3g}",
            f"{summary['exit_time']:.1f} | {least:.2%}",
            period,
        )
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
