import gc
import os
import secrets
import shutil
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from dt_rl_core.ros.node import GraphNode
from support import ROOT, Process

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # or its threads spin while each process loads
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["ROS_DOMAIN_ID"] = str(40 + os.getpid() % 30)
for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
    os.environ.pop(name, None)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of hundreds of processes compiles anew
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup the runs would ignore it too
signal.signal(signal.SIGINT, signal.default_int_handler)  # and this, in a background job

gc.set_threshold(100_000)  # as in our executables: scanning torch's objects is slow

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

WITHOUT_A_ROBOT = {
    "test_lockstep",
    "test_policy",
    "test_process_ends",
    "test_realtime",
    "test_recording",
}


def pytest_configure(config):
    config.addinivalue_line("markers", "no_motion: moves no robot in real time")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In `make test`, one robot moves in real time at once, and the studies share one sweep.

    Every other test goes to whichever worker is free first.
    """
    for item in items:
        folder = item.path.parent.name
        is_free = item.path.stem in WITHOUT_A_ROBOT or item.get_closest_marker("no_motion")
        if folder in ("nodes", "studies") and not is_free:
            item.add_marker(pytest.mark.xdist_group(folder))


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def examples(monkeypatch):
    """The examples, in the working directory."""
    for file in ROOT.glob("examples/*.py"):
        shutil.copy(file, ".")
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield
    for file in Path().glob("*.py"):
        sys.modules.pop(file.stem, None)


@pytest.fixture
def reimport(monkeypatch):
    """Edits a module in the working directory, as a user does between two commands."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def edit(module, old, new):
        path = Path(f"{module}.py")
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        shutil.rmtree("__pycache__", ignore_errors=True)
        sys.modules.pop(module, None)

    return edit


@pytest.fixture
def namespace():
    return f"/test_{secrets.token_hex(4)}"


@pytest.fixture
def start():
    """Starts `python -m MODULE ARGUMENTS`, and ends whatever is left of it after the test."""
    with ExitStack() as started:
        yield lambda *words, **options: started.enter_context(Process(*words, **options))


@pytest.fixture
def start_node(start, namespace):
    """Starts the env or the agent by itself, as `ros2 run` would."""

    def start_node(role, *overrides, ros=()):
        parameters = [word for override in overrides for word in ("-p", override)]
        place = ["-r", f"__ns:={namespace}"]
        return start(f"dt_rl_{role}.node", "--ros-args", *place, *ros, *parameters)

    return start_node


@pytest.fixture
def node(namespace):
    """A node of the test's own, in the test's namespace."""
    with GraphNode("probe", ["--ros-args", "-r", f"__ns:={namespace}"]) as node:
        yield node
