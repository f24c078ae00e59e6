"""Time a control tick of a Panda, with its gripper, while the safety filter overrides its command.

The times cover all of `DriverLoop.tick`: the fault checks,
the task's command and the filter.
"""

import gc
import sys
import tempfile
import time
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
from harness import machine

sys.path.append(str(Path(__file__).absolute().parents[1] / "test"))
from true_shapes import cell

from arms import arm
from dt_rl_env import RobotState, Velocity
from dt_rl_env.robots.arm.state import ArmState
from dt_rl_env.robots.commands import Step
from dt_rl_env.robots.driver_state import Listener
from dt_rl_env.safety.driver_loop import DriverLoop
from dt_rl_env.tasks.point import Point
from dt_rl_env.tasks.runner import TaskRunner

LOOP, TICKS = 0.002, 100_000


class Roam(Point):
    """`Point`, whose joints may go anywhere."""

    def command(self, action: np.ndarray, state: RobotState) -> Velocity:
        return Velocity(self.robot.max_speed * action)


def ticks_at_a_bound(**changes: object) -> np.ndarray:
    with redirect_stdout(StringIO()):
        robot, now = arm(cell("panda", rate=500, **changes)), [0.0]
    sensed, runner = ArmState(robot), TaskRunner("roam", Roam, robot, {})
    sensed.listeners = [Listener("/controller", interface="velocity")]
    loop, random = DriverLoop(sensed, 1e9, lambda: now[0]), np.random.default_rng(0)
    pose, command, times = np.array(robot.home), robot.zeros, []
    loop.prepare([Step(robot.home)])
    gc.freeze()  # as the env node does before its loop
    for tick in range(TICKS):
        now[0] += LOOP
        pose += LOOP * np.array(command)
        sensed.on_joint_state(robot.joints, pose.tolist(), command, now[0])
        sensed.on_gripper_state([robot.gripper.joint], [robot.gripper.open], now[0])
        loop.faults.on_guard("", now[0])
        if loop.ready:
            loop.begin()
        if tick % 1000 == 0:
            action = random.uniform(-1, 1, 7)
        loop.follow(lambda state, action=action: runner.command(action, state))
        start = time.perf_counter()
        command = loop.tick(LOOP) or robot.zeros
        if loop.safety.overrode:
            times.append(time.perf_counter() - start)
    assert not loop.fault, loop.fault
    return np.array(times)


def main() -> None:
    print(f"{machine()}\n\n| Limits | Ticks at a limit | ms: median, p99 |\n|---|---|---|")
    box = {"workspace_low": [-0.7, -0.7, 0.1], "workspace_high": [0.7, 0.7, 0.9]}
    box |= {"links_low": [-1, -1, 0], "links_high": [1, 1, 1.1]}
    cases = {"itself, the floor and five obstacles": {}, "those, and both boxes": box}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name, changes in cases.items():
            times = 1000 * ticks_at_a_bound(**changes)
            usual, slow = np.quantile(times, [0.5, 0.99])
            print(f"| {name} | {len(times):,} | {usual:.2f}, {slow:.2f} |")


if __name__ == "__main__":
    main()
