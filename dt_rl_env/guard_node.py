"""The `guard_node` executable."""

import signal
import sys

from dt_rl_core.process import StopRequest, run_main


def main() -> int:
    return run_main(_run)


def _run(stop: StopRequest) -> int:
    hangup = StopRequest((signal.SIGHUP,))
    for number in (signal.SIGTSTP, signal.SIGTTOU, signal.SIGQUIT):  # Ctrl-Z must not stop us too
        signal.signal(number, signal.SIG_IGN)
    from dt_rl_env.robots.loading import read_robot
    from dt_rl_env.ros.guard_node import GuardNode
    from dt_rl_env.ros.robot_node import robot_node

    with robot_node("guard") as (spinner, robot, settings):
        values = read_robot(settings).model_dump(mode="json")
        GuardNode(spinner, robot, values, stop).stand(hangup)
    return 0


if __name__ == "__main__":
    sys.exit(main())
