"""fast_sac makes a UR5 push a block to a goal. `--show-args` lists the arguments."""

from launch import LaunchDescription

from dt_rl.launching import describe_launch


def generate_launch_description() -> LaunchDescription:
    return describe_launch(__file__)
