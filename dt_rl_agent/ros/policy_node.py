"""The node that plays an exported policy against an env node, without learning."""

from contextlib import nullcontext, suppress
from statistics import fmean

from dt_rl_agent.guides import Person
from dt_rl_agent.policies.onnx import ExportedPolicy
from dt_rl_agent.rollout import Player
from dt_rl_core import priority
from dt_rl_core.errors import InputError, require_extra
from dt_rl_core.files import user_path
from dt_rl_core.intervals import success_in_words
from dt_rl_core.log import logger
from dt_rl_core.process import Stop
from dt_rl_core.records import RunResult, RunStatus
from dt_rl_core.ros.arguments import read_policy_arguments
from dt_rl_core.ros.env_client import EnvClient
from dt_rl_core.ros.node import MainNode
from dt_rl_core.ros.pad import agents_pad
from dt_rl_core.timing import verdict_in_words


class PolicyNode(MainNode):
    """A node that computes the action for each observation with an ONNX policy."""

    def __init__(self, argv: list[str]) -> None:
        settings, ros_arguments = read_policy_arguments(argv)
        self._settings, self._policy = settings, ExportedPolicy(settings.policy_file)
        if settings.record:
            require_extra("record", "record", "rosbags")
        elif settings.output:
            raise InputError(
                "output is the folder of a recording; add record:=true, or leave it out"
            )
        super().__init__("policy", ros_arguments)
        self.declare_settings(type(settings), settings.model_dump(mode="json"))

    def run(self, stop: Stop) -> RunResult:
        """Play the episodes, and print their mean return and success rate."""
        settings, policy, client = self._settings, self._policy, EnvClient(self, None, stop)
        player = Player(
            lambda observation: policy.act(observation.values, observation.pixels),
            settings.seed,
            settings.episodes,
        )
        folder = user_path(settings.output) if settings.output else policy.path.parent
        if found := client.find():
            policy.refuse_another_env(found)
            if found.settings["mode"] == "realtime":
                self.ask_for_priority(settings.realtime_priority, found.settings["robot"])
        with client.env.disconnecting_on_error():
            spec = client.connect()
            if isinstance(spec, RunResult):
                return client.env.disconnect(spec)
            if spec.settings.get("teleop_topic"):
                player.person = Person(agents_pad(self, spec, stop), spec)
            self.get_logger().info(f"playing {policy.path}")
            with client.recording(folder) if settings.record else nullcontext():
                if settings.record:
                    client.report_to(lambda report: None)
                self.start_timed_loop(priority.AGENT)
                result = client.disconnect(player.run(client, stop))
        with suppress(OSError):  # a closed terminal
            if returns := player.returns:
                print(f"mean return {fmean(returns):.2f} over {len(returns)} episodes")
            if player.successes is not None:
                print(success_in_words(player.successes, len(returns)))
            if player.discarded:
                print(f"{player.discarded} more ended in a fault or a pause, and are not counted")
            if timing := client.timing():
                print(verdict_in_words(timing.verdict(spec.settings["dt"])))
        if result.outcome is RunStatus.FAILED:
            logger.error(result.reason)
        return result
