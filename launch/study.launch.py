"""A sweep, or with `command:=tune` a tuning, of `study:=NAME`. `--show-args` lists the rest."""

from launch import LaunchDescription

from dt_rl.launching import describe_study_launch


def generate_launch_description() -> LaunchDescription:
    return describe_study_launch(__file__)
