"""Against the installed gripper controllers of ros2_controllers, on mock hardware and loopback."""

import signal
from pathlib import Path

import pytest
import yaml
from ament_index_python.packages import get_package_prefix, get_packages_with_prefixes
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from arms import arm
from dt_rl_core.ros.messages import LATCHED
from dt_rl_core.ros.profile import dds_profile
from robot_rig import ROS2, Probe, has_driver
from support import listen, rows

PACKAGES = {"gripper_controllers", "parallel_gripper_controller"}
if not (has_driver() and get_packages_with_prefixes().keys() >= PACKAGES):
    pytest.skip("ros2_controllers is not on PyPI; source a ROS 2 install", allow_module_level=True)

FINGER = "panda_finger_joint1"
CLAPS = """
from dt_rl_env import Position, Velocity
from dt_rl_env.tasks.point import Point
class Claps(Point):
    episode_time = 1.0
    def reset(self, rng):
        super().reset(rng)
        return Position(self.home, gripper=1)
    def command(self, action, state):
        return Velocity(0.1 * action, gripper=0)
    def succeeded(self, state):
        return state.gripper < 0.01
"""


def mock_panda():
    robot = arm("panda")
    joints = "".join(
        f'<joint name="{name}"><command_interface name="position"/>'
        '<state_interface name="velocity"/>'
        f'<state_interface name="position"><param name="initial_value">{position}</param>'
        "</state_interface></joint>"
        for name, position in zip([*robot.joints, FINGER], [*robot.home, 0.02], strict=True)
    )
    hardware = "<hardware><plugin>mock_components/GenericSystem</plugin></hardware>"
    control = f'<ros2_control name="mock" type="system">{hardware}{joints}</ros2_control>'
    return robot.urdf_text.replace("</robot>", f"{control}</robot>")


@pytest.mark.parametrize("plugin", ["position_controllers", "parallel_gripper_action_controller"])
def test_the_gripper_is_found_checked_closed_and_opened(start, node, namespace, plugin):
    kinds = {
        "joint_state_broadcaster": "joint_state_broadcaster/JointStateBroadcaster",
        "arm": "position_controllers/JointGroupPositionController",
        "hand": f"{plugin}/GripperActionController",
    }
    manager = {"update_rate": 100} | {name: {"type": kind} for name, kind in kinds.items()}
    parameters = {"controller_manager": manager, "hand": {"joint": FINGER}}
    parameters["arm"] = {"joints": list(arm("panda").joints)}
    file = Path("controllers.yaml").absolute()
    file.write_text(
        yaml.safe_dump(
            {f"/**/{name}": {"ros__parameters": own} for name, own in parameters.items()}
        )
    )
    node.create_publisher(String, "robot_description", LATCHED).publish(String(data=mock_panda()))
    programs = Path(get_package_prefix("controller_manager"), "lib/controller_manager")
    place = ("--ros-args", "-r", f"__ns:={namespace}")
    with dds_profile(shared_memory=False):
        start(programs / "ros2_control_node", *place, "--params-file", file)
    assert start(programs / "spawner", *kinds, *place).ends() == 0

    stack = f"driver_namespace:={namespace}"
    assert start("dt_rl", "robot", "output:=arm.yaml", stack).ends() == 0
    gripper = yaml.safe_load(Path("arm.yaml").read_text())["gripper"]
    assert gripper.items() >= {"joint": FINGER, "action": "/hand/gripper_cmd", "open": 0.04}.items()

    Path("claps.py").write_text(CLAPS)
    words = (
        "task:=claps:Claps",
        "robot_file:=arm.yaml",
        "mode:=realtime",
        "robot:=external",
        stack,
    )
    states = listen(node, JointState, "joint_states", 100_000)

    def openings():
        return [state.position[state.name.index(FINGER)] for state in states]

    check = start("dt_rl", "check", *words)
    check.says("the arm is ready"), check.signal_all(signal.SIGINT), check.ends()
    node.spin_for(1, lambda: False)
    assert "the gripper is 50% open" in check.output and set(openings()) == {0.02}

    probe = Probe(node)
    run = start("dt_rl", "train", *words, "output:=run", f"namespace:={namespace}")
    probe.until_operated(lambda: len(rows("run")) == 3)
    moves = [now for before, now in zip(openings(), openings()[1:], strict=False) if now != before]
    assert moves[:6] == [0.04, 0] * 3 and all(row.success for row in rows("run"))
    manager = ("-c", f"{namespace}/controller_manager")
    assert (
        start(ROS2, "control", "switch_controllers", "--deactivate", "hand", *manager).popen.wait()
        == 0
    )
    run.says("the arm is stopped: the")
    assert "gripper" in run.output.rpartition("the arm is stopped")[2]
