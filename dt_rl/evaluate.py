"""`dt-rl evaluate`: score a run's policy or an ONNX file in simulation, without changing it."""

import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from functools import lru_cache, partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from dt_rl.gif import GifRecorder, with_images
from dt_rl.policy_settings import settings_for_policy
from dt_rl.robustness import as_table, models_of, read_model, robustness
from dt_rl_agent.fit import require_fit
from dt_rl_agent.policies.actors import PAST_WARMUP, Actor
from dt_rl_agent.policies.onnx import ExportedPolicy
from dt_rl_agent.rollout import Player
from dt_rl_agent.run.policy import load_actor, load_run
from dt_rl_core.errors import InputError
from dt_rl_core.files import user_path
from dt_rl_core.intervals import mean_margin, rate_interval, success_in_words
from dt_rl_core.log import logger
from dt_rl_core.plugins import require_consent
from dt_rl_core.process import Stop
from dt_rl_core.records import Floats, Observation, RunStatus, Spec, require_finite
from dt_rl_core.seeding import Stream, generator
from dt_rl_core.settings.commands import EvaluationSettings
from dt_rl_core.settings.fields import same_value
from dt_rl_core.settings.stages import RunConfig
from dt_rl_env.loading import is_own_env, make_cycle
from dt_rl_env.robot_copy import with_own_robot
from dt_rl_env.robots.model import JointModel
from dt_rl_env.task_settings import for_task, inherit_speed_limit

ONNX_SETTINGS = ("task_args", "env_period", "robot_file", "history")


class _Policy(NamedTuple):
    """A policy to evaluate, with its evaluation settings and its training settings."""

    settings: RunConfig
    trained: dict[str, Any]
    fitted: Callable[[Spec], Callable[[Observation], Floats]]  # raises if the task does not fit


class Smoothness:
    """Sums the absolute change between consecutive actions, averaged over their entries."""

    def __init__(self, spec: Spec) -> None:
        self.change = self.seconds = 0.0
        self._bounds, self._last = (spec.action_low, spec.action_high), spec.neutral_action

    def note(self, observation: Observation, action: Floats) -> Floats:
        """Add this action's change to the sum, and return the action unchanged."""
        before, self._last = self._last, action.clip(*self._bounds)
        self.change += float(np.abs(self._last - before).mean()) if observation.step else 0.0
        return action


def evaluate(folder: Path, options: EvaluationSettings, stop: Stop) -> dict[str, Any] | None:
    """Play the episodes and return their statistics, or None if interrupted.

    The mean return comes with its 95% interval from Student's t.
    """
    if options.gif and options.gui:
        raise InputError("gif and gui cannot go together; choose one")
    policy = _from_file(folder, options) if folder.is_file() else _from_run(folder, options)
    settings, joints = policy.settings, None
    if options.model or options.robustness:
        joints = models_of(settings, read_model(options.model) if options.model else None)
    result = _play(policy, options, stop, joints if options.model else None)
    if not (result and joints and options.robustness):
        return result
    headless = options.model_copy(update={"gif": "", "mode": "direct", "gui": False})
    policy = policy._replace(settings=settings.model_copy(update={"gui": False}))
    untrained = untrained_score(settings, options.episodes, options.seed, stop)
    score = partial(_play, policy, headless, stop)
    rows = untrained and robustness(joints, result, untrained.mean_return, score)
    return result | {"robustness": rows} if rows else None


class Untrained(NamedTuple):
    """The mean return and length of episodes under the neutral action, as before any learning."""

    mean_return: float
    seconds: float


def untrained_score(settings: RunConfig, episodes: int, seed: int, stop: Stop) -> Untrained | None:
    """Play an evaluation's episodes with the neutral action. Return None if interrupted."""
    steps: list[int] = []
    with closing(make_cycle(settings.model_copy(update={"gui": False, "randomize": 0.0}))) as cycle:
        player = Player(
            lambda observation: cycle.spec.neutral_action,
            seed,
            episodes,
            lambda observation: steps.append(observation.env_steps),
        )
        if player.run(cycle, stop).outcome is not RunStatus.FINISHED:
            return None
    return Untrained(
        fmean(player.returns), sum(steps) * cycle.spec.settings["env_period"] / episodes
    )


