"""List the processes of a run or a deployment, for `dt-rl` and the launch files to start."""

import os
import secrets
import shutil
import signal
import sys
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from typing import Any, NamedTuple

from dt_rl.launching.arm import driver_arguments, rviz_arguments, stopping_time
from dt_rl.launching.tied import tied
from dt_rl.policy_settings import settings_for_policy
from dt_rl_agent.policies.onnx import ExportedPolicy
from dt_rl_agent.run.folder import choose_folder
from dt_rl_core.errors import InputError
from dt_rl_core.log import logger
from dt_rl_core.process import require_display, require_usable_ros
from dt_rl_core.settings.commands import PolicySettings
from dt_rl_core.settings.fields import about, as_text
from dt_rl_core.settings.robot_file import require_same_meaning
from dt_rl_core.settings.run import in_namespace
from dt_rl_core.settings.schema import (
    known_fields,
    load_plugins,
    lower_names,
    shipped_fields,
    task_settings,
)
from dt_rl_core.settings.stages import RunConfig
from dt_rl_core.settings.validation import build, known_name
from dt_rl_env.loading import may_have_goal, on_a_driver, uses_robot_file
from dt_rl_env.robot_loading import load_robot, read_robot
from dt_rl_env.robots.kinds import kind_of

PRIVATE = "dt_rl_"  # prefix of a random namespace, which other programs cannot know
LEADERS = {
    "agent": "dt_rl_agent.node",
    "policy": "dt_rl_agent.policy_node",
    "identify": "dt_rl.identify.node",
}
RVIZ = "rviz2"
# The settings of a deployment: the policy node's, and the run settings that need no learner.
DEPLOYMENT = PolicySettings.model_fields | {
    name: field
    for name, field in shipped_fields().items()
    if about(field).readers != ("agent",) and name != "start_agent"
}


class Executable(NamedTuple):
    """One process of a run."""

    name: str
    module: str
    arguments: list[str]
    leads: bool = False  # the run ends when this process does
    needed: bool = True  # the run fails if this process does
    apart: bool = False  # runs in its own session, so Ctrl-C and group signals miss it
    moves: bool = False  # sends commands to a robot
    namespace: str | None = None  # set for a ROS node

    @property
    def command(self) -> list[str]:
        """The command line, wrapped so that the process gets SIGTERM when its launcher dies.

        Python's -P keeps files in the working directory from shadowing our imports.
        """
        program = (
            [self.module] if self.module == RVIZ else [sys.executable, "-P", "-m", self.module]
        )
        return tied([*program, *self.arguments], signal.SIGTERM, self.apart)


def private_namespace() -> str:
    """Return a new random namespace, which no other run uses."""
    return f"{PRIVATE}{secrets.token_hex(4)}"


def plan(settings: RunConfig, default_namespace: str = "") -> list[Executable]:
    """Return the processes of a run. `default_namespace` applies if the settings name none."""
    if settings.start_agent:
        choose_folder(settings)
    if settings.mode == "direct":
        words = _overrides(settings.read_by("env", "agent"))
        return [Executable("train", "dt_rl", ["train", *words], leads=True)]
    if settings.start_agent:
        return with_env(settings, default_namespace, "agent", settings.read_by("agent"))

    if not settings.namespace and default_namespace.startswith(PRIVATE):
        raise InputError(
            "start_agent false needs namespace:=NAME, where your learner finds the env"
        )
    for name in ("output", "resume", "init_from", "record"):
        if getattr(settings, name):
            raise InputError(f"{name} is for dt_rl's agent, and start_agent is false; leave it out")
    logger.info(
        "note: start_agent is false, so the seed, the length and the learning are your learner's"
    )
    return with_env(settings, default_namespace)


def with_env(
    settings: RunConfig, default_namespace: str, leader: str = "", values: dict | None = None
) -> list[Executable]:
    """Return the env node, its helper processes, and the `leader` node with its `values`.

    `leader` is a key of LEADERS. Without one, the run ends when the env node does.
    """
    require_usable_ros()
    place = in_namespace(settings.namespace or default_namespace)
    is_private = not settings.namespace and default_namespace.startswith(PRIVATE)
    if is_private and settings.robot == "external":
        settings = _with_absolute_names(settings)

    def arguments(values: dict) -> list[str]:
        return place + [part for word in _overrides(values) for part in ("-p", word)]

    of_env = arguments(settings.read_by("env"))
    executables = [
        Executable("env", "dt_rl_env.node", of_env, leads=not leader, moves=on_a_driver(settings))
    ]
    if leader:
        executables.append(Executable(leader, LEADERS[leader], arguments(values or {}), leads=True))
    if on_a_driver(settings):
        kind = kind_of(read_robot(settings))
        if settings.robot == "simulated":
            name = kind.simulator
            executables.append(Executable(name, f"dt_rl_env.{name}_node", of_env))
        of_task = task_settings(settings.read_by("env"))  # guard and viewer do not load the task
        plain = {k: v for k, v in settings.read_by("env").items() if k not in of_task}
        if settings.gui:
            require_display()
            if kind.viewer:
                viewer = "viewer", kind.viewer, arguments(plain)
                executables.append(Executable(*viewer, needed=False))
        if settings.start_guard:
            executables.append(
                Executable("guard", "dt_rl_env.guard_node", arguments(plain), apart=True)
            )
        elif is_private:
            raise InputError("start_guard false needs namespace:=NAME, where your guard_node runs")
    if settings.plot and _can_show("plot", "rqt_plot", find_spec("rqt_plot")):
        topics = ["reward", "episode", *["success"] * may_have_goal(settings.task)]
        words = [",".join(topics + ["timing"] * (settings.mode == "realtime")), *place]
        executables.append(Executable("plot", "dt_rl.launching.live_plot", words, needed=False))
    if settings.rviz and _can_show("rviz", RVIZ, shutil.which(RVIZ)):
        executables.append(Executable("rviz", RVIZ, rviz_arguments(settings, place), needed=False))
    return [
        executable._replace(namespace=place[-1].partition(":=")[2]) for executable in executables
    ]


