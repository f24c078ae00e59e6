"""The `env_node` executable."""

import sys

from dt_rl_core.process import StopRequest, run_main


def main() -> int:
    """Runs the node, and returns its exit status."""
    return run_main(_run)


def _run(stop: StopRequest) -> int:
    # Imported only now that signals are caught: Ctrl-C during an import leaves a traceback.
    from dt_rl_env.ros.env_node import EnvNode
    from dt_rl_env.tasks.runner import TaskRunner

    TaskRunner.owns_process = True
    arguments, sys.argv[1:] = sys.argv[1:], []  # or a task's own rclpy.init would take them
    with EnvNode(arguments) as node:
        return node.run(stop).exit_status


if __name__ == "__main__":
    sys.exit(main())
