"""The action cycle (Farrahi 2021, Algorithm 2.2), for every task and every mode.

An action is held over the cycle's env steps, rewards add up undiscounted, and an episode's end
cuts the cycle short.
"""

import time
from collections.abc import Callable
from functools import partial
from math import isfinite

import gymnasium
import numpy as np

from dt_rl_core.records import (
    NO_ACTION,
    Action,
    Floats,
    Frames,
    Held,
    Observation,
    RobotReport,
    Spec,
    Status,
)
from dt_rl_core.seeding import Stream, generator
from dt_rl_core.timing import to_ns
from dt_rl_env.episode_states import rewards_of
from dt_rl_env.history import History
from dt_rl_env.robot_env import RobotEnv
from dt_rl_env.spaces import FlatSpace


def hold(task: gymnasium.Env, action: Floats, steps: int) -> Held:
    """Make up to `steps` env steps with one action. A task may define its own faster `hold`."""
    total, made = 0.0, 0
    while True:
        values, reward, terminated, truncated, _ = task.step(action)
        total, made = total + float(reward), made + 1
        if terminated or truncated or made == steps:
            return values, total, terminated, truncated, made


def reset_seed(episode: int, seed: int, seed_alone: bool) -> int:
    """Derive a reset's seed from the run's seed and, unless `seed_alone`, the episode index."""
    return int(generator(seed, Stream.RESET, 0 if seed_alone else episode).integers(2**63))


