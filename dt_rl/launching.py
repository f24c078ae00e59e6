"""What every launch file calls: an experiment, a policy or a study as a launch description."""

import sys
from collections.abc import Callable
from pathlib import Path

from ament_index_python.packages import PackageNotFoundError, get_package_share_directory
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    OpaqueFunction,
    Shutdown,
)
from launch.events.process import ProcessExited
from launch.launch_description_sources import PythonLaunchDescriptionSource
from pydantic.fields import FieldInfo

from dt_rl.deploy import DEPLOYMENT, plan_deployment
from dt_rl.experiments import load_experiment
from dt_rl.plan import Executable, driver_arguments, plan
from dt_rl.reference import describe
from dt_rl.studies.study_file import NOT_IN_A_STUDY
from dt_rl.supervisor import GRACE, run_status
from dt_rl_core.errors import InputError
from dt_rl_core.process import say
from dt_rl_core.settings.algorithms import FIELDS, Settings
from dt_rl_core.settings.layering import parse_overrides
from dt_rl_core.settings.sweep import SweepSettings

NOT_SETTINGS = {"launch-prefix", "launch-prefix-filter"}


def describe_launch(launch_file: str) -> LaunchDescription:
    """For `launch/NAME.launch.py`, the description that runs the experiment NAME."""
    name = Path(launch_file).name
    arguments = [
        DeclareLaunchArgument(
            "params_file",
            default_value=name.removesuffix(".launch.py"),
            description="The experiment: a ROS parameter file, or the name of a shipped one. "
            "Every other argument overrides it, unless left empty.",
        ),
    ]
    return _description(launch_file, arguments, FIELDS, _start_run)


def describe_policy_launch(launch_file: str) -> LaunchDescription:
    return _description(launch_file, [], DEPLOYMENT, _start_policy)


def describe_study_launch(launch_file: str) -> LaunchDescription:
    arguments = [
        DeclareLaunchArgument("study", description="A study file, or the name of a shipped one."),
        DeclareLaunchArgument(
            "command", default_value="sweep", choices=["sweep", "tune"], description="What to do."
        ),
    ]
    settings = {name: field for name, field in FIELDS.items() if name not in NOT_IN_A_STUDY}
    return _description(launch_file, arguments, SweepSettings.model_fields | settings, _start_study)


def _description(
    launch_file: str,
    own: list[DeclareLaunchArgument],
    fields: dict[str, FieldInfo],
    start: Callable[[dict[str, str], dict[str, str]], list[Action]],
) -> LaunchDescription:
    """`start` gets all launch arguments, and those among them that override a setting."""
    # Inside a user's own launch file, arguments that we do not know are that file's.
    on_top = any(Path(word).name == Path(launch_file).name for word in sys.argv[1:])
    not_settings = NOT_SETTINGS | {argument.name for argument in own}

    def begin(context: LaunchContext) -> list[Action]:
        given = context.launch_configurations
        overrides = {name: given[name] for name in fields if given[name]}
        try:
            if on_top:
                typed = parse_overrides(context.argv)
                overrides |= {name: typed[name] for name in typed if name not in not_settings}
            return start(given, overrides)
        except InputError as error:
            say(f"error: {error}")
            raise SystemExit(2) from None

    settings = [
        DeclareLaunchArgument(name, default_value="", description=describe(field))
        for name, field in fields.items()
    ]
    return LaunchDescription([*own, *settings, OpaqueFunction(function=begin)])


def _start_run(given: dict[str, str], overrides: dict[str, str]) -> list[Action]:
    settings = load_experiment(given["params_file"], overrides)
    return _processes(settings, plan(settings, given.get("ros_namespace", "")))


def _start_policy(given: dict[str, str], overrides: dict[str, str]) -> list[Action]:
    return _processes(*plan_deployment(overrides, given.get("ros_namespace", "")))


def _processes(settings: Settings, executables: list[Executable]) -> list[Action]:
    driver = [_driver(settings)] if settings.robot == "driver" else []
    return [*driver, *map(_Run(executables).process, executables)]


def _start_study(given: dict[str, str], overrides: dict[str, str]) -> list[Action]:
    words = [given["command"], given["study"], *(f"{k}:={v}" for k, v in overrides.items())]
    executable = Executable(given["command"], "dt_rl", words, leads=True)
    return [_Run([executable]).process(executable)]


def _driver(settings: Settings) -> Action:
    arguments = driver_arguments(settings)
    try:
        share = get_package_share_directory("ur_robot_driver")
    except PackageNotFoundError:
        raise InputError("robot driver needs the package ur_robot_driver; install it") from None
    file = PythonLaunchDescriptionSource(str(Path(share, "launch", "ur_control.launch.py")))
    return IncludeLaunchDescription(file, launch_arguments=arguments.items())


class _Run:
    """Ends the launch with the run, and with its exit status: by itself launch always gives 0."""

    def __init__(self, executables: list[Executable]) -> None:
        self._running = len(executables)
        self._leader = self._first_failure = 0

    def process(self, executable: Executable) -> ExecuteProcess:
        return ExecuteProcess(
            cmd=executable.command,
            name=executable.name,
            output="screen",
            # A terminal's Ctrl-C does not reach a process that stands apart, but SIGTERM does.
            sigterm_timeout=str(1 if executable.apart else GRACE / 2),
            sigkill_timeout=str(GRACE / 2),
            on_exit=lambda event, context: self._on_exit(executable, event),
        )

    def _on_exit(self, executable: Executable, event: ProcessExited) -> list[Action]:
        self._running -= 1
        if executable.leads:
            self._leader = event.returncode
        if executable.needed and not self._first_failure:
            self._first_failure = event.returncode
        if not self._running and (status := run_status(self._leader, self._first_failure)):
            raise SystemExit(status)
        return [Shutdown(reason=f"{executable.name} ended")] if executable.needed else []
