"""Which topics and frames a run's nodes take for the driver's."""

from pathlib import Path

import pytest
from rclpy.expand_topic_name import expand_topic_name

from arms import edited, random_urdf, robot_file
from dt_rl.experiments import load_experiment
from dt_rl.launching.plan import plan, private_namespace
from dt_rl_core.ros.arguments import read_node_arguments
from dt_rl_env import robot_loading
from support import ROOT

UR5 = ROOT / "config/robots/ur5.yaml"
COMMANDS = "forward_velocity_controller/commands"


def topics_of_the_env_node(**given):
    env = plan(load_experiment("ur5_ppo", given), private_namespace())[0]
    robot = robot_loading.load_robot(read_node_arguments("env", env.arguments)[0])
    topics = [robot.command_topic, robot.joint_states_topic]
    topics += [sensor.topic for sensor in robot.sensors.values()]
    return [expand_topic_name(topic, "env", env.namespace) for topic in topics]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"driver_namespace": "arm"}, [f"/arm/{COMMANDS}", "/arm/joint_states"]),
        ({"command_topic": "go", "joint_states_topic": "arm/state"}, ["/go", "/arm/state"]),
        ({"robot_file": "relative.yaml"}, ["/go", "/joint_states"]),
        (
            {"driver_namespace": "arm", "namespace": "lab"},
            [f"/lab/arm/{COMMANDS}", "/lab/arm/joint_states"],
        ),
    ],
)
def test_a_relative_name_is_never_looked_for_in_a_private_namespace(given, expected):
    edited(UR5, "relative.yaml", command_topic="go")
    assert topics_of_the_env_node(robot="external", **given) == expected


def test_a_driver_that_the_run_starts_is_in_its_namespace_and_other_sensors_stay():
    topics = ("/force_torque_sensor_broadcaster/wrench", "/tracker/height", "scale")
    sensors = {
        f"s{at}": {"topic": topic, "type": "std_msgs/Float64", "field": "data"}
        for at, topic in enumerate(topics)
    }
    found = topics_of_the_env_node(
        robot="driver", namespace="left", robot_file=edited(UR5, sensors=sensors)
    )
    driver = [f"/left/{COMMANDS}", "/left/joint_states", f"/left{topics[0]}"]
    assert found == [*driver, "/tracker/height", "/left/scale"]


@pytest.mark.parametrize(
    ("root", "frame"), [("", "a_base_link"), ("l0", "a_l0"), ("a_l0", "a_l0"), ("world", "world")]
)
def test_markers_and_rviz_use_the_prefixed_root_frame(root, frame):
    given = {"mode": "realtime", "tf_prefix": "a_"}
    if root:
        urdf = random_urdf(0)
        Path(urdf).write_text(urdf.read_text().replace('"l0"', f'"{root}"'))
        given["robot_file"] = robot_file(urdf)
    robot = robot_loading.load_robot(load_experiment("ur5_point", given))
    assert robot.root_frame == frame
