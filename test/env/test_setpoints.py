"""Position and trajectory control: the control loop, the guard and the simulated driver."""

import numpy as np
import pytest

from arms import ur5_on
from driven_arm import DrivenArm
from dt_rl_env.robots.commands import Step
from dt_rl_env.robots.driver_state import Measurement
from dt_rl_env.safety.states import PAUSE

PERIOD = 0.008
PUSH = [0, 0, -0.5, 0, 0, 0]
on_both = pytest.mark.parametrize("interface", ["position", "trajectory"])


class Rig(DrivenArm):
    """A UR5 a little off its home. It asserts that no setpoint is ever a jump."""

    near = 0.01

    def __init__(self, interface, velocities=True, **changes):
        super().__init__(ur5_on(interface, program_topic=None, speed_scaling_topic=None, **changes))
        self.driver.arm.place(np.add(self.robot.home, 0.05).tolist())
        self.sense = lambda angles, speeds: (angles, speeds if velocities else [])

    def send(self, velocities, setpoint):
        assert np.abs(setpoint - self.angles).max() < self.near
        super().send(velocities, setpoint)

    def get_moving(self):
        self.begin()
        assert self.sensed.distance_from_home < 0.003
        self.run(0.6, PUSH)
        assert self.sensed.speeds[2] == pytest.approx(-0.5, abs=0.02)


@on_both
@pytest.mark.parametrize("cause", ["pause", "env", "guard", "env guard"])
def test_every_stop_holds_a_pose_and_a_resume_starts_from_the_measured_one(interface, cause):
    rig = Rig(interface, velocities=cause != "pause")
    rig.get_moving()
    at = rig.sensed.angles[2]
    rig.loop.halt(PAUSE) if cause == "pause" else rig.silent.update(cause.split())
    rig.run(0.5)
    assert max(map(abs, rig.driver.arm.speeds)) < 1e-3 and 0 < at - rig.sensed.angles[2] < 0.12
    rig.silent.clear()
    rig.run(0.4)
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
    assert (
        "elbow_joint is 0.03" in rig.loop.fault.cause
        and "max_tracking_error" in rig.loop.fault.cause
    )


@pytest.mark.parametrize(("values", "fault"), [([np.nan], "not finite"), (None, "has gone stale")])
def test_a_bad_sensor_is_a_fault_and_never_reaches_the_task(values, fault):
    sensor = {"topic": "/w", "type": "geometry_msgs/WrenchStamped", "field": "wrench.force.z"}
    rig = Rig("position", sensors={"press": sensor | {"timeout": 3}})
    rig.loop.prepare([Step(rig.robot.home)])
    rig.run(0.1)
    assert "sensor press on simulated_driver/w gives nothing" in rig.loop.waiting
    rig.sensed.on_sensor("press", Measurement([2.0], rig.now, 0.01))
    rig.get_moving()
    assert rig.loop.state_age == pytest.approx(rig.now - 0.086, abs=0.01)
    rig.sensed.on_sensor("press", Measurement(values, rig.now, 0)) if values else rig.run(3)
    rig.run(PERIOD)
    assert fault in rig.loop.fault.cause and rig.sensed.state().sensors["press"] == [2.0]
