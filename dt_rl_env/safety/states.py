"""The control loop's states, its transition table, and the reasons for a stop."""

from enum import Enum, auto
from typing import NamedTuple


class State(Enum):
    """What the control loop is doing with the robot."""

    IDLE = auto()  # no episode runs, and none has been asked for
    WAITING = auto()  # an episode has been asked for, but the robot may not move to its start yet
    HOMING = auto()  # the robot makes a step of the reset, the last of which is to the start pose
    READY = auto()  # the robot rests at the start pose
    RUNNING = auto()  # the robot follows the task's commands
    STOPPED = auto()  # a `Fault` holds the robot until the operator resumes
    STOPPED_WAITING = auto()  # like STOPPED, but an episode has been requested
    ENDED = auto()  # the run is over, and nothing moves the robot again


class Event(Enum):
    """Something that can change the state."""

    PREPARE = auto()  # the env asks for an episode
    SET_OFF = auto()  # the robot is at rest, and nothing forbids motion
    ARRIVE = auto()  # the robot has come to rest at the start pose
    GO_ON = auto()  # a step of the reset is done, and another follows
    BEGIN = auto()  # the env starts the episode
    END = auto()  # the episode ends or is discarded, or the env no longer wants one
    STOP = auto()  # a fault is found, or the operator pauses
    RESUME = auto()  # the operator resumes
    SHUT_DOWN = auto()  # the run ends


# For each event, a map from the current state to the next. States not listed ignore the event.
TRANSITIONS: dict[Event, dict[State, State]] = {
    Event.PREPARE: {
        State.IDLE: State.WAITING,
        State.HOMING: State.WAITING,
        State.READY: State.WAITING,
        State.RUNNING: State.WAITING,
        State.STOPPED: State.STOPPED_WAITING,
    },
    Event.SET_OFF: {State.WAITING: State.HOMING},
    Event.ARRIVE: {State.HOMING: State.READY},
    Event.GO_ON: {State.HOMING: State.WAITING},
    Event.BEGIN: {
        State.READY: State.RUNNING,
        State.IDLE: State.RUNNING,  # an in-process robot is placed, so it skips homing
    },
    Event.END: {
        State.WAITING: State.IDLE,
        State.HOMING: State.IDLE,
        State.READY: State.IDLE,
        State.RUNNING: State.IDLE,
        State.STOPPED_WAITING: State.STOPPED,
    },
    Event.STOP: {
        State.IDLE: State.STOPPED,
        State.RUNNING: State.STOPPED,
        State.WAITING: State.STOPPED_WAITING,
        State.HOMING: State.STOPPED_WAITING,
        State.READY: State.STOPPED_WAITING,
    },
    Event.RESUME: {State.STOPPED: State.IDLE, State.STOPPED_WAITING: State.WAITING},
    Event.SHUT_DOWN: dict.fromkeys(State, State.ENDED),
}
# The states in which the env waits for an episode to start.
BEFORE_AN_EPISODE = (State.WAITING, State.HOMING, State.READY, State.STOPPED_WAITING)


class FaultKind(Enum):
    """The kinds of stop that the control loop treats differently."""

    PAUSE = auto()  # the operator paused, and may jog the robot
    QUESTION = auto()  # the operator must confirm the arm's pose, or clear its way, for homing
    REQUEST = auto()  # the task has asked the operator to do something
    STALL = auto()  # the robot stands or falls behind; the driver may report the cause later
    OTHER = auto()  # any other fault
    SHUTDOWN = auto()  # the run is ending


class Fault(NamedTuple):
    """Why the robot is stopped."""

    cause: str  # the message for the operator
    kind: FaultKind = FaultKind.OTHER

    @property
    def is_pause(self) -> bool:
        """Whether the robot waits for the operator although nothing is wrong with it."""
        return self.kind in (FaultKind.PAUSE, FaultKind.QUESTION, FaultKind.REQUEST)


PAUSE = Fault("the operator paused it", FaultKind.PAUSE)
SHUTDOWN = Fault("the run is ending", FaultKind.SHUTDOWN)
