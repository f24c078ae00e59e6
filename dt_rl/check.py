"""`dt-rl check`: report whether a robot is ready, and which δt this machine can hold.

The check never moves the robot.
"""

import tempfile
import time
from contextlib import closing
from math import ceil
from pathlib import Path
from pkgutil import resolve_name
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from std_srvs.srv import Trigger

from dt_rl.launching.plan import plan, private_namespace
from dt_rl.launching.supervisor import supervise
from dt_rl.preflight import preflight, save_frame
from dt_rl_agent.experience import ActionSample, Episode, Progress, Transition
from dt_rl_agent.learners import make_learner
from dt_rl_agent.policies.actors import PAST_WARMUP
from dt_rl_agent.rollout import Agent
from dt_rl_agent.run.display import title
from dt_rl_agent.run.folder import choose_folder
from dt_rl_agent.run.summary import read_summary
from dt_rl_core import priority
from dt_rl_core.errors import RunError
from dt_rl_core.process import Deadline, Stop, StopRequest
from dt_rl_core.records import Spec, split_frames
from dt_rl_core.ros.node import GraphNode
from dt_rl_core.settings.dt_rules import scale_to_dt
from dt_rl_core.settings.stages import RunConfig
from dt_rl_core.settings.validation import validate
from dt_rl_core.timing import to_ns, to_seconds
from dt_rl_env.loading import is_own_env, make_cycle, uses_robot_file
from dt_rl_env.robot_loading import load_robot
from dt_rl_env.robots.kinds import kind_of

TRIAL_TIME = 6.0  # seconds
TRIAL_LIMIT = 120.0  # seconds
RESUME_EVERY = 1.0  # seconds
TRIAL_DT = 0.004  # seconds, rounded up to whole env steps; short, to get many cycles
MARGIN = 1.5  # factor on the measured delays, since a long run has worse outliers than a trial
PICTURE = "check.png"  # in the working directory


class Costs(NamedTuple):
    """The time that acting and learning take on this machine."""

    inference: float  # seconds
    update: float
    cycles_per_update: float


def check(settings: RunConfig, stop: StopRequest) -> int:
    """Run the checks, print the findings, and return the exit status.

    The status is 1 if the robot is not ready, or if a real-time run would miss its δt.
    """
    choose_folder(settings)
    print(f"{title(settings)}: the settings are valid", flush=True)
    if is_own_env(settings.task):
        print("a task of your own may drive a robot, so it is not stepped, and nothing is measured")
        return 0
    ready, pose = preflight(settings, stop) if settings.robot != "simulated" else (True, None)
    if uses_robot_file(settings) and (picture := kind_of(robot := load_robot(settings)).picture):
        resolve_name(picture)(robot, pose, Path(PICTURE))
    if not ready:
        return 130 if stop.requested else 1
    costs = _measure_costs(settings, stop)
    trial = costs and real_time_trial(settings, stop)
    if not (costs and trial):
        return 130
    timing, costs = trial["timing"], costs._replace(update=trial.get("update_time", costs.update))
    if not priority.is_allowed():
        print(f"warning  real-time priority is not allowed; {priority.HOW_TO_ALLOW}")
    elif priority.would_delay_driver(settings.robot):
        print(f"warning  {priority.LIMIT_TOO_LOW}")
    assert settings.env_period
    smallest = smallest_dt(timing, settings.env_period)
    ratio = min(1.0, costs.cycles_per_update * settings.dt / costs.update)
    holds = smallest <= settings.dt
    print(
        f"inference     {1000 * costs.inference:8.3f} ms\n"
        f"update        {1000 * costs.update:8.3f} ms, "
        f"one in {costs.cycles_per_update:.4g} cycle(s)\n"
        f"round trip    {1000 * timing['latency_p50']:8.3f} ms, "
        f"p99 {1000 * timing['latency_p99']:.3f} ms\n"
        f"period error  {1000 * timing['period_error_p50']:8.3f} ms, "
        f"p99 {1000 * timing['period_error_p99']:.3f} ms\n"
        f"dt {settings.dt:g} s {'should hold' if holds else 'WOULD BE MISSED'} in real time\n"
        f"smallest δt that this machine can hold: {smallest:g} s\n"
        f"update ratio to expect at dt {settings.dt:g} s: {ratio:.2f} of the updates that fall due"
    )
    if "frame_age_p50" in timing:
        ages = (1000 * timing[f"frame_age_{of}"] for of in ("p50", "p99"))
        print("simulated frames are {:.0f} ms old when observed, p99 {:.0f} ms".format(*ages))
    return 0 if holds or settings.mode != "realtime" else 1


