"""SAC on the UR5, with all six joints. `--show-args` lists the arguments."""

from launch import LaunchDescription

from dt_rl.launching import describe_launch


def generate_launch_description() -> LaunchDescription:
    return describe_launch(__file__)
