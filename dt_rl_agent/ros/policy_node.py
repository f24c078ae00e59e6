"""Plays an exported policy against an env node. Nothing is learned."""

import gc
from contextlib import nullcontext, suppress

import numpy as np

from dt_rl_agent.policies.onnx import ExportedPolicy
from dt_rl_core.errors import InputError, require_extra
from dt_rl_core.files import user_path
from dt_rl_core.process import Stop, say
from dt_rl_core.records import Action, RunResult, RunStatus, Status, require_finite
from dt_rl_core.ros.env_client import EnvClient
from dt_rl_core.ros.node import declare_settings, running_node
from dt_rl_core.seeding import FRESH_EPISODES
from dt_rl_core.settings.commands import PolicySettings
from dt_rl_core.timing import verdict_in_words


def run_policy(settings: PolicySettings, ros_arguments: list[str], stop: Stop) -> RunResult:
    policy = ExportedPolicy(settings.policy_file)
    if settings.record:
        require_extra("record", "record", "rosbags")
    elif settings.output:
        raise InputError("output is the folder of a recording; add record:=true, or leave it out")
    folder = user_path(settings.output) if settings.output else policy.path.parent
    returns: list[float] = []
    with running_node("policy", ros_arguments) as spinner:
        declare_settings(spinner.node, settings, settings.model_dump(exclude_none=True))
        client = EnvClient(spinner, None, stop)
        if found := client.find():
            policy.refuse_another_env(found)
        with client.env.disconnecting_on_error():
            spec = client.connect()
            if isinstance(spec, RunResult):
                return client.env.disconnect(spec)
            with client.recording(folder) if settings.record else nullcontext():
                gc.freeze()  # a full collection of all that has been loaded would cost cycles
                result = client.env.disconnect(_play(policy, client, settings, stop, returns))
    with suppress(OSError):  # a closed terminal
        if returns:
            print(f"mean return {np.mean(returns):.2f} over {len(returns)} episodes")
        if timing := client.timing():
            print(verdict_in_words(timing.verdict(spec.settings["dt"])))
    if result.outcome is RunStatus.FAILED:
        say(f"error: {result.reason}")
    return result


def _play(
    policy: ExportedPolicy,
    client: EnvClient,
    settings: PolicySettings,
    stop: Stop,
    returns: list[float],
) -> RunResult:
    """Adds to `returns` that of each episode that no fault has ended."""
    episode = FRESH_EPISODES
    while len(returns) != settings.episodes:
        seen, total = client.start(episode, settings.seed), 0.0
        while not isinstance(seen, RunResult) and not seen.status:
            if stop.requested:
                return RunResult(RunStatus.INTERRUPTED)
            require_finite(seen, "observation", seen.values)
            require_finite(seen, "action", action := policy.act(seen.values))
            client.send(Action(episode, seen.step, action))
            total, seen = total + seen.reward, client.receive()
        if isinstance(seen, RunResult):
            return seen
        if seen.status is not Status.DISCARDED:
            returns.append(total + seen.reward)
        episode += 1
    return RunResult(RunStatus.FINISHED)