def smallest_dt(timing: dict[str, Any], env_period: float) -> float:
    """Return the smallest multiple of the env step that passes `held_dt`, with a margin."""
    needed = MARGIN * max(timing["latency_p99"], 2 * timing["period_error_p99"])
    return to_seconds(max(1, ceil(needed / env_period)) * to_ns(env_period))


def _simulated(settings: RunConfig, **changes: Any) -> RunConfig:
    """Return settings for the same task and learner without a real robot.

    Only the settings that apply in every mode are kept.
    """
    plain = validate(settings.in_mode("direct")).in_mode("realtime") | {"duration": None}
    plain |= {"output": "", "resume": "", "gui": False}
    if changes["mode"] == "realtime":
        wanted = settings.realtime_priority
        goes_without = wanted == "auto" and priority.would_delay_driver(settings.robot)
        changes["realtime_priority"] = "false" if goes_without else wanted
    without = {"teacher": "", "prior_data": (), "prior_share": 0.5}
    return RunConfig(validate(plain | {k: v for k, v in without.items() if k in plain} | changes))


class _Stopwatch:
    """A stand-in for the trainer that times updates, and requests a stop once it has enough."""

    must_wait = False

    def __init__(self, settings: RunConfig, spec: Spec, stop: StopRequest) -> None:
        self._learner, self._stop = make_learner(scale_to_dt(settings), spec), stop
        self.actor, self.progress = self._learner.actor, Progress()
        self.unfinished: list[ActionSample] = []
        self.cycles_per_update = self._learner.cycles_per_update
        self.updates: list[float] = []  # the duration of each update, in seconds

    def store(self, transition: Transition) -> None:
        self._learner.take_in(transition)

    def log(self, episode: Episode) -> None:
        pass

    def learn(self) -> None:
        before, start = self._learner.updates, time.perf_counter()
        if self._learner.update_if_due() is not None:
            self.updates.append((time.perf_counter() - start) / (self._learner.updates - before))

    @property
    def requested(self) -> bool:
        timed = self.updates[1:]  # the first update also loads compiled code
        return self._stop.requested or len(timed) >= 10 or sum(timed) > 1


def _measure_costs(settings: RunConfig, stop: StopRequest) -> Costs | None:
    saves_images = settings.robot == "simulated"  # or else `preflight` has saved real ones
    device = "cpu" if settings.learner_host else settings.device  # the trial times the host
    settings = _simulated(settings, mode="direct", env_steps=1e12, device=device)
    with closing(make_cycle(settings)) as cycle:
        watch = _Stopwatch(settings, cycle.spec, stop)
        Agent(settings, cycle.spec, watch).run(cycle, watch)
        first, noise = cycle.start(0, 0), np.random.default_rng(0)
        if saves_images and first.pixels is not None:
            for name, image in split_frames(first.pixels, cycle.spec.images).items():
                print(f"image {name}: {save_frame(name, image)}")
    if stop.requested:
        return None
    start = time.perf_counter()
    for _ in range(1000):
        watch.actor.sample(watch.actor.inputs(first), noise, PAST_WARMUP)
    inference = (time.perf_counter() - start) / 1000
    return Costs(inference, median(watch.updates[1:]), watch.cycles_per_update)


class _Operator:
    """Resumes the trial's simulated robot after a task's request or a stall, as it is polled."""

    def __init__(self, node: GraphNode, namespace: str, stop: Stop) -> None:
        self._resume = node.create_client(Trigger, f"{namespace}/resume")
        self._rearm = node.create_client(Trigger, f"{namespace}/rearm")
        self._stop, self._next = stop, 0.0

    @property
    def requested(self) -> bool:
        if time.monotonic() > self._next and self._resume.service_is_ready():
            self._next = time.monotonic() + RESUME_EVERY
            for client in self._rearm, self._resume:
                client.call_async(Trigger.Request())
        return self._stop.requested


def real_time_trial(settings: RunConfig, stop: Stop) -> dict[str, Any] | None:
    """Run the real nodes and learner briefly in a private namespace, and return the summary."""
    assert settings.env_period
    dt = to_seconds(ceil(TRIAL_DT / settings.env_period) * to_ns(settings.env_period))
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as log:
        folder = Path(scratch, "trial")
        steps = ceil(TRIAL_TIME / settings.env_period)
        trial = _simulated(
            settings, mode="realtime", dt=dt, base_dt=dt, env_steps=steps, output=folder
        )
        namespace = private_namespace()
        with GraphNode("dt_rl_check", []) as node:
            operator = _Operator(node, namespace, Deadline(TRIAL_LIMIT, stop))
            status = supervise(plan(trial, namespace), operator, output=log)
        if stop.requested:
            return None
        if status:
            log.seek(0)
            raise RunError(f"the real-time trial did not finish:\n{log.read()}")
        return read_summary(folder)
