"""One run of a study: read its status from its folder, and execute it."""

import json
import os
import shutil
import sys
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

from dt_rl.training import run_training
from dt_rl_agent.run.logs import logged_env_steps
from dt_rl_agent.run.summary import SUMMARY_FILE, read_summary
from dt_rl_core.files import replacing
from dt_rl_core.process import Stop
from dt_rl_core.settings.commands import EvaluationSettings
from dt_rl_core.settings.params_file import PARAMS_FILE
from dt_rl_core.settings.stages import RunConfig
from dt_rl_env.loading import is_own_env

FINISHED, FAILED, UNFINISHED, NOT_STARTED = "finished", "failed", "unfinished", "not started"
DAMAGED = "damaged"
MEASURES = ("average_return", "final_return")  # of the exploring policy, during training
DETERMINISTIC = "deterministic_return"  # of the final policy
SCORED_EPISODES, SCORED_WITH_A_GOAL = 20, 100
SCORE_FILE = "evaluation.json"  # in a run folder


class Run(NamedTuple):
    """One run of a study."""

    label: str
    settings: RunConfig
    folder: Path


def log_file(folder: Path) -> Path:
    """Return the path of the file with the run's output since its latest start.

    The file is beside the run folder, because that folder must be empty when the run starts.
    """
    return folder.with_suffix(".log")


def failure_file(folder: Path) -> Path:
    """Return the path of the file in which the sweep records why the run failed.

    A run that is killed, or rejected at its start, cannot record the cause itself.
    """
    return folder.with_suffix(".failed")


def run_status_of(folder: Path) -> tuple[str, str]:
    """Return the run's status, and the cause if it failed."""
    summary = read_summary(folder)
    if summary.get("status") == FINISHED:
        lacking = _lacking(summary)
        return (
            (DAMAGED, f"{folder / SUMMARY_FILE} lacks its {lacking}") if lacking else (FINISHED, "")
        )
    if failure_file(folder).is_file():
        return FAILED, failure_file(folder).read_text(errors="replace")
    if summary.get("status") == FAILED:
        return FAILED, str(summary.get("reason"))
    return UNFINISHED if (folder / PARAMS_FILE).exists() else NOT_STARTED, ""


def _lacking(summary: dict[str, Any]) -> str:
    figures = {name: summary.get(name) for name in MEASURES}
    if "timing" in summary:
        timing = summary["timing"]
        figures["timing"] = timing.get("late_fraction") if isinstance(timing, dict) else None
    whole = [name for name, x in figures.items() if isinstance(x, int | float) and isfinite(x)]
    return " and ".join(name for name in figures if name not in whole)


def carry_out(settings: RunConfig, folder: Path, stop: Stop) -> int:
    """Start or resume the run, evaluate it if it is simulated, and return its exit status."""
    started = (folder / PARAMS_FILE).exists()
    if folder.exists() and not started and not logged_env_steps(folder):
        shutil.rmtree(folder)  # the run was killed while setting up its folder
    place = {"output": str(folder), "resume": str(folder) if started else ""}
    status = run_training(settings.model_copy(update=place), stop)
    if status or may_move_a_robot(settings) or _score(settings, folder, stop):
        return status
    (folder / SUMMARY_FILE).unlink()  # evaluation was interrupted, so the next sweep must retry
    return 130


def may_move_a_robot(settings: RunConfig) -> bool:
    """Return whether a run uses a real robot, or a user's real-time env that may drive one."""
    own_and_live = is_own_env(settings.task) and settings.mode == "realtime"
    return settings.robot != "simulated" or own_and_live


def _score(settings: RunConfig, folder: Path, stop: Stop) -> bool:
    """Evaluate the run's deterministic policy. Return False if that was interrupted."""
    from dt_rl.evaluate import evaluate

    episodes = SCORED_WITH_A_GOAL if "final_success" in read_summary(folder) else SCORED_EPISODES
    if result := evaluate(folder, EvaluationSettings(task=settings.task, episodes=episodes), stop):
        with replacing(folder / SCORE_FILE) as file:
            file.write(json.dumps(result).encode())
    return bool(result)


def scores_of(folder: Path) -> dict[str, float]:
    """Return the deterministic return and success rate from the sweep's evaluation, if any."""
    try:
        result = json.loads((folder / SCORE_FILE).read_bytes())
        scores = {DETERMINISTIC: result["mean_return"], "success_rate": result["success_rate"]}
        return {name: float(score) for name, score in scores.items() if score is not None}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def print_to_log(folder: Path) -> None:
    """Redirect the output of this process and its children to the run's log file."""
    with log_file(folder).open("wb") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__  # undo the progress bar's redirection


def logged_error(folder: Path) -> str:
    """Return the cause of a run's failure, from its log or its summary."""
    log = log_file(folder)
    lines = log.read_text(errors="replace").splitlines()[-20:] if log.exists() else []
    errors = [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]
    return errors[-1] if errors else read_summary(folder).get("reason") or "".join(lines[-1:])
