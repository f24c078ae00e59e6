"""Chooses the controller of a stack that a robot file names."""

from dt_rl_core.errors import InputError
from dt_rl_core.settings.commands import RobotFileSettings
from dt_rl_env.robots.arm.controller import STREAMING_PARAMETERS, restarts_from_measured_state
from dt_rl_env.robots.driver_state import Listener


def active_in_reports(
    reports: list[dict[str, str]], found: dict[str, Listener], nodes: set[str]
) -> set[str] | None:
    """Name the active controllers from the diagnostics, or return None if they leave a doubt.

    Every manager reports under the same name. A report of ours lists the controllers that were
    `found`, and only such as are among the `nodes` of our namespace.
    """
    names = set(map(_name, found.values()))
    complete = [report for report in reports if names <= report.keys()]
    ours = [report for report in complete if report.keys() <= nodes] or complete
    answers = {frozenset(name for name in names if report[name] == "active") for report in ours}
    return set(answers.pop()) if len(answers) == 1 else None


def choose_controller(
    found: dict[str, Listener], active: set[str] | None, options: RobotFileSettings
) -> tuple[str, list[str]]:
    """Return the topic of the controller to use, and what the user must do before a run.

    Among those that the options allow, it is the active one with the most joints. A trajectory
    controller that cannot follow a stream gives way to another controller of the same joints.
    """
    ranks = {
        topic: (_name(controller) in (active or ()), len(controller.joints))
        for topic, controller in found.items()
        if options.controller in ("", _name(controller))
        and options.command_interface in (None, controller.interface)
    }
    best = [topic for topic, rank in ranks.items() if rank == max(ranks.values())]
    if not found:
        raise InputError("the stack has no velocity, position or trajectory controller; load one")
    if len(best) != 1:
        listed = ", ".join(f"{_name(other)} ({other.interface})" for other in found.values())
        raise InputError(f"name one controller as controller:=NAME; the stack has {listed}")
    topic, notes = best[0], []
    if restarts_from_measured_state(first := found[topic]):
        # A position controller comes first, since it stops the arm when its sender dies.
        others = [
            other
            for interface in ("position", "velocity")
            for other in ranks
            if found[other].interface == interface and set(found[other].joints) == set(first.joints)
        ]
        topic = next(iter(others), topic)
        notes.append(
            f"{_name(first)} starts each trajectory from the measured state, so an arm that lags "
            "cannot follow a stream of them. "
            + (
                f"The file has {_name(found[topic])} instead"
                if others
                else f"Before a run, set its parameter {STREAMING_PARAMETERS[0]} to true and "
                "restart it, or write the file for a position controller"
            )
        )
    chosen = found[topic]
    if chosen is not first or (active is not None and _name(chosen) not in active):
        rivals = [
            _name(other)
            for other in found.values()
            if other is not chosen
            and _name(other) in (active or ())
            and set(other.joints) & set(chosen.joints)
        ]
        deactivate = f"--deactivate {' '.join(rivals)} " if rivals else ""
        namespace = chosen.name.rpartition("/")[0]
        manager = f" -c {namespace}/controller_manager" if namespace else ""
        notes.append(
            f"activate {_name(chosen)} before a run, with `ros2 control switch_controllers "
            f"{deactivate}--activate {_name(chosen)}{manager}`"
        )
    return topic, notes


def _name(controller: Listener) -> str:
    return controller.name.rpartition("/")[2]
