"""The `dt-rl` command line. Each command imports what it needs, so that `--help` is quick."""

import argparse
import json
import secrets
import sys
from typing import TYPE_CHECKING, NoReturn

from dt_rl_core import __version__
from dt_rl_core.errors import InputError
from dt_rl_core.process import StopRequest, run_main

if TYPE_CHECKING:
    from dt_rl_core.settings.algorithms import Settings


def main() -> int:
    return run_main(_dispatch)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def _dispatch(stop: StopRequest) -> int:
    from dt_rl.reference import settings_help

    parser = _Parser(prog="dt-rl", description="Reinforcement learning at any action-cycle time.")
    parser.add_argument("--version", action="version", version=f"dt_rl {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def add(name: str, job: object, summary: str, flags: str = "") -> argparse.ArgumentParser:
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary}. EXPERIMENT is a name or a ROS parameter file.",
            usage=f"dt-rl {name} EXPERIMENT [name:=value ...]{flags}",
            epilog=settings_help(),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        command.set_defaults(job=job)
        return command

    add("train", _train, "Train one run, or continue one with resume:=RUN")
    params = add("params", _params, "Show the values in force after the δt rule", " [--json]")
    params.add_argument("--json", action="store_true", help="as one flat object")
    options, words = parser.parse_known_args()
    options.words = words
    return options.job(options, stop)


def _settings(words: list[str]) -> "Settings":
    from dt_rl.experiments import load_experiment, shipped
    from dt_rl_core.settings.layering import parse_overrides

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
    from dt_rl.plan import plan
    from dt_rl.supervisor import supervise

    return supervise(plan(settings, f"dt_rl_{secrets.token_hex(4)}"), stop)


def _params(options: argparse.Namespace, stop: StopRequest) -> int:
    from dt_rl_agent.rules import in_force
    from dt_rl_agent.run.display import Terminal, values_table

    settings = _settings(options.words)
    values = in_force(settings).model_dump(mode="json")
    if options.json:
        json.dump(values, sys.stdout, indent=2)
        print()
    else:
        Terminal().print(values_table(settings, values))
    return 0
