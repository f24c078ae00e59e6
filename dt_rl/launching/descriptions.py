"""Build the launch description of an experiment, a policy or a study, for the launch files."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ament_index_python.packages import PackageNotFoundError, get_package_share_directory
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    OpaqueFunction,
    Shutdown,
)
from launch.launch_description_sources import get_launch_description_from_python_launch_file
from pydantic.fields import FieldInfo

from dt_rl.experiments import read_experiment, settings_from
from dt_rl.launching.actions import Run, exit_with
from dt_rl.launching.arguments import LAUNCHS_OWN, Arguments
from dt_rl.launching.plan import (
    DEPLOYMENT,
    Executable,
    driver_executable,
    plan,
    plan_deployment,
)
from dt_rl.reference import default_as_text, describe
from dt_rl_core.errors import InputError
from dt_rl_core.log import logger
from dt_rl_core.settings.algorithms import ALGORITHMS
from dt_rl_core.settings.commands import NOT_IN_A_STUDY, LaunchSettings, SweepSettings
from dt_rl_core.settings.fields import as_text, same_value
from dt_rl_core.settings.load import load_named_plugins
from dt_rl_core.settings.params_file import merge
from dt_rl_core.settings.schema import OWNERS, known_fields, shipped_fields
from dt_rl_core.settings.stages import RunConfig
from dt_rl_core.settings.validation import build, known_name

DRIVER, DRIVER_FILES = "ur_robot_driver", ("ur_control.launch.py", "ur_rsp.launch.py")


def describe_launch(launch_file: str) -> LaunchDescription:
    """Return the description that runs the experiment NAME, for `launch/NAME.launch.py`."""
    name = Path(launch_file).name.removesuffix(".launch.py")
    arguments = [
        DeclareLaunchArgument(
            "params_file",
            default_value=name,
            description="The experiment: a ROS parameter file, or the name of a shipped one. "
            "Every other argument overrides it, unless left empty.",
        ),
    ]
    values = merge(read_experiment(name))
    fields = shipped_fields() | ALGORITHMS[values["algorithm"]].model_fields
    return _description(launch_file, arguments, fields, partial(_start_run, name), values)


def describe_policy_launch(launch_file: str) -> LaunchDescription:
    """Return the launch description that plays an exported policy."""
    return _description(launch_file, [], DEPLOYMENT, _start_policy)


def describe_study_launch(launch_file: str) -> LaunchDescription:
    """Return the launch description that runs a study."""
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
    start: Callable[[Arguments, bool], Run],
    experiments_values: Mapping[str, Any] | None = None,
) -> LaunchDescription:
    """Build a description whose arguments are scoped, so that none leaks to an including file.

    The declared defaults only serve `--show-args`: the arguments are read before defaults apply.
    """
    arguments: Arguments

    def read(context: LaunchContext) -> list[Action]:  # runs before our defaults are declared
        nonlocal arguments
        try:
            arguments = Arguments(context, launch_file)
        except InputError as error:
            return _refuse(error, shutdown=True)
        return [OpaqueFunction(function=begin)]

    def begin(context: LaunchContext) -> list[Action]:
        shutdown = True
        try:
            shutdown = build(
                LaunchSettings, {"shutdown": arguments.take("shutdown", "true")}
            ).shutdown
            return start(arguments, shutdown).actions
        except InputError as error:
            return _refuse(error, shutdown)

    fields = LaunchSettings.model_fields | fields
    shown = {name: default_as_text(field) for name, field in fields.items()}
    shown |= {name: as_text(value) for name, value in (experiments_values or {}).items()}
    settings = [
        DeclareLaunchArgument(name, default_value=shown[name], description=describe(field))
        for name, field in fields.items()
    ]
    return LaunchDescription([GroupAction([OpaqueFunction(function=read), *own, *settings])])


def _refuse(error: InputError, shutdown: bool) -> list[Action]:
    logger.error(str(error))
    if not shutdown:
        return []
    exit_with(2)
    return [Shutdown(reason="bad input")]


def _start_run(own: str, arguments: Arguments, shutdown: bool) -> Run:
    sections = read_experiment(arguments.experiment(own))
    values = {k: v for section in sections for k, v in section.values.items()}
    values |= (typed := arguments.overrides(shipped_fields()))
    # A plug-in's settings are not declared as launch arguments, but may still be given.
    load_named_plugins(sections, typed)

    def start(overrides: dict[str, str]) -> tuple[RunConfig, list[Executable]]:
        settings = settings_from(sections, overrides)
        return settings, plan(settings, arguments.namespace)

    return _run(
        arguments, known_fields({k: values[k] for k in OWNERS if k in values}), start, shutdown
    )


def _start_policy(arguments: Arguments, shutdown: bool) -> Run:
    start = partial(plan_deployment, default_namespace=arguments.namespace)
    return _run(arguments, DEPLOYMENT, start, shutdown)


def _run(
    arguments: Arguments,
    known: Collection[str],
    start: Callable[[dict[str, str]], tuple[RunConfig, list[Executable]]],
    shutdown: bool,
) -> Run:
    others = arguments.given.keys() - set(known)
    wanted = same_value(arguments.overrides(known).get("robot"), "driver")
    declared = _declared_by_the_driver(wanted) if others or wanted else set()
    for_driver = {name: arguments.given.pop(name) for name in sorted(others & declared)}
    for name in sorted(others - declared - LAUNCHS_OWN) if wanted and arguments.on_top else ():
        known_name(name, {*known, *declared})
    settings, executables = arguments.apply(known, start)
    if settings.robot != "driver":
        if for_driver and arguments.on_top:
            raise InputError(
                f"{min(for_driver)} is an argument of {DRIVER}; it needs robot:=driver"
            )
        return Run(executables, shutdown, None, arguments.remaps)
    _declared_by_the_driver(needed=True)
    # Pass the including file's arguments on to the driver, as a normal include would.
    not_for_driver = {*known, *shipped_fields(), *LAUNCHS_OWN, "ros_namespace"}
    outer = {
        k: v for k, v in (arguments.inherited | arguments.given).items() if k not in not_for_driver
    }
    driver = driver_executable(settings, executables[0].namespace or "/", outer | for_driver)
    return Run(executables, shutdown, driver, arguments.remaps)


def _declared_by_the_driver(needed: bool) -> set[str]:
    try:
        folder = Path(get_package_share_directory(DRIVER), "launch")
    except PackageNotFoundError:
        if needed:
            raise InputError(f"robot driver needs the package {DRIVER}; install it") from None
        return set()
    files = (str(folder / name) for name in DRIVER_FILES if (folder / name).exists())
    descriptions = map(get_launch_description_from_python_launch_file, files)
    return {
        entity.name
        for description in descriptions
        for entity in description.entities
        if isinstance(entity, DeclareLaunchArgument)
    }


def _start_study(arguments: Arguments, shutdown: bool) -> Run:
    command, study = arguments.take("command", "sweep"), arguments.take("study")
    known = {*SweepSettings.model_fields, *shipped_fields()} - NOT_IN_A_STUDY.keys() | {"output"}
    words = arguments.apply(known, lambda given: [f"{k}:={v}" for k, v in given.items()])
    return Run([Executable(command, "dt_rl", [command, study, *words], leads=True)], shutdown)
