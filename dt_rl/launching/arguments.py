"""Decide which launch arguments apply to a run.

Launch keeps all arguments in one table, whichever file declared them. An argument with a setting's
name may therefore have been passed to our launch file, belong to a file that includes ours, or be
left over from another include.
"""

import inspect
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

from launch import LaunchContext
from launch.actions import IncludeLaunchDescription
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions

from dt_rl.experiments import read_experiment
from dt_rl_core.errors import InputError, SettingError, suggest
from dt_rl_core.log import logger
from dt_rl_core.settings.fields import as_text
from dt_rl_core.settings.load import parse_overrides
from dt_rl_core.settings.params_file import NODES, merge, read_sections

Result = TypeVar("Result")

LAUNCHS_OWN = {"launch-prefix", "launch-prefix-filter"}
# Names that other packages use too. Such an inherited argument is ignored if the run rejects it.
COMMON = (
    "use_sim_time",
    "namespace",
    "gui",
    "robot_ip",
    "ur_type",
    "tf_prefix",
    "use_mock_hardware",
)
NEVER_INHERITED = ("rviz", "shutdown")

_given_to_others: set[tuple[str, str]] = set()  # an include's arguments outlive it in the table


class Arguments:
    """The launch arguments: `given` were passed to our launch file, `inherited` are the rest."""

    def __init__(self, context: LaunchContext, launch_file: str) -> None:
        table = {k: v for k, v in context.launch_configurations.items() if isinstance(v, str)}
        typed = dict(word.split(":=", 1) for word in context.argv if ":=" in word)
        self.on_top = any(Path(word).name == Path(launch_file).name for word in sys.argv[1:])
        if self.on_top:
            self.given = parse_overrides(context.argv)
        else:
            self.given = {name: table[name] for name in _names_of_our_include(context)}
        self.inherited = {
            name: typed.get(name, "") if (name, value) in _given_to_others else value
            for name, value in table.items()
            if name not in (*self.given, *NEVER_INHERITED)
        }
        _given_to_others.update(self.given.items())
        self.namespace = table.get("ros_namespace", "")
        self.remaps = list(context.launch_configurations.get("ros_remaps", ()))
        # Take the global parameters away from launch and pass them on as checked settings, since
        # our nodes reject unknown parameters.
        self._parameters = _parameters(context.launch_configurations.pop("global_params", ()))

    def take(self, name: str, default: str = "") -> str:
        """Remove and return the value of a launch argument that is not a setting."""
        return self.given.pop(name, "") or self.inherited.pop(name, "") or default

    def experiment(self, own: str) -> str:
        """Return the experiment to run: the `params_file` argument, or else `own`.

        An including file's `params_file` is used only if it is a dt_rl experiment.
        """
        inherited_file = self.inherited.pop("params_file", "")
        if "params_file" in self.given or inherited_file in ("", own):
            return self.given.pop("params_file", "") or own
        try:
            if not merge(read_experiment(inherited_file)).keys() - set(COMMON):
                raise InputError("it has no setting of ours")
        except InputError as error:
            logger.info(
                f"note: running {own}; the including file's params_file is no experiment ({error})"
            )
            return own
        logger.info(
            f"note: running the including file's params_file, {inherited_file}, in place of {own}"
        )
        return inherited_file

    def overrides(self, known: Collection[str]) -> dict[str, str]:
        """Return the arguments that set one of the `known` settings.

        Unknown names typed on our own command line are kept too, so that they cause an error.
        """
        outer = {k: v for k, v in (self.inherited | self._parameters).items() if k in known and v}
        given = {k: v for k, v in self.given.items() if v and k not in LAUNCHS_OWN}
        return outer | {k: v for k, v in given.items() if self.on_top or k.lower() in known}

    def apply(self, known: Collection[str], start: Callable[[dict[str, str]], Result]) -> Result:
        """Call `start` with the overrides, and log those that came from an including file.

        If `start` rejects an inherited argument named in COMMON, retry without that argument.
        """
        overrides, passed_over = self.overrides(known), []
        while True:
            try:
                result = start(overrides)
                break
            except SettingError as error:
                name = error.setting
                if name not in COMMON or name in self.given or name not in overrides:
                    raise
                passed_over.append(f"{name}:={overrides.pop(name)}")
        if outer := [f"{k}:={v}" for k, v in overrides.items() if not self.given.get(k)]:
            logger.info(f"note: taken from the including launch file: {' '.join(outer)}")
        if passed_over:
            logger.info(f"note: these do not apply to the run: {' '.join(passed_over)}")
        for name in self.given.keys() - overrides.keys() - {*known, *LAUNCHS_OWN}:
            logger.warning(f"warning: {name} is no setting; {suggest(name, known)}")
        return result


def _names_of_our_include(context: LaunchContext) -> list[str]:
    """Return the names of the arguments passed by the action that includes our launch file.

    Launch has no API for this, but it visits actions recursively, so the include is on the stack.
    """
    for frame in inspect.stack(0):
        if isinstance(include := frame.frame.f_locals.get("entity"), IncludeLaunchDescription):
            names = (
                normalize_to_list_of_substitutions(name) for name, _ in include.launch_arguments
            )
            return [perform_substitutions(context, name) for name in names]
    return []


def _parameters(entries: Collection[Any]) -> dict[str, str]:
    """Return the values from SetParameter, and from SetParametersFromFile for our nodes."""
    values: dict[str, Any] = {}
    for entry in entries:
        if isinstance(entry, tuple):
            values[entry[0]] = entry[1]
            continue
        try:
            for section in read_sections(Path(entry)):
                if section.name.rpartition("/")[2] in ("*", "**", *NODES):
                    values |= section.values
        except InputError as error:
            logger.info(f"note: the run takes no parameter from {entry} ({error})")
    return {name: as_text(value) for name, value in values.items()}
