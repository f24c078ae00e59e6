"""The one episode loop, and the two that act in it: `Agent` to train, and `Player` to score.

With `Agent`, it is the agent's half of Algorithm 2.2 (Farrahi 2021), for every learner and mode.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from itertools import count
from statistics import fmean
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
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.dt_rules import scale_to_dt
from dt_rl_core.timing import steps_in, to_ns


class Env(Protocol):
    """An action cycle, in this process or behind an env node."""

    def start(self, episode: int, seed: int) -> Observation | RunResult: ...
    def send(self, action: Action) -> object: ...
    def receive(self) -> Observation | RunResult: ...


class Learning(Protocol):
    """The learning side."""

    actor: Actor
    progress: Progress
    unfinished: list[ActionSample]  # sent in the episode that a resumed run was stopped in

    def store(self, transition: Transition) -> None: ...
    def log(self, episode: Episode) -> None: ...
    def learn(self) -> object: ...


class Rollout(ABC):
    """Plays episodes on an env, by answering each observation with an action."""

    seed: int

    def run(self, env: Env, stop: Stop) -> RunResult:
        """Until the last episode is over, the env has ended the run, or `stop` is requested."""
        while not (ended := self.before_episode(env, stop)):
            if (episode := self.next_episode()) is None:
                return RunResult(RunStatus.FINISHED)
            seen = env.start(episode, self.seed)
            while True:
                if isinstance(seen, RunResult):
                    return seen
                if action := self.respond(seen):
                    env.send(action)
                self.meanwhile()
                if stop.requested:
                    return RunResult(RunStatus.INTERRUPTED)
                if not action:
                    break
                seen = env.receive()
        return ended

    def before_episode(self, env: Env, stop: Stop) -> RunResult | None:
        """Called while no episode runs. A result ends the run."""
        return None

    @abstractmethod
    def next_episode(self) -> int | None:
        """The index of the episode to play; None when there are no more."""

    @abstractmethod
    def respond(self, seen: Observation) -> Action | None:
        """The answer to an observation; None at an episode's end."""

    def meanwhile(self) -> None:  # noqa: B027
        """Called once the action is sent, so that an env node steps during it."""


class Player(Rollout):
    """Plays a fixed policy on episodes that no training run has. A discarded one does not count."""

    def __init__(
        self,
        act: Callable[[Observation], Floats],
        seed: int,
        episodes: int | None,
        watch: Callable[[Observation], None] = lambda seen: None,
        spec: Spec | None = None,
    ) -> None:
        """With no number of `episodes` it plays until it is stopped."""
        self.returns: list[float] = []
        self.discarded = 0
        self._successes: list[bool | None] = []
        self.person: Person | None = None  # who may take over from the policy
        self.seed, self._act, self._episodes, self._watch = seed, act, episodes, watch
        self._indices, self._return, self._spec = count(FRESH_EPISODES), 0.0, spec

    @property
    def successes(self) -> int | None:
        """The number of episodes that reached their goal; None in a task that has no goal."""
        return None if set(self._successes) <= {None} else self._successes.count(True)

    def next_episode(self) -> int | None:
        self._return = 0.0
        return None if len(self.returns) == self._episodes else next(self._indices)

    def respond(self, seen: Observation) -> Action | None:
        if seen.status is not Status.DISCARDED:
            require_finite(seen, "observation", seen.values, self._spec)
            require_finite(seen, "reward", seen.reward)
        self._return += seen.reward
        self._watch(seen)
        if seen.status:
            if seen.status is Status.DISCARDED:
                self.discarded += 1
            else:
                self.returns.append(self._return)
                self._successes.append(seen.succeeded)
            return None
        if self.person and (guided := self.person()):
            return Action(seen.episode, seen.step, guided[0], source=guided[1])
        require_finite(seen, "action", action := self._act(seen), self._spec)
        return Action(seen.episode, seen.step, action)


