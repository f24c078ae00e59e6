"""The `ur5_sim_node` executable: a simulated arm that speaks the driver's contract."""

import sys

from dt_rl_core.process import StopRequest, muted_stderr, run_main


def main() -> int:
    return run_main(_run)


def _run(stop: StopRequest) -> int:
    from dt_rl_env.robots.joints.config import JointsConfig
    from dt_rl_env.ros.robot_node import robot_node, simulate

    with muted_stderr():
        from dt_rl_env.ros.arm_sim_node import ArmSimNode

    with robot_node("ur5_sim", simulates="arm") as (spinner, robot, _):
        assert isinstance(robot, JointsConfig)
        ArmSimNode(spinner, robot)
        return simulate(spinner, stop)


if __name__ == "__main__":
    sys.exit(main())
