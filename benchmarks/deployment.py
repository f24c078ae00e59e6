"""Play exported policies in real time: Reacher at δt 4 ms, and navigation through cmd_vel.

Run this on an otherwise idle machine. Pass experiment names to run only those.
"""

import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from harness import machine

sys.path.append(str(Path(__file__).absolute().parents[1] / "test"))
from dt_rl_core.records import Status
from support import read_bag

CASES = {  # experiment: (overrides, number of episodes to play)
    "reacher_ppo": (["dt:=0.004", "env_steps:=1e6"], 50),
    "goal_ppo": ([], 20),
    "obstacles_ppo": ([], 30),
}
GOAL_REWARD = 10


def dt_rl(*words: str) -> str:
    return subprocess.check_output([sys.executable, "-m", "dt_rl", *words], text=True)


def main() -> None:
    print(machine())
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name in sys.argv[1:] or CASES:
            overrides, episodes = CASES[name]
            dt_rl("train", name, "mode:=direct", f"output:={name}", *overrides)
            dt_rl("export", name)
            print(f"\n{name}")
            print(dt_rl("deploy", name, f"episodes:={episodes}", "record:=true"), end="")
            if name != "reacher_ppo":
                observations = read_bag(f"{name}/recording")["/observation"]
                goals = sum(
                    o.status == Status.TERMINATED and o.reward >= GOAL_REWARD for o in observations
                )
                print(f"{goals} of {episodes} goals reached", flush=True)


if __name__ == "__main__":
    main()
