"""One function per `dt-rl` command. Slow imports are deferred so that `--help` is quick."""

import json
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING

from dt_rl_core.errors import InputError, require_extra
from dt_rl_core.files import shipped, user_path
from dt_rl_core.process import StopRequest
from dt_rl_core.settings.commands import (
    EvaluationSettings,
    ReportSettings,
    RobotFileSettings,
    SweepSettings,
)
from dt_rl_core.settings.load import parse_overrides
from dt_rl_core.settings.params_file import PARAMS_FILE, Section
from dt_rl_core.settings.stages import RunConfig
from dt_rl_core.settings.validation import build

if TYPE_CHECKING:
    from dt_rl.studies.study import Study


def _folder(words: list[str], usage: str) -> Path:
    if len(words) != 1:
        raise InputError(f"name one folder, in quotes if it has spaces: dt-rl {usage}")
    if not (folder := user_path(words[0])).is_dir():
        raise InputError(f"there is no folder {folder}; name one: dt-rl {usage}")
    return folder


def _sources(words: list[str]) -> tuple[list[Section], dict[str, str]]:
    """Return the experiment file's sections and the overrides that a command line names."""
    from dt_rl.experiments import read_experiment

    named = bool(words) and ":=" not in words[0] and not words[0].startswith("-")
    overrides = parse_overrides(words[named:])
    if not named and not {"resume", "task", "init_from"} & {name.lower() for name in overrides}:
        raise InputError(f"name an experiment first: a file, or one of {', '.join(shipped())}")
    return read_experiment(words[0]) if named else [], overrides


def _settings(words: list[str]) -> RunConfig:
    from dt_rl.experiments import settings_from

    return settings_from(*_sources(words))


def run_train(options: Namespace, stop: StopRequest) -> int:
    """Train one run."""
    settings = _settings(options.words)
    from dt_rl.training import run_training

    return run_training(settings, stop)


def run_params(options: Namespace, stop: StopRequest) -> int:
    """Print the settings after the δt rule."""
    from dt_rl_agent.run.display import values_table
    from dt_rl_core.settings.dt_rules import values_in_force
    from dt_rl_core.terminal import Terminal

    sections, overrides = _sources(options.words)
    from dt_rl.experiments import origins, settings_from, with_derived_defaults, with_stated_step

    settings = with_derived_defaults(with_stated_step(settings_from(sections, overrides)))
    values = values_in_force(settings, mode="json")
    if options.json:
        print(json.dumps(values, indent=2))
    else:
        Terminal().print(values_table(settings, values, origins(settings, sections, overrides)))
    return 0


def run_check(options: Namespace, stop: StopRequest) -> int:
    """Check the robot and the machine."""
    settings = _settings(options.words)
    from dt_rl.check import check
    from dt_rl.experiments import with_derived_defaults, with_stated_step

    return check(with_derived_defaults(with_stated_step(settings)), stop)


def run_robot(options: Namespace, stop: StopRequest) -> int:
    """Write a robot file."""
    from dt_rl.robot_file.write import write_robot_file

    words = options.words
    named = {"urdf": words.pop(0)} if words and ":=" not in words[0] else {}
    settings = build(RobotFileSettings, named | parse_overrides(words))
    path = write_robot_file(settings, stop)
    print(
        f"wrote {path}. Fit its box to your cell, and then look at it with:\n"
        f"  dt-rl check ur5_point robot_file:={quote(str(path))}"
    )
    return 0


def run_identify(options: Namespace, stop: StopRequest) -> int:
    """Fit an arm's model."""
    words = options.words
    named = {"run": words.pop(0)} if words and ":=" not in words[0] else {}
    overrides = named | parse_overrides(words)
    from dt_rl.identify.command import identify

    return identify(overrides, stop)


def run_choose_dt(options: Namespace, stop: StopRequest) -> int:
    """Advise a δt."""
    sections, overrides = _sources(options.words)
    from dt_rl.choose_dt.command import choose_dt, in_words

    with redirect_stdout(sys.stderr if options.json else sys.stdout):
        result = choose_dt(sections, overrides, stop)
    if result:
        print(json.dumps(result, indent=2) if options.json else in_words(result))
    return 0 if result else 130


def _study(words: list[str], tuning: bool) -> tuple["Study", SweepSettings]:
    if not words or ":=" in words[0]:
        raise InputError(f"name a study first: a file, or one of {', '.join(shipped('studies'))}")
    from dt_rl.studies.tune import load_study

    return load_study(words[0], parse_overrides(words[1:]), tuning)


def run_sweep(options: Namespace, stop: StopRequest) -> int:
    """Run a study."""
    study, settings = _study(options.words, tuning=False)
    from dt_rl.studies.sweep import output_of, sweep

    return sweep(study, output_of(study, settings), settings, stop)


def run_tune(options: Namespace, stop: StopRequest) -> int:
    """Run a study, and pick its best values."""
    study, settings = _study(options.words, tuning=True)
    from dt_rl.studies.tune import tune

    return tune(study, settings, stop)


def run_report(options: Namespace, stop: StopRequest) -> int:
    """Write the report of a study or of a run."""
    given = [word for word in options.words[1:] if ":=" in word]
    folder = _folder([word for word in options.words if word not in given], "report DIR")
    settings = build(ReportSettings, parse_overrides(given))
    from dt_rl.studies.report import report

    summary = report(folder, settings.target)
    if (folder / PARAMS_FILE).is_file():  # a run keeps a study's tables, and gets its own page
        from dt_rl.studies.run_page import report_run

        summary = report_run(folder, settings, stop)
    print(summary)
    return 0


def run_call(options: Namespace, stop: StopRequest) -> int:
    """Call a Trigger service."""
    if len(options.words) != 1:
        raise InputError("name one service, such as /lab/resume")
    from dt_rl.service_call import call_trigger

    return call_trigger(options.words[0], stop)


def run_evaluate(options: Namespace, stop: StopRequest) -> int:
    """Evaluate a policy, and print its score."""
    named = user_path(options.words[0]) if options.words else Path()
    folder = named if named.is_file() else _folder(options.words[:1], "evaluate RUN")
    settings = build(EvaluationSettings, parse_overrides(options.words[1:]))
    from dt_rl.evaluate import evaluate, in_words

    if not (result := evaluate(folder, settings, stop)):
        return 130
    print(json.dumps(result, indent=2) if options.json else in_words(result))
    return 0


def run_export(options: Namespace, stop: StopRequest) -> int:
    """Export a run's policy as ONNX."""
    folder = _folder(options.words, "export RUN")
    require_extra("export", "export", "onnx")
    from dt_rl_agent.run.policy import export

    print(export(folder))
    return 0


def run_deploy(options: Namespace, stop: StopRequest) -> int:
    """Start the nodes that play an exported policy."""
    from dt_rl.launching.plan import plan_deployment, private_namespace, refuse_driver
    from dt_rl.launching.supervisor import supervise

    words = options.words
    named = {"policy_file": words.pop(0)} if words and ":=" not in words[0] else {}
    settings, executables = plan_deployment(named | parse_overrides(words), private_namespace())
    refuse_driver(settings)
    return supervise(executables, stop)
