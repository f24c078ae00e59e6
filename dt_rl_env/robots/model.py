"""The `model` key of an arm's robot file: how joints respond to commands, and their simulation."""

from collections import deque
from collections.abc import Sequence
from math import exp
from typing import NamedTuple

import numpy as np
from pydantic import ValidationInfo, field_validator

from dt_rl_core.settings.fields import SettingsModel, about, setting
from dt_rl_env.robots.commands import Vector

PerJoint = float | tuple[float, ...]  # one number for all joints, or one for each
RANGES = {
    "delay": (0, 0.5),
    "lag": (0, 0.5),
    "gain": (0.25, 2),
    "noise": (0, 0.02),
    "sag": (-0.2, 0.2),
    "play": (0, 0.2),
}
# The task of `dt-rl identify`. While it runs, the motion checks allow for any plausible model.
EXCITATION = "dt_rl_env.tasks.excitation:Excitation"


def for_each_joint(value: PerJoint, count: int) -> tuple[float, ...]:
    """Return one number for each of `count` joints."""
    return value if isinstance(value, tuple) else (value,) * count


class JointModel(NamedTuple):
    """The values of an `ArmModel` for one joint."""

    delay: float
    lag: float
    gain: float
    noise: float
    sag: float
    play: float


WORST_CASE = JointModel(delay=0.5, lag=0.5, gain=2.0, noise=0.002, sag=0.05, play=0.04)


def drawn_around(
    joints: Sequence[JointModel], share: float, random: np.random.Generator
) -> list[JointModel]:
    """Draw each value uniformly within `share` of itself. All joints share the delay's factor."""
    factors = random.uniform(1 - share, 1 + share, (len(joints), len(JointModel._fields)))
    factors[:, 0] = factors[0, 0]
    drawn = (factors * joints).clip(*np.transpose([RANGES[name] for name in JointModel._fields]))
    return list(map(JointModel._make, drawn.tolist()))


class ArmModel(SettingsModel):
    """How an arm differs from an ideal one that follows every command instantly."""

    delay: PerJoint = setting(0.0, "The dead time before a command has any effect.", unit="s")
    lag: PerJoint = setting(
        0.0, "The time constant with which the joint follows a command after the delay.", unit="s"
    )
    gain: PerJoint = setting(1.0, "The joint's motion divided by the commanded motion.")
    noise: PerJoint = setting(
        0.0, "The standard deviation of a measured joint position.", unit="rad or m"
    )
    sag: PerJoint = setting(
        0.0,
        "The distance that the joint rests below its position setpoint. It is negative if the "
        "joint rests above.",
        unit="rad or m",
    )
    play: PerJoint = setting(
        0.0,
        "The backlash, which is the motor travel that is lost at each reversal.",
        unit="rad or m",
    )

    @field_validator("*")
    @classmethod
    def _is_in_range(cls, value: PerJoint, info: ValidationInfo) -> PerJoint:
        name = str(info.field_name)
        low, high = RANGES[name]
        if not all(low <= number <= high for number in for_each_joint(value, 1)):
            unit = about(cls.model_fields[name]).unit
            raise ValueError(f"must be from {low:g} to {high:g} {unit}".rstrip())
        return value

    def joints(self, count: int) -> list[JointModel]:
        """Return each joint's model. Raise ValueError if a list has the wrong length."""
        columns = {name: for_each_joint(value, count) for name, value in self}
        for name, column in columns.items():
            if len(column) != count:
                raise ValueError(
                    f"model's {name} has {len(column)} entries; give one number, or {count}"
                )
        return [JointModel(*row) for row in zip(*columns.values(), strict=True)]


class Response:
    """A joint's delay, followed by its first-order lag.

    The input is taken to be linear between two steps, so the result does not depend on the step.
    """

    def __init__(self, joint: JointModel, start: float) -> None:
        self.input = self.output = self._delayed = start
        self._joint, self._time = joint, 0.0
        self._inputs = deque([(0.0, start)])  # times and values, back to one delay ago

    def step(self, value: float, seconds: float) -> float:
        """Advance by `seconds`, at the end of which the input is `value`, and return the output."""
        if seconds <= 0:
            return self.output
        self.input, self._time = value, self._time + seconds
        self._inputs.append((self._time, value))
        before, self._delayed = self._delayed, self._input_at(self._time - self._joint.delay)
        if lag := self._joint.lag:
            # The steady-state error for a ramp input.
            behind = (self._delayed - before) / seconds * lag
            excess = self.output - (before - behind)
            self.output = self._delayed - behind + excess * exp(-seconds / lag)
        else:
            self.output = self._delayed
        return self.output

    def _input_at(self, time: float) -> float:
        inputs = self._inputs
        while len(inputs) > 1 and inputs[1][0] <= time:
            inputs.popleft()
        start, first = inputs[0]
        if len(inputs) == 1 or time <= start:
            return first
        end, second = inputs[1]
        return first + (second - first) * (time - start) / (end - start)


class InFlight:
    """Tracks the motion that has been commanded but, according to the model, not yet made."""

    def __init__(self, joints: Sequence[JointModel]) -> None:
        self.travel = [0.0] * len(joints)
        self._joints = [(joint.gain, Response(joint, 0.0)) for joint in joints]

    def advance(self, velocities: Vector, seconds: float) -> None:
        """Account for a command that has been in force for `seconds`."""
        self.travel = []
        for (gain, response), speed in zip(self._joints, velocities, strict=True):
            response.step(response.input + speed * seconds, seconds)
            self.travel.append(gain * (response.input - response.output))


class Servo:
    """Simulates one joint by applying delay, lag, gain, sag and backlash to its setpoint.

    The gain scales the distance from `home`, so that a setpoint always maps to the same position.
    """

    def __init__(self, joint: JointModel, home: float, position: float) -> None:
        """Start at rest at `position`, in the middle of the backlash."""
        self.position, self._joint, self._home = position, joint, home
        self._response = Response(joint, home + (position + joint.sag - home) / joint.gain)

    @property
    def setpoint(self) -> float:
        """The last setpoint."""
        return self._response.input

    def step(self, setpoint: float, seconds: float) -> float:
        """Follow `setpoint` for `seconds`, and return the distance moved."""
        motor = rest_position(self._joint, self._home, self._response.step(setpoint, seconds))
        before, slack = self.position, self._joint.play / 2
        self.position = min(max(before, motor - slack), motor + slack)
        return self.position - before


def rest_position(joint: JointModel, home: float, setpoint: float) -> float:
    """Return where a joint comes to rest under a position setpoint, ignoring backlash."""
    return home + joint.gain * (setpoint - home) - joint.sag
