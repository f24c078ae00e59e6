"""`dt-rl evaluate`: scores a run's policy in simulation, and changes nothing in the run."""

import time
from collections.abc import Callable
from contextlib import closing
from math import sqrt
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from PIL import Image
from scipy.special import stdtrit

from dt_rl_agent.policies.actors import PAST_WARMUP, Actor
from dt_rl_agent.run.policy import load_actor, load_run
from dt_rl_core.errors import InputError
from dt_rl_core.files import user_path
from dt_rl_core.plugins import names_code, require_consent
from dt_rl_core.process import StopRequest, say
from dt_rl_core.records import Action, Observation, require_finite
from dt_rl_core.seeding import FRESH_EPISODES, Stream, generator
from dt_rl_core.settings.commands import EvaluationSettings
from dt_rl_core.settings.fields import same_value
from dt_rl_core.settings.robot_file import require_same_meaning
from dt_rl_core.settings.stored import with_own_robot
from dt_rl_env.cycle import ActionCycle


def evaluate(folder: Path, options: EvaluationSettings, stop: StopRequest) -> dict[str, Any] | None:
    """The mean return with its 95% interval (Student's t); None if interrupted."""
    if options.gif and options.gui:
        raise InputError("gif and gui cannot go together; choose one")
    trained, checkpoint = load_run(folder)
    if options.task and not same_value(options.task, trained.task):
        raise InputError(f"task {options.task} is not the run's {trained.task}; give that one")
    require_consent(trained.task, options.task, folder)
    settings = trained.model_copy(update={"dt": options.dt or trained.dt, "gui": options.gui})
    settings = with_own_robot(settings, folder)
    period = _step_period(options, checkpoint.settings)
    film = GifRecorder(user_path(options.gif)) if options.gif else None
    with closing(ActionCycle.of(settings, "rgb_array" if film else None)) as cycle:
        if period:
            cycle.keep_pace(period)
        if mismatch := cycle.spec.mismatch(checkpoint.spec):
            raise InputError(f"the task has changed since {folder} was trained: {mismatch}")
        require_same_meaning(checkpoint.spec.robot, cycle.spec.robot, folder)
        actor = load_actor(trained, checkpoint)

        def watch(seen: Observation) -> None:
            seconds = seen.env_steps * cycle.spec.settings["env_period"]
            if film:
                film.advance(seconds, cycle.task.render)
            if options.gui and not period:
                time.sleep(seconds)

        returns, successes = [], []
        for episode in range(FRESH_EPISODES, FRESH_EPISODES + options.episodes):
            returns.append(_play(cycle, actor, episode, options, watch, stop))
            successes.append(cycle.succeeded)
            if stop.requested:
                return None
    if film:
        film.save()
    count, mean = len(returns), fmean(returns)
    margin = float(stdtrit(count - 1, 0.975)) * stdev(returns) / sqrt(count) if count > 1 else None
    return {
        "mean_return": mean,
        "interval": None if margin is None else [mean - margin, mean + margin],
        "success_rate": None if set(successes) == {None} else successes.count(True) / count,
        "episodes": count,
        "deterministic": options.deterministic,
        "dt": settings.dt,
        "trained_dt": trained.dt,
        "returns": returns,
    }


def _step_period(options: EvaluationSettings, trained: dict[str, Any]) -> float:
    """The wall time of an env step; 0 for as fast as it can go."""
    if options.mode == "auto" and names_code(trained["task"]) and trained["mode"] == "realtime":
        say(
            f"note: {trained['task']} was trained in real time and may drive a robot, so it is "
            "played in real time; for a simulator, give mode:=direct"
        )
    elif options.mode != "realtime":
        return 0.0
    return trained["env_period"] / trained["real_time_factor"]


def _play(
    cycle: ActionCycle,
    actor: Actor,
    episode: int,
    options: EvaluationSettings,
    watch: Callable[[Observation], None],
    stop: StopRequest,
) -> float:
    noise = generator(options.seed, Stream.ACTING, episode)
    seen, total = cycle.start(episode, options.seed), 0.0
    while not (seen.status or stop.requested):
        if options.deterministic:
            values = actor.deterministic(seen.values)
        else:
            values = actor.sample(seen.values, noise, PAST_WARMUP).values
        require_finite(seen, "action", values)
        cycle.send(Action(episode, seen.step, actor.to_send(values)))
        seen = cycle.receive()
        total += seen.reward
        watch(seen)
    return total


def in_words(result: dict[str, Any]) -> str:
    interval = result["interval"]
    spread = f" (95% interval {interval[0]:.2f} to {interval[1]:.2f})" if interval else ""
    kind = "deterministic" if result["deterministic"] else "sampled"
    other = (
        "" if result["dt"] == result["trained_dt"] else f", trained at {result['trained_dt']:g} s"
    )
    rate = result["success_rate"]
    goal = "" if rate is None else f"; {rate:.0%} reached the goal"
    return (
        f"mean return {result['mean_return']:.2f}{spread} over {result['episodes']} {kind} "
        f"episodes at δt {result['dt']:g} s{other}{goal}"
    )


LENGTH, FRAME = 10.0, 0.04  # seconds


class GifRecorder:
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
        first, *rest = self._frames
        first.save(self._path, save_all=True, append_images=rest, duration=1000 * FRAME, loop=0)
