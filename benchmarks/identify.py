"""Run `dt-rl identify` on 20 hidden simulated arms, and print its worst errors.

Each arm is a UR5 behind a simulated driver of its own, in real time. The command gets a robot file
with no `model`. The interfaces take turns, and each joint has its own values. Then five policies
are trained on the fitted model of one slow arm, and scored on that arm itself. The argument
"transfer" runs only that part.
"""

import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import numpy as np
import yaml
from harness import machine
from robot_time import EXAMPLES, SEEDS, run

from dt_rl.evaluate import evaluate
from dt_rl_core.files import shipped
from dt_rl_core.settings.commands import EvaluationSettings

ARMS, AT_ONCE = 20, 3
CONTROLLERS = {
    "velocity": ("forward_velocity_controller", "commands"),
    "position": ("forward_position_controller", "commands"),
    "trajectory": ("scaled_joint_trajectory_controller", "joint_trajectory"),
}
RANGES = {
    "delay": (0, 0.15),
    "lag": (0, 0.15),
    "gain": (0.6, 1.6),
    "noise": (0, 0.001),
    "sag": (-0.02, 0.02),
    "play": (0, 0.01),
}
SLOW = {"delay": 0.1, "lag": 0.1, "gain": 1.5}
REACH = {"task": "reach:Reach", "algorithm": "fast_sac", "dt": 0.04, "duration": 60}


def identify(folder: Path, interface: str, model: dict) -> dict:
    """Return the model that is fitted to a hidden arm."""
    folder.mkdir()
    name, topic = CONTROLLERS[interface]
    robot = yaml.safe_load(shipped("robots")["ur5"].read_bytes())
    robot |= {
        "command_interface": interface,
        "controller": name,
        "command_topic": f"/{name}/{topic}",
    }
    for file, more in ("told", {}), ("hidden", {"model": model}):
        (folder / f"{file}.yaml").write_text(yaml.safe_dump(robot | more))
    place = f"/dt_rl_identify_{folder.name}"
    python = sys.executable, "-m"
    hidden = ["--ros-args", "-r", f"__ns:={place}", "-p", "robot_file:=hidden.yaml"]
    words = ["robot_file:=told.yaml", "output:=fitted.yaml", "robot:=external"]
    words.append(f"driver_namespace:={place}/simulated_driver")
    with subprocess.Popen([*python, "dt_rl_env.ur5_sim_node", *hidden], cwd=folder) as driver:
        done = subprocess.run(
            [*python, "dt_rl", "identify", *words], cwd=folder, capture_output=True, text=True
        )
        driver.terminate()
    if done.returncode:
        sys.exit(f"{interface}, {model}:\n{done.stdout}{done.stderr}")
    return yaml.safe_load((folder / "fitted.yaml").read_bytes())["model"]


def errors(scratch: str, arm: int) -> list[float]:
    """Return the worst joint's errors: of delay plus lag, of the gain's ratio, and of the play."""
    random = np.random.default_rng(arm)
    true = {key: random.uniform(*limits, 6) for key, limits in RANGES.items()}
    model = {key: values.tolist() for key, values in true.items()}
    found = identify(Path(scratch, f"arm{arm}"), list(CONTROLLERS)[arm % 3], model)
    response = np.add(found["delay"], found["lag"]) - true["delay"] - true["lag"]
    differences = response, found["gain"] / true["gain"] - 1, found["play"] - true["play"]
    return [np.abs(difference).max() for difference in differences]


def transfer(scratch: str) -> None:
    """Print the success on the slow arm, for each kind of training."""
    sys.path.append(str(EXAMPLES))
    identify(slow := Path(scratch, "slow"), "velocity", SLOW)
    fitted = {"robot_file": slow / "fitted.yaml"}
    cases = {"the ideal arm": {}, "the fitted model, randomize:=0.3": fitted | {"randomize": 0.3}}
    on_it = EvaluationSettings(task=REACH["task"], model=str(slow / "hidden.yaml"))
    print("\n| Trained on | Success on the slow arm: median, and each seed |\n|---|---|")
    for case, (name, settings) in enumerate(cases.items()):
        runs = (
            run(slow / f"{case}_{seed}", None, seed=seed, **REACH, **settings) for seed in SEEDS
        )
        stop = SimpleNamespace(requested=False)
        rates = [evaluate(folder, on_it, stop)["success_rate"] for folder in runs]
        seeds = ", ".join(f"{100 * rate:.0f}" for rate in rates)
        print(f"| {name} | {median(rates):.0%} ({seeds}) |", flush=True)


def accuracy(scratch: str) -> None:
    """Print the worst errors under each interface."""
    print("| Interface | Delay plus lag, ms | Gain | Play, mrad |\n|---|---|---|---|")
    with ThreadPoolExecutor(AT_ONCE) as pool:
        found = np.array(list(pool.map(errors, [scratch] * ARMS, range(ARMS))))
    for index, interface in enumerate(CONTROLLERS):
        response, gain, play = found[index::3].max(0)
        print(f"| {interface} | {1000 * response:.1f} | {gain:.1%} | {1000 * play:.1f} |")


def main() -> None:
    print(f"{machine()}\n")
    with tempfile.TemporaryDirectory() as scratch:
        if "transfer" not in sys.argv:
            accuracy(scratch)
        transfer(scratch)


if __name__ == "__main__":
    main()
