"""The `dt-rl` command line: its commands, their usage and their help."""

import argparse
import sys
from typing import NoReturn

from dt_rl_core import __version__
from dt_rl_core.errors import InputError
from dt_rl_core.process import StopRequest, run_main


def main() -> int:
    """Run the command in `sys.argv`, and return its exit status."""
    return run_main(_dispatch)


class _Parser(argparse.ArgumentParser):
    """An argument parser that raises `InputError` for bad usage."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def _dispatch(stop: StopRequest) -> int:
    # Import after the signal handlers are set: Ctrl-C during an import prints a traceback.
    from dt_rl import commands
    from dt_rl.reference import (
        CHOICE,
        EVALUATION,
        IDENTIFY,
        POLICY,
        REPORT,
        ROBOT,
        SWEEP,
        THE_ARM,
        groups,
        settings_help,
    )

    parser = _Parser(prog="dt-rl", description="Reinforcement learning at any action-cycle time.")
    parser.add_argument("--version", action="version", version=f"dt_rl {__version__}")
    parsers = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def add(name: str, job: object, summary: str, usage: str, epilog: str) -> None:
        command = parsers.add_parser(
            name,
            help=summary,
            description=f"{summary}.",
            usage=f"dt-rl {name} {usage}",
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        command.set_defaults(job=job)
        if "--json" in usage:
            command.add_argument("--json", action="store_true", help="print one JSON object")

    usage = "EXPERIMENT [name:=value ...]"
    of_a_run = f"EXPERIMENT is a name or a ROS parameter file.\n{settings_help(groups())}"
    add(
        "train",
        commands.run_train,
        "Train one run, or continue one with resume:=RUN",
        usage,
        of_a_run,
    )
    add(
        "params",
        commands.run_params,
        "Show the values in force at this δt",
        f"{usage} [--json]",
        of_a_run,
    )
    add(
        "check",
        commands.run_check,
        "Measure which δt this machine can hold; moves nothing",
        usage,
        of_a_run,
    )
    add(
        "robot",
        commands.run_robot,
        "Write an arm's robot file, from a URDF or a running stack; moves nothing",
        "[URDF] [name:=value ...]",
        settings_help(ROBOT),
    )
    add(
        "identify",
        commands.run_identify,
        "Move an arm gently for 27 s, and write its robot file with a fitted model",
        "[RUN] robot_file:=IN output:=OUT [name:=value ...]",
        settings_help(IDENTIFY | THE_ARM),
    )
    add(
        "choose-dt",
        commands.run_choose_dt,
        "Train in simulation at several δt, and advise one; moves nothing",
        f"{usage} [--json]",
        "It takes the settings of `dt-rl train`, and a sweep's output, workers and cluster.\n"
        f"{settings_help(CHOICE)}",
    )
    add(
        "evaluate",
        commands.run_evaluate,
        "Score a run's policy in simulation",
        "RUN [name:=value ...] [--json]",
        settings_help(EVALUATION),
    )
    add("export", commands.run_export, "Write a run's policy as RUN/policy.onnx", "RUN", "")
    add(
        "deploy",
        commands.run_deploy,
        "Play an exported policy on its task, with no learning",
        "POLICY [name:=value ...]",
        "POLICY is policy.onnx, or its run folder. The env's settings of `dt-rl train` apply too.\n"
        f"{settings_help(POLICY)}",
    )
    usage = "STUDY [name:=value ...]"
    of_a_study = (
        "STUDY is a name or a study file. Any setting of `dt-rl train` overrides it too.\n"
        f"{settings_help(SWEEP)}"
    )
    add("sweep", commands.run_sweep, "Run a study on all cores, or continue it", usage, of_a_study)
    add(
        "tune",
        commands.run_tune,
        "Pick a study's best values and write an experiment",
        usage,
        of_a_study,
    )
    add(
        "report",
        commands.run_report,
        "Write the page of a run, or a study's page, tables and figures",
        "DIR [name:=value ...]",
        f"DIR is a run, a sweep's output, or any folder with runs in it.\n{settings_help(REPORT)}",
    )
    add(
        "call",
        commands.run_call,
        "Call a robot's pause, resume or rearm service",
        "/NAMESPACE/SERVICE",
        "It is `ros2 service call SERVICE std_srvs/srv/Trigger`, for an install without `ros2`.",
    )
    options, words = parser.parse_known_args()
    options.words, sys.argv[1:] = words, []  # hide them from a task's own rclpy.init
    return options.job(options, stop)
