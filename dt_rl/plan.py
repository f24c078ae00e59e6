"""The executables of a run. `dt-rl train` and the launch files both start what this lists."""

import os
import secrets
import sys
from importlib.util import find_spec
from typing import NamedTuple

from dt_rl_agent.run.folder import choose_folder
from dt_rl_core.errors import InputError
from dt_rl_core.process import say
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.fields import Reader, as_text
from dt_rl_env.robots.description import load_robot
from dt_rl_env.task_settings import on_a_driver


class Executable(NamedTuple):
    name: str
    module: str
    arguments: list[str]
    leads: bool = False  # its end is the run's end
    needed: bool = True  # its failure is the run's failure
    apart: bool = False  # from the terminal, and from any signal to the run's process group

    @property
    def command(self) -> list[str]:
        """It stops when its launcher dies. -P keeps a user's files from shadowing our imports."""
        tied = ["setpriv", "--pdeathsig", "TERM", *(["setsid"] if self.apart else [])]
        return [*tied, sys.executable, "-P", "-m", self.module, *self.arguments]


def private_namespace() -> str:
    return f"dt_rl_{secrets.token_hex(4)}"


def plan(settings: Settings, default_namespace: str = "") -> list[Executable]:
    """`default_namespace` applies where the settings name none."""
    choose_folder(settings)
    if settings.mode == "direct":
        words = _overrides(settings, "env", "agent")
        return [Executable("train", "dt_rl", ["train", *words], leads=True)]
    namespace = settings.namespace or default_namespace
    place = ["--ros-args", "-r", f"__ns:=/{namespace.lstrip('/')}"]

    def node_arguments(role: Reader) -> list[str]:
        return place + [part for word in _overrides(settings, role) for part in ("-p", word)]

    executables = [
        Executable("env", "dt_rl_env.node", node_arguments("env")),
        Executable("agent", "dt_rl_agent.node", node_arguments("agent"), leads=True),
    ]
    if on_a_driver(settings):
        if settings.robot == "simulated":
            executables.append(
                Executable("ur5_sim", "dt_rl_env.ur5_sim_node", node_arguments("env"))
            )
        if settings.start_guard:
            executables.append(
                Executable("guard", "dt_rl_env.guard_node", node_arguments("env"), apart=True)
            )
        elif not settings.namespace and default_namespace:
            raise InputError("start_guard false needs namespace:=NAME, where your guard_node runs")
    if settings.plot and _can_plot():
        executables.append(Executable("plot", "dt_rl.live_plot", place, needed=False))
    return executables


def driver_arguments(settings: Settings) -> dict[str, str]:
    """For ur_robot_driver's ur_control.launch.py, with robot:=driver."""
    if not settings.robot_ip:
        raise InputError("robot driver needs robot_ip:=ADDRESS, which has no default")
    passed_on = ("robot_ip", "ur_type", "tf_prefix", "use_mock_hardware")
    return {name: as_text(getattr(settings, name)) for name in passed_on} | {
        "initial_joint_controller": load_robot(settings).controller,
        "launch_rviz": "false",
    }


def _overrides(settings: Settings, *readers: Reader) -> list[str]:
    values = settings.read_by(*readers)
    return [f"{name}:={value}" for name, value in values.items() if value not in (None, "")]


def _can_plot() -> bool:
    if not {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"} & {
        k for k, v in os.environ.items() if v
    }:
        say("note: plot needs a display and there is none, so training goes on without it")
    elif not find_spec("rqt_plot"):
        say("note: plot needs rqt_plot, which is not installed, so training goes on without it")
    else:
        return True
    return False
