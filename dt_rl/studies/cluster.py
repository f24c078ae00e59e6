"""Carries runs out on a Ray cluster. Their files travel with them: no disk is shared."""

import logging
import signal
import socket
import tempfile
import traceback
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

import ray

from dt_rl.studies.runs import Run, carry_out, log_file
from dt_rl_agent.run.summary import SUMMARY_FILE
from dt_rl_core import __version__
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.files import replacing
from dt_rl_core.process import STOP_SIGNALS
from dt_rl_core.settings.params_file import as_params_file
from dt_rl_core.settings.stored import PARAMS_FILE
from dt_rl_core.settings.validation import validate

RETRIES = 3  # of a run whose worker is lost
ANSWER_TIME = 5.0

Files = dict[str, bytes]


class ClusterPool:
    """Runs a study's runs on a Ray cluster."""

    def __init__(self, address: str) -> None:
        handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
        try:
            if address != "auto":  # Ray itself would wait for many minutes
                place = urlsplit(f"//{address.removeprefix('ray://')}")
                socket.create_connection((place.hostname, place.port or 0), ANSWER_TIME).close()
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            cause = str(error).strip().rpartition("\n")[2]  # a server sends its whole traceback
            raise InputError(f"cluster {address} cannot be joined: {cause}") from None
        finally:
            for number, handler in handlers.items():  # Ray installs its own
                signal.signal(number, handler)
        self._task = ray.remote(_work)
        self._running: dict[Any, Run] = {}

    def capacity(self) -> int:
        """More than its cores, so that a cluster that scales itself sees the demand."""
        return 2 * int(ray.cluster_resources().get("CPU", 0)) + 1

    def start(self, run: Run) -> None:
        """Submits a run."""
        robot = Path(run.settings.robot_file).read_bytes() if run.settings.robot_file else b""
        values = run.settings.model_dump(mode="json")
        gpus = int(run.settings.device == "cuda")
        task = self._task.options(num_cpus=1, num_gpus=gpus, max_retries=RETRIES)
        self._running[task.remote(__version__, values, robot, _pack(run.folder))] = run

    def ended(self, seconds: float) -> list[tuple[Run, str]]:
        """The runs that have ended since the last call."""
        ready, _ = ray.wait(list(self._running), timeout=seconds)
        return [self._bring_back(result) for result in ready]

    def close(self) -> None:
        """Stops what still runs, and leaves the cluster."""
        ray.shutdown()  # which ends this job's tasks

    def _bring_back(self, result: Any) -> tuple[Run, str]:
        run = self._running.pop(result)
        try:
            files, log, failure = ray.get(result)
        except ray.exceptions.RayError as error:
            return run, f"on the cluster: {str(getattr(error, 'cause', error)).strip()}"
        log_file(run.folder).write_text(log)
        if PARAMS_FILE in files:  # it names the worker's paths
            here = run.settings.model_copy(update={"output": str(run.folder)})
            files[PARAMS_FILE] = as_params_file(here.model_dump(mode="json")).encode()
        _unpack(files, run.folder)
        return run, failure


def _pack(folder: Path) -> Files:
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}


def _unpack(files: Files, folder: Path) -> None:
    """In an order that leaves a folder to resume, or to start again, wherever it is cut short."""
    order = {"episodes.csv": -2, "checkpoint.pt": -1, SUMMARY_FILE: 1}
    target = folder if folder.exists() else folder.with_name(f".{folder.name}.partial")
    target.mkdir(exist_ok=True)
    for name in sorted(files, key=lambda name: order.get(name, 0)):
        with replacing(target / Path(name).name) as file:
            file.write(files[name])
    target.replace(folder)


def _work(
    version: str, values: dict[str, Any], robot: bytes, files: Files
) -> tuple[Files, str, str]:
    """On a worker. Returns the run's files, what it printed, and why it failed if it did."""
    if version != __version__:
        return {}, "", f"the worker has dt_rl {__version__}, not {version}; install the same there"
    with tempfile.TemporaryDirectory() as scratch:
        folder, robot_file = Path(scratch, "run"), Path(scratch, "robot.yaml")
        _unpack(files, folder)
        robot_file.write_bytes(robot)
        settings = validate(values | ({"robot_file": robot_file} if robot else {}))
        failure = ""
        with redirect_stdout(StringIO()) as log, redirect_stderr(log):
            try:
                carry_out(settings, folder, SimpleNamespace(requested=False))
            except Exception as error:
                failure = str(error) or repr(error)
                if not isinstance(error, InputError | RunError):
                    traceback.print_exc()
        return _pack(folder), log.getvalue(), failure