def _with_absolute_names(settings: RunConfig) -> RunConfig:
    """Make the driver's topic names absolute, since no driver runs in a private namespace."""
    robot = load_robot(settings)
    topics = [topic for key, topic in robot if key.endswith("_topic")]
    topics += [sensor.topic for sensor in robot.sensors.values()]
    if all(topic.startswith("/") for topic in topics if topic):
        return settings
    names = {name: getattr(settings, name) for name in ("command_topic", "joint_states_topic")}
    names = {name: topic for name, topic in names.items() if topic}
    names["driver_namespace"] = settings.driver_namespace
    return settings.model_copy(update={k: f"/{name.lstrip('/')}" for k, name in names.items()})


def backstop_for(
    executables: list[Executable], remaps: Iterable[tuple[str, str]] = ()
) -> AbstractContextManager[None]:
    """Return a context that stops the robot if both its env node and its guard are lost."""
    for executable in executables:
        if executable.moves:
            from dt_rl_env.ros.backstop import backstop

            rules = (word for old, new in remaps for word in ("-r", f"{old}:={new}"))
            return backstop([*executable.arguments, *rules])
    return nullcontext()


def refuse_driver(settings: RunConfig) -> None:
    """Reject `robot:=driver`, which only works under `ros2 launch`."""
    if settings.robot == "driver":
        raise InputError(
            "robot driver needs `ros2 launch`, which starts the driver; "
            "or start the driver yourself, and use robot:=external"
        )


def driver_executable(settings: RunConfig, namespace: str, more: dict[str, str]) -> Executable:
    """Return the driver's process in the run's namespace, with `more` as extra launch arguments."""
    from_settings = driver_arguments(settings)
    words = _overrides(
        from_settings | more | {k: v for k, v in from_settings.items() if k != "launch_rviz"}
    )
    arguments = [f"{stopping_time(settings):.2f}", namespace, *words]
    return Executable("driver", "dt_rl.launching.driver", arguments, apart=True)


def _overrides(values: dict) -> list[str]:
    return [
        f"{name}:={as_text(value) if isinstance(value, list) else value}"
        for name, value in values.items()
        if value not in (None, "", [])
    ]


def _can_show(setting: str, program: str, installed: object) -> bool:
    has_display = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")))
    if not (has_display and installed):
        lacking = (
            f"{program}, which is not installed" if has_display else "a display and there is none"
        )
        logger.info(f"note: {setting} needs {lacking}, so training goes on without it")
    return has_display and bool(installed)


def plan_deployment(
    overrides: Mapping[str, Any], default_namespace: str
) -> tuple[RunConfig, list[Executable]]:
    """Return the settings and processes that play an exported policy.

    The policy file supplies the task and δt. The mode is realtime unless `mode` is given.
    """
    given = lower_names(overrides)
    load_plugins(given, ("task",))
    of_task = known_fields({"task": given.get("task")}).keys() - shipped_fields().keys()
    for name in given:
        known_name(name, [*DEPLOYMENT, *of_task])
    own = build(
        PolicySettings, {k: given.pop(k) for k in PolicySettings.model_fields if k in given}
    )
    policy = ExportedPolicy(own.policy_file)
    given["realtime_priority"] = own.realtime_priority
    adaptable = () if "env_period" in given else ["env_period"]
    settings = settings_for_policy(policy, {"mode": "realtime"} | given, adaptable)
    policy.refuse_other_settings(settings.read_by("env"))
    if policy.robot and uses_robot_file(settings):
        require_same_meaning(policy.robot, read_robot(settings).as_values(), policy.path)
    if settings.mode == "direct":
        raise InputError("mode direct has no nodes; score a policy there with `dt-rl evaluate RUN`")
    return settings, with_env(settings, default_namespace, "policy", own.model_dump())
