"""Time one SAC step on Reacher (act, step, store, update) in dt_rl and Stable-Baselines3.

The matrix products alone give a lower bound. All cases take turns in this process on one thread,
and their medians are compared.
"""

import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout
from io import StringIO
from itertools import pairwise
from pathlib import Path
from statistics import median

import numpy as np
from harness import machine
from peer import peer_env, peer_model

from dt_rl.experiments import load_experiment
from dt_rl_agent.rollout import Agent
from dt_rl_agent.trainer import training
from dt_rl_env.loading import make_cycle

EXPERIMENT, CYCLES, ROUNDS = "reacher_sac", 150, 9  # a round is one episode
PEER = "Stable-Baselines3"


def peer() -> Callable[[], object]:
    model = peer_model(EXPERIMENT, peer_env(EXPERIMENT), warmup_time=0)
    return lambda: model.learn(CYCLES, reset_num_timesteps=False)


def ours(stack: ExitStack, update: str) -> Callable[[], object]:
    output = Path(stack.enter_context(tempfile.TemporaryDirectory()), "run")
    overrides = {"mode": "direct", "update": update, "warmup_time": 0, "output": str(output)}
    settings = load_experiment(EXPERIMENT, overrides)
    cycle = make_cycle(settings)
    trainer = stack.enter_context(training(settings, cycle.spec))
    agent = Agent(settings, cycle.spec, trainer)

    def episode() -> None:
        observation = cycle.start(agent.progress.episodes, 0)
        while action := agent.respond(observation):
            cycle.send(action)
            agent.meanwhile(None)
            observation = cycle.receive()
        agent.meanwhile(None)

    return episode


def floor() -> Callable[[], object]:
    """Return a function that does only the 15 hidden-layer matrix products of each update."""
    settings = load_experiment(EXPERIMENT, {})
    shapes = [(settings.minibatch_size, *pair) for pair in pairwise(settings.hidden_sizes)]
    factors = [
        [np.ones(shape, np.float32) for shape in ((rows, inner), (inner, out), (rows, out))]
        for rows, inner, out in shapes
    ]

    def products() -> None:
        for _ in range(15 * CYCLES):
            for left, right, result in factors:
                np.dot(left, right, result)

    return products


def main() -> None:
    with redirect_stdout(StringIO()), ExitStack() as stack:
        contestants = {
            PEER: peer(),
            "dt_rl": ours(stack, "auto"),
            "dt_rl, update:=torch": ours(stack, "torch"),
            "matrix products alone": floor(),
        }
        times: dict[str, list[float]] = {name: [] for name in contestants}
        for _ in range(2 + ROUNDS):
            for name, run in contestants.items():
                start = time.perf_counter()
                run()
                times[name].append((time.perf_counter() - start) / CYCLES)
    # Skip the first two rounds, which collect the first mini-batch.
    steps = {name: median(durations[2:]) for name, durations in times.items()}
    print(f"{machine()}\n\n| | ms a step | against {PEER} |\n|---|---|---|")
    for name, step in steps.items():
        print(f"| {name} | {1000 * step:.1f} | {steps[PEER] / step:.1f}× |")


if __name__ == "__main__":
    main()
