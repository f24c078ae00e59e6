"""The `ur5_sim_node` executable: a simulated arm that speaks the driver's contract."""

import sys

from dt_rl_core.process import StopRequest, run_main

LINGER = 0.6  # seconds; stopped with the rest of a run, it lets the env node finish braking


def main() -> int:
    return run_main(_run)


def _run(stop: StopRequest) -> int:
    from dt_rl_env.ros.arm_node import arm_node
    from dt_rl_env.tasks import muted_stderr

    with muted_stderr():
        from dt_rl_env.ros.simulated_topics import SimulatedTopics

    with arm_node("ur5_sim", ("simulated",)) as (spinner, robot):
        SimulatedTopics(spinner.node, robot)
        while not stop.requested:
            spinner.spin_once()
        spinner.spin_for(LINGER, lambda: False)
    return 0


if __name__ == "__main__":
    sys.exit(main())
