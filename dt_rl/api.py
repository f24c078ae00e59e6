"""The Python API, `dt_rl.train`. Slow imports are deferred so that `dt-rl` starts quickly."""

import json
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

from dt_rl_core.errors import InputError, RunError
from dt_rl_core.process import Stop

if TYPE_CHECKING:
    import numpy as np


class Result(NamedTuple):
    """The result of a finished run: its folder, its summary and its episodes."""

    folder: Path
    summary: dict[str, Any]  # summary.json
    episodes: dict[str, "np.ndarray"]  # the columns of episodes.csv


def train(experiment: str | os.PathLike | None = None, /, **settings: Any) -> Result:
    """Train an experiment, given by name or path, with `settings` as overrides.

    `task` may be a class or a function. Unless `mode` is given or a setting needs ROS, a lockstep
    experiment runs in direct mode, which gives the same results. Raises `InputError` for bad input
    and `RunError` for a failed run. On Ctrl-C, `KeyboardInterrupt` is raised once the checkpoint is
    written.
    """
    import numpy as np

    from dt_rl.experiments import load_experiment
    from dt_rl.training import run_training
    from dt_rl_agent.run.folder import choose_folder
    from dt_rl_agent.run.logs import COLUMNS, read_rows
    from dt_rl_agent.run.summary import read_summary
    from dt_rl_core.settings.stages import RunConfig
    from dt_rl_core.settings.validation import validate

    run = load_experiment(os.fspath(experiment) if experiment else None, _as_typed(settings))
    if not run.start_agent:
        raise InputError("train needs its agent; leave start_agent out")
    if run.mode == "lockstep" and "mode" not in settings:
        direct = validate(run.in_mode("direct"))
        if direct.in_mode("lockstep") == run.in_mode("lockstep"):  # no setting needs ROS
            run = RunConfig(direct)
    if run.mode != "direct" and run.task.startswith("__main__:"):
        raise InputError("an env node cannot load a task from __main__; move it into a module")
    folder = choose_folder(run)
    with _interruptible() as stop, _own_threads() if run.mode == "direct" else nullcontext():
        status = run_training(run.model_copy(update={"output": str(folder)}), stop)
    summary = read_summary(folder)
    if status == 130:
        raise KeyboardInterrupt
    if status:
        failure = InputError if status == 2 else RunError
        raise failure(summary.get("reason") or "the run failed, for the cause that it printed")
    *plain, successes = zip(*read_rows(folder), strict=True)
    episodes = dict(zip(COLUMNS, map(np.array, plain), strict=False))
    if set(successes) != {None}:
        episodes["success"] = np.array(successes, float)
    return Result(folder, summary, episodes)


def _as_typed(settings: dict[str, Any]) -> dict[str, Any]:
    typed = dict(settings)
    if callable(task := settings.get("task")):
        if "<" in getattr(task, "__qualname__", "<"):
            raise InputError(
                "task must be a module's own class or function; bind it with task_args"
            )
        typed["task"] = f"{task.__module__}:{task.__qualname__}"
    if isinstance(arguments := settings.get("task_args"), dict):
        try:  # pass JSON, so that strings are not parsed as other types
            typed["task_args"] = json.dumps(arguments, allow_nan=False, ensure_ascii=False)
        except (TypeError, ValueError) as error:
            raise InputError(f"task_args must be plain data: {error}") from None
    return typed


@contextmanager
def _own_threads() -> Iterator[None]:
    """Restore the caller's thread limits after the block, since a learner sets them to one."""
    import torch
    from threadpoolctl import threadpool_limits

    threads = torch.get_num_threads()
    try:
        with threadpool_limits():
            yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def _interruptible() -> Iterator[Stop]:
    stop = SimpleNamespace(requested=False)
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return
    previous_handler = signal.signal(signal.SIGINT, lambda *_: setattr(stop, "requested", True))
    try:
        yield stop
    finally:
        signal.signal(signal.SIGINT, previous_handler)
