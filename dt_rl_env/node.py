"""The `env_node` executable."""

import sys
from contextlib import closing

from dt_rl_core.process import StopRequest, run_main, say_aside


def main() -> int:
    return run_main(_run)


def _run(stop: StopRequest) -> int:
    # Imported only now that signals are caught: Ctrl-C during an import leaves a traceback.
    from dt_rl_core.ros.arguments import read_node_arguments
    from dt_rl_core.ros.node import declare_settings, running_node
    from dt_rl_env.cycle import ActionCycle
    from dt_rl_env.robots.loading import load_robot
    from dt_rl_env.ros.control_link import ControlLink
    from dt_rl_env.ros.env_node import EnvNode
    from dt_rl_env.task_settings import for_task, on_a_driver

    settings, ros_arguments = read_node_arguments("env", sys.argv[1:])
    settings = for_task(settings)
    with running_node("env", ros_arguments, shared_memory=settings.mode == "lockstep") as spinner:
        declare_settings(spinner.node, settings, settings.read_by("env"))
        robot = None
        if on_a_driver(settings):
            described = load_robot(settings)
            say_aside(
                f"env: robot {settings.robot}: this run moves the {described.kind} behind "
                f"{spinner.node.resolve_topic_name(described.command_topic)}"
            )
            robot = ControlLink(spinner, described, settings.dt)
        with closing(ActionCycle.of(settings, pilot=robot.pilot if robot else None)) as cycle:
            return EnvNode(spinner, cycle, robot).serve(stop).exit_status


if __name__ == "__main__":
    sys.exit(main())
