"""The `base_sim_node` executable: a simulated mobile base behind `cmd_vel`."""

import sys

from dt_rl_core.process import StopRequest, muted_stderr, run_main


def main() -> int:
    return run_main(_run)


def _run(stop: StopRequest) -> int:
    from dt_rl_env.robots.diff_drive.config import DiffDriveConfig
    from dt_rl_env.ros.robot_node import robot_node, simulate

    with muted_stderr():
        from dt_rl_env.ros.base_sim_node import BaseSimNode

    with robot_node("base_sim", simulates="base") as (spinner, robot, settings):
        assert isinstance(robot, DiffDriveConfig)
        BaseSimNode(spinner.node, robot, settings.task)
        return simulate(spinner, stop)


if __name__ == "__main__":
    sys.exit(main())
