"""Trains an agent against an env node."""

import gc
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from typing import TYPE_CHECKING

from dt_rl_agent.learner_process import LearnerProcess
from dt_rl_agent.rollout import Agent
from dt_rl_agent.run.folder import choose_folder
from dt_rl_core.errors import InputError, require_extra
from dt_rl_core.process import StopRequest, say
from dt_rl_core.records import RunResult, RunStatus, Spec
from dt_rl_core.ros.env_client import EnvClient
from dt_rl_core.ros.node import declare_settings, running_node
from dt_rl_core.settings.algorithms import FIELDS, Settings
from dt_rl_core.settings.dt_rules import scale_to_dt
from dt_rl_core.settings.fields import about, as_text, same_value
from dt_rl_core.settings.run import BOTH
from dt_rl_core.settings.validation import known_name, validate

if TYPE_CHECKING:
    from dt_rl_agent.trainer import Trainer


def run_agent(settings: Settings, ros_arguments: list[str], stop: StopRequest) -> RunResult:
    forced = scale_to_dt(settings)
    choose_folder(settings)  # refuse now, not after waiting for an env
    if settings.record:
        require_extra("record", "record", "rosbags")
    with ExitStack() as stack:
        learner = None
        if settings.mode == "realtime":
            learner = stack.enter_context(closing(LearnerProcess()))
        node = running_node("agent", ros_arguments, shared_memory=settings.mode == "lockstep")
        spinner = stack.enter_context(node)
        declare_settings(spinner.node, forced, forced.read_by("agent"))
        client = EnvClient(spinner, settings.dt, stop)
        stack.enter_context(client.env.disconnecting_on_error())
        spec = client.connect()
        if isinstance(spec, RunResult):
            result = client.env.disconnect(spec)
        else:
            settings = _agreed(settings, spec)
            if learner:
                side = learner.training(settings, spec, client.timing, spinner.spin_once)
                result = _train(side, settings, spec, client, stop)
            else:
                from dt_rl_agent.trainer import training  # loads torch

                result = _train(training(settings, spec), settings, spec, client, stop)
    if result.outcome is RunStatus.FAILED:
        say(f"error: {result.reason}")
    return result


def _train(
    side: "AbstractContextManager[Trainer | LearnerProcess]",
    settings: Settings,
    spec: Spec,
    client: EnvClient,
    stop: StopRequest,
) -> RunResult:
    # The env is told of an error first, and stops while the learning side is still writing.
    with side as learning, client.env.disconnecting_on_error():
        agent = Agent(settings, spec, learning)
        assert learning.folder
        with client.recording(learning.folder) if settings.record else nullcontext():
            gc.freeze()  # a full collection of all that has been loaded would cost several cycles
            result = client.env.disconnect(agent.train(client, stop))
        learning.finish(result, agent.choices)
    return result


def _agreed(settings: Settings, spec: Spec) -> Settings:
    """Ours with the env node's added, for params.yaml. The two must describe one run."""
    for name, theirs in spec.settings.items():
        ours, field = getattr(settings, known_name(name)), about(FIELDS[name])
        binding = name in settings.model_fields_set and not field.resumable
        same = same_value(ours, theirs) if name == "task" else ours == theirs
        if not same and (binding or field.readers == BOTH):
            raise InputError(
                f"{name} {as_text(ours)} differs from the env node's {as_text(theirs)}; "
                "give both the same"
            )
    return validate(settings.model_dump() | spec.settings)
