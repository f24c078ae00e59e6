"""The control loop, which stands between every task and every robot.

At each tick it asks the task for a command, passes that through the safety filter, and returns the
result. With no command to follow, it brakes and holds the robot. `states.py` defines its states.

`ControlLoop` serves a robot that is simulated in this process, and `RobotEnv` ticks it.
`DriverLoop` adds what a robot behind a driver needs: fault checks, homing, pause and resume.
"""

from collections.abc import Callable, Sequence
from operator import add

from dt_rl_env.robots.commands import Command, Step, Vector
from dt_rl_env.robots.model import InFlight
from dt_rl_env.robots.robot import Robot, RobotState
from dt_rl_env.safety.motion_log import MotionLog
from dt_rl_env.safety.states import TRANSITIONS, Event, State

Commander = Callable[[RobotState], Command]  # the task's `command`, with the action bound to it


class ControlLoop:
    """Filters a task's commands. An episode is `begin`, `follow` for each action, and `end`."""

    fault_delay = 0.0  # seconds for which a fault can go unnoticed
    state_age = 0.0  # seconds since the robot's newest state was measured
    frame_age = 0.0  # the same for the oldest of the cameras' newest frames
    # A simulated driver is silent while it builds a scene. That is no fault, if the robot rests.
    scene_is_building = False

    def __init__(self, robot: Robot, speed_limit: float = 1.0) -> None:
        self.robot, self.state = robot, State.IDLE
        self.safety, self.log = robot.make_filter(), MotionLog(robot)
        self.safety.speed_limit = speed_limit
        self.waiting = ""  # why the next episode cannot start yet; it clears without a resume
        self._in_flight = InFlight(robot.config.response_models)
        self._commander: Commander | None = None

    @property
    def ready(self) -> bool:
        """Whether the robot is at rest at its start pose, after `prepare`."""
        return self.state is State.READY and not self.waiting

    @property
    def running(self) -> bool:
        """Whether an episode runs: from `begin` until `end`, or until a fault."""
        return self.state is State.RUNNING

    @property
    def at_rest(self) -> bool:
        """Whether the last command was zero."""
        return not any(self.safety.command)

    def prepare(self, route: Sequence[Step]) -> None:
        """Request an episode. This does nothing here: the env places a simulated robot itself."""

    def ask_operator(self, request: str) -> None:
        """Pass on a task's request. This does nothing here: a simulated robot has no operator."""

    def begin(self) -> None:
        """Start an episode on a robot that was just placed. It rests until the first action."""
        self._begin_episode()
        self.safety, before = self.robot.make_filter(), self.safety
        self.safety.speed_limit = before.speed_limit
        self._in_flight = InFlight(self.robot.config.response_models)

    def follow(self, commander: Commander | None) -> None:
        """Take commands from `commander` from the next tick on. With None, brake and hold."""
        self._commander = commander

    def end(self) -> bool:
        """End the episode, and return whether its last states can be trusted."""
        self._on(Event.END)
        return True

    def tick(self, elapsed: float) -> Vector | None:
        """Return the velocities to send, `elapsed` seconds after the last tick."""
        if self._in_flight.travel:
            self._in_flight.advance(self.safety.command, elapsed)
        self._sense(elapsed)
        if self.safety.overload and self.running:  # a simulated robot has no operator to wait for
            self.log.event("fault", self.safety.overload)
            self._on(Event.END)
        if self._commander and self.running:
            command = self._follow_task(self._commander, elapsed)
        else:
            command = self.safety.stop(elapsed)
        self.log.tick(elapsed, command, force=self.safety.force)
        return command

    def stopping_pose(self) -> Vector:
        """Return where the robot's commanded axes come to rest if it brakes now."""
        speeds = self.safety.command
        seconds = max(map(abs, speeds)) / self.robot.config.stop_acceleration
        pose = self._pose_and_setpoint()[0]
        return [at + speed * seconds / 2 for at, speed in zip(pose, speeds, strict=False)]

    def _on(self, event: Event) -> None:
        """Apply an event from the transition table. No other code changes `state`."""
        self.state = TRANSITIONS[event].get(self.state, self.state)

    def _begin_episode(self) -> None:
        self._on(Event.BEGIN)
        self.follow(None)
        self.robot.tare()
        if self.robot.gripper:
            self.robot.gripper.restart()

    def _sense(self, elapsed: float) -> None:
        self.safety.sense(elapsed)
        if self.robot.gripper:
            self.robot.gripper.advance(elapsed)

    def _follow_task(self, commander: Commander, elapsed: float) -> Vector:
        """Filter the task's command, count the filter's interventions, and return the result."""
        safety, log, (pose, setpoint) = self.safety, self.log, self._pose_and_setpoint()
        asked = commander(self.robot.state())
        if asked.gripper is not None and self.robot.gripper:
            self.robot.gripper.ask(asked.gripper)
        desired = safety.desired_velocity(asked, pose, setpoint)
        command = safety.limit(desired, pose, self._ramp_time(elapsed))
        log.followed += 1
        log.limited += command != desired
        if safety.overrode:
            log.overrides[safety.overrode] += 1
        return command

    def _ramp_time(self, elapsed: float) -> float:
        """Return `elapsed`, capped at two periods so that a late tick causes no jump in speed."""
        return min(elapsed, 2 / self.robot.config.rate)

    def _pose_and_setpoint(self) -> tuple[Vector, Vector]:
        """Return the pose that the commands so far will lead to, and the setpoint if any."""
        if not self._in_flight.travel:
            return self.robot.position, ()
        return list(map(add, self.robot.position, self._in_flight.travel)), self.robot.setpoint
