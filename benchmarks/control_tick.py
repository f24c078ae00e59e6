"""Time a control tick of a seven-joint arm while the safety filter is limiting its command.

Times are shares of a 2 ms control period. They cover all of `DriverLoop.tick`: the fault checks,
the task's command and the filter.
"""

import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
from harness import machine

sys.path.append(str(Path(__file__).absolute().parents[1] / "test"))
from arms import arm, robot_file
from dt_rl_env.robots.arm.state import ArmState
from dt_rl_env.robots.driver_state import Listener
from dt_rl_env.safety.driver_loop import DriverLoop
from dt_rl_env.tasks.point import Point
from dt_rl_env.tasks.runner import TaskRunner

LOOP, TICKS = 0.002, 30_000


def ticks_at_a_bound(**changes: object) -> np.ndarray:
    robot, now = arm(robot_file("iiwa", rate=500, command_interface="velocity", **changes)), [0.0]
    sensed, runner = ArmState(robot), TaskRunner("point", Point, robot, {})
    sensed.listeners = [Listener("/controller", interface="velocity")]
    loop, random = DriverLoop(sensed, 1e9, lambda: now[0]), np.random.default_rng(0)
    pose, command, times = np.array(robot.home), robot.zeros, []
    loop.prepare(robot.home)
    for tick in range(TICKS):
        now[0] += LOOP
        pose += LOOP * np.array(command)
        sensed.on_joint_state(robot.joints, pose.tolist(), command, now[0])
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
    print(
        f"{machine()}\n\n| Boxes | Ticks at a bound | Share of 2 ms: median, p99 |\n|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        robot = arm(robot_file("iiwa"))
        tip = np.array(robot.kinematics.tip(robot.home))
        box = {"workspace_low": (tip - 0.15).tolist(), "workspace_high": (tip + 0.15).tolist()}
        links = {"links_low": [-1, -1, 0], "links_high": [1, 1, 1.5]}
        for name, changes in (("the tip's", box), ("the tip's and the links'", box | links)):
            shares = ticks_at_a_bound(**changes) / LOOP
            usual, slow = np.quantile(shares, [0.5, 0.99])
            print(f"| {name} | {len(shares):,} | {usual:.2f}, {slow:.2f} |")


if __name__ == "__main__":
    main()
