"""Position and trajectory control: the control loop, the guard and the simulated driver."""

import numpy as np
import pytest

from arms import arm, ur5_on
from dt_rl_env.robots.control_loop import ControlLoop
from dt_rl_env.robots.driver import Listener, Measurement
from dt_rl_env.robots.guard import LATCHED, Guard
from dt_rl_env.robots.joints.driver import ArmDriver
from dt_rl_env.robots.joints.sim_driver import SimulatedArmDriver
from dt_rl_env.robots.robot import Command, Velocity
from dt_rl_env.robots.setpoint import trajectory

PERIOD = 0.008
PUSH = Command(Velocity, [0, 0, -0.5, 0, 0, 0])
on_both = pytest.mark.parametrize("interface", ["position", "trajectory"])


class Rig:
    """On a clock that the test turns. It asserts that no setpoint is ever a jump."""

    def __init__(self, interface, velocities=True, **changes):
        self.robot = arm(ur5_on(interface, program_topic=None, speed_scaling_topic=None, **changes))
        self.driver, self.sensed = SimulatedArmDriver(self.robot), ArmDriver(self.robot)
        self.sensed.listeners = [Listener("/controller", interface=interface)]
        self.loop, self.guard = ControlLoop(self.sensed, 0.04, lambda: self.now), Guard(self.robot)
        self.driver.arm.place(np.add(self.robot.home, 0.05).tolist())
        self.silent, self.sent, self.velocities, self.events = set(), [], velocities, []
        self.loop.log.deliver = lambda report: self.events.extend(report.events)

    now = last_tick = 0.0

    def send(self, velocities, setpoint):
        assert np.abs(np.subtract(setpoint, self.driver.arm.angles)).max() < self.near
        self.sent.append(setpoint)
        if self.robot.command_interface == "position":
            self.driver.on_command(setpoint)
        else:
            self.driver.on_trajectory(trajectory(setpoint, velocities, self.robot))

    near = 0.01

    def run(self, seconds):
        driver, loop = self.driver, self.loop
        for _ in range(round(seconds / PERIOD)):
            self.now += PERIOD
            driver.step()
            speeds = driver.speeds if self.velocities else []
            self.sensed.on_joint_state(driver.names, driver.angles, speeds, self.now)
            if "guard" not in self.silent:
                loop.faults.on_guard(LATCHED if self.guard.latched else "", self.now)
            if "env" not in self.silent:
                loop.follow(lambda state: PUSH)
                command, self.last_tick = loop.tick(self.now - self.last_tick), self.now
                self.guard.on_heartbeat(command or (), self.now, loop.setpoint)
                if command:
                    self.send(command, loop.setpoint)
            if "guard" not in self.silent and (command := self.guard.tick(self.now)):
                self.send(command, self.guard.setpoint)

    def get_moving(self):
        self.loop.prepare(self.robot.home)
        while not self.loop.ready:
            self.run(PERIOD)
            assert not self.loop.fault
        assert self.sensed.distance_from_home < 0.003
        self.loop.begin()
        self.run(0.6)
        assert self.sensed.speeds[2] == pytest.approx(-0.5, abs=0.02)


@on_both
@pytest.mark.parametrize("cause", ["pause", "env", "guard", "env guard"])
def test_every_stop_holds_a_pose_and_a_resume_starts_from_the_measured_one(interface, cause):
    rig = Rig(interface, velocities=cause != "pause")
    rig.get_moving()
    at = rig.sensed.angles[2]
    rig.loop.halt("paused", "pause") if cause == "pause" else rig.silent.update(cause.split())
    rig.run(0.5)
    assert max(map(abs, rig.driver.arm.speeds)) < 1e-3 and 0 < at - rig.sensed.angles[2] < 0.12
    rig.silent.clear()
    rig.run(0.3)
    count = len(rig.sent)
    rig.driver.stop(), rig.driver.arm.place(np.add(rig.sensed.angles, 0.06).tolist())  # jogged
    rig.driver.play()
    rig.run(0.3)
    assert len(rig.sent) == count, "nothing is sent while the operator has the arm"
    assert rig.guard.rearm()
    rig.run(0.05)
    assert rig.loop.resume() == ""
    rig.get_moving()
    assert [each.kind for each in rig.events] == [
        "pause" if cause == "pause" else "fault",
        "resume",
    ]


@on_both
def test_an_arm_that_falls_behind_its_setpoint_is_a_fault(interface):
    rig = Rig(interface, max_tracking_error=0.03)
    rig.get_moving()
    rig.driver.slider, rig.near = 1 if interface == "position" else 5, 1
    rig.run(0.1)
    assert "elbow_joint is 0.03" in rig.loop.fault and "max_tracking_error" in rig.loop.fault


@pytest.mark.parametrize(("values", "fault"), [([np.nan], "not finite"), (None, "has gone stale")])
def test_a_bad_sensor_is_a_fault_and_never_reaches_the_task(values, fault):
    sensor = {"topic": "/w", "type": "geometry_msgs/WrenchStamped", "field": "wrench.force.z"}
    rig = Rig("position", sensors={"press": sensor | {"timeout": 3}})
    rig.loop.prepare(rig.robot.home)
    rig.run(0.1)
    assert "sensor press on simulated_driver/w gives nothing" in rig.loop.waiting
    rig.sensed.on_sensor("press", Measurement([2.0], rig.now, 0.01))
    rig.get_moving()
    assert rig.loop.state_age == pytest.approx(rig.now - 0.086, abs=0.01)
    rig.sensed.on_sensor("press", Measurement(values, rig.now, 0)) if values else rig.run(3)
    rig.run(PERIOD)
    assert fault in rig.loop.fault and rig.sensed.state().sensors["press"] == [2.0]
