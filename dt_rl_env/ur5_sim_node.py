"""The `ur5_sim_node` executable: a simulated arm with the ROS interface of a real driver."""

import sys

from dt_rl_core.process import StopRequest, muted_stderr, run_main


def main() -> int:
    """Run the node, and return its exit status."""
    return run_main(_run)


def _run(stop: StopRequest) -> int:
    with muted_stderr():
        from dt_rl_env.ros.arm.sim_node import ArmSimNode

    with ArmSimNode(sys.argv[1:]) as node:
        node.run(stop)
    return 0


if __name__ == "__main__":
    sys.exit(main())
