"""The `guard_node` executable."""

import signal
import sys

from dt_rl_core.process import StopRequest, run_main


def main() -> int:
    """Run the node, and return its exit status."""
    return run_main(_run)


def _run(stop: StopRequest) -> int:
    hangup = StopRequest((signal.SIGHUP,))
    for number in (signal.SIGTSTP, signal.SIGTTOU, signal.SIGQUIT):  # the guard must survive Ctrl-Z
        signal.signal(number, signal.SIG_IGN)
    from dt_rl_env.ros.guard_node import GuardNode

    with GuardNode(sys.argv[1:]) as node:
        node.run(stop, hangup)
    return 0


if __name__ == "__main__":
    sys.exit(main())
