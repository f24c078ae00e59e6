"""A UR that is paused, or whose driver loses it: the cause that is named, and what is requested."""

import pytest

from arms import ur5_on
from driven_arm import INTERFACES, DrivenArm
from dt_rl_env.robots.arm.held_command import HeldCommand, Request

PUSH = [0, 0, -0.5, 0, 0, 0]


class Rig(DrivenArm):
    """A moving UR5 that notes each request and each warning, and stops its program if asked."""

    def __init__(self, interface="velocity", speeds=PUSH, **changes):
        super().__init__(ur5_on(interface, **changes))
        self.held, self.requests, self.warnings = HeldCommand(self.sensed), [], set()
        self.begin()
        self.run(0.5, speeds)

    def tick(self):
        super().tick()
        self.warnings |= {self.sensed.warning()} - {""}
        if request := self.held.request(self.loop.is_stalled):
            self.requests.append(request)
        if request is Request.STOP_PROGRAM:
            self.driver.stop()


@pytest.mark.parametrize("interface", INTERFACES)
def test_a_paused_program_is_stopped_so_that_play_moves_nothing(interface):
    rig = Rig(interface)
    rig.driver.pause()
    rig.run(1.0)
    held = rig.angles
    rig.driver.play()
    rig.run(1.0)
    assert rig.requests == [Request.STOP_PROGRAM]
    assert rig.angles == pytest.approx(held, abs=1e-3)
    rig.resume()


def test_a_new_program_is_not_stopped_for_a_speed_scaling_that_comes_late():
    rig = Rig()
    rig.driver.stop()
    rig.run(1.0)
    assert len(rig.sensed.problems(rig.now)) == 1, "a stopped program needs no stopping"
    rig.driver.slider = 0
    rig.driver.play()
    rig.run(0.1)
    assert rig.sensed.program_running and rig.sensed.is_paused and not rig.requests


@pytest.mark.parametrize("interface", INTERFACES)
def test_a_lost_robot_is_named_and_cannot_be_resumed_until_it_is_back(interface):
    rig = Rig(interface)
    rig.driver.frozen = True
    rig.run(2.0)
    assert "the driver has lost the robot" in rig.loop.resume()
    assert [event.kind for event in rig.events] == ["fault"]
    assert rig.requests == ([] if interface == "velocity" else [Request.DEACTIVATE])
    rig.driver.frozen = False
    rig.run(1.0)
    rig.resume()


@pytest.mark.parametrize("speeds", [PUSH, [0] * 6], ids=["moving", "at rest"])
def test_a_setpoint_controller_is_inactive_until_the_data_and_the_program_are_back(speeds):
    rig = Rig("position", speeds, model={"noise": 1e-5})
    rig.driver.frozen = True
    rig.run(2.0, PUSH)
    assert rig.requests == [Request.DEACTIVATE]
    rig.driver.frozen = False
    rig.run(0.1)  # the driver learns only now that the program has ended
    rig.driver.stop()
    rig.run(1.0)
    assert rig.requests == [Request.DEACTIVATE]
    rig.driver.play()
    rig.run(1.0)
    assert rig.requests == [Request.DEACTIVATE, Request.ACTIVATE]


def test_an_arm_that_brakes_before_its_program_ends_is_not_said_to_be_blocked():
    rig = Rig("position", max_tracking_error=0.02)
    rig.wire(lambda speeds: [0] * 6)
    rig.run_until(lambda: rig.loop.fault)
    assert "max_tracking_error" in rig.loop.fault.cause
    rig.driver.stop()
    rig.run(0.1)
    assert "program is not running" in rig.loop.fault.cause


def test_only_a_speed_scaling_that_stays_low_gets_a_warning():
    rig = Rig()
    rig.driver.pause()
    rig.run(0.5)
    rig.driver.play()
    rig.run(2.0)
    assert not rig.warnings
    rig.driver.slider = 30
    rig.run(1.1)
    assert ["30%" in warning for warning in rig.warnings] == [True]
