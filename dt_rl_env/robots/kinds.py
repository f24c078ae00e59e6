"""The table of robot kinds, in which shared code looks up the classes of an arm or a base."""

from collections.abc import Callable
from typing import Any, NamedTuple

from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.arm.homing import ArmHoming
from dt_rl_env.robots.arm.stream import ArmStream
from dt_rl_env.robots.config import RobotConfig
from dt_rl_env.robots.homing import Homing
from dt_rl_env.robots.mobile_base.config import MobileBaseConfig
from dt_rl_env.robots.setpoint import SetpointStream


class RobotKind(NamedTuple):
    """One kind of robot.

    A part that needs PyBullet, ROS, numba or matplotlib is given as MODULE:NAME, to import later.
    The `SimulatedRobot` and the `DriverState` of `topics` each make the kind's safety filter.
    """

    config: type[RobotConfig]  # the keys of its robot file
    own_key: str  # a key that only the robot files of this kind have
    default_file: str  # the shipped robot file; empty if the setting `ur_type` selects it
    default_task: str  # for a simulated driver that is started with no task
    homing: Callable[[Any, float], Homing]
    simulated_robot: str  # the `SimulatedRobot` of direct and lockstep
    topics: str  # the `RobotTopics` class that subscribes to the driver
    simulator: str  # the name of the simulated driver's node
    stream: Callable[[Any], SetpointStream] | None = None  # for a driver that takes positions
    unfiltered_robot: str = ""  # the `SimulatedRobot` of `safety_filter:=false`
    scene: str = ""  # the `RemoteScene`, if the simulated driver rebuilds it at each episode
    markers: str = ""  # publishes markers from the env node
    viewer: str = ""  # the module of the node that shows the driver's robot for `gui`
    picture: str = ""  # draws the robot for `dt-rl check`
    inverse_kinematics: str = ""  # finds a pose for a tip and a rotation


KINDS = {
    "arm": RobotKind(
        ArmConfig,
        own_key="joints",
        default_file="",
        default_task="ur5_reacher",
        homing=ArmHoming,
        simulated_robot="dt_rl_env.robots.arm.sim:SimulatedArm",
        topics="dt_rl_env.ros.arm.topics:ArmTopics",
        simulator="ur5_sim",
        stream=ArmStream,
        scene="dt_rl_env.ros.arm.scene:SceneClient",
        markers="dt_rl_env.ros.arm.markers:Markers",
        viewer="dt_rl_env.viewer_node",
        picture="dt_rl_env.robots.arm.picture:show_arm",
        inverse_kinematics="dt_rl_env.robots.arm.tip_motion:inverse_kinematics",
    ),
    "base": RobotKind(
        MobileBaseConfig,
        own_key="odom_topic",
        default_file="base",
        default_task="goal",
        homing=Homing,
        simulated_robot="dt_rl_env.robots.mobile_base.sim:SimulatedBase",
        topics="dt_rl_env.ros.mobile_base.topics:MobileBaseTopics",
        simulator="base_sim",
        unfiltered_robot="dt_rl_env.robots.mobile_base.sim:UnfilteredBase",
    ),
}
DEFAULT_KIND = "arm"  # for a task that names none


def kind_of(config: RobotConfig) -> RobotKind:
    """Return the kind of robot that a robot file describes."""
    return KINDS[config.kind]
