"""A launch file of your own, with one of dt_rl's inside it under a namespace.

ros2 launch examples/lab.launch.py cell:=left env_steps:=1e5
"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import PushRosNamespace
from launch_ros.substitutions import FindPackageShare


def generate_launch_description():
    reacher = PathJoinSubstitution([FindPackageShare("dt_rl"), "launch", "reacher_ppo.launch.py"])
    training = GroupAction(
        [
            PushRosNamespace(LaunchConfiguration("cell")),
            IncludeLaunchDescription(reacher, launch_arguments=[("dt", "0.008")]),
        ]
    )
    # Your own nodes go beside it. The whole launch ends with the run.
    return LaunchDescription([DeclareLaunchArgument("cell", default_value="left"), training])
