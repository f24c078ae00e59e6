"""The identify node: it plays one episode of the excitation task, and saves the arm's motion."""

import sys
from pathlib import Path

from dt_rl_core.process import StopRequest, run_main


def _run(stop: StopRequest) -> int:
    # Import after the signal handlers are set: Ctrl-C during an import would print a traceback.
    from dt_rl.identify.sway import Sway
    from dt_rl_agent.run.motion import write_motion
    from dt_rl_core import priority
    from dt_rl_core.records import RunResult, RunStatus
    from dt_rl_core.ros.env_client import EnvClient
    from dt_rl_core.ros.node import MainNode

    file, *ros_arguments = sys.argv[1:]
    with MainNode("identify", ros_arguments) as node:
        client = EnvClient(node, None, stop)
        with client.env.disconnecting_on_error():
            spec = client.connect()
            if isinstance(spec, RunResult):
                return client.env.disconnect(spec).exit_status
            if spec.settings["mode"] == "realtime":
                node.ask_for_priority(spec.settings["realtime_priority"], spec.settings["robot"])
            sway = Sway(spec)
            client.report_to(sway.reports.append)
            node.start_timed_loop(priority.AGENT)
            result = client.disconnect(sway.run(client, stop))
    if result.outcome is RunStatus.FINISHED:
        write_motion(Path(file), sway.motion())
    return result.exit_status


if __name__ == "__main__":
    sys.exit(run_main(_run))
