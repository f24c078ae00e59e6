"""The `dt-rl` command line. Each command imports what it needs, so that `--help` is quick."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from dt_rl_core import __version__
from dt_rl_core.errors import InputError, require_extra
from dt_rl_core.process import StopRequest, run_main

if TYPE_CHECKING:
    from dt_rl.studies.study import Study
    from dt_rl_core.settings.algorithms import Settings
    from dt_rl_core.settings.sweep import SweepSettings


def main() -> int:
    return run_main(_dispatch)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def _dispatch(stop: StopRequest) -> int:
    from dt_rl.reference import EVALUATION, POLICY, SWEEP, groups, settings_help

    parser = _Parser(prog="dt-rl", description="Reinforcement learning at any action-cycle time.")
    parser.add_argument("--version", action="version", version=f"dt_rl {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def add(name: str, job: object, summary: str, usage: str, epilog: str) -> None:
        command = commands.add_parser(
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
    add("train", _train, "Train one run, or continue one with resume:=RUN", usage, of_a_run)
    add("params", _params, "Show the values in force at this δt", f"{usage} [--json]", of_a_run)
    add("check", _check, "Measure which δt this machine can hold; moves nothing", usage, of_a_run)
    add(
        "evaluate",
        _evaluate,
        "Score a run's policy in simulation",
        "RUN [name:=value ...] [--json]",
        settings_help(EVALUATION),
    )
    add("export", _export, "Write a run's policy as RUN/policy.onnx", "RUN", "")
    add(
        "deploy",
        _deploy,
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
    add("sweep", _sweep, "Run a study on all cores, or continue it", usage, of_a_study)
    add("tune", _tune, "Pick a study's best values and write an experiment", usage, of_a_study)
    add(
        "report",
        _report,
        "Write a study's page, tables and figures",
        "DIR",
        "DIR is a sweep's output, or any folder with runs in it.",
    )
    add(
        "call",
        _call,
        "Call a robot's pause, resume or rearm service",
        "/NAMESPACE/SERVICE",
        "It is `ros2 service call SERVICE std_srvs/srv/Trigger`, for an install without `ros2`.",
    )
    options, words = parser.parse_known_args()
    options.words = words
    return options.job(options, stop)


def _settings(words: list[str]) -> "Settings":
    from dt_rl.experiments import load_experiment
    from dt_rl_core.settings.layering import parse_overrides
    from dt_rl_core.shipped import shipped

    named = bool(words) and ":=" not in words[0] and not words[0].startswith("-")
    overrides = parse_overrides(words[named:])
    if not named and not {"resume", "task"} & {name.lower() for name in overrides}:
        raise InputError(f"name an experiment first: a file, or one of {', '.join(shipped())}")
    return load_experiment(words[0] if named else None, overrides)


def _train(options: argparse.Namespace, stop: StopRequest) -> int:
    settings = _settings(options.words)
    if settings.mode == "direct":
        from dt_rl.direct import train_direct

        return train_direct(settings, stop).exit_status
    from dt_rl.plan import plan, private_namespace, refuse_driver
    from dt_rl.supervisor import supervise

    refuse_driver(settings)
    return supervise(plan(settings, private_namespace()), stop)


def _params(options: argparse.Namespace, stop: StopRequest) -> int:
    from dt_rl_agent.rules import in_force
    from dt_rl_agent.run.display import Terminal, values_table

    settings = _settings(options.words)
    values = in_force(settings).model_dump(mode="json")
    if options.json:
        print(json.dumps(values, indent=2))
    else:
        Terminal().print(values_table(settings, values))
    return 0


def _check(options: argparse.Namespace, stop: StopRequest) -> int:
    settings = _settings(options.words)
    from dt_rl.check import check

    return check(settings, stop)


def _study(words: list[str], tuning: bool) -> tuple["Study", "SweepSettings"]:
    from dt_rl_core.settings.layering import parse_overrides
    from dt_rl_core.shipped import shipped

    if not words or ":=" in words[0]:
        raise InputError(f"name a study first: a file, or one of {', '.join(shipped('studies'))}")
    from dt_rl.studies.request import load_study

    return load_study(words[0], parse_overrides(words[1:]), tuning)


def _sweep(options: argparse.Namespace, stop: StopRequest) -> int:
    study, settings = _study(options.words, tuning=False)
    from dt_rl.studies.sweep import output_of, sweep

    return sweep(study, output_of(study, settings), settings, stop)


def _tune(options: argparse.Namespace, stop: StopRequest) -> int:
    study, settings = _study(options.words, tuning=True)
    from dt_rl.studies.tune import tune

    return tune(study, settings, stop)


def _report(options: argparse.Namespace, stop: StopRequest) -> int:
    if len(options.words) != 1 or not (folder := Path(options.words[0]).expanduser()).is_dir():
        raise InputError("name one folder, a sweep's output: dt-rl report DIR")
    from dt_rl.studies.report import report

    print(report(folder))
    return 0


def _call(options: argparse.Namespace, stop: StopRequest) -> int:
    if len(options.words) != 1:
        raise InputError("name one service, such as /lab/resume")
    from dt_rl.service_call import call_trigger

    return call_trigger(options.words[0], stop)


def _evaluate(options: argparse.Namespace, stop: StopRequest) -> int:
    from dt_rl_core.settings.evaluation import EvaluationSettings
    from dt_rl_core.settings.layering import parse_overrides
    from dt_rl_core.settings.validation import build

    if not options.words or not (folder := Path(options.words[0]).expanduser()).is_dir():
        raise InputError("name a run folder first: dt-rl evaluate RUN")
    settings = build(EvaluationSettings, parse_overrides(options.words[1:]))
    from dt_rl.evaluate import evaluate, in_words

    if not (result := evaluate(folder, settings, stop)):
        return 130
    print(json.dumps(result, indent=2) if options.json else in_words(result))
    return 0


def _export(options: argparse.Namespace, stop: StopRequest) -> int:
    if len(options.words) != 1 or not (folder := Path(options.words[0]).expanduser()).is_dir():
        raise InputError("name one run folder: dt-rl export RUN")
    require_extra("export", "export", "onnx")
    from dt_rl_agent.export import export

    print(export(folder))
    return 0


def _deploy(options: argparse.Namespace, stop: StopRequest) -> int:
    from dt_rl.deploy import plan_deployment
    from dt_rl.plan import private_namespace, refuse_driver
    from dt_rl.supervisor import supervise
    from dt_rl_core.settings.layering import parse_overrides

    words = options.words
    named = {"policy_file": words.pop(0)} if words and ":=" not in words[0] else {}
    settings, executables = plan_deployment(named | parse_overrides(words), private_namespace())
    refuse_driver(settings)
    return supervise(executables, stop)
