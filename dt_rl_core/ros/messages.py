"""Convert records to ROS messages and back. Only this module and `wire` fill messages.

In a Release build of the messages, a field of the wrong Python type arrives as garbage, with no
error. So every number passes through `int`, `float` or `bool` here.
"""

import json
import time
from array import array
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile

from dt_rl_core.records import (
    Action,
    Floats,
    Frames,
    Observation,
    RobotEvent,
    RobotReport,
    RunResult,
    RunStatus,
    Spec,
)
from dt_rl_core.timing import COUNTS, NS_PER_S, Histogram, Timing
from dt_rl_msgs import msg, srv

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
END_MESSAGES = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# The queue is deep enough that a subscriber which pauses for seconds still gets every cycle.
EVERY_CYCLE = QoSProfile(depth=4096)
FRAMES = QoSProfile(depth=1024)  # up to 200 MB
REPORTS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
FOR_PEOPLE = QoSProfile(depth=100)


def _packed(values: Floats) -> array:
    return array("f", values.astype(np.float32, copy=False).tobytes())


def _unpacked(values: array) -> Floats:
    return np.frombuffer(values, np.float32)


def stamped(message: Any) -> Any:
    """Stamp a message's header with the wall time, which rqt_plot uses as its x axis."""
    stamp = message.header.stamp
    stamp.sec, stamp.nanosec = divmod(time.time_ns(), NS_PER_S)
    return message


def spec_message(spec: Spec, run_id: str) -> msg.Spec:
    """Convert a Spec to its message."""
    return msg.Spec(
        run_id=run_id,
        task=spec.settings["task"],
        mode=spec.settings["mode"],
        dt=float(spec.settings["dt"]),
        env_period=float(spec.settings["env_period"]),
        fault_delay=float(spec.fault_delay),
        observation_low=_packed(spec.observation_low),
        observation_high=_packed(spec.observation_high),
        action_low=_packed(spec.action_low),
        action_high=_packed(spec.action_high),
        settings=json.dumps(spec.settings | spec.extras()),
    )


def read_spec(message: msg.Spec) -> Spec:
    """Convert a message to a Spec."""
    named = {name: getattr(message, name) for name in ("task", "mode", "dt", "env_period")}
    settings = json.loads(message.settings or "{}")
    extras = Spec.take_extras(settings)
    return Spec(
        _unpacked(message.observation_low),
        _unpacked(message.observation_high),
        _unpacked(message.action_low),
        _unpacked(message.action_high),
        settings | named,
        message.fault_delay,
        **extras,
    )


def frames_message(observation: Observation, run_id: str) -> msg.Frames:
    """Build the message with an observation's images."""
    assert observation.frames
    pixels, age, teacher_values = observation.frames
    return msg.Frames(
        run_id=run_id,
        episode=int(observation.episode),
        step=int(observation.step),
        pixels=array("B", pixels.tobytes()),
        age=float(age),
        teacher_values=array("f") if teacher_values is None else _packed(teacher_values),
    )


def read_frames(message: msg.Frames) -> Frames:
    """Convert a message to an observation's images."""
    teacher_values = _unpacked(message.teacher_values) if message.teacher_values else None
    return Frames(np.frombuffer(message.pixels, np.uint8), message.age, teacher_values)


def source_message(action: Action) -> msg.ActionSource:
    """Build the message that marks an action which the policy did not choose."""
    return msg.ActionSource(
        episode=int(action.episode), step=int(action.step), source=int(action.source)
    )


def start_request(
    run_id: str, agent_id: str, dt: float, episode: int, seed: int, seed_alone: bool
) -> srv.StartEpisode.Request:
    """Build a request to start an episode."""
    return srv.StartEpisode.Request(
        run_id=run_id,
        agent_id=agent_id,
        dt=float(dt),
        episode=int(episode),
        seed=int(seed),
        seed_alone=bool(seed_alone),
    )


def reward_message(reward: float) -> msg.Reward:
    """Build a stamped reward message, for plotting."""
    return stamped(msg.Reward(reward=float(reward)))


def episode_message(episode: int, episode_return: float, length: int) -> msg.Episode:
    """Build a stamped message with an episode's return and length."""
    message = msg.Episode(
        episode=int(episode), episode_return=float(episode_return), length=int(length)
    )
    return stamped(message)


