"""Show an arm behind a driver in PyBullet's window, for `gui:=true` in real time.

The viewer is a separate process, so that drawing never delays a command. It only subscribes.
"""

import sys

from dt_rl_core.process import StopRequest, muted_stderr, run_main


def main() -> int:
    """Run the node, and return its exit status."""
    return run_main(_run)


def _run(stop: StopRequest) -> int:
    with muted_stderr():
        from dt_rl_env.ros.arm.viewer_node import ViewerNode

    with ViewerNode(sys.argv[1:]) as node:
        node.run(stop)
    return 0


if __name__ == "__main__":
    sys.exit(main())
