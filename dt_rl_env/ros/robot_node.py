"""The base class of the nodes that run beside the env node and share its robot settings."""

from dt_rl_core.errors import InputError
from dt_rl_core.ros.arguments import read_node_arguments
from dt_rl_core.ros.node import MainNode
from dt_rl_core.settings.robot import ROBOT_FIELDS
from dt_rl_env.robot_loading import load_robot
from dt_rl_env.robots.kinds import DEFAULT_KIND, KINDS


class RobotNode(MainNode):
    """A guard, simulated driver or viewer. `config` is the robot file with this run's names."""

    def __init__(self, name: str, argv: list[str], simulates: str = "") -> None:
        """Read the settings. A simulated driver passes its kind of robot as `simulates`."""
        defaults = {"task": KINDS[simulates or DEFAULT_KIND].default_task, "mode": "realtime"}
        # Only a simulator loads the task, for its scene; a guard must not run user code.
        loads = ("task",) if simulates else ()
        settings, ros_arguments, _ = read_node_arguments("env", argv, defaults, loads)
        if simulates and settings.robot != "simulated":
            raise InputError(
                f"{name} does not run with robot {settings.robot}; use robot:=simulated"
            )
        self.settings, self.config = settings, load_robot(settings)
        if simulates not in ("", self.config.kind):
            raise InputError(
                f"{name} simulates no {self.config.kind}, which task {settings.task} needs"
            )
        super().__init__(name, ros_arguments)
        self.ask_for_priority(settings.realtime_priority, settings.robot)
        of_robot = {k: v for k, v in settings.read_by("env").items() if k in ROBOT_FIELDS}
        self.declare_settings(type(settings), of_robot)
