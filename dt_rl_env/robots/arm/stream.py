"""The stream of setpoints for an arm's position or trajectory controller.

The setpoint is the integral of the filtered velocities. A real arm rests slightly away from its
setpoint, so that offset is measured and kept across stops. Restarting from the measured pose would
let the arm sink by the offset each time.
"""

from collections.abc import Iterable
from operator import add, sub

from dt_rl_env.robots.arm.state import ArmState
from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.setpoint import SetpointStream

USUAL_SAG = 0.04  # rad that a resting joint may be from its setpoint without a stated `sag`
UNMOVED = 0.005  # rad; an arm this near to where it was left has not been jogged
USUAL_ERROR = 0.15  # rad; times a short prismatic joint's scale, this caps its max_tracking_error
DRIFT_TIME = 0.3  # seconds; the time constant with which `expected` tracks changes in the offset


class ArmStream(SetpointStream):
    """Integrates an arm's joint velocities into setpoints.

    It also tracks how far each joint rests from its setpoint.
    """

    def __init__(self, arm: ArmState) -> None:
        config = arm.config
        self._arm, self._period = arm, 1 / config.rate
        # Setpoint − position, and its change since it was measured.
        self._offset = self._drift = config.zeros
        self._released: Vector = ()  # the setpoint that the controller was left with
        joints = list(
            zip(config.tolerated_models, config.scales, arm.tolerances.slack, strict=True)
        )
        self._gains = [model.gain for model in config.joint_models]
        self._unmoved = [UNMOVED * scale + 2 * model.noise for model, scale, _ in joints]
        self._at_rest = [USUAL_SAG * scale + slack for _, scale, slack in joints]
        usual = config.max_tracking_error
        self._max_errors = [
            (usual if scale == 1 else min(usual, USUAL_ERROR * scale))
            + 2 * abs(model.sag)
            + model.play
            for model, scale, _ in joints
        ]

    @property
    def expected(self) -> list[float]:
        return list(map(sub, self.setpoint, map(add, self._offset, self._drift)))

    def for_driver(self) -> Vector:
        return self.setpoint and self._arm.turns.for_driver(self.setpoint)

    def take(self) -> None:
        holding = self._holding_setpoint()
        unmoved = self._released and _within(map(sub, holding, self._released), self._unmoved)
        self.setpoint, self._drift = self._released if unmoved else holding, [0.0] * len(holding)

    def measure_offset(self) -> None:
        self._offset = list(map(sub, self.setpoint, self._arm.rest.position))
        self._drift, self.knows_offset = [0.0] * len(self._offset), True

    def advance(self, velocities: Vector, in_flight: Vector) -> None:
        share = self._period / DRIFT_TIME
        errors = map(sub, self._errors(), in_flight)
        self._drift = [
            old + share * (error - old) for old, error in zip(self._drift, errors, strict=True)
        ]
        steps = [speed * self._period for speed in velocities]
        self.setpoint = list(map(add, self.setpoint, steps))
        self._offset = [
            offset + (1 - gain) * step
            for offset, gain, step in zip(self._offset, self._gains, steps, strict=True)
        ]

    def tracking_fault(self, in_flight: Vector) -> str:
        config = self._arm.config
        for joint, (error, explained) in enumerate(zip(self._errors(), in_flight, strict=True)):
            beyond = max(error - max(explained, 0), min(explained, 0) - error)
            if beyond > self._max_errors[joint]:
                return (
                    f"{config.joints[joint]} is {abs(error):.3f} {config.unit(joint)} from its "
                    "setpoint, which is over max_tracking_error; it is blocked, or it is slower "
                    "than the robot file's model says"
                )
        return ""

    def has_live_states(self, motion_began: float) -> bool:
        return self._arm.has_live_states(motion_began)

    def is_short_of_setpoint(self, held_back: bool) -> bool:
        tolerances = self._unmoved if held_back else self._at_rest
        errors = map(sub, self.setpoint, self._holding_setpoint())
        return self.knows_offset and not _within(errors, tolerances)

    def retract(self) -> None:
        self.setpoint, self._drift = self._holding_setpoint(), [0.0] * len(self._offset)

    def release(self) -> None:
        self._released, self.setpoint = self.setpoint or self._released, ()

    def _holding_setpoint(self) -> list[float]:
        return list(map(add, self._arm.rest.position, self._offset))

    def _errors(self) -> list[float]:
        return list(map(sub, self.setpoint, map(add, self._arm.position, self._offset)))


def _within(differences: Iterable[float], tolerances: Vector) -> bool:
    return all(abs(value) <= limit for value, limit in zip(differences, tolerances, strict=True))
