"""Launch ur_robot_driver in a namespace, and exit when its controller manager does.

Arguments: the name of the driver's launch file, the namespace, and then launch arguments as
`name:=value`.
"""

import re
import signal
import sys
import tempfile
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import Action, LaunchContext, LaunchDescription, LaunchService
from launch.actions import (
    DeclareLaunchArgument,
    OpaqueFunction,
    RegisterEventHandler,
    SetLaunchConfiguration,
    Shutdown,
)
from launch.event_handlers import OnProcessExit
from launch.events.process import ProcessExited
from launch.launch_description_sources import get_launch_description_from_python_launch_file
from launch_ros.actions import PushRosNamespace, SetRemap

from dt_rl_core.log import logger

MANAGER = "ros2_control_node"
PARAMETER_FILES = ("controllers_file", "update_rate_config_file")
# The driver's spawners call these services under the absolute name /controller_manager, so they
# must be remapped into the namespace.
SPAWNER_SERVICES = (
    "list_controllers",
    "load_controller",
    "configure_controller",
    "switch_controller",
    "unload_controller",
    # A spawner's parameter client waits for all six of these, though it calls only two.
    "describe_parameters",
    "get_parameter_types",
    "get_parameters",
    "list_parameters",
    "set_parameters",
    "set_parameters_atomically",
)


def main() -> int:
    """Run the launch, and return 1 if the controller manager ended by itself."""
    name, namespace, *words = sys.argv[1:]
    file = Path(get_package_share_directory("ur_robot_driver"), "launch", name)
    entities = get_launch_description_from_python_launch_file(str(file)).entities
    declarations = [entity for entity in entities if isinstance(entity, DeclareLaunchArgument)]
    deaths: list[int] = []

    def on_exit(event: ProcessExited, context: LaunchContext) -> list[Action]:
        if context.is_shutdown or MANAGER not in (Path(word).name for word in event.cmd):
            return []
        deaths.append(event.returncode)
        logger.error(
            f"the driver's {MANAGER} ended with status {event.returncode}, so nothing controls "
            "the arm and the run ends; its own messages above may give the cause"
        )
        return [Shutdown(reason=f"{MANAGER} ended")]

    with tempfile.TemporaryDirectory() as scratch:
        actions = [
            OpaqueFunction(function=_take_interrupts),
            *(SetLaunchConfiguration(*word.split(":=", 1)) for word in words),
            *declarations,
            OpaqueFunction(function=_enter_namespace, args=[namespace, Path(scratch)]),
            RegisterEventHandler(OnProcessExit(on_exit=on_exit)),
            *(entity for entity in entities if entity not in declarations),
        ]
        service = LaunchService(noninteractive=True)
        service.include_launch_description(LaunchDescription(actions))
        return service.run() or int(bool(deaths))


def _take_interrupts(context: LaunchContext) -> None:
    """Unblock SIGINT, now that launch handles it and before any child inherits the mask."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])


def _enter_namespace(context: LaunchContext, namespace: str, scratch: Path) -> list[Action]:
    if namespace == "/":
        return []
    actions: list[Action] = [PushRosNamespace(namespace)]
    for service in SPAWNER_SERVICES:
        name = f"/controller_manager/{service}"
        actions.append(SetRemap(name, namespace + name))
    for argument in PARAMETER_FILES:
        text = Path(context.launch_configurations[argument]).read_text()
        (copy := scratch / f"{argument}.yaml").write_text(parameters_in(namespace, text))
        actions.append(SetLaunchConfiguration(argument, str(copy)))
    return actions


def parameters_in(namespace: str, text: str) -> str:
    """Prefix the node names in a parameter file with a namespace, unless they already have it.

    This edits the text: a YAML round trip would drop the quotes around launch's substitutions.
    """

    def moved(key: re.Match[str]) -> str:
        inside = f"/{key[2]}/".startswith(f"{namespace}/")
        return key[0] if inside else f"{namespace}/{key[2]}:"

    return re.sub(r"""^(["']?)/?(\w[\w/]*)\1 *:""", moved, text, flags=re.MULTILINE)


if __name__ == "__main__":
    sys.exit(main())
