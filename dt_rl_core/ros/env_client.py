"""The agent's client for an env node: the action cycle's `start`, `send` and `receive` over ROS."""

import time
import uuid
from array import array
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from dt_rl_core.errors import InputError, RunError
from dt_rl_core.process import Stop
from dt_rl_core.records import (
    Action,
    Frames,
    Observation,
    RobotReport,
    RunResult,
    RunStatus,
    Source,
    Spec,
    Status,
)
from dt_rl_core.ros import messages, wire
from dt_rl_core.ros.bag import Recording
from dt_rl_core.ros.node import GraphNode
from dt_rl_core.ros.peer import Peer
from dt_rl_core.ros.readers import EagerReader, LockstepReader
from dt_rl_core.timing import Histogram, Timing
from dt_rl_msgs import msg, srv

ASK_AGAIN = 1.0  # seconds between retries; a request or reply can be lost during DDS discovery
RESCORE_TRIES = 4


class EnvClient:
    """A client that connects to an env node, starts episodes and exchanges their messages."""

    def __init__(self, node: GraphNode, dt: float | None, stop: Stop) -> None:
        """Create the client. If `dt` is None, the env node's δt is used."""
        self._node, self._dt, self._stop = node, dt, stop
        self._agent_id = uuid.uuid4().hex[:12]
        self._spec: Spec | None = None
        self._inbox: deque[tuple[Observation, bytes]] = deque()
        self._expected = (-1, 0)
        self._recording: Recording | None = None
        self._rescorer: Any = None
        self._reports: list[EagerReader] = []
        self.env = Peer(node, self._agent_id, "env", "observation")
        self._actions = node.create_publisher(msg.Action, "action", messages.EVERY_CYCLE)
        self._observations = node.create_subscription(
            msg.Observation, "observation", self._on_observation, messages.EVERY_CYCLE, raw=True
        )
        self._reader: LockstepReader | GraphNode = node
        self._timing: Timing | None = None
        self._sensor_age, self._slow_steps, self._have_priority = Histogram(), 0, False
        self._verdicts = [
            EagerReader(node.create_subscription(kind, topic, callback, messages.LATCHED))
            for kind, topic, callback in (
                (msg.SensorTiming, "sensor_timing", self._on_sensor_timing),
                (msg.Timing, "timing", self._on_timing),
            )
        ]
        self._success = msg.Success()
        self._successes = EagerReader(
            node.create_subscription(msg.Success, "success", self._on_success, messages.LATCHED)
        )
        self._frames: deque[msg.Frames] = deque()
        self._frame_age = Histogram()
        self._frames_reader = EagerReader(
            node.create_subscription(msg.Frames, "frames", self._on_frames, messages.FRAMES)
        )
        node.create_subscription(msg.Spec, "spec", self._on_spec, messages.LATCHED)
        # Create this client last. DDS announces endpoints in order, so once the service has
        # replied, the env has matched the topics too, and observation 0 cannot be lost.
        self._starter = node.create_client(srv.StartEpisode, "start_episode")

    def find(self) -> Spec | None:
        """Wait for an env node's spec without connecting. Return None if stopped first."""
        topic = self._node.resolve_topic_name("spec")
        self._node.wait(lambda: self._spec or self._stop.requested, f"an env node on {topic}")
        return self._spec

    def connect(self) -> Spec | RunResult:
        """Wait until an env node accepts this agent; return its spec, or the run's result."""
        self.find()
        return self._call("", 0, 0) or self._spec  # type: ignore[return-value]

    def report_to(self, deliver: Callable[[RobotReport], None]) -> None:
        """Pass each report of the env node's robot to `deliver`. Call this after `connect`."""

        def on_report(message: msg.RobotReport) -> None:
            if message.run_id == self.env.id:
                deliver(report := messages.read_report(message))
                if self._recording:
                    self._recording.add_motion(report.motion)
                    if report.states:
                        self._recording.add("/robot_report", message)

        def on_limits(message: msg.RobotLimits) -> None:
            if message.run_id == self.env.id:
                deliver(messages.read_limits(message))

        if self._spec and self._spec.robot:
            self._reports = [
                EagerReader(self._node.create_subscription(kind, topic, receive, messages.REPORTS))
                for kind, topic, receive in (
                    (msg.RobotReport, "robot_report", on_report),
                    (msg.RobotLimits, "robot_limits", on_limits),
                )
            ]

    def rescore(self, states: bytes) -> list[float]:
        """Return the rewards that the env node's task gives to a recorded episode's states.

        Call this before the first episode.
        """
        self._rescorer = self._rescorer or self._node.create_client(srv.Rescore, "rescore")
        for _ in range(RESCORE_TRIES):
            self._node.spin_for(ASK_AGAIN, self._rescorer.service_is_ready)
            call = self._rescorer.call_async(srv.Rescore.Request(states=array("B", states)))
            if self._node.spin_for(5 * ASK_AGAIN, call.done):
                if call.result().error:
                    raise InputError(call.result().error)
                return call.result().rewards.tolist()
        raise RunError("the env node does not answer on rescore")

    def disconnect(self, result: RunResult) -> RunResult:
        """End the run for both nodes, and process the robot's remaining reports."""
        result = self.env.disconnect(result)
        for reader in self._reports:
            reader.take_all()
        return result

    @contextmanager
    def recording(self, folder: Path) -> Iterator[None]:
        """Record the block's messages to a new rosbag2 in `folder`. Call this after `connect`."""
        assert self._spec
        with closing(Recording(folder, self._spec, self.env.id)) as self._recording:
            try:
                yield
            finally:
                self._recording = None

    def start(self, episode: int, seed: int, seed_alone: bool = False) -> Observation | RunResult:
        """Start an episode, abandoning any current one, and return its first observation."""
        self._expected = (episode, 0)
        self._inbox.clear()
        self._frames.clear()
        return self._call(self.env.id, episode, seed, seed_alone) or self.receive()

    def send(self, action: Action) -> None:
        """Publish an action. For Source.NOBODY, a robot gets an empty action, and so holds."""
        data = sent = wire.action_bytes(self._agent_id, action)
        if action.source == Source.NOBODY and self._spec and self._spec.robot:
            sent = wire.action_bytes(self._agent_id, action._replace(values=action.values[:0]))
        self._actions.publish(sent)
        if self._recording:
            self._recording.add("/action", data)
            if action.source:
                self._recording.add("/action_source", messages.source_message(action))

    def receive(self) -> Observation | RunResult:
        """Wait for the next observation and return it, or the result if the run ends first."""
        while not self._inbox:
            self._reader.spin_once()
            if not self._inbox and (result := self._result()):
                return result
        observation, data = self._inbox.popleft()
        if observation[:2] != self._expected:
            raise RunError(
                "observations were lost: (episode, step) "
                f"{observation[:2]} came in place of {self._expected}"
            )
        self._expected = (observation.episode, observation.step + 1)
        if self._spec and self._spec.images and observation.status is not Status.DISCARDED:
            if isinstance(frames := self._frames_of(observation), RunResult):
                return frames
            observation = observation._replace(frames=frames)
        if self._recording:
            self._recording.add_observation(observation, data)
        ended = observation.status in (Status.TERMINATED, Status.TRUNCATED)
        if ended and self._spec and self._spec.reports_success:
            return self._with_success(observation)
        return observation

    def _frames_of(self, observation: Observation) -> Frames | RunResult:
        """Return an observation's images. They are published first, but may arrive later."""
        self._frames_reader.take_all()
        while not self._frames:
            if result := self._result():
                return result
            self._node.spin_once()
        message = self._frames.popleft()
        if message.step != observation.step:
            raise RunError(f"the images of step {observation.step} were lost")
        if message.age:
            self._frame_age.add(message.age)
        if self._recording:
            self._recording.add("/frames", message)
        return messages.read_frames(message)

    def _with_success(self, last: Observation) -> Observation | RunResult:
        """Return an episode's last observation with `succeeded` filled in.

        The `success` message is published first, but on another topic, so it may arrive later.
        """
        self._successes.take_all()
        while (self._success.run_id, self._success.episode) != (self.env.id, last.episode):
            if result := self._result():
                return result
            self._node.spin_once()
        # Clear the stored message, because evaluations reuse episode indices.
        success, self._success = self._success, msg.Success()
        if not success.has_goal:
            return last
        if self._recording:
            self._recording.add("/success", success)
        return last._replace(succeeded=success.succeeded)

    def timing(self) -> Timing | None:
        """Return the env node's latest timing statistics, or None outside real time."""
        for reader in self._verdicts if self._node.context.ok() else ():
            reader.take_all()
        if self.env.final_timing:
            self._on_timing(self.env.final_timing)
        return self._timing

    def _result(self) -> RunResult | None:
        self.env.watch()
        return self.env.result or (
            RunResult(RunStatus.INTERRUPTED) if self._stop.requested else None
        )

    def _call(
        self, run_id: str, episode: int, seed: int, seed_alone: bool = False
    ) -> RunResult | None:
        """Call `start_episode` until the env node accepts. Return a result if the run ends."""
        while not (result := self._result()):
            if not self._node.spin_for(ASK_AGAIN, self._starter.service_is_ready):
                continue
            assert self._dt
            call = self._starter.call_async(
                messages.start_request(run_id, self._agent_id, self._dt, episode, seed, seed_alone)
            )
            deadline = time.monotonic() + ASK_AGAIN
            while not call.done() and time.monotonic() < deadline:
                self._node.spin_once()
            if not call.done():
                self._starter.remove_pending_request(call)
            elif call.result().run_id == self.env.id:
                if not call.result().accepted:
                    raise InputError(call.result().reason)
                self.env.connect(self.env.id, engaged=bool(run_id))
                return None
        return result

    def _on_spec(self, message: msg.Spec) -> None:
        if not self._spec:
            self._spec, self._dt = messages.read_spec(message), self._dt or message.dt
            self.env.connect(message.run_id, engaged=False)
            if message.mode != "realtime":
                self._reader = LockstepReader(self._node, self._observations)

    def _on_frames(self, message: msg.Frames) -> None:
        if (message.run_id, message.episode) == (self.env.id, self._expected[0]):
            self._frames.append(message)

    def _on_success(self, message: msg.Success) -> None:
        self._success = message

    def _on_timing(self, message: msg.Timing) -> None:
        if message.run_id == self.env.id != "":
            self._timing = replace(
                messages.read_timing(message),
                sensor_age=self._sensor_age,
                frame_age=self._frame_age + Histogram(),  # a copy
                slow_steps=self._slow_steps,
                prioritized_cycles=message.cycles * self._have_priority,
            )

    def _on_sensor_timing(self, message: msg.SensorTiming) -> None:
        if message.run_id == self.env.id != "":
            self._sensor_age = messages.read_sensor_age(message)
            self._slow_steps = message.slow_steps
            self._have_priority = message.realtime_priority and self._node.has_priority

    def _on_observation(self, data: bytes) -> None:
        run_id, observation = wire.read_observation(data)
        if run_id == self.env.id and observation.episode == self._expected[0]:
            self._inbox.append((observation, data))
