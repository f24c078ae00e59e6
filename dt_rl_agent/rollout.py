"""The episode loop, `Rollout`, and its subclasses: `Agent` trains, and `Player` evaluates.

`Agent` implements the agent's half of Algorithm 2.2 (Farrahi 2021), for every learner and mode.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from statistics import fmean
from time import sleep
from typing import Any, Protocol

from dt_rl_agent.experience import ActionSample, Episode, Progress, Transition
from dt_rl_agent.guides import Guide, Person
from dt_rl_agent.policies.actors import Actor
from dt_rl_core.process import Stop
from dt_rl_core.records import (
    NO_ACTION,
    Action,
    Floats,
    Observation,
    RunResult,
    RunStatus,
    Spec,
    Status,
    require_finite,
)
from dt_rl_core.seeding import FRESH_EPISODES, Stream, generator
from dt_rl_core.settings.dt_rules import scale_to_dt
from dt_rl_core.settings.stages import RunConfig
from dt_rl_core.timing import steps_in, to_ns

WAIT = 0.01  # seconds


class Env(Protocol):
    """The env as the episode loop uses it: an `ActionCycle`, or a client of an env node."""

    def start(self, episode: int, seed: int) -> Observation | RunResult: ...
    def send(self, action: Action) -> object: ...
    def receive(self) -> Observation | RunResult: ...


class Learning(Protocol):
    """The trainer as the episode loop uses it: a `Trainer` or a `LearnerProcess`."""

    actor: Actor
    progress: Progress
    unfinished: list[ActionSample]  # on a resume, the actions sent in the interrupted episode

    @property
    def must_wait(self) -> bool:
        """Whether the run must wait, and call `learn`, until a remote learner is reached."""

    def store(self, transition: Transition) -> None: ...
    def log(self, episode: Episode) -> None: ...
    def learn(self) -> object: ...


class Rollout(ABC):
    """A loop that plays episodes on an env, by sending an action for each observation."""

    seed: int

    def run(self, env: Env, stop: Stop) -> RunResult:
        """Play episodes until none are left, the env ends the run, or `stop` is requested."""
        while not (ended := self.before_episode(env, stop)):
            if (episode := self.next_episode()) is None:
                return RunResult(RunStatus.FINISHED)
            observation = env.start(episode, self.seed)
            while True:
                if isinstance(observation, RunResult):
                    return observation
                if action := self.respond(observation):
                    env.send(action)
                self.meanwhile(stop)
                if stop.requested:
                    return RunResult(RunStatus.INTERRUPTED)
                if not action:
                    break
                observation = env.receive()
        return ended

    def before_episode(self, env: Env, stop: Stop) -> RunResult | None:
        """Do any work between episodes. Return a result to end the run."""
        return None

    @abstractmethod
    def next_episode(self) -> int | None:
        """Return the index of the episode to play, or None when there are no more."""

    @abstractmethod
    def respond(self, observation: Observation) -> Action | None:
        """Return the action for an observation, or None at the end of an episode."""

    def meanwhile(self, stop: Stop) -> None:  # noqa: B027
        """Do any work after an action is sent, in parallel with the env node's step."""


class Player(Rollout):
    """A loop that plays a fixed policy on episodes that training never uses.

    Discarded episodes do not count toward the number of episodes or the returns.
    """

    def __init__(
        self,
        act: Callable[[Observation], Floats],
        seed: int,
        episodes: int | None,
        watch: Callable[[Observation], None] = lambda observation: None,
        spec: Spec | None = None,
    ) -> None:
        """Create the player. If `episodes` is None, it plays until it is stopped."""
        self.returns: list[float] = []
        self.discarded = 0
        self._successes: list[bool | None] = []
        self.person: Person | None = None  # a person with a pad, who may override the policy
        self.seed, self._act, self._episodes, self._watch = seed, act, episodes, watch
        self._indices, self._return, self._spec = count(FRESH_EPISODES), 0.0, spec

    @property
    def successes(self) -> int | None:
        """The number of episodes that reached their goal; None in a task that has no goal."""
        return None if set(self._successes) <= {None} else self._successes.count(True)

    def next_episode(self) -> int | None:
        self._return = 0.0
        return None if len(self.returns) == self._episodes else next(self._indices)

    def respond(self, observation: Observation) -> Action | None:
        if observation.status is not Status.DISCARDED:
            require_finite(observation, "observation", observation.values, self._spec)
            require_finite(observation, "reward", observation.reward)
        self._return += observation.reward
        self._watch(observation)
        if observation.status:
            if observation.status is Status.DISCARDED:
                self.discarded += 1
            else:
                self.returns.append(self._return)
                self._successes.append(observation.succeeded)
            return None
        if self.person and (guided := self.person()):
            return Action(observation.episode, observation.step, guided[0], source=guided[1])
        require_finite(observation, "action", action := self._act(observation), self._spec)
        return Action(observation.episode, observation.step, action)


