"""`dt_rl/Remote-v0`: a Gymnasium env that is the client of a running env node."""

import atexit
from contextlib import ExitStack
from math import inf
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from dt_rl_core.errors import InputError, RunError, require_extra
from dt_rl_core.files import user_path
from dt_rl_core.log import logger
from dt_rl_core.process import Deadline
from dt_rl_core.records import Action, Observation, RunResult, RunStatus, Status
from dt_rl_core.ros.env_client import EnvClient
from dt_rl_core.ros.node import GraphNode
from dt_rl_core.settings.run import in_namespace
from dt_rl_core.settings.validation import validate
from dt_rl_core.timing import verdict_in_words
from dt_rl_env.spaces import gymnasium_observation, gymnasium_space


class RemoteEnv(gymnasium.Env):
    """A Gymnasium env that steps a running env node.

    It installs no signal handlers and has its own ROS context, so any program can use it.
    """

    def __init__(
        self,
        namespace: str = "",
        dt: float | None = None,
        timeout: float | None = 30.0,
        record: str | Path | None = None,
        render_mode: None = None,
    ) -> None:
        if render_mode:
            raise InputError("the client has no render_mode; give the env node gui:=true")
        if record:
            require_extra("record", "record", "rosbags")
        place = in_namespace(validate({"namespace": namespace}).namespace)
        deadline = Deadline(inf if timeout is None else timeout)
        with ExitStack() as stack:
            node = stack.enter_context(GraphNode("client", place))
            self._client = client = EnvClient(node, dt, deadline)
            spec = client.connect()
            if isinstance(spec, RunResult):
                raise RunError(
                    f"no env node answers in namespace {node.get_namespace()}; "
                    "start one with start_agent:=false, and check ROS_DOMAIN_ID"
                )
            if record:
                stack.enter_context(client.recording(user_path(record)))
            self._open: ExitStack | None = stack.pop_all()
        deadline.end = inf  # a robot may wait long for its operator
        atexit.register(self.close)
        self.task, self.dt = spec.settings["task"], spec.settings["dt"]
        self._spec, self.observation_space = spec, gymnasium_space(spec)
        self.action_space = Box(spec.action_low, spec.action_high)
        self._live = spec.settings["mode"] == "realtime"
        self._seen = Observation(-1, 0, spec.observation_low, status=Status.TRUNCATED)

    @property
    def timing(self) -> dict[str, Any] | None:
        """The env node's latest timing verdict, final after `close`. None outside real time."""
        timing = self._client.timing()
        return timing.verdict(self.dt) if timing else None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if options:
            raise InputError("an env node takes no reset options; leave them out")
        super().reset(seed=seed)
        episode, drawn = self._seen.episode + 1, int(self.np_random.integers(2**63))
        self._seen = self._seen._replace(episode=episode, status=Status.TRUNCATED)
        try:
            self._seen = _unless_ended(self._connected().start(episode, drawn, seed_alone=True))
        except KeyboardInterrupt:
            self.close()  # otherwise a robot that is waiting to reset would start to move later
            raise
        return gymnasium_observation(self._spec, self._seen), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Send an action. In real time, wait until a cycle ends with that action in force."""
        client, before = self._connected(), self._seen
        if before.status:
            raise gymnasium.error.ResetNeeded("the episode is over; call reset first")
        values = np.asarray(action, np.float32)
        if values.shape != self.action_space.shape or not np.isfinite(values).all():
            raise InputError(f"action {action} must be finite, of shape {self.action_space.shape}")
        client.send(Action(before.episode, before.step, values))
        reward, env_steps, last = 0.0, 0, before
        while True:
            self._seen = observation = _unless_ended(client.receive())
            if observation.status is not Status.DISCARDED:
                reward, env_steps, last = (
                    reward + observation.reward,
                    env_steps + observation.env_steps,
                    observation,
                )
            if observation.status or observation.action_step == before.step or not self._live:
                break
        info = {
            "env_steps": env_steps,
            "cycles": observation.step - before.step,
            "discarded": observation.status is Status.DISCARDED,
        }
        if observation.succeeded is not None:
            info["is_success"] = observation.succeeded
        terminated = observation.status is Status.TERMINATED
        truncated = bool(observation.status) and not terminated
        return gymnasium_observation(self._spec, last), reward, terminated, truncated, info

    def close(self) -> None:
        """End the run, so that the env node brings its robot to rest and exits."""
        if self._open:
            atexit.unregister(self.close)
            with self._open:
                self._open = None
                self._client.env.disconnect(RunResult(RunStatus.FINISHED))
            if verdict := self.timing:
                logger.info(verdict_in_words(verdict))

    def _connected(self) -> EnvClient:
        if not self._open:
            raise RunError("this env is closed")
        return self._client


def _unless_ended(answer: Observation | RunResult) -> Observation:
    if isinstance(answer, RunResult):
        raise RunError(answer.reason or "the env node was stopped")
    return answer