class DelayLine:
    """Simulates latency: each action takes effect after a seeded random delay.

    The delay is rounded up to whole env steps. An action is dropped if a newer one is due no later.
    """

    def __init__(self, settings: dict, random: np.random.Generator) -> None:
        self._delay, self._jitter = settings["action_delay"], settings["action_jitter"]
        self._period, self._random = to_ns(settings["env_period"]), random
        self._waiting: list[tuple[int, Action]] = []  # (env step at which it is due, action)

    def put(self, action: Action, now: int) -> None:
        """Queue an action that was sent at env step `now`."""
        delay = to_ns(self._delay + self._random.uniform(0, self._jitter))
        due = now + -(-delay // self._period)
        self._waiting = [entry for entry in self._waiting if entry[0] < due] + [(due, action)]

    def take(self, now: int) -> Action | None:
        """Remove and return the action that is due at env step `now`, if any."""
        return self._waiting.pop(0)[1] if self._waiting and self._waiting[0][0] <= now else None


class ActionCycle:
    """Holds each action for δt, and ends each cycle with an observation.

    Call `start`, then alternate `send` and `receive`. On a timer, call `advance` and `observe`
    instead of `receive`.
    """

    def __init__(
        self,
        task: gymnasium.Env,
        steps: int,
        settings: dict,
        fault_delay: float = 0.0,
        robot: dict | None = None,
        fingerprint: str = "",
    ) -> None:
        self.task, self.steps = task, steps
        self.robot_env = task if isinstance(task, RobotEnv) else None
        self._hold = getattr(task, "hold", partial(hold, task))
        observation_space, action_space = task.observation_space, task.action_space
        assert isinstance(observation_space, gymnasium.spaces.Box) and isinstance(
            action_space, gymnasium.spaces.Box
        )
        flat = {kind: getattr(task, f"{kind}s", None) for kind in ("observation", "action")}
        names = {
            k: space.names
            for k, space in flat.items()
            if isinstance(space, FlatSpace) and not space.is_plain
        }
        bounds = observation_space.low, observation_space.high, action_space.low, action_space.high
        axes = self.robot_env.runner.config.axes if self.robot_env and robot else None
        images = flat["observation"].images if isinstance(flat["observation"], FlatSpace) else {}
        self.spec = Spec(
            *bounds,
            settings,
            fault_delay,
            robot or {},
            names,
            fingerprint,
            axes=axes,
            images=images,
            episode_time=getattr(task, "episode_time", None),
        )
        self._history = History(self.spec, settings["history"]) if settings.get("history") else None
        self.spec, self._closed = self._history.spec if self._history else self.spec, False
        self.episode, self.step = -1, 0
        self.status = Status.TRUNCATED  # no episode is running
        self._delay: DelayLine | None = None
        self._pace = self._due = 0.0

    @property
    def succeeded(self) -> bool | None:
        """Whether the episode has reached its goal; None in a task that has no goal to reach."""
        return getattr(self.task, "succeeded", None)

    def metrics(self) -> dict[str, float]:
        """Return the task's own metrics for the episode."""
        return self.robot_env.metrics() if self.robot_env else {}

    def report_to(self, deliver: Callable[[RobotReport], None], states: bool = True) -> None:
        """Send the robot's reports to `deliver` from now on, if the run uses a robot file.

        With `states`, they include each episode's states, which slows the task.
        """
        if self.robot_env and self.spec.robot:
            self.robot_env.loop.log.deliver, self.robot_env.keeps_states = deliver, states

    def rescore(self, states: bytes) -> list[float]:
        """Recompute a recorded episode's rewards with the current task; see `rewards_of`."""
        assert self.robot_env
        return rewards_of(self.robot_env.runner, states)

    def keep_pace(self, period: float) -> None:
        """Make each later env step start at least `period` seconds after the previous one."""
        self._pace, self._due = period, 0.0

    def start(self, episode: int, seed: int, seed_alone: bool = False) -> Observation:
        """Reset the task, start an episode, and return its first observation."""
        if self.spec.settings.get("action_delay") or self.spec.settings.get("action_jitter"):
            jitter = generator(seed, Stream.JITTER, 0 if seed_alone else episode)
            self._delay = DelayLine(self.spec.settings, jitter)
        if self.robot_env:
            self.robot_env.choose_series(episode)
        return self.begin(episode, self.task.reset(seed=reset_seed(episode, seed, seed_alone))[0])

    def begin(self, episode: int, values: Floats) -> Observation:
        """Start an episode on a task whose reset has just returned the observation `values`."""
        self.episode, self.step, self.status = episode, 0, Status.RUNNING
        self._active = Action(episode, NO_ACTION, self.spec.neutral_action)
        self._values, self._reward, self._env_steps = values, 0.0, 0
        self._newest, self._earlier_steps = NO_ACTION, 0
        observation = (
            self._history.start(values) if self._history else np.asarray(values, np.float32)
        )
        return Observation(
            episode, 0, observation, frames=self._frames() if self.spec.images else None
        )

    def _frames(self) -> Frames | None:
        """Return the images of the task's last observation. A task with images keeps them."""
        return getattr(self.task, "frames", None) if self.status is not Status.DISCARDED else None

    def send(self, action: Action) -> str | None:
        """Accept an action for the following env steps, or return the reason for dropping it."""
        if action.episode != self.episode or self.status:
            return "stale"
        if not self._newest < action.step <= self.step:
            return "stale"
        values = action.values
        if self.robot_env and not values.size:  # an empty action means "hold still"
            values = self.spec.neutral_action
        if values.shape != self.spec.action_low.shape or not isfinite(sum(values.tolist())):
            return "malformed"
        self._newest = action.step
        if self._history:
            self._history.sent = values
        if self._delay:
            self._delay.put(action, self._earlier_steps + self._env_steps)
        else:
            self._activate(action)
        return None

    def _activate(self, action: Action) -> None:
        self._active = action
        if self.robot_env and action.values.size:  # applies from the next control tick
            self.robot_env.follow(action.values)
        elif self.robot_env:
            self.robot_env.hold_still()

    def advance(self, env_steps: int) -> None:
        """Make `env_steps` steps with the active action, or fewer if the episode ends."""
        if self.robot_env:
            reward, terminated, truncated, made = self.robot_env.advance(env_steps)
        else:
            self._values, reward, terminated, truncated, made = self._hold(
                self._active.values, env_steps
            )
        self._reward += reward
        self._env_steps += made
        if terminated or truncated:
            self.status = Status.TERMINATED if terminated else Status.TRUNCATED

    def truncate_if_asked(self) -> None:
        """Truncate the episode if the active action requests it. Call this at a cycle's end."""
        if self._active.end_episode and not self.status:
            self.status = Status.TRUNCATED

    def observe(self) -> Observation:
        """End the cycle, and return its observation."""
        self.truncate_if_asked()
        ended = self.status in (Status.TERMINATED, Status.TRUNCATED)
        if self.robot_env and self.status is not Status.DISCARDED:
            self._values = self.robot_env.observe()
        if self.robot_env and ended:
            self.robot_env.report(self.episode)
        self.step += 1
        observation = Observation(
            self.episode,
            self.step,
            self._history.add(self._values)
            if self._history
            else np.asarray(self._values, np.float32),
            self._reward,
            self._env_steps,
            self._active.step,
            self.status,
            self.succeeded if ended else None,
            self._frames() if self.spec.images else None,
        )
        self._earlier_steps += self._env_steps
        self._reward, self._env_steps = 0.0, 0
        return observation

    def receive(self) -> Observation:
        """Run one whole cycle, and return its observation."""
        if not (self._delay or self._pace):
            self.advance(self.steps)
        while self._env_steps < self.steps and not self.status:
            if self._delay and (arrived := self._delay.take(self._earlier_steps + self._env_steps)):
                self._activate(arrived)
            if self._pace:
                time.sleep(max(0, self._due - (now := time.monotonic())))
                self._due = max(self._due, now) + self._pace  # do not catch up after a delay
            self.advance(1)
        return self.observe()

    def close(self) -> None:
        """Close the task, unless it is already closed."""
        if not self._closed:
            self._closed = True
            self.task.close()