class Agent(Rollout):
    """Explores with the learner's actor, and turns each cycle into a transition for it."""

    def __init__(
        self, settings: Settings, spec: Spec, learning: Learning, guides: Sequence[Guide] = ()
    ) -> None:
        """The first of the `guides` that chooses an action goes before the policy."""
        self._guides = guides
        self.progress, self.seed = learning.progress, settings.seed
        self.actions = list(learning.unfinished)  # of the current episode, by step
        self._settings, self._learning = scale_to_dt(settings), learning
        self._env_period = to_ns(spec.settings["env_period"])
        self._cycle_steps = round(settings.dt / spec.settings["env_period"])
        self._neutral = learning.actor.as_sample(spec.neutral_action)
        # With the actions under way in the observation, a cycle is the outcome of the action that
        # was chosen in it, however late that takes effect.
        self._spec, self._has_history = spec, bool(spec.settings.get("history"))
        # A robot notices a fault late, so its latest cycles wait until they are known to be good.
        self._pending_cycles = steps_in(spec.fault_delay, settings.dt)
        self._pending: deque[Transition] = deque()

    def next_episode(self) -> int | None:
        return (
            self.progress.episodes if self.progress.env_steps < self._settings.env_steps else None
        )

    def before_episode(self, env: Env, stop: Stop) -> RunResult | None:
        """Evaluates on the same env, which keeps nothing from one episode to the next."""
        trainer: Any = self._learning
        if not (self._settings.eval_interval and trainer.evaluation_is_due()):
            return None
        act = self._learning.actor.deterministic
        player = Player(
            lambda seen: act(seen.values), 0, self._settings.eval_episodes, spec=self._spec
        )
        if (result := player.run(env, stop)).outcome is not RunStatus.FINISHED:
            return result
        trainer.note_evaluation(fmean(player.returns))
        return None

    def meanwhile(self) -> None:
        self._store(keep=self._pending_cycles)
        self._learning.learn()

    def _store(self, keep: int) -> None:
        while len(self._pending) > keep:
            self._learning.store(self._pending.popleft())

    def respond(self, seen: Observation) -> Action | None:
        if seen.status is Status.DISCARDED:
            self._pending.clear()
            self._end_episode(seen)
            return None
        require_finite(seen, "observation", seen.values, self._spec)
        require_finite(seen, "reward", seen.reward)
        # A run that was stopped mid-episode sends the same actions again, which brings the
        # simulator back to where it was. The learner has those cycles already.
        replaying = seen.step < len(self.actions)
        if seen.step == 0:
            self._noise = generator(self._settings.seed, Stream.ACTING, seen.episode)
            self._horizon = self._settings.draw_horizon(seen.episode)
            self._return, self._env_steps = 0.0, 0
        elif not replaying:
            self._pending.append(self._transition(seen))
        self._previous = seen.values
        self._return += seen.reward
        self._env_steps += seen.env_steps
        if seen.status:
            self._store(keep=0)
            self._end_episode(seen)
            return None
        time = (self.progress.env_steps + self._env_steps) * self._env_period
        sample = self._learning.actor.sample(seen.values, self._noise, time)
        for guide in self._guides:
            if guided := guide(seen.values, self._noise, time):
                sample = self._learning.actor.as_sample(guided[0])._replace(source=int(guided[1]))
                break
        require_finite(seen, "action", sample.values)
        if not replaying:
            self.actions.append(sample)
        sample = self.actions[seen.step]
        values = self._learning.actor.to_send(sample.values)
        return Action(
            seen.episode, seen.step, values, seen.step >= self._horizon.last, sample.source
        )

    def _transition(self, seen: Observation) -> Transition:
        final = seen.status is Status.TERMINATED or (
            seen.status is Status.TRUNCATED and self._settings.time_limit == "terminal"
        )
        chosen = seen.step - 1 if self._has_history else seen.action_step
        action = self._neutral if chosen == NO_ACTION else self.actions[chosen]
        return Transition(
            self._previous,
            action,
            seen.reward,
            seen.values,
            0.0 if final else self._settings.cycle_discount ** (seen.env_steps / self._cycle_steps),
            seen.step == 1,
            seen.status is not Status.RUNNING,
            chosen == seen.step - 1 and not action.source,
            seen.episode,
            seen.env_steps,
        )

    def _end_episode(self, seen: Observation) -> None:
        discarded = seen.status is Status.DISCARDED
        episodes, env_steps, agent_steps = self.progress
        if not discarded:
            env_steps, agent_steps = env_steps + self._env_steps, agent_steps + seen.step
        self.progress = Progress(episodes + 1, env_steps, agent_steps)
        self.actions = []
        episode_return = 0.0 if discarded else self._return
        terminated = seen.status is Status.TERMINATED
        self._learning.log(
            Episode(self.progress, episode_return, seen.step, discarded, terminated, seen.succeeded)
        )
