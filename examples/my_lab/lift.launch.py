"""Trains the lab's task on its arm: ros2 launch my_lab lift.launch.py"""

from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch.substitutions import PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare


def generate_launch_description():
    training = IncludeLaunchDescription(
        PathJoinSubstitution([FindPackageShare("dt_rl"), "launch", "ur5_point.launch.py"]),
        launch_arguments={
            "task": "my_lab:Lift",
            "robot_file": PathJoinSubstitution([FindPackageShare("my_lab"), "arm.yaml"]),
            "mode": "lockstep",
            "env_steps": "12000",
        }.items(),
    )
    return LaunchDescription(
        [Node(package="my_lab", executable="returns", output="screen"), training]
    )
