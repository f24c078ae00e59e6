"""Execute runs on a Ray cluster. Their files are sent both ways, so no shared disk is needed."""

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
from xml.etree import ElementTree

import ray

from dt_rl.studies.runs import Run, carry_out, log_file
from dt_rl_agent.run.summary import SUMMARY_FILE
from dt_rl_core import __version__
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.files import replacing
from dt_rl_core.process import STOP_SIGNALS
from dt_rl_core.settings.params_file import PARAMS_FILE, as_params_file
from dt_rl_core.settings.robot_file import ROBOT_FILE, write_copy
from dt_rl_core.settings.stages import RunConfig
from dt_rl_core.settings.validation import validate
from dt_rl_env.robot_loading import read_robot
from dt_rl_env.robots.urdf import Urdf, find_mesh

RETRIES = 3  # for a run whose worker is lost
ANSWER_TIME = 5.0

Files = dict[str, bytes]


class ClusterPool:
    """Runs a study's runs on a Ray cluster."""

    def __init__(self, address: str) -> None:
        handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
        try:
            if address != "auto":  # fail early: Ray itself would wait for many minutes
                place = urlsplit(f"//{address.removeprefix('ray://')}")
                socket.create_connection((place.hostname, place.port or 0), ANSWER_TIME).close()
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            cause = str(error).strip().rpartition("\n")[2]  # a server sends its whole traceback
            raise InputError(f"cluster {address} cannot be joined: {cause}") from None
        finally:
            for number, handler in handlers.items():  # Ray replaces the signal handlers
                signal.signal(number, handler)
        self._task = ray.remote(_work)
        self._running: dict[Any, Run] = {}

    def capacity(self) -> int:
        """Return how many runs to submit: more than the cores, so an autoscaler sees demand."""
        return 2 * int(ray.cluster_resources().get("CPU", 0)) + 1

    def start(self, run: Run) -> None:
        """Submit a run to the cluster."""
        robot = _pack_robot(run.settings) if run.settings.robot_file else {}
        values = run.settings.model_dump(mode="json")
        gpus = int(run.settings.device == "cuda")
        task = self._task.options(num_cpus=1, num_gpus=gpus, max_retries=RETRIES)
        self._running[task.remote(__version__, values, robot, _pack(run.folder))] = run

    def ended(self, seconds: float) -> list[tuple[Run, str]]:
        """Wait up to `seconds`, and return newly ended runs, each with its error or ""."""
        ready, _ = ray.wait(list(self._running), timeout=seconds)
        return [self._bring_back(result) for result in ready]

    def close(self) -> None:
        """Stop the remaining runs, and disconnect from the cluster."""
        ray.shutdown()  # this also ends our tasks

    def _bring_back(self, result: Any) -> tuple[Run, str]:
        run = self._running.pop(result)
        try:
            files, log, failure = ray.get(result)
        except ray.exceptions.RayError as error:
            return run, f"on the cluster: {str(getattr(error, 'cause', error)).strip()}"
        log_file(run.folder).write_text(log)
        if PARAMS_FILE in files:  # replace the worker's paths with local ones
            here = run.settings.model_copy(update={"output": str(run.folder)})
            files[PARAMS_FILE] = as_params_file(here.model_dump(mode="json")).encode()
        if run.settings.robot_file:  # likewise for the mesh paths in the URDF
            robot = _pack_robot(run.settings, with_meshes=False)
            files |= {name: robot[Path(name).name] for name in files if Path(name).name in robot}
        _unpack(files, run.folder)
        return run, failure


def _pack(folder: Path) -> Files:
    """Return the contents of the files in and below a folder, by relative path."""
    paths = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def _pack_robot(settings: RunConfig, with_meshes: bool = True) -> Files:
    """Return the robot file, its URDF and its meshes as a self-contained set of files."""
    values, meshes = read_robot(settings).as_values(), Files()
    if with_meshes and values.get("urdf_text"):
        tree = Urdf(values["urdf_text"]).tree
        for index, mesh in enumerate(tree.findall("link/collision/geometry/mesh")):
            if path := find_mesh(mesh.get("filename", "")):
                mesh.set("filename", name := f"meshes/{index}{path.suffix}")
                meshes[name] = path.read_bytes()
        values["urdf_text"] = ElementTree.tostring(tree, "unicode")
    with tempfile.TemporaryDirectory() as scratch:
        write_copy(Path(scratch), values)
        return _pack(Path(scratch)) | meshes


def _unpack(files: Files, folder: Path) -> None:
    """Write the files into `folder`.

    The order ensures that the run can be resumed or restarted if the writing is interrupted.
    """
    order = {"episodes.csv": -2, "checkpoint.pt": -1, SUMMARY_FILE: 1}
    target = folder if folder.exists() else folder.with_name(f".{folder.name}.partial")
    target.mkdir(exist_ok=True)
    for name in sorted(files, key=lambda name: order.get(name, 0)):
        if not (path := target / name).resolve().is_relative_to(target.resolve()):
            raise RunError(f"the cluster sent {name}, which is outside its run's folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(files[name])
    target.replace(folder)


def _work(
    version: str, values: dict[str, Any], robot: Files, files: Files
) -> tuple[Files, str, str]:
    """Execute a run on a worker. Return its files, its output, and its error or ""."""
    if version != __version__:
        return {}, "", f"the worker has dt_rl {__version__}, not {version}; install the same there"
    with tempfile.TemporaryDirectory() as scratch:
        folder, robot_file = Path(scratch, "run"), Path(scratch, "robot", ROBOT_FILE)
        _unpack(files, folder)
        _unpack(robot, robot_file.parent)
        settings = RunConfig(validate(values | ({"robot_file": robot_file} if robot else {})))
        failure = ""
        with redirect_stdout(StringIO()) as log, redirect_stderr(log):
            try:
                carry_out(settings, folder, SimpleNamespace(requested=False))
            except Exception as error:
                failure = str(error) or repr(error)
                if not isinstance(error, InputError | RunError):
                    traceback.print_exc()
        return _pack(folder), log.getvalue(), failure
