"""The `base_sim_node` executable: a simulated mobile base that subscribes to `cmd_vel`."""

import sys

from dt_rl_core.process import StopRequest, muted_stderr, run_main


def main() -> int:
    """Run the node, and return its exit status."""
    return run_main(_run)


def _run(stop: StopRequest) -> int:
    with muted_stderr():
        from dt_rl_env.ros.mobile_base.sim_node import BaseSimNode

    with BaseSimNode(sys.argv[1:]) as node:
        node.run(stop)
    return 0


if __name__ == "__main__":
    sys.exit(main())
