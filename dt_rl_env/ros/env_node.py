"""The env node, which serves a task's action cycle to one agent over ROS."""

import uuid
from array import array
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pkgutil import resolve_name

from dt_rl_core import priority
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.log import logger
from dt_rl_core.process import StopRequest
from dt_rl_core.records import Observation, RobotReport, RunResult, RunStatus, Status
from dt_rl_core.ros import messages, wire
from dt_rl_core.ros.arguments import read_node_arguments
from dt_rl_core.ros.node import MainNode
from dt_rl_core.ros.pad import Pad
from dt_rl_core.ros.peer import Peer
from dt_rl_core.ros.readers import EagerReader, LockstepReader
from dt_rl_env.loading import is_own_env, make_cycle, on_a_driver
from dt_rl_env.pacing import Lockstep, Realtime
from dt_rl_env.robots.kinds import kind_of
from dt_rl_env.ros.control_link import ControlLink
from dt_rl_env.ros.monitor import Monitor
from dt_rl_env.ros.ticker import Ticker
from dt_rl_env.task_settings import for_task
from dt_rl_msgs import msg, srv


class EnvNode(MainNode):
    """Runs the task: it takes actions from one agent, and publishes observations."""

    def __init__(self, argv: list[str]) -> None:
        settings, ros_arguments, typed = read_node_arguments("env", argv, loads=("task",))
        settings = for_task(settings, fixed=typed)
        lockstep, hosts_nodes = settings.mode == "lockstep", is_own_env(settings.task)
        super().__init__("env", ros_arguments, shared_memory=lockstep, hosts_nodes=hosts_nodes)
        if not lockstep:
            self.ask_for_priority(settings.realtime_priority, settings.robot)
        self._link = link = ControlLink(self, settings) if on_a_driver(settings) else None
        self._cycle = cycle = make_cycle(settings, loop=link.loop if link else None)
        self.cleanup.callback(cycle.close)
        self.declare_settings(type(settings), cycle.spec.settings)
        self._run_id = uuid.uuid4().hex[:12]
        self._asked, self._serving, self._episode = False, True, -1
        self._trouble = ""
        self._monitor = Monitor(self, cycle.spec.settings, self._run_id)
        self._agent = Peer(self, self._run_id, "agent", "action")
        self._observations = self.create_publisher(
            msg.Observation, "observation", messages.EVERY_CYCLE
        )
        if cycle.spec.images:
            self._frames = self.create_publisher(msg.Frames, "frames", messages.FRAMES)
        actions = self.create_subscription(
            msg.Action, "action", self._on_action, messages.EVERY_CYCLE, raw=True
        )
        realtime = cycle.spec.settings["mode"] == "realtime"
        self._reader = EagerReader(actions) if realtime else LockstepReader(self, actions)
        self._pace: Lockstep | Realtime = Lockstep(cycle, self._publish)
        self._ticker: Ticker | None = None
        if realtime:
            self._ticker = Ticker(self, cycle.spec.settings, self._on_tick)
            self._pace = Realtime(cycle, self._publish, self._ticker.now)
            self._monitor.watch(self._pace.timing, self.has_priority)
        if robot := cycle.robot_env:
            qos = messages.REPORTS
            self._reports = self.create_publisher(msg.RobotReport, "robot_report", qos)
            self._limits = self.create_publisher(msg.RobotLimits, "robot_limits", qos)
            cycle.report_to(self._report)
            self.create_service(srv.Rescore, "rescore", self._on_rescore)
            if link and robot.runner.uses_cameras:
                link.use_cameras()
            if link and settings.robot == "simulated":
                link.use_simulated_scene(robot)
            if link and settings.teleop_topic:
                link.use_pad(robot, Pad(self, cycle.spec))
            if markers := kind_of(config := robot.loop.robot.config).markers:
                resolve_name(markers)(self, robot, config)
        # Create this service after the topics. DDS announces endpoints in order, so an agent that
        # finds the service has also found the topics.
        self.create_service(srv.StartEpisode, "start_episode", self._on_start)
        spec = self.create_publisher(msg.Spec, "spec", messages.LATCHED)
        spec.publish(messages.spec_message(replace(cycle.spec, reports_success=True), self._run_id))

    def run(self, stop: StopRequest) -> RunResult:
        """Serve the agent until either node ends the run, and return the run's result."""
        self.start_timed_loop(priority.ENV)
        with (
            self._agent.disconnecting_on_error(),
            self._link.stopping() if self._link else nullcontext(),
            self._while_serving(),
        ):
            service = self.resolve_service_name("start_episode")
            self.wait(
                lambda: self._asked or stop.requested,
                f"an agent to call {service}",
                self._look_around,
            )
            while not (stop.requested or self._agent.result):
                if isinstance(self._reader, LockstepReader) and not self._cycle.status:
                    self._reader.spin_once()
                else:
                    self.spin_once()
                self._look_around()
        result = self._agent.result or RunResult(RunStatus.INTERRUPTED)
        result = self._agent.disconnect(result, self._monitor.show_timing(last=True))
        if self._agent.died:
            logger.error(result.reason)
        elif result.outcome is RunStatus.FAILED:
            logger.info("env: stopping, because the agent failed")
        return result

    @contextmanager
    def _while_serving(self) -> Iterator[None]:
        """Stop stepping the task when the block ends, even on an exception."""
        try:
            yield
        finally:
            self._serving = False
            if not self._link:  # a user's env may stop its robot in `close`
                self._cycle.close()

    def _look_around(self) -> None:
        if not self._agent.id and self.count_publishers(self.resolve_topic_name("spec")) > 1:
            raise InputError(
                f"namespace {self.get_namespace()} already has an env node; "
                "give this run its own with namespace:=NAME"
            )
        self._agent.watch()
        # Count the actions that arrive between episodes.
        if self._cycle.status and not self._ticker:
            self._reader.take_all()
        if self._link:
            self._link.refuse_mismatch()
        robot = self._cycle.robot_env
        trouble = self._link.trouble(robot) if self._link and robot else ""
        # Publish a change at once, before the operator can act on it.
        if self._monitor.health_due() or trouble != self._trouble:
            self._trouble = trouble
            state = "running" if self._agent.id else "waiting for an agent"
            if self._link:
                self._monitor.show_health(state, trouble, self._link.figures())
            else:
                self._monitor.show_health(state, self._ticker.stall() if self._ticker else "", {})

    def _on_tick(self) -> None:
        self._reader.take_all()
        if self._link:
            self._link.catch_up()
        if self._serving and isinstance(self._pace, Realtime):
            self._pace.tick()

    def _on_start(
        self, request: srv.StartEpisode.Request, response: srv.StartEpisode.Response
    ) -> srv.StartEpisode.Response:
        response.run_id = self._run_id
        response.reason = self._refusal(request)
        response.accepted = not response.reason
        self._asked |= response.accepted
        if response.accepted and request.run_id:
            if not self._agent.id:
                self.get_logger().info(f"serving task {self._cycle.spec.settings['task']}")
            self._agent.connect(request.agent_id)
            if request.episode != self._episode and self._serving:
                self._episode = request.episode
                self._pace.start(request.episode, request.seed, request.seed_alone)
        return response

    def _report(self, report: RobotReport) -> None:
        if report.overrides or len(report.forces):
            self._limits.publish(messages.limits_message(report, self._run_id))
        self._reports.publish(messages.report_message(report, self._run_id))

    def _on_rescore(
        self, request: srv.Rescore.Request, response: srv.Rescore.Response
    ) -> srv.Rescore.Response:
        try:
            if self._episode >= 0:
                raise InputError("the task is in use")
            response.rewards = array("d", self._cycle.rescore(request.states.tobytes()))
        except (InputError, RunError) as error:
            response.error = str(error)
        return response

    def _refusal(self, request: srv.StartEpisode.Request) -> str:
        dt = self._cycle.spec.settings["dt"]
        if request.run_id not in ("", self._run_id):
            return f"run_id {request.run_id} is not this env's {self._run_id}"
        if not request.agent_id:
            return "agent_id is empty"
        if self._agent.id not in ("", request.agent_id):
            return "this env already has an agent; start another run under its own namespace"
        if not abs(request.dt - dt) < 1e-9:
            return f"dt {request.dt} s differs from the env node's {dt} s; give both the same"
        return ""

    def _on_action(self, data: bytes) -> None:
        if not self._serving:
            return
        agent_id, action = wire.read_action(data)
        if cause := self._pace.send(action) if agent_id == self._agent.id != "" else "foreign":
            self._monitor.count_dropped(cause)

    def _publish(self, observation: Observation) -> None:
        # Publish the timing first, so that the verdict covers every logged episode.
        if observation.status:
            self._monitor.show_timing()
        if observation.status in (Status.TERMINATED, Status.TRUNCATED):
            self._monitor.show_success(observation)
        if observation.frames:
            self._frames.publish(messages.frames_message(observation, self._run_id))
        self._observations.publish(wire.observation_bytes(self._run_id, observation))
        self._monitor.show(observation)
