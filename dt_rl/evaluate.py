"""`dt-rl evaluate`: scores a run's policy in simulation, and changes nothing in the run."""

import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from functools import lru_cache, partial
from math import sqrt
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from PIL import Image
from scipy.special import stdtrit

from dt_rl_agent.policies.actors import PAST_WARMUP, Actor
from dt_rl_agent.rollout import Player
from dt_rl_agent.run.policy import load_actor, load_run
from dt_rl_core.errors import InputError
from dt_rl_core.files import user_path
from dt_rl_core.log import logger
from dt_rl_core.plugins import require_consent
from dt_rl_core.process import StopRequest
from dt_rl_core.records import Floats, Observation, RunStatus
from dt_rl_core.seeding import Stream, generator
from dt_rl_core.settings.commands import EvaluationSettings
from dt_rl_core.settings.fields import same_value
from dt_rl_core.settings.robot_file import require_same_meaning
from dt_rl_core.settings.stored import with_own_robot
from dt_rl_env.loading import is_own_env, make_cycle
from dt_rl_env.task_settings import for_task

LENGTH, FRAME = 10.0, 0.04  # seconds of a GIF, and of one of its frames


def evaluate(folder: Path, options: EvaluationSettings, stop: StopRequest) -> dict[str, Any] | None:
    """The mean return with its 95% interval (Student's t); None if interrupted."""
    if options.gif and options.gui:
        raise InputError("gif and gui cannot go together; choose one")
    trained, checkpoint = load_run(folder)
    if options.task and not same_value(options.task, trained.task):
        raise InputError(f"task {options.task} is not the run's {trained.task}; give that one")
    require_consent("task", trained.task, options.task, folder)
    settings = trained.model_copy(
        update={"dt": options.dt or trained.dt, "gui": options.gui, "duration": None}
    )
    settings = for_task(with_own_robot(settings, folder))
    period = _step_period(options, checkpoint.settings)
    film = GifRecorder(user_path(options.gif)) if options.gif else None
    with closing(make_cycle(settings, "rgb_array" if film else None)) as cycle:
        if period:
            cycle.keep_pace(period)
        if mismatch := cycle.spec.mismatch(checkpoint.spec):
            raise InputError(f"the task has changed since {folder} was trained: {mismatch}")
        require_same_meaning(checkpoint.spec.robot, cycle.spec.robot, folder)
        actor = load_actor(trained, checkpoint)

        successes, metrics = [], defaultdict(list)

        def watch(seen: Observation) -> None:
            seconds = seen.env_steps * cycle.spec.settings["env_period"]
            if film and seen.step:
                film.advance(seconds, cycle.task.render)
            if options.gui and not period:
                time.sleep(seconds)
            if seen.status:
                successes.append(cycle.succeeded)
                for name, value in cycle.metrics().items():
                    metrics[name].append(value)

        player = Player(_policy(actor, options), options.seed, options.episodes, watch, cycle.spec)
        if player.run(cycle, stop).outcome is not RunStatus.FINISHED:
            return None
    if film:
        film.save()
    returns = player.returns
    count, mean = len(returns), fmean(returns)
    margin = float(stdtrit(count - 1, 0.975)) * stdev(returns) / sqrt(count) if count > 1 else None
    return {
        "mean_return": mean,
        "interval": None if margin is None else [mean - margin, mean + margin],
        "success_rate": None if set(successes) == {None} else successes.count(True) / count,
        "metrics": {name: fmean(values) for name, values in metrics.items()},
        "episodes": count,
        "deterministic": options.deterministic,
        "dt": settings.dt,
        "trained_dt": trained.dt,
        "returns": returns,
    }


def _step_period(options: EvaluationSettings, trained: dict[str, Any]) -> float:
    """The wall time of an env step; 0 for as fast as it can go."""
    if options.mode == "auto" and is_own_env(trained["task"]) and trained["mode"] == "realtime":
        logger.info(
            f"note: {trained['task']} was trained in real time and may drive a robot, so it is "
            "played in real time; for a simulator, give mode:=direct"
        )
    elif options.mode != "realtime":
        return 0.0
    return trained["env_period"] / trained["real_time_factor"]


def _policy(actor: Actor, options: EvaluationSettings) -> Callable[[Observation], Floats]:
    if options.deterministic:
        return lambda seen: actor.deterministic(seen.values)
    noise = lru_cache(1)(partial(generator, options.seed, Stream.ACTING))  # one for each episode
    return lambda seen: actor.to_send(
        actor.sample(seen.values, noise(seen.episode), PAST_WARMUP).values
    )


def in_words(result: dict[str, Any]) -> str:
    """The result of `evaluate` as one line."""
    interval = result["interval"]
    spread = f" (95% interval {interval[0]:.2f} to {interval[1]:.2f})" if interval else ""
    kind = "deterministic" if result["deterministic"] else "sampled"
    other = (
        "" if result["dt"] == result["trained_dt"] else f", trained at {result['trained_dt']:g} s"
    )
    rate = result["success_rate"]
    goal = "" if rate is None else f"; {rate:.0%} reached the goal, as of their last step"
    means = "".join(f"; mean {name} {value:.4g}" for name, value in result["metrics"].items())
    return (
        f"mean return {result['mean_return']:.2f}{spread} over {result['episodes']} {kind} "
        f"episodes at δt {result['dt']:g} s{other}{goal}{means}"
    )


class GifRecorder:
    """Collects pictures of the first seconds of play."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != ".gif" or not path.parent.is_dir():
            raise InputError(
                f"gif {path} must be a name that ends in .gif, in a folder that exists"
            )
        self._path, self._time = path, 0.0
        self._frames: list[Image.Image] = []

    def advance(self, seconds: float, render: Callable[[], Any]) -> None:
        """A cycle longer than a frame shows its picture in several."""
        self._time += seconds
        missing = int(min(self._time, LENGTH) / FRAME) + 1 - len(self._frames)
        if missing:
            self._frames += [Image.fromarray(render()).quantize(64)] * missing

    def save(self) -> None:
        """Writes the file."""
        first, *rest = self._frames
        first.save(self._path, save_all=True, append_images=rest, duration=1000 * FRAME, loop=0)
