"""An arm and a base behind a real control loop and guard, on a clock that the test turns."""

from collections import deque

import numpy as np

from dt_rl.experiments import load_experiment
from dt_rl_env.robot_loading import load_robot
from dt_rl_env.robots.arm.state import ArmState
from dt_rl_env.robots.commands import Command, Step, Velocity
from dt_rl_env.robots.driver_state import Listener
from dt_rl_env.robots.mobile_base.sim import CAMERA, BulletBase, SimulatedBaseDriver
from dt_rl_env.robots.mobile_base.state import MobileBaseState
from dt_rl_env.robots.world import World
from dt_rl_env.safety.driver_loop import DriverLoop
from dt_rl_env.safety.guard import Guard
from dt_rl_env.tasks import shipped_class
from dt_rl_env.tasks.runner import TaskRunner
from support import robot

CONTROLLER = Listener("/forward_velocity_controller")
ROBOT = load_robot(load_experiment("goal_ppo", {"mode": "realtime"}))
PERIOD = 1 / ROBOT.rate


class Cell:
    """An arm that follows each command `lag` seconds late, and holds it like the driver."""

    def __init__(self, name="ur5", lag=0.0, start=None, **changes):
        self.robot = robot(name).model_copy(update=changes)
        self.now, self.period = 0.0, 1 / self.robot.rate
        self.angles, self.command = list(start or self.robot.home), [0.0] * 6
        self.in_flight = deque([self.command] * round(lag / self.period))
        self.sensed = ArmState(self.robot)
        self.sensed.program_running, self.sensed.speed_scaling, self.sensed.listeners = (
            True,
            100.0,
            [CONTROLLER],
        )
        self.loop, self.guard = DriverLoop(self.sensed, 0.04, lambda: self.now), Guard(self.robot)
        self.broken, self.sent = set(), []
        self.motors, self.noise, self.every = list, 0.0, 1
        self.random, self.ticks = np.random.default_rng(0), 0
        self.loop.prepare([Step(self.robot.home)])

    def tick(self):
        self.now, self.ticks = self.now + self.period, self.ticks + 1
        self.in_flight.append(self.command)
        speeds = [speed * self.sensed.speed_scaling / 100 for speed in self.in_flight.popleft()]
        speeds = self.motors(speeds)
        self.angles = [
            at + speed * self.period for at, speed in zip(self.angles, speeds, strict=True)
        ]
        if "frozen" in self.broken:
            self.sensed.state_time = self.now
        elif "stale" not in self.broken and self.ticks % self.every == 0:
            angles = self.random.normal(self.angles, self.noise) if self.noise else self.angles
            self.sensed.on_joint_state(self.robot.joints, angles, speeds, self.now)
        before = self.command
        if "guard" not in self.broken:
            self.loop.faults.on_guard("latched" if self.guard.latched else "", self.now)
        if "env" not in self.broken and (command := self.loop.tick(self.period)):
            self.guard.on_heartbeat(command, self.now)
            self.command = command
            self.sent.append(command)
        if "guard" not in self.broken:
            self.command = self.guard.tick(self.now) or self.command
        assert len(self.command) == 6 and max(map(abs, self.command)) <= self.robot.max_speed + 1e-9
        change = max(abs(now - then) for now, then in zip(self.command, before, strict=True))
        assert change <= self.robot.stop_acceleration * self.period + 1e-9

    def follow(self, action):
        """A command, or two speeds as in `ur5_reacher`. Any numbers reach the filter."""
        if not isinstance(action, Command):
            speeds = [0, *np.clip(action, -1, 1), 0, 0, 0]
            action = Command(Velocity, [float(speed) for speed in speeds])
        self.loop.follow(lambda state: action)

    def run(self, seconds, action=None, bounded=True):
        for step in range(round(seconds / self.period)):
            if action is not None and "agent" not in self.broken:
                self.follow(action(step) if callable(action) else action)
            self.tick()
            assert not (bounded and self.robot.limit_violation(self.angles))

    def go_home(self, bounded=True):
        while not (self.loop.ready or self.loop.fault):
            self.run(self.period, bounded=bounded)
        if self.loop.ready:
            self.loop.begin()
        return self.loop.running


class Yard:
    """A base in PyBullet, in the scene of a shipped task."""

    def __init__(self, task="obstacles", lag=0.0, **changes):
        self.robot, self.now, self.ticks = ROBOT.model_copy(update=changes), 0.0, 0
        self.runner = TaskRunner(task, shipped_class(task), self.robot, {})
        self.runner.reset(np.random.default_rng(0), {})
        self.world = World(None, CAMERA)
        self.base = BulletBase(self.world, PERIOD, self.runner.task.build_scene)
        self.driver, self.sensed = (
            SimulatedBaseDriver(self.robot, self.base),
            MobileBaseState(self.robot),
        )
        self.sensed.listeners, self.broken, self.command = [Listener("/base")], set(), [0.0, 0.0]
        self.loop, self.guard = DriverLoop(self.sensed, 0.1, lambda: self.now), Guard(self.robot)
        self.in_flight = deque([self.command] * round(lag / PERIOD))
        self.motors = lambda speed, turn_rate: (speed, turn_rate)
        self.goal = self.begin()

    def begin(self):
        self.loop.prepare([Step(None)])
        self.run(1.0)
        assert self.loop.ready, self.loop.fault
        self.loop.begin()
        self.runner.reset(np.random.default_rng(self.ticks), {})
        self.runner.task.on_start(self.sensed.state())
        distance, cos, sin = self.runner.observe(self.sensed.state())[0][:3]
        return 4 * distance * complex(cos, sin)  # the goal, as the base sees it

    def run(self, seconds, action=None):
        driver, sensed = self.driver, self.sensed
        for _ in range(round(seconds / PERIOD)):
            self.now, self.ticks, before = self.now + PERIOD, self.ticks + 1, self.command
            driver.step()
            if "odom" not in self.broken:
                sensed.on_odometry(
                    driver.place.real, driver.place.imag, driver.orientation, self.now
                )
            if "imu" not in self.broken:
                sensed.on_imu(driver.orientation, self.now)
            if "scan" not in self.broken and self.ticks % 5 == 0:
                sensed.on_scan(driver.scan(), self.now)
            if action is not None:
                self.loop.follow(lambda state: Command(Velocity, np.clip(action, -1, 1).tolist()))
            self.loop.faults.on_guard("", self.now)
            if "env" not in self.broken and (command := self.loop.tick(PERIOD)):
                self.guard.on_heartbeat(command, self.now)
                self.command = command
            self.command = self.guard.tick(self.now) or self.command
            self.in_flight.append(self.command)
            driver.on_command(*self.motors(*self.in_flight.popleft()))
            assert abs(self.command[0]) <= self.robot.max_speed
            assert np.abs(np.subtract(self.command, before)).max() <= 2 * PERIOD + 1e-9
            assert not self.base.touches()
            assert abs(driver.place) < self.robot.fence + 0.15

    def face(self, place):
        for _ in range(60):
            error = np.angle((place - self.sensed.place) / np.exp(1j * self.sensed.yaw))
            self.run(0.1, (0, 3 * error))

    def nearest(self):
        around = self.sensed.obstacles - self.sensed.place
        return self.sensed.obstacles[np.abs(around).argmin()], np.abs(around).min()