def success_message(run_id: str, episode: int, succeeded: bool | None, rate: float) -> msg.Success:
    """Build the message that says whether an episode reached its goal."""
    message = msg.Success(
        run_id=run_id,
        episode=int(episode),
        has_goal=succeeded is not None,
        succeeded=bool(succeeded),
        success_rate=float(rate),
    )
    return stamped(message)


def timing_message(timing: Timing, dt: float, run_id: str) -> msg.Timing:
    """Build a message with the timing statistics so far, and whether δt was held."""
    message = msg.Timing(
        run_id=run_id,
        held_dt=bool(timing.held(dt)),
        late_fraction=float(timing.late_fraction),
        **{name: int(getattr(timing, name)) for name in COUNTS},
    )
    for name, times in (("latency", timing.latency), ("period_error", timing.period_error)):
        setattr(message, f"{name}_p99", float(times.percentile(99)))
        setattr(message, f"{name}_max", float(times.maximum))
        setattr(message, f"{name}_counts", array("Q", times.counts))
    return stamped(message)


def read_timing(message: msg.Timing) -> Timing:
    """Convert a message to timing statistics."""
    return Timing(
        **{name: getattr(message, name) for name in COUNTS},
        latency=Histogram(message.latency_counts.tolist(), message.latency_max),
        period_error=Histogram(message.period_error_counts.tolist(), message.period_error_max),
    )


def sensor_timing_message(timing: Timing, run_id: str, has_priority: bool) -> msg.SensorTiming:
    """Build a message with the sensor ages, the slow steps and the env node's priority."""
    ages = timing.sensor_age
    message = msg.SensorTiming(
        run_id=run_id,
        age_p99=float(ages.percentile(99)),
        age_max=float(ages.maximum),
        realtime_priority=bool(has_priority),
        slow_steps=int(timing.slow_steps),
        age_counts=array("Q", ages.counts),
    )
    return stamped(message)


def read_sensor_age(message: msg.SensorTiming) -> Histogram:
    """Return the histogram of sensor ages in a message."""
    return Histogram(message.age_counts.tolist(), message.age_max)


def report_message(report: RobotReport, run_id: str) -> msg.RobotReport:
    """Convert a RobotReport to its message."""
    return msg.RobotReport(
        run_id=run_id,
        ticks=len(report.motion),
        motion=array("d", report.motion.tobytes()),
        events=[msg.RobotEvent(**event._asdict()) for event in report.events],
        followed=int(report.followed),
        limited=int(report.limited),
        overridden=int(report.overridden),
        episode=int(report.episode),
        states=array("B", report.states),
    )


def limits_message(report: RobotReport, run_id: str) -> msg.RobotLimits:
    """Convert a RobotReport's `overrides` and `forces` to their message."""
    times, forces = (array("d", column) for column in report.forces.T.tolist())
    names, counts = list(report.overrides), array("I", report.overrides.values())
    return msg.RobotLimits(
        run_id=run_id, limits=names, overridden=counts, times=times, forces=forces
    )


def read_limits(message: msg.RobotLimits) -> RobotReport:
    """Convert a message to a RobotReport that has only `overrides` and `forces`."""
    overrides = dict(zip(message.limits, message.overridden, strict=False))
    forces = np.array(list(zip(message.times, message.forces, strict=False))).reshape(-1, 2)
    return RobotReport(np.empty((0, 0)), [], 0, 0, 0, overrides=overrides, forces=forces)


def read_report(message: msg.RobotReport) -> RobotReport:
    """Convert a message to a RobotReport."""
    motion = np.frombuffer(message.motion).reshape(message.ticks, -1 if message.ticks else 0)
    events = [
        RobotEvent(event.stamp, event.time, event.kind, event.cause) for event in message.events
    ]
    counts = message.followed, message.limited, message.overridden
    return RobotReport(motion, events, *counts, message.episode, message.states.tobytes())


def end_message(sender: str, result: RunResult, timing: msg.Timing | None) -> msg.RunEnd:
    """Build the message that a node publishes when it ends the run."""
    return msg.RunEnd(
        sender=sender,
        outcome=int(result.outcome),
        reason=result.reason,
        timing=timing or msg.Timing(),
    )


def read_result(message: msg.RunEnd) -> RunResult:
    """Return the run's result from the other node's end message."""
    return RunResult(RunStatus(message.outcome), message.reason)
