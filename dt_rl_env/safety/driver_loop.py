"""The control loop of a robot behind a driver. `ControlLink`'s timer ticks it.

A tick has three steps: check for faults, choose and filter a command, and decide what is sent.
"""

import time
from collections import deque
from collections.abc import Callable, Sequence
from math import inf

from dt_rl_env.robots.commands import Step, Vector
from dt_rl_env.robots.driver_state import DriverState
from dt_rl_env.robots.filter import SILENCE, braking_time
from dt_rl_env.robots.kinds import kind_of
from dt_rl_env.safety.control_loop import Commander, ControlLoop
from dt_rl_env.safety.faults import FaultDetector
from dt_rl_env.safety.output import DriverOutput
from dt_rl_env.safety.states import BEFORE_AN_EPISODE, SHUTDOWN, Event, Fault, FaultKind, State

AGENT_GRACE = 0.1  # seconds past δt without an action, after which the episode is discarded
# Seconds that the arm may sag under its first setpoint, before the offset is measured.
SINKING = 0.3
GRIP_TIMEOUT = 40.0  # seconds for a gripper's step in a reset


class DriverLoop(ControlLoop):
    """Adds fault checks, homing, pause and resume. An episode starts with `prepare`."""

    robot: DriverState

    def __init__(
        self,
        robot: DriverState,
        dt: float,
        clock: Callable[[], float] = time.monotonic,
        speed_limit: float = 1.0,
    ) -> None:
        super().__init__(robot, speed_limit)
        kind = kind_of(robot.config)
        self._stream = kind.stream(robot) if kind.stream and robot.config.takes_positions else None
        self._homing = kind.homing(robot.config, speed_limit)
        self.faults = FaultDetector(robot, self.safety)
        self.output = DriverOutput(robot, self._stream, clock)
        self.fault_delay = self.faults.delay
        self.fault: Fault | None = None  # the reason for the states STOPPED and ENDED
        self.started = False  # whether the first homing has begun; nothing is sent before that
        self.notice = ""  # why the last episode was discarded, if no resume is needed
        # A gamepad sets `held` and `jog`. While `held` is true, the robot brakes and ignores the
        # action.
        self.held = False
        self.jog: Commander | None = None  # a person's commands, followed only during a pause
        self._route: deque[Step] = deque()  # the present step of the reset, and those that follow
        self._grips = False  # whether the arm has reached this step's pose, and the gripper moves
        self._clock, self._patience, self._zeros = clock, dt + AGENT_GRACE, robot.config.zeros
        self._homing_began, self._action_deadline = clock(), inf

    @property
    def setpoint(self) -> Vector:
        """The positions that go with this tick's command, if the driver takes positions."""
        return self._stream.for_driver() if self._stream else ()

    @property
    def state_age(self) -> float:  # type: ignore[override]
        return self.robot.state_age(self._clock())

    @property
    def frame_age(self) -> float:  # type: ignore[override]
        return max((camera.age(self._clock()) for camera in self.robot.cameras), default=0.0)

    @property
    def is_paused(self) -> bool:
        """Whether the operator has paused the robot or is being asked, with no fault since."""
        return bool(self.fault and self.fault.is_pause)

    @property
    def is_stalled(self) -> bool:
        """Whether the robot was stopped for falling behind, and the driver has given no cause."""
        return bool(self.fault and self.fault.kind is FaultKind.STALL)

    @property
    def _is_following(self) -> bool:
        return self.running and bool(self._commander) and not self.held

    @property
    def _is_jogging(self) -> bool:
        return bool(self.jog) and self.started and self.is_paused

    @property
    def _is_sinking(self) -> bool:
        """Whether the robot may still be sagging under its first setpoint."""
        return bool(self._stream and not self._stream.knows_offset)

    # Called by the env.

    def prepare(self, route: Sequence[Step]) -> None:
        """Request a reset along these steps, once the robot may move."""
        self._on(Event.PREPARE)
        self._route = deque(route)

    def ask_operator(self, request: str) -> None:
        """Stop the robot until the operator has done as the task asks, and resumes."""
        self.halt(Fault(f"the task asks: {request.rstrip('.')}", FaultKind.REQUEST))

    def begin(self) -> None:
        """Start the episode. The robot rests until the first action."""
        self._begin_episode()
        # Zero the force only at a start pose. Otherwise small contacts could add up over episodes.
        if self._homing.start and not self.safety.is_in_contact:
            self.robot.zero_force()
        self.notice = ""

    def follow(self, commander: Commander | None) -> None:
        self._commander, self._action_deadline = commander, self._clock() + self._patience

    def end(self) -> bool:
        if self.running and self.faults.tracking.doubtful:
            self._discard(
                "the robot's data seemed frozen as its episode ended, so that is discarded"
            )
            return False
        return super().end()

    def shut_down(self) -> None:
        """Stop the robot permanently. `resume` is refused after this."""
        self._on(Event.SHUT_DOWN)
        self.fault, self.output.is_stopping = SHUTDOWN, True

    # Called by the operator's services and by the fault checks.

    def halt(self, fault: Fault) -> None:
        """Stop the robot until `resume`.

        An earlier fault is kept as the cause, except that a real fault replaces a pause in which
        the robot is being jogged.
        """
        if not self.fault or (self._is_jogging and not fault.is_pause):
            self._note_fault(fault)
        self._on(Event.STOP)
        self.output.is_stopping = True

    def resume(self) -> str:
        """Clear the fault and return "", or return the reason why the robot cannot resume."""
        if self.state is State.ENDED:
            return SHUTDOWN.cause
        if refusal := self.faults.reported_fault(self._clock()):
            return refusal
        if fault := self.fault:
            # Before the first homing, a resume confirms the pose only if the operator was asked to
            # confirm it.
            if self.started or fault.kind is FaultKind.QUESTION:
                self.safety.restart(self.robot.position)
                self._homing.trust(self.robot.position)
            self.log.event("resume", f"the operator resumed after: {fault.cause}")
        self._on(Event.RESUME)
        self.fault = None
        self.faults.tracking.restart()
        return ""

    # The steps of a tick.

    def tick(self, elapsed: float) -> Vector | None:
        """Return the velocities to send, `elapsed` seconds after the last tick, or None."""
        before, began = self.safety.command, self._clock()
        self.faults.on_command(before, began)
        if self._in_flight.travel:
            self._in_flight.advance(self.robot.at_slider(before), elapsed)
        self._sense(elapsed)
        if elapsed <= SILENCE or not any(before):
            if not (self.scene_is_building and self.state is State.READY):
                self._check_faults(began)
            self._choose_command(elapsed)
        # The stall may have been before this tick or inside it, in the task's `command`. Either
        # way, the guard has been braking.
        if (silence := elapsed + self._clock() - began) > SILENCE and any(before):
            self.halt(Fault(f"the env node stalled for {silence:.2f} s"))
            self.safety.command = before
            self.safety.stop(braking_time(silence))
            self.output.after_stall()
        if self.faults.guard_is_latched:
            self.output.leave_setpoint()
        return self._send(elapsed, setting_off=not any(before))

    def _check_faults(self, now: float) -> None:
        """Halt on a fault, discard the episode if the agent is silent, or start a due homing.

        `now` is the tick's start, so that a stall inside the tick is not blamed on another node.
        """
        faults = self.faults
        reported, observed = faults.reported_fault(now), self._motion_fault(now)
        self.waiting = self.robot.pending if self.state in BEFORE_AN_EPISODE else ""
        if not self.started:
            self.waiting = reported or faults.moving_by_itself(now) or self.robot.pending
        elif reported and self.is_stalled:
            self._note_fault(Fault(reported))  # the driver has now reported the stall's cause
        if self.started and observed and not (reported and observed.kind is FaultKind.STALL):
            self.halt(observed)
        elif self.started and reported:
            self.halt(Fault(reported))
        elif self.running and now > self._action_deadline:
            self._discard("the agent fell silent, so its episode is discarded")
        elif self.state is State.WAITING and not self.waiting:
            self._start_homing()

    def _motion_fault(self, now: float) -> Fault | None:
        """Return the fault that the measured motion shows, or None.

        A stopped robot is checked only while it is jogged, since the operator may move it by hand.
        """
        tracking, in_control = (
            self.faults.tracking,
            self.started and (self._is_jogging or not self.fault),
        )
        fault = self.faults.motion_fault(now, in_control and not self._is_sinking, self.running)
        if in_control and self._stream and self._stream.setpoint:
            behind = self._stream.tracking_fault(self._in_flight.travel or self._zeros)
            self.output.held_back |= bool(behind) or tracking.stalled or tracking.stuck
            return fault or (Fault(behind, FaultKind.STALL) if behind else None)
        return fault

    def _choose_command(self, elapsed: float) -> None:
        """Pass the desired velocity of the task, a jog or the homing to the filter, or brake."""
        safety = self.safety
        safety.resetting = self.state is State.HOMING
        if self._commander and self._is_following:
            self._follow_task(self._commander, elapsed)
            return
        (pose, setpoint), seconds = self._pose_and_setpoint(), self._ramp_time(elapsed)
        if self.jog and self._is_jogging and self._may_jog():
            # The gripper holds: a centred stick would otherwise loosen its grasp.
            desired = safety.desired_velocity(self.jog(self.robot.state()), pose, setpoint)
            excess = max(1, max(map(abs, desired)) / self.robot.config.jog_speed)
            safety.limit([speed / excess for speed in desired], pose, seconds)
        elif self.state is State.HOMING and any(desired := self._homing_velocity(setpoint or pose)):
            if not any(safety.limit(desired, pose, seconds)):
                self.waiting = "the safety filter allows no motion toward the start pose"
            if safety.overrode:
                self._hold_back_homing(setpoint or pose)
        else:
            safety.stop(elapsed)

    def _send(self, elapsed: float, setting_off: bool) -> Vector | None:
        """Pass the filtered command to the output, and return the velocities to publish or None."""
        robot, output = self.robot, self.output
        if output.lacks_setpoint:
            self.safety.command = self._zeros
        command: Vector = self.safety.command
        if any(command):
            output.move(command, setting_off, self._in_flight.travel or self._zeros)
            self._homing.note(robot.position, self._commanded_pose(), self.state is State.HOMING)
        elif self._is_following or self.state is State.HOMING:
            output.is_silent = False
        else:
            output.come_to_rest(let_go=bool(self.fault) and not self._is_jogging)
        if not self.started or output.lacks_setpoint:
            self.log.time += elapsed
            return None
        slowed = robot.at_slider(command)
        self.log.tick(elapsed, slowed, output.setpoint, self.safety.force)
        # A velocity controller applies the speed slider itself. A setpoint must not run ahead of
        # the arm, so its command is scaled here.
        return (slowed if self._stream else command) if output.may_send() else None

    def _pose_and_setpoint(self) -> tuple[Vector, Vector]:
        if self._stream and self._stream.setpoint:
            return self._stream.expected, self._stream.setpoint
        return super()._pose_and_setpoint()

    def _commanded_pose(self) -> Vector:
        """Return the setpoint if there is one, or else the pose that the commands lead to."""
        pose, setpoint = self._pose_and_setpoint()
        return setpoint or pose

    def _note_fault(self, fault: Fault) -> None:
        self.fault = fault
        self.log.event("pause" if fault.is_pause else "fault", fault.cause)

    def _discard(self, cause: str) -> None:
        self._on(Event.END)
        self.notice = cause
        self.log.event("discard", cause)

    def _may_jog(self) -> bool:
        """Return whether a jog may start or continue. Start the setpoint stream if it is needed."""
        output = self.output
        if output.is_silent and self.robot.pending:
            return False
        if output.lacks_setpoint and output.has_settled():
            output.take_setpoint()
        return not output.lacks_setpoint

    # Homing.

    def _start_homing(self) -> None:
        """Start the reset's next step once the robot rests. From an unexpected pose, ask first."""
        robot, output, step = self.robot, self.output, self._route[0]
        self._homing.start, self._grips = step.pose, False
        unsettled = output.lacks_setpoint and not output.has_settled()
        if unsettled or output.is_stopping or not self.at_rest:
            self._wait_for_rest()
        elif step.request:
            self._route[0] = step._replace(request="")
            self.ask_operator(step.request)
        elif question := self._homing.plan(robot.position, self._commanded_pose()):
            self.halt(Fault(question, FaultKind.QUESTION))
        else:
            if not self.started:
                robot.zero_force()
                self.safety.restart(robot.position)
            if output.lacks_setpoint:
                output.take_setpoint()
            self.started, self._homing_began = True, self._clock()
            self._on(Event.SET_OFF)

    def _homing_velocity(self, pose: Vector) -> Vector:
        """Return the desired velocity toward the start pose. Finish homing once at rest there."""
        seconds = self._clock() - self._homing_began
        if self._grips:
            self._finish_step()
        elif overdue := self._homing.overdue(self.robot.position, seconds):
            self.halt(Fault(overdue))
        elif self._stream and self._is_sinking:
            self._wait_for_rest()
            if self.output.has_settled(SINKING):
                self._stream.measure_offset()
                self.faults.tracking.restart()
        elif any(desired := self._homing.velocity(pose, seconds)):
            return desired
        elif self.at_rest and self.output.has_settled():
            self._finish_step()
        else:
            self._wait_for_rest()
        return self._zeros

    def _finish_step(self) -> None:
        """Move the gripper if the step says so. Then go on to the next step, or end the reset."""
        gripper, opening = self.robot.gripper, self._route[0].gripper
        if gripper and opening is not None:
            if not self._grips:
                self._grips, self._homing_began = True, self._clock()
                gripper.move_to(opening)
            if not gripper.has_arrived:
                self.waiting = "the gripper is still moving"
                if self._clock() > self._homing_began + GRIP_TIMEOUT:
                    self.halt(Fault(f"the gripper has not come to rest in {GRIP_TIMEOUT:g} s"))
                return
        if len(self._route) > 1:
            self._route.popleft()
            self._on(Event.GO_ON)
        else:
            self._on(Event.ARRIVE)

    def _hold_back_homing(self, pose: Vector) -> None:
        """Tell homing that the filter has overridden it, and ask the operator if it is stuck."""
        seconds = self._clock() - self._homing_began
        if question := self._homing.held_back(pose, seconds, self.safety.overrode):
            self.halt(Fault(question, FaultKind.QUESTION))

    def _wait_for_rest(self) -> None:
        self.waiting = f"the {self.robot.config.kind} has not come to rest{self.robot.noise_advice}"
