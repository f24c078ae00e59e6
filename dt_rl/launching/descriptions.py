"""What every launch file calls: an experiment, a policy or a study as a launch description."""

import asyncio
import atexit
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from ament_index_python.packages import PackageNotFoundError, get_package_share_directory
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    EmitEvent,
    ExecuteProcess,
    OpaqueFunction,
    Shutdown,
)
from launch.events import matches_action
from launch.events.process import ProcessExited, SignalProcess
from pydantic.fields import FieldInfo

from dt_rl.experiments import read_experiment, settings_from
from dt_rl.launching.plan import (
    DEPLOYMENT,
    Executable,
    backstop_for,
    driver_executable,
    plan,
    plan_deployment,
)
from dt_rl.launching.supervisor import GRACE, run_status
from dt_rl.reference import describe
from dt_rl.studies.study_file import NOT_IN_A_STUDY
from dt_rl_core.errors import InputError
from dt_rl_core.log import logger
from dt_rl_core.settings.algorithms import Settings
from dt_rl_core.settings.commands import SweepSettings
from dt_rl_core.settings.load import parse_overrides
from dt_rl_core.settings.params_file import Section
from dt_rl_core.settings.schema import known_fields, load_plugins, shipped_fields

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
    return _description(launch_file, arguments, shipped_fields(), _start_run)


def describe_policy_launch(launch_file: str) -> LaunchDescription:
    """The description that plays an exported policy."""
    return _description(launch_file, [], DEPLOYMENT, _start_policy)


def describe_study_launch(launch_file: str) -> LaunchDescription:
    """The description that runs a study."""
    arguments = [
        DeclareLaunchArgument("study", description="A study file, or the name of a shipped one."),
        DeclareLaunchArgument(
            "command", default_value="sweep", choices=["sweep", "tune"], description="What to do."
        ),
    ]
    settings = {
        name: field for name, field in shipped_fields().items() if name not in NOT_IN_A_STUDY
    }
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
            logger.error(str(error))
            _exit_with(2)
            return [Shutdown(reason="bad input")]

    settings = [
        DeclareLaunchArgument(name, default_value="", description=describe(field))
        for name, field in fields.items()
    ]
    return LaunchDescription([*own, *settings, OpaqueFunction(function=begin)])


def _start_run(given: dict[str, str], overrides: dict[str, str]) -> list[Action]:
    sections = read_experiment(given["params_file"])
    settings = settings_from(sections, _of_plugins(given, sections, overrides) | overrides)
    return _processes(settings, plan(settings, given.get("ros_namespace", "")), given)


def _of_plugins(
    given: dict[str, str], sections: list[Section], overrides: dict[str, str]
) -> dict[str, str]:
    """A plug-in's settings are no declared arguments, but an including file may set them."""
    values = {k: v for section in sections for k, v in section.values.items()} | overrides
    load_plugins(values)
    names = known_fields(values).keys() - shipped_fields().keys()
    return {name: given[name] for name in names if given.get(name)}


def _start_policy(given: dict[str, str], overrides: dict[str, str]) -> list[Action]:
    return _processes(*plan_deployment(overrides, given.get("ros_namespace", "")), given)


def _processes(
    settings: Settings, executables: list[Executable], given: dict[str, str]
) -> list[Action]:
    driver = _driver(settings, given) if settings.robot == "driver" else None
    return _Run(executables, driver).actions


def _start_study(given: dict[str, str], overrides: dict[str, str]) -> list[Action]:
    words = [given["command"], given["study"], *(f"{k}:={v}" for k, v in overrides.items())]
    executable = Executable(given["command"], "dt_rl", words, leads=True)
    return _Run([executable]).actions


def _driver(settings: Settings, given: dict[str, str]) -> Executable:
    """As an included launch file would, it gets the arguments of the file that includes ours."""
    ours = {
        *shipped_fields(),
        *settings.model_dump(),
        *DEPLOYMENT,
        *NOT_SETTINGS,
        "params_file",
        "ros_namespace",
    }
    more = {name: v for name, v in given.items() if isinstance(v, str) and name not in ours}
    executable = driver_executable(settings, more)
    try:
        get_package_share_directory("ur_robot_driver")
    except PackageNotFoundError:
        raise InputError("robot driver needs the package ur_robot_driver; install it") from None
    return executable


def _exit_with(status: int) -> None:
    """Once launch has ended. Any sooner, it would leave other processes running."""
    for task in asyncio.all_tasks():
        if getattr(task.get_coro(), "__qualname__", "") == "LaunchService.run_async":
            task.add_done_callback(lambda _: sys.exit(status))


class _Run:
    """Ends the launch with the run, and with its exit status: by itself launch always gives 0."""

    def __init__(self, executables: list[Executable], driver: Executable | None = None) -> None:
        self._running = len(executables)
        self._leader = self._first_failure = 0
        self._statuses: list[int] = []
        self._watching = ExitStack()
        self._watching.enter_context(backstop_for(executables))
        atexit.register(self._watching.close)  # a launch that is terminated waits for no process
        self._driver = [self._process(driver, GRACE / 2, self._on_driver_exit)] if driver else []
        # A terminal's Ctrl-C does not reach a process that stands apart, but SIGTERM does.
        self.actions = self._driver + [
            self._process(each, 1 if each.apart else GRACE / 2, self._on_exit)
            for each in executables
        ]

    def _process(
        self,
        executable: Executable,
        until_sigterm: float,
        on_exit: Callable[[Executable, ProcessExited], list[Action]],
    ) -> ExecuteProcess:
        return ExecuteProcess(
            cmd=executable.command,
            name=executable.name,
            output="screen",
            sigterm_timeout=str(until_sigterm),
            sigkill_timeout=str(GRACE / 2),
            on_exit=lambda event, context: on_exit(executable, event),
        )

    def _on_exit(self, executable: Executable, event: ProcessExited) -> list[Action]:
        self._running -= 1
        if executable.leads:
            self._leader = event.returncode
        if executable.needed:
            self._first_failure = self._first_failure or event.returncode
            self._statuses.append(event.returncode)
        actions = [Shutdown(reason=f"{executable.name} ended")] if executable.needed else []
        if not self._running:
            self._watching.close()
            if status := run_status(self._leader, self._first_failure, self._statuses):
                _exit_with(status)
            for driver in self._driver:
                stop = SignalProcess(
                    signal_number=signal.SIGTERM, process_matcher=matches_action(driver)
                )
                actions.append(EmitEvent(event=stop))
        return actions

    def _on_driver_exit(self, executable: Executable, event: ProcessExited) -> list[Action]:
        self._driver, self._first_failure = [], self._first_failure or event.returncode
        return [Shutdown(reason="the driver ended")]
