"""Trains an agent against an env node."""

import gc
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from typing import TYPE_CHECKING

from dt_rl_agent.agent import Agent
from dt_rl_agent.learner_process import LearnerProcess
from dt_rl_agent.rules import in_force
from dt_rl_agent.run.folder import choose_folder
from dt_rl_core.errors import InputError, require_extra
from dt_rl_core.process import StopRequest, say
from dt_rl_core.records import Ending, Outcome, Spec
from dt_rl_core.ros.env_client import EnvClient
from dt_rl_core.ros.graph import running_node
from dt_rl_core.ros.parameters import declare_settings
from dt_rl_core.settings.algorithms import FIELDS, Settings
from dt_rl_core.settings.fields import about, as_text, same_value
from dt_rl_core.settings.run import BOTH
from dt_rl_core.settings.validation import known_name, validate

if TYPE_CHECKING:
    from dt_rl_agent.trainer import Trainer


def run_agent(settings: Settings, ros_arguments: list[str], stop: StopRequest) -> Ending:
    forced = in_force(settings)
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
        stack.enter_context(client.env.parting_on_error())
        spec = client.connect()
        if isinstance(spec, Ending):
            ending = client.env.part(spec)
        else:
            settings = _agreed(settings, spec)
            if learner:
                side = learner.training(settings, spec, client.timing, spinner.spin_once)
                ending = _train(side, settings, spec, client, stop)
            else:
                from dt_rl_agent.trainer import training  # loads torch

                ending = _train(training(settings, spec), settings, spec, client, stop)
    if ending.outcome is Outcome.FAILED:
        say(f"error: {ending.reason}")
    return ending


def _train(
    side: "AbstractContextManager[Trainer | LearnerProcess]",
    settings: Settings,
    spec: Spec,
    client: EnvClient,
    stop: StopRequest,
) -> Ending:
    # The env is told of an error first, and stops while the learning side is still writing.
    with side as learning, client.env.parting_on_error():
        agent = Agent(settings, spec, learning)
        assert learning.folder
        with client.recording(learning.folder) if settings.record else nullcontext():
            gc.freeze()  # a full collection of all that has been loaded would cost several cycles
            ending = client.env.part(agent.train(client, stop))
        learning.finish(ending, agent.choices)
    return ending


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
