"""Choose which controller of a ros2_control stack goes into the robot file."""

from dt_rl_core.errors import InputError
from dt_rl_core.settings.commands import RobotFileSettings
from dt_rl_env.robots.arm.controller import STREAMING_PARAMETERS, restarts_from_measured_state
from dt_rl_env.robots.driver_state import Listener


def active_in_reports(
    reports: list[dict[str, str]], found: dict[str, Listener], nodes: set[str]
) -> set[str] | None:
    """Return the active controllers' names from diagnostics, or None if that is ambiguous.

    All controller managers report under the same name. The right manager's report lists every
    controller in `found`. Reports that list only `nodes` of our namespace are preferred.
    """
    names = set(map(_name, found.values()))
    complete = [report for report in reports if names <= report.keys()]
    matching = [report for report in complete if report.keys() <= nodes] or complete
    answers = {frozenset(name for name in names if report[name] == "active") for report in matching}
    return set(answers.pop()) if len(answers) == 1 else None


def choose_controller(
    found: dict[str, Listener], active: set[str] | None, options: RobotFileSettings
) -> tuple[str, list[str]]:
    """Return the chosen controller's topic, and notes on what the user must do before a run.

    Among the controllers that the options allow, an active one is preferred, and then the one with
    the most joints. A trajectory controller that cannot follow streamed commands is replaced by
    another controller of the same joints, if there is one.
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
        # Prefer a position controller, since it stops the arm if the publisher dies.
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
