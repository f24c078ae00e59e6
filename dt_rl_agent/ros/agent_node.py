"""The node that trains an agent against an env node."""

from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

from dt_rl_agent.guides import Person, load_teacher
from dt_rl_agent.learner_process import LearnerProcess
from dt_rl_agent.prior.adapt import load_prior
from dt_rl_agent.rollout import WAIT, Agent
from dt_rl_agent.run.display import title
from dt_rl_agent.run.folder import choose_folder
from dt_rl_core import priority
from dt_rl_core.errors import InputError, require_extra
from dt_rl_core.log import logger
from dt_rl_core.process import Stop
from dt_rl_core.records import RunResult, RunStatus, Spec
from dt_rl_core.ros.arguments import read_node_arguments
from dt_rl_core.ros.env_client import EnvClient
from dt_rl_core.ros.node import MainNode
from dt_rl_core.ros.pad import agents_pad
from dt_rl_core.settings.dt_rules import values_in_force
from dt_rl_core.settings.fields import about, as_text, same_value
from dt_rl_core.settings.length import completed, for_spec
from dt_rl_core.settings.stages import RunConfig, Settings
from dt_rl_core.settings.validation import known_name

if TYPE_CHECKING:
    from dt_rl_agent.trainer import Trainer


class AgentNode(MainNode):
    """The node that controls a run: it starts episodes, acts, learns and writes the run folder."""

    def __init__(self, argv: list[str]) -> None:
        settings, ros_arguments, _ = read_node_arguments("agent", argv, loads=("algorithm",))
        self._settings = settings
        values_in_force(completed(settings))  # raises if the δt rule gives a value out of bounds
        choose_folder(settings)  # reject a bad folder now, not after waiting for an env
        if settings.record:
            require_extra("record", "record", "rosbags")
        with ExitStack() as stack:
            live = settings.mode == "realtime"
            self._learner = stack.enter_context(closing(LearnerProcess())) if live else None
            super().__init__("agent", ros_arguments, shared_memory=not live)
            if live:
                self.ask_for_priority(settings.realtime_priority)  # fail now, before any waiting
            if not settings.unknown:
                self._declare(completed(settings))
            self._after_leaving = stack.pop_all()

    def __exit__(self, *error: Any) -> None:
        with self._after_leaving:
            super().__exit__(*error)

    def run(self, stop: Stop) -> RunResult:
        """Wait for an env node, and train against it."""
        client = EnvClient(self, None if self._settings.waits_for_dt else self._settings.dt, stop)
        with client.env.disconnecting_on_error():
            spec = client.connect()
            if isinstance(spec, RunResult):
                result = client.env.disconnect(spec)
            else:
                result = self._train(_agreed(self._settings, spec), spec, client, stop)
        if result.outcome is RunStatus.FAILED:
            logger.error(result.reason)
        return result

    def _declare(self, settings: Settings) -> None:
        in_force = values_in_force(settings, mode="json")
        self.declare_settings(
            type(settings), {key: in_force[key] for key in settings.read_by("agent")}
        )

    def _train(self, settings: RunConfig, spec: Spec, client: EnvClient, stop: Stop) -> RunResult:
        if self._settings.unknown:
            self._declare(settings)
        guides = [load_teacher(settings, spec)]
        if settings.teleop_topic:
            guides.insert(0, Person(agents_pad(self, spec, stop), spec))
        prior = load_prior(settings, spec, client.rescore, stop)
        if stop.requested:
            return client.disconnect(RunResult(RunStatus.INTERRUPTED))
        side: AbstractContextManager[Trainer | LearnerProcess]
        if self._learner:
            # Check again: the `robot` setting may have been given only to the env node.
            self.ask_for_priority(self._settings.realtime_priority, settings.robot)
            side = self._learner.training(
                settings, spec, prior, client.timing, self.spin_once, self.has_priority
            )
        else:
            from dt_rl_agent.trainer import training  # loads torch

            side = training(settings, spec, prior)
        # Report an error to the env first, so that it stops while the trainer is still saving.
        with side as learning, client.env.disconnecting_on_error():
            agent = Agent(settings, spec, learning, guides)
            agent.idle = partial(self.spin_for, WAIT, lambda: False)
            assert learning.folder
            self.get_logger().info(f"training {title(settings)} in {learning.folder}")
            with client.recording(learning.folder) if settings.record else nullcontext():
                client.report_to(learning.note_robot)
                self.start_timed_loop(priority.AGENT)
                result = client.disconnect(agent.run(client, stop))
            learning.finish(result, agent.actions)
        self.get_logger().info(f"the run is {result.outcome.name.lower()}")
        return result


def _agreed(settings: Settings, spec: Spec) -> RunConfig:
    """Return the agent's settings merged with the env node's, for params.yaml.

    Raise an InputError if the two nodes disagree on a setting that they must share.
    """
    fields = type(settings).model_fields
    for name, field in fields.items():
        if field.annotation is Any and about(field).readers == ("env",):
            known_name(name, spec.settings)  # only the env node knows its task's settings
    for name in settings.read_by("env", "agent").keys() & spec.settings.keys() - {"tuned_at"}:
        value, env_value, details = (
            getattr(settings, name),
            spec.settings[name],
            about(fields[name]),
        )
        binding = name in settings.model_fields_set and not details.resumable
        as_typed = name == "task" or fields[name].annotation is Any
        same = (
            same_value(value, env_value)
            if as_typed or isinstance(value, tuple)
            else value == env_value
        )
        # `realtime_priority` may differ, because the nodes may run on different hosts.
        shared = "agent" in details.readers and name != "realtime_priority"
        if not same and (binding or shared):
            raise InputError(
                f"{name} {as_text(value)} differs from the env node's {as_text(env_value)}; "
                "give both the same"
            )
    return for_spec(settings, spec)
