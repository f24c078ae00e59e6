"""The `gripper` key of an arm's robot file, and the goals that a gripper gets in every mode.

An opening is a share of the gripper's travel: 0 is closed and 1 is open.

A gripper has its own controller, which keeps its last goal. Goals are never cancelled, since that
can loosen a grasp. On a fault, the gripper therefore holds: it simply gets no new goal.
"""

from collections.abc import Callable
from math import copysign, inf
from typing import Self

from pydantic import field_validator, model_validator

from dt_rl_core.settings.fields import SettingsModel, setting
from dt_rl_core.settings.run import ros_name

DEAD_BAND = 0.15  # a smaller change of the opening is sent only if it is requested for DWELL
PERSISTENCE = 0.1  # seconds for which a task must ask for a change before it is sent
DWELL = 0.5  # seconds from a goal until the gripper may be sent the other way
SAME = 0.02  # openings that differ by less are the same
STALL_TIME = 1.0  # seconds without motion, after which the fingers rest on an object
START_TIME = 2.0  # seconds in which free fingers must start to move, over any number of goals
STARTED = 0.005  # the change of the opening that counts as the start of a motion


class GripperConfig(SettingsModel):
    """A gripper with one commanded joint."""

    joint: str = setting(..., "The commanded joint. The URDF's mimic joints follow it.")
    open: float = setting(..., "The joint's position when open.", unit="m or rad", ge=-7, le=7)
    closed: float = setting(..., "The joint's position when closed.", unit="m or rad", ge=-7, le=7)
    action: str | None = setting(
        None,
        "The controller's action, of type control_msgs/GripperCommand or ParallelGripperCommand. "
        'With "", the gripper exists only in simulation.',
    )
    topic: str | None = setting(
        None, "Instead of action, a std_msgs/Float64MultiArray topic that takes the position."
    )
    max_effort: float = setting(
        20.0, "The force with which the fingers may press.", unit="N", gt=0, le=1000
    )
    states_topic: str = setting(
        "", "The topic with the joint's state, if that is not the arm's joint_states_topic."
    )
    timeout: float = setting(
        0.5, "A state of the joint that is older than this is a fault.", unit="s", gt=0, le=60
    )
    stroke_time: float = setting(
        0.5, "The time in which the simulated gripper opens fully.", unit="s", ge=0.05, le=30
    )

    _are_ros_names = field_validator("action", "topic", "states_topic")(ros_name)

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.open == self.closed:
            raise ValueError("open and closed must differ")
        if (self.action is None) == (self.topic is None):
            raise ValueError("give either the controller's action or its topic")
        return self

    def position(self, opening: float) -> float:
        """Return the joint's position at an opening."""
        return self.closed + opening * (self.open - self.closed)

    def opening(self, position: float) -> float:
        """Return the opening at a position of the joint."""
        return min(max((position - self.closed) / (self.open - self.closed), 0.0), 1.0)


class Gripper:
    """Turns the openings that a task asks for at every tick into a few goals, and never waits."""

    def __init__(self, send: Callable[[float], None] = lambda goal: None) -> None:
        self.send = send
        self.opening = 1.0  # as measured; the robot keeps this up to date
        self.goal: float | None = None
        self.fault = ""  # set once, and cleared by `take_fault`
        self._must_move = False  # whether no object can block the fingers on the way to their goal
        # The opening at which the fingers last moved, and the seconds since then with `_must_move`.
        self._idle_at, self._idle_time = self.opening, 0.0
        self.restart()

    def restart(self) -> None:
        """Forget the timing of earlier requests, at the start of an episode. The goal stays."""
        self._time, self._sent, self._direction = 0.0, -inf, 0.0
        # The sign of the request minus the goal, and the time since which it has had that sign.
        self._asked_way, self._asked_since = 0.0, 0.0
        # The last request and the last measured opening, each with the time of its last change.
        self._request, self._request_since = inf, 0.0
        self._rest, self._rest_since = self.opening, 0.0

    def advance(self, seconds: float) -> None:
        """Check the measured opening for motion and stalls. Call this at every control tick."""
        self._time += seconds
        if abs(self.opening - self._rest) > SAME:
            self._rest, self._rest_since = self.opening, self._time
        if abs(self.opening - self._idle_at) > STARTED:
            self._idle_at, self._idle_time, self._must_move = self.opening, 0.0, False
        self._idle_time += seconds * self._must_move
        if self._idle_time > START_TIME:
            way = "open" if (self.goal or 0.0) > self.opening else "close"
            self.fault = (
                f"the gripper does not {way}; check that "
                "its controller is active, and open and closed in the robot file"
            )

    def take_fault(self) -> str:
        """Return why the last goal failed, or "". The next request sends that goal again."""
        fault, self.fault = self.fault, ""
        if fault:
            self.goal, self._must_move, self._idle_time = None, False, 0.0
        return fault

    @property
    def has_arrived(self) -> bool:
        """Whether the fingers have reached their goal, or have stalled on an object."""
        if self.goal is None or self._must_move:
            return False
        return abs(self.opening - self.goal) < SAME or self._time - self._rest_since > STALL_TIME

    def move_to(self, goal: float) -> None:
        """Send a goal at once."""
        travel = goal - self.opening
        # An object may keep the fingers from closing further, but not from opening, and not from
        # leaving the fully open position.
        is_free = travel > 0 or self.opening > 1 - 2 * STARTED
        self._must_move = is_free and abs(travel) > DEAD_BAND
        self._direction = copysign(1, travel if self.goal is None else goal - self.goal)
        self._rest, self._asked_way = self.opening, 0.0
        self.goal, self._sent, self._rest_since = goal, self._time, self._time
        self.send(goal)

    def ask(self, request: float) -> None:
        """Take a task's request, and send it as a goal unless it looks like noise."""
        now, goal = self._time, self.goal
        if abs(request - self._request) > SAME:
            self._request, self._request_since = request, now
        change = request - (self.opening if goal is None else goal)
        least = SAME if now - self._request_since > DWELL else DEAD_BAND
        # A new goal could make the controller release its grasp, and would not move the fingers.
        grasps = goal is not None and max(goal, request) < self.opening - DEAD_BAND
        way = 0.0 if abs(change) < least or grasps else copysign(1, change)
        if way != self._asked_way:
            self._asked_way, self._asked_since = way, now
        may_turn = way == self._direction or now - self._sent >= DWELL
        if way and may_turn and now - self._asked_since >= PERSISTENCE - 1e-6:
            self.move_to(request)