class Agent(Rollout):
    """A loop that explores with the learner's actor, and passes each transition to the learner."""

    def __init__(
        self, settings: RunConfig, spec: Spec, learning: Learning, guides: Sequence[Guide] = ()
    ) -> None:
        """Create the agent. The first of `guides` that returns an action overrides the policy."""
        self._guides = guides
        self.idle: Callable[[], object] = partial(sleep, WAIT)  # called while `must_wait` holds
        self.progress, self.seed = learning.progress, settings.seed
        self.actions = list(learning.unfinished)  # of the current episode, by step
        self._settings, self._learning = scale_to_dt(settings), learning
        self._env_period = to_ns(spec.settings["env_period"])
        self._cycle_steps = round(settings.dt / spec.settings["env_period"])
        self._neutral = learning.actor.as_sample(spec.neutral_action)
        # With `history`, the observation includes the actions that are still pending. A transition
        # then holds the action chosen in its cycle, however late that action takes effect.
        self._spec, self._has_history = spec, bool(spec.settings.get("history"))
        # A robot's fault is detected with a delay, so hold back the latest transitions until they
        # are known to be free of faults.
        self._pending_cycles = steps_in(spec.fault_delay, settings.dt)
        self._pending: deque[Transition] = deque()

    def next_episode(self) -> int | None:
        return (
            self.progress.episodes if self.progress.env_steps < self._settings.env_steps else None
        )

    def before_episode(self, env: Env, stop: Stop) -> RunResult | None:
        """Evaluate the policy if that is due.

        The training env can be reused, because it keeps no state between episodes.
        """
        trainer: Any = self._learning
        if not (self._settings.eval_interval and trainer.evaluation_is_due()):
            return None
        actor = self._learning.actor
        player = Player(
            lambda observation: actor.deterministic(actor.inputs(observation)),
            0,
            self._settings.eval_episodes,
            spec=self._spec,
        )
        if (result := player.run(env, stop)).outcome is not RunStatus.FINISHED:
            return result
        trainer.note_evaluation(fmean(player.returns))
        return None

    def meanwhile(self, stop: Stop) -> None:
        self._store(keep=self._pending_cycles)
        self._learning.learn()
        while self._learning.must_wait and not stop.requested:
            self.idle()
            self._learning.learn()

    def _store(self, keep: int) -> None:
        while len(self._pending) > keep:
            self._learning.store(self._pending.popleft())

    def respond(self, observation: Observation) -> Action | None:
        if observation.status is Status.DISCARDED:
            self._pending.clear()
            self._end_episode(observation)
            return None
        require_finite(observation, "observation", observation.values, self._spec)
        require_finite(observation, "reward", observation.reward)
        # A run that was stopped mid-episode resends the same actions, which restores the
        # simulator's state. The learner already has those transitions.
        replaying = observation.step < len(self.actions)
        if observation.step == 0:
            self._noise = generator(self._settings.seed, Stream.ACTING, observation.episode)
            self._horizon = self._settings.draw_horizon(observation.episode)
            self._return, self._env_steps = 0.0, 0
        elif not replaying:
            self._pending.append(self._transition(observation))
        self._previous = observation
        self._return += observation.reward
        self._env_steps += observation.env_steps
        if observation.status:
            self._store(keep=0)
            self._end_episode(observation)
            return None
        time = (self.progress.env_steps + self._env_steps) * self._env_period
        actor = self._learning.actor
        sample = actor.sample(actor.inputs(observation), self._noise, time)
        for guide in self._guides:
            if guided := guide(observation, self._noise, time):
                sample = actor.as_sample(guided[0])._replace(source=int(guided[1]))
                break
        require_finite(observation, "action", sample.values)
        if not replaying:
            self.actions.append(sample)
        sample = self.actions[observation.step]
        values = actor.to_send(sample.values)
        return Action(
            observation.episode,
            observation.step,
            values,
            observation.step >= self._horizon.last,
            sample.source,
        )

    def _transition(self, observation: Observation) -> Transition:
        final = observation.status is Status.TERMINATED or (
            observation.status is Status.TRUNCATED and self._settings.time_limit == "terminal"
        )
        chosen = observation.step - 1 if self._has_history else observation.action_step
        action = self._neutral if chosen == NO_ACTION else self.actions[chosen]
        before, after = self._previous.frames, observation.frames
        return Transition(
            self._previous.values,
            action,
            observation.reward,
            observation.values,
            0.0
            if final
            else self._settings.cycle_discount ** (observation.env_steps / self._cycle_steps),
            observation.step == 1,
            observation.status is not Status.RUNNING,
            chosen == observation.step - 1 and not action.source,
            observation.episode,
            observation.env_steps,
            (before.pixels, after.pixels) if before and after else None,
        )

    def _end_episode(self, observation: Observation) -> None:
        discarded = observation.status is Status.DISCARDED
        episodes, env_steps, agent_steps = self.progress
        if not discarded:
            env_steps, agent_steps = env_steps + self._env_steps, agent_steps + observation.step
        self.progress = Progress(episodes + 1, env_steps, agent_steps)
        self.actions = []
        episode_return = 0.0 if discarded else self._return
        terminated = observation.status is Status.TERMINATED
        self._learning.log(
            Episode(
                self.progress,
                episode_return,
                observation.step,
                discarded,
                terminated,
                observation.succeeded,
            )
        )