def _play(
    policy: _Policy, options: EvaluationSettings, stop: Stop, joints: list[JointModel] | None
) -> dict[str, Any] | None:
    """Evaluate the policy. `joints` replaces the simulated arm's models, but not the filter's."""
    settings, period = policy.settings, _step_period(options, policy.trained)
    film = GifRecorder(user_path(options.gif)) if options.gif else None
    with closing(make_cycle(settings, "rgb_array" if film else None)) as cycle:
        if joints and cycle.robot_env and cycle.robot_env.simulated:
            cycle.robot_env.simulated.follow_models(joints)
        if period:
            cycle.keep_pace(cycle.spec.settings["env_period"] * period)
        act = policy.fitted(cycle.spec)
        metrics, smoothness = defaultdict(list), Smoothness(cycle.spec)

        def watch(observation: Observation) -> None:
            seconds = observation.env_steps * cycle.spec.settings["env_period"]
            smoothness.seconds += seconds
            if film and observation.step:
                film.advance(
                    seconds, lambda: with_images(cycle.task.render(), observation, cycle.spec)
                )
            if options.gui and not period:
                time.sleep(seconds)
            if observation.status:
                for name, value in cycle.metrics().items():
                    metrics[name].append(value)

        player = Player(
            lambda observation: smoothness.note(observation, act(observation)),
            options.seed,
            options.episodes,
            watch,
            cycle.spec,
        )
        if player.run(cycle, stop).outcome is not RunStatus.FINISHED:
            return None
    if film:
        film.save()
    returns, successes = player.returns, player.successes
    count, mean = len(returns), fmean(returns)
    margin = mean_margin(returns) if count > 1 else None
    return {
        "mean_return": mean,
        "interval": None if margin is None else [mean - margin, mean + margin],
        "success_rate": None if successes is None else successes / count,
        "success_interval": None if successes is None else rate_interval(successes, count),
        "metrics": {name: fmean(values) for name, values in metrics.items()},
        "action_change": smoothness.change / smoothness.seconds,
        "episodes": count,
        "deterministic": options.deterministic,
        "dt": settings.dt,
        "trained_dt": policy.trained["dt"],
        "returns": returns,
    }


def _from_run(folder: Path, options: EvaluationSettings) -> _Policy:
    trained, checkpoint = load_run(folder)
    for name in ONNX_SETTINGS:
        if getattr(options, name):
            raise InputError(f"{name} is for an ONNX file, and a run has its own; leave it out")
    if options.task and not same_value(options.task, trained.task):
        raise InputError(f"task {options.task} is not the run's {trained.task}; give that one")
    require_consent("task", trained.task, options.task, folder)
    changes = {"dt": options.dt or trained.dt, "gui": options.gui, "duration": None}
    changes["randomize"] = 0.0  # a score is for one model

    def fitted(spec: Spec) -> Callable[[Observation], Floats]:
        require_fit(checkpoint.spec, spec, folder)
        return _policy(load_actor(trained, checkpoint), options)

    limit = options.model_dump(include={"speed_limit"}, exclude_none=True)
    settings = trained.model_copy(update=changes | limit)
    if not limit:
        settings = inherit_speed_limit(settings, trained.speed_limit, folder)
    return _Policy(for_task(with_own_robot(settings, folder)), checkpoint.settings, fitted)


def _from_file(path: Path, options: EvaluationSettings) -> _Policy:
    if not options.deterministic:
        raise InputError("an ONNX file holds no noise to sample; leave deterministic out")
    policy = ExportedPolicy(str(path))
    given = options.model_dump(include={"task", "dt", "gui", "speed_limit", *ONNX_SETTINGS})
    given = {name: value for name, value in given.items() if value}
    settings = settings_for_policy(policy, given | {"mode": "direct"})

    def fitted(spec: Spec) -> Callable[[Observation], Floats]:
        policy.refuse_another_env(spec)

        def act(observation: Observation) -> Floats:
            require_finite(
                observation,
                "action",
                action := policy.act(observation.values, observation.pixels),
                spec,
            )
            return action.clip(spec.action_low, spec.action_high)

        return act

    return _Policy(settings, settings.model_dump(), fitted)


def _step_period(options: EvaluationSettings, trained: dict[str, Any]) -> float:
    """Return the wall-clock seconds per second of task time, or 0 to run at full speed."""
    if options.mode == "auto" and is_own_env(trained["task"]) and trained["mode"] == "realtime":
        logger.info(
            f"note: {trained['task']} was trained in real time and may drive a robot, so it is "
            "played in real time; for a simulator, give mode:=direct"
        )
    elif options.mode != "realtime":
        return 0.0
    return 1 / trained["real_time_factor"]


def _policy(actor: Actor, options: EvaluationSettings) -> Callable[[Observation], Floats]:
    if options.deterministic:
        return lambda observation: actor.deterministic(actor.inputs(observation))
    noise = lru_cache(1)(partial(generator, options.seed, Stream.ACTING))  # one per episode
    return lambda observation: actor.to_send(
        actor.sample(actor.inputs(observation), noise(observation.episode), PAST_WARMUP).values
    )


def in_words(result: dict[str, Any]) -> str:
    """Format the result of `evaluate` as one line, followed by any table of its robustness."""
    interval = result["interval"]
    spread = f" (95% interval {interval[0]:.2f} to {interval[1]:.2f})" if interval else ""
    kind = "deterministic" if result["deterministic"] else "sampled"
    other = (
        "" if result["dt"] == result["trained_dt"] else f", trained at {result['trained_dt']:g} s"
    )
    rate, count = result["success_rate"], result["episodes"]
    goal = "" if rate is None else f"; {success_in_words(round(rate * count), count)}"
    means = "".join(f"; mean {name} {value:.4g}" for name, value in result["metrics"].items())
    return (
        f"mean return {result['mean_return']:.2f}{spread} over {result['episodes']} {kind} "
        f"episodes at δt {result['dt']:g} s{other}{goal}{means}; "
        f"the action changed by {result['action_change']:.3g} a second"
    ) + (f"\n{as_table(result['robustness'])}" if "robustness" in result else "")
