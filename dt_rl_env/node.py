"""The `env_node` executable."""

import sys

from dt_rl_core.process import StopRequest, run_main


def main() -> int:
    """Run the node, and return its exit status."""
    return run_main(_run)


def _run(stop: StopRequest) -> int:
    # Import after the signal handlers are set: Ctrl-C during an import prints a traceback.
    from dt_rl_env.ros.env_node import EnvNode
    from dt_rl_env.tasks.hooks import HookCaller

    HookCaller.owns_process = True
    arguments, sys.argv[1:] = sys.argv[1:], []  # hide them from a task's own rclpy.init
    with EnvNode(arguments) as node:
        return node.run(stop).exit_status


if __name__ == "__main__":
    sys.exit(main())
