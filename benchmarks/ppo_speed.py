"""Compare PPO's speed on Reacher at δt 16 ms: Stable-Baselines3, our modes, and physics alone.

Each case runs three times, and the medians are compared. Times exclude imports and node discovery;
dt_rl's include logging and checkpoints.
"""

import time
from statistics import median

import pybullet
from harness import busy, machine, train
from peer import peer_env, peer_model

from dt_rl_env.tasks import shipped_class

EXPERIMENT, STEPS_PER_CYCLE, ROUNDS = "reacher_ppo", 8, 3
PEER = "Stable-Baselines3"


def peer(cycles: int) -> float:
    model = peer_model(EXPERIMENT, peer_env(EXPERIMENT))
    start = time.perf_counter()
    model.learn(cycles)
    return model.num_timesteps * STEPS_PER_CYCLE / (time.perf_counter() - start)


def ours(env_steps: float, experiment: str = EXPERIMENT, **overrides: object) -> float:
    summary = train(experiment, env_steps=env_steps, **overrides)
    return summary["env_steps"] / summary["wall_time"]


def physics(steps: int = 200_000) -> float:
    """Return the env steps per second of just the three PyBullet calls that every step needs."""
    task = shipped_class("reacher")(0.002, None)
    task.reset(options={"joints": [0, 0]})
    drive, read, client = task._drive((0.0, 0.0)), task._read, task._client
    start = time.perf_counter()
    for _ in range(steps):
        drive()
        pybullet.stepSimulation(client)
        read()
    return steps / (time.perf_counter() - start)


def main() -> None:
    contestants = {
        PEER: lambda: peer(6000),
        "direct": lambda: ours(6e5, mode="direct"),
        "lockstep": lambda: ours(3e5),
        "direct, update:=torch": lambda: ours(1e5, mode="direct", update="torch"),
        "physics alone": physics,
    }
    peer(2000), ours(2e4, mode="direct")  # load and compile before measuring
    rounds = [{name: run() for name, run in contestants.items()} for _ in range(ROUNDS)]
    speeds = {name: median(results[name] for results in rounds) for name in contestants}
    with busy(4):
        loaded = {PEER: peer(2000), "direct": ours(2e5, mode="direct"), "lockstep": ours(1e5)}
    print(
        f"{machine()}\n\n| | Env steps a second | Against {PEER} | Kept beside 4 busy processes |"
    )
    print("|---" * 4 + "|")
    for name, speed in speeds.items():
        kept = f"{loaded[name] / speed:.2f}" if name in loaded else ""
        print(f"| {name} | {speed:,.0f} | {speed / speeds[PEER]:.1f}× | {kept} |")
    arm = median(ours(4e4, "ur5_ppo", mode="direct") for _ in range(ROUNDS))
    share = arm / speeds["direct"]
    print(f"\nur5_reacher in direct: {arm:,.0f} env steps a second, {share:.2f} of Reacher's")


if __name__ == "__main__":
    main()
