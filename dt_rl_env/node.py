"""The `env_node` executable."""

import sys

from dt_rl_core.process import StopRequest, run_main


def main() -> int:
    return run_main(_run)


def _run(stop: StopRequest) -> int:
    # Imported only now that signals are caught: Ctrl-C during an import leaves a traceback.
    from dt_rl_core.ros.arguments import read_node_arguments
    from dt_rl_core.ros.graph import running_node
    from dt_rl_core.ros.parameters import declare_settings
    from dt_rl_env.cycle import ActionCycle, with_env_period
    from dt_rl_env.server import EnvServer

    settings, ros_arguments = read_node_arguments("env", sys.argv[1:])
    settings = with_env_period(settings)
    cycle = ActionCycle.of(settings)
    try:
        with running_node("env", ros_arguments) as spinner:
            declare_settings(spinner.node, settings, "env")
            return EnvServer(spinner, cycle).serve(stop).exit_status
    finally:
        cycle.close()


if __name__ == "__main__":
    sys.exit(main())
