"""The `agent_node` executable."""

import sys

from dt_rl_core.process import StopRequest, run_main


def main() -> int:
    """Run the node, and return its exit status."""
    return run_main(_run)


def _run(stop: StopRequest) -> int:
    # Import after the signal handlers are set: Ctrl-C during an import would print a traceback.
    from dt_rl_agent.ros.agent_node import AgentNode

    with AgentNode(sys.argv[1:]) as node:
        return node.run(stop).exit_status


if __name__ == "__main__":
    sys.exit(main())
