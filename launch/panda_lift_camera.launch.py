"""fast_sac makes a Panda lift a cube by camera. `--show-args` lists the arguments."""

from launch import LaunchDescription

from dt_rl.launching import describe_launch


def generate_launch_description() -> LaunchDescription:
    return describe_launch(__file__)
