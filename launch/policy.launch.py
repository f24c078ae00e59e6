"""An exported policy, `policy_file:=PATH`, on its task. `--show-args` lists the rest."""

from launch import LaunchDescription

from dt_rl.launching import describe_policy_launch


def generate_launch_description() -> LaunchDescription:
    return describe_policy_launch(__file__)
