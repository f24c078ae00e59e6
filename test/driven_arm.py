"""A small arm, and any arm on the simulated driver behind a real control loop and guard."""

from pathlib import Path

import numpy as np
import yaml

from arms import arm
from dt_rl_env.robots.arm.sim_driver import SimulatedArmDriver
from dt_rl_env.robots.arm.state import ArmState
from dt_rl_env.robots.commands import Command, Step, Velocity
from dt_rl_env.robots.driver_state import Listener
from dt_rl_env.robots.setpoint import trajectory
from dt_rl_env.safety.driver_loop import DriverLoop
from dt_rl_env.safety.guard import LATCHED, Guard

INTERFACES = ("velocity", "position", "trajectory")
SMALL_ARM = {
    "urdf": "small.urdf",
    "tip_link": "tool0",
    "joints": ["turn", "shoulder", "elbow"],
    "home": [3.0, 0.4, 1.0],
    "max_speed": 1.0,
    "max_acceleration": 3.0,
    "workspace_low": [-0.7, -0.35, 0.35],
    "workspace_high": [0.0, 0.35, 1.0],
    "command_interface": "position",
    "controller": "arm_controller",
    "command_topic": "/arm_controller/commands",
    "rate": 100,
}


def small_arm(slide=False, **changes):
    """A robot file. The first joint is continuous; with `slide`, the last has 4 cm of travel."""
    last = ("prismatic", "0 0 1", 0, 0.04, 0.05) if slide else ("revolute", "0 1 0", 0.2, 1.8, 2)
    joints = [("continuous", "0 0 1", 0, 0, 2), ("revolute", "0 1 0", -0.3, 1.0, 2), last]
    links = ["base", "column", "upper", "fore", "tool0"]
    text = "".join(f'<link name="{name}"/>' for name in links) + "".join(
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="0 0 {height}"/><axis xyz="{axis}"/>'
        f'<limit lower="{lower}" upper="{upper}" velocity="{speed}" effort="10"/></joint>'
        for name, (kind, axis, lower, upper, speed), parent, child, height in zip(
            [*SMALL_ARM["joints"], "mount"],
            [*joints, ("fixed", "0 0 1", 0, 0, 0)],
            links,
            links[1:],
            (0, 0.3, 0.3, 0.3),
            strict=False,
        )
    )
    Path("small.urdf").write_text(f'<robot name="small">{text}</robot>')
    own = {"home": [3.0, 0.4, 0.02], "max_speed": [1, 1, 0.05]} if slide else {}
    Path("small.yaml").write_text(yaml.safe_dump(SMALL_ARM | own | changes))
    return "small.yaml"


class DrivenArm:
    """Runs on a clock that the test turns.

    `real` is the robot file that the simulated arm follows, if that is not the one the run is told.
    """

    def __init__(self, file, real=None):
        self.robot = arm(file) if isinstance(file, str | Path) else file
        self.driver, self.sensed = SimulatedArmDriver(real or self.robot), ArmState(self.robot)
        self.sensed.listeners = [Listener("/controller", interface=self.robot.command_interface)]
        self.now = self.last_tick = 0.0
        self.loop, self.guard = DriverLoop(self.sensed, 0.04, lambda: self.now), Guard(self.robot)
        self.period, self.wanted = 1 / self.robot.rate, None
        self.silent, self.sent, self.events = set(), [], []
        self.sense = lambda angles, speeds: (angles, speeds)
        self.loop.log.deliver = lambda report: self.events.extend(report.events)

    @property
    def angles(self):
        """Where the arm really is."""
        return np.array(self.driver.arm.angles)

    def send(self, velocities, setpoint):
        self.sent.append(setpoint or velocities)
        if self.robot.command_interface == "trajectory":
            self.driver.on_trajectory(trajectory(setpoint, velocities, self.robot))
        else:
            self.driver.on_command(self.sent[-1])

    def tick(self):
        driver, sensed, loop = self.driver, self.sensed, self.loop
        self.now += self.period
        driver.step()
        if "driver" not in self.silent:
            sensed.on_joint_state(driver.names, *self.sense(driver.angles, driver.speeds), self.now)
            sensed.program_running = driver.program_running
            sensed.speed_scaling = driver.speed_scaling if self.robot.speed_scaling_topic else None
        if (gripper := self.robot.gripper) and "gripper" not in self.silent:
            sensed.on_gripper_state([gripper.joint], [gripper.position(driver.opening)], self.now)
        if "guard" not in self.silent:
            loop.faults.on_guard(LATCHED if self.guard.latched else "", self.now)
        if "env" not in self.silent:
            loop.follow(self.wanted and (lambda state: self.wanted))
            command, self.last_tick = loop.tick(self.now - self.last_tick), self.now
            self.guard.on_heartbeat(command or (), self.now, loop.setpoint if command else ())
            if command:
                self.send(command, loop.setpoint)
        if "guard" not in self.silent and (command := self.guard.tick(self.now)):
            self.send(command, self.guard.setpoint)

    def run(self, seconds, speeds=None):
        """With `speeds`, the task asks for those from now on."""
        if speeds is not None:
            self.wanted = Command(Velocity, [float(speed) for speed in speeds])
        for _ in range(round(seconds / self.period)):
            self.tick()

    def run_until(self, condition, seconds=20):
        for _ in range(round(seconds / self.period)):
            if condition():
                return
            self.tick()
        raise AssertionError(self.loop.fault or self.loop.waiting)

    def begin(self, start=None):
        """Resets the arm, and begins an episode."""
        self.loop.end()
        self.loop.prepare([Step(start or self.robot.home)])
        self.run_until(lambda: self.loop.ready or self.loop.fault, 60)
        assert not self.loop.fault
        self.wanted = None
        self.loop.begin()

    def resume(self):
        assert self.loop.resume() == ""
        self.begin()

    def wire(self, motors):
        """From now on the joints move at `motors(speeds)`, in place of those speeds."""
        step = type(self.driver.arm).step
        self.driver.arm.step = lambda speeds: step(self.driver.arm, motors(list(speeds)))

    def sends_nothing(self, seconds=0.5):
        count = len(self.sent)
        self.run(seconds)
        return len(self.sent) == count
