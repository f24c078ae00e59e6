"""Time an update on images, here and in Stable-Baselines3's SAC with `MultiInputPolicy`.

Both get the lift's images, batch and hidden layers. With `--learn`,
Stable-Baselines3 then also trains for the experiment's robot time, and is scored. `--memory`
measures the replay buffer instead.
"""

import sys
import time
from contextlib import closing
from statistics import median

import gymnasium
import numpy as np
import psutil
import torch
from harness import machine
from stable_baselines3 import SAC

from dt_rl.experiments import load_experiment
from dt_rl_agent.experience import ActionSample, Transition
from dt_rl_agent.learners import make_learner
from dt_rl_agent.learners.replay import Replay
from dt_rl_core.records import Action, Spec
from dt_rl_core.settings.dt_rules import scale_to_dt
from dt_rl_env.loading import make_cycle

ROUNDS, CYCLES, EPISODES = 5, 200, 50


def their_sac(settings) -> SAC:
    layers = {"net_arch": list(settings.hidden_sizes)}
    sizes = {"batch_size": settings.minibatch_size, "buffer_size": 10_000}
    env = gymnasium.make("dt_rl/LiftCamera-v0")
    return SAC("MultiInputPolicy", env, policy_kwargs=layers, seed=0, device="cpu", **sizes)


def update_times(batch: int) -> tuple[float, float]:
    """Return the seconds of our update and of theirs, from rounds that alternate."""
    settings = load_experiment("panda_lift_camera", {"mode": "direct", "minibatch_size": batch})
    theirs = their_sac(settings)
    theirs.learning_starts = CYCLES
    theirs.learn(CYCLES)
    with closing(make_cycle(settings)) as cycle:
        ours, seen = make_learner(scale_to_dt(settings), cycle.spec), cycle.start(0, 0)
        cycles = []
        while not seen.status:
            action = np.random.default_rng(seen.step).uniform(-1, 1, 4).astype(np.float32)
            cycle.send(Action(0, seen.step, action))
            before, seen = seen, cycle.receive()
            about = (0.0, seen.values, 0.9, before.step == 0, bool(seen.status), False, 0, 8)
            frames = before.pixels, seen.pixels
            cycles.append(Transition(before.values, ActionSample(action, 0, 0, 1), *about, frames))
    times = []
    for _ in range(ROUNDS):
        for transition in cycles[:25]:
            ours.take_in(transition)
        start, before = time.perf_counter(), ours.updates
        ours.update_if_due()
        middle = time.perf_counter()
        theirs.train(10, batch)
        times.append(
            [(middle - start) / (ours.updates - before), (time.perf_counter() - middle) / 10]
        )
    return tuple(map(median, zip(*times, strict=True)))


def their_success() -> float:
    settings = load_experiment("panda_lift_camera", {"mode": "direct"})
    model, successes = their_sac(settings), 0
    model.learn(round(settings.duration / settings.dt))
    with gymnasium.make("dt_rl/LiftCamera-v0") as env:
        for episode in range(EPISODES):
            (observation, _), over = env.reset(seed=10**6 + episode), False
            while not over:
                action = model.predict(observation, deterministic=True)[0]
                observation, _, terminated, truncated, info = env.step(action)
                over = terminated or truncated
            successes += info["is_success"]
    return successes / EPISODES


def frame_memory(hours: int, kept: list[Replay]) -> float:
    """Return the memory that replay takes for this many hours of frames, over their raw bytes."""
    cycles, ones = round(hours * 3600 / 0.08), np.ones(4, np.float32)
    spec = Spec(-ones, ones, -ones, ones, {}, images={"wrist": [48, 48, 3]})
    before, replay = psutil.Process().memory_info().rss, Replay(cycles, "", spec)
    kept.append(replay)  # or the next measurement would reuse its memory
    for cycle in range(cycles):
        frames = np.ones(spec.frame_size, np.uint8), np.ones(spec.frame_size, np.uint8)
        about = 0.0, ones, 0.9, cycle % 50 == 0, False, False, 0, 8, frames
        replay.store(Transition(ones, ActionSample(ones, 0, 0), *about), ones)
    return (psutil.Process().memory_info().rss - before) / (cycles * spec.frame_size)


def main() -> None:
    if "--memory" in sys.argv:
        kept: list[Replay] = []
        for hours in 1, 10:
            print(f"{hours} h of frames take {frame_memory(hours, kept):.2f} times their raw bytes")
        return
    torch.set_num_threads(1)
    print(
        f"{machine()}\n\n| Batch | dt_rl, ms | Stable-Baselines3, ms | Ratio |\n|---|---|---|---|"
    )
    for batch in 32, 128:
        ours, theirs = update_times(batch)
        print(
            f"| {batch} | {1000 * ours:.1f} | {1000 * theirs:.1f} | {theirs / ours:.1f}× |",
            flush=True,
        )
    if "--learn" in sys.argv:
        print(f"Stable-Baselines3's success after the same robot time: {their_success():.0%}")


if __name__ == "__main__":
    main()
