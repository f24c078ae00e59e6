"""An arm and a base behind a real pilot and guard, on a clock that the test turns."""

from collections import deque

import numpy as np

from dt_rl.experiments import load_experiment
from dt_rl_env.robots.diff_drive.driver import BaseDriver
from dt_rl_env.robots.diff_drive.pilot import BasePilot
from dt_rl_env.robots.diff_drive.sim_driver import SimulatedBaseDriver
from dt_rl_env.robots.guard import Guard
from dt_rl_env.robots.joints.driver import ArmDriver
from dt_rl_env.robots.joints.pilot import ArmPilot
from dt_rl_env.robots.loading import load_robot
from dt_rl_env.robots.robot import Listener
from dt_rl_env.tasks import make_task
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
        self.view = ArmDriver(self.robot)
        self.view.program_running, self.view.speed_scaling, self.view.listeners = (
            True,
            100.0,
            [CONTROLLER],
        )
        self.pilot, self.guard = ArmPilot(self.view, 0.04, lambda: self.now), Guard(self.robot)
        self.broken, self.sent = set(), []
        self.motors, self.noise, self.every = list, 0.0, 1
        self.random, self.ticks = np.random.default_rng(0), 0
        self.pilot.prepare()

    def tick(self):
        self.now, self.ticks = self.now + self.period, self.ticks + 1
        self.in_flight.append(self.command)
        speeds = [speed * self.view.speed_scaling / 100 for speed in self.in_flight.popleft()]
        speeds = self.motors(speeds)
        self.angles = [
            at + speed * self.period for at, speed in zip(self.angles, speeds, strict=True)
        ]
        if "frozen" in self.broken:
            self.view.state_time = self.now
        elif "stale" not in self.broken and self.ticks % self.every == 0:
            angles = self.random.normal(self.angles, self.noise) if self.noise else self.angles
            self.view.on_joint_state(self.robot.joints, angles, speeds, self.now)
        before = self.command
        if "guard" not in self.broken:
            self.pilot.on_guard("latched" if self.guard.latched else "")
        if "env" not in self.broken and (command := self.pilot.tick()):
            self.guard.on_heartbeat(command, self.now)
            self.command = command
            self.sent.append(command)
        if "guard" not in self.broken:
            self.command = self.guard.tick(self.now) or self.command
        assert len(self.command) == 6 and max(map(abs, self.command)) <= self.robot.max_speed + 1e-9
        change = max(abs(now - then) for now, then in zip(self.command, before, strict=True))
        assert change <= self.robot.stop_acceleration * self.period + 1e-9

    def run(self, seconds, action=None, bounded=True):
        for step in range(round(seconds / self.period)):
            if action is not None and "agent" not in self.broken:
                self.pilot.engage(np.float32(action(step) if callable(action) else action))
            self.tick()
            assert not (bounded and self.robot.limit_violation(self.angles))

    def go_home(self, bounded=True):
        while not (self.pilot.ready or self.pilot.fault):
            self.run(self.period, bounded=bounded)
        if self.pilot.ready:
            self.pilot.begin(self.robot.home, (0, 0))
        return self.pilot.running


class Yard:
    def __init__(self, task="obstacles", lag=0.0, **changes):
        self.robot, self.now, self.ticks = ROBOT.model_copy(update=changes), 0.0, 0
        self.scenario = make_task(task, PERIOD)
        self.scenario.reset(seed=0)
        self.driver, self.view = (
            SimulatedBaseDriver(self.robot, self.scenario.base),
            BaseDriver(self.robot),
        )
        self.view.listeners, self.broken, self.command = [Listener("/base")], set(), [0.0, 0.0]
        self.pilot, self.guard = BasePilot(self.view, 0.1, lambda: self.now), Guard(self.robot)
        self.in_flight = deque([self.command] * round(lag / PERIOD))
        self.motors = lambda speed, turn_rate: (speed, turn_rate)
        self.goal = self.begin()

    def begin(self):
        self.pilot.prepare()
        self.run(1.0)
        assert self.pilot.ready, self.pilot.fault
        return self.pilot.begin(np.random.default_rng(self.ticks))

    def run(self, seconds, action=None):
        driver, view = self.driver, self.view
        for _ in range(round(seconds / PERIOD)):
            self.now, self.ticks, before = self.now + PERIOD, self.ticks + 1, self.command
            driver.step()
            if "odom" not in self.broken:
                view.on_odometry(driver.place.real, driver.place.imag, driver.orientation, self.now)
            if "imu" not in self.broken:
                view.on_imu(driver.orientation, self.now)
            if "scan" not in self.broken and self.ticks % 5 == 0:
                view.on_scan(driver.scan(), self.now)
            if action is not None:
                self.pilot.engage(np.array(action))
            self.pilot.on_guard("")
            if "env" not in self.broken and (command := self.pilot.tick()):
                self.guard.on_heartbeat(command, self.now)
                self.command = command
            self.command = self.guard.tick(self.now) or self.command
            self.in_flight.append(self.command)
            driver.on_command(*self.motors(*self.in_flight.popleft()))
            assert abs(self.command[0]) <= self.robot.max_speed
            assert np.abs(np.subtract(self.command, before)).max() <= 2 * PERIOD + 1e-9
            assert not self.scenario._crashed()
            assert abs(driver.place) < self.robot.fence + 0.15

    def face(self, place):
        for _ in range(60):
            error = np.angle((place - self.view.place) / np.exp(1j * self.view.yaw))
            self.run(0.1, (0, 3 * error))

    def nearest(self):
        around = self.view.obstacles - self.view.place
        return self.view.obstacles[np.abs(around).argmin()], np.abs(around).min()
