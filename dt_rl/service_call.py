"""`dt-rl call`: call an operator's service, on an install that has no `ros2` command."""

from std_srvs.srv import Trigger

from dt_rl_core.errors import InputError, RunError
from dt_rl_core.process import StopRequest
from dt_rl_core.ros.node import GraphNode
from dt_rl_core.settings.run import ros_name

PATIENCE = 5.0  # seconds


def call_trigger(service: str, stop: StopRequest) -> int:
    """Call a Trigger service, print its response, and return an exit status."""
    try:
        ros_name(service)
    except ValueError as error:
        raise InputError(f"service {service} {error}") from None
    with GraphNode("dt_rl_call", []) as node:
        client = node.create_client(Trigger, service.rstrip("/") or "_")
        found = node.spin_for(PATIENCE, lambda: client.service_is_ready() or stop.requested)
        if stop.requested:
            return 130
        if not found:
            raise RunError(f"there is no Trigger service {service}; check it, and ROS_DOMAIN_ID")
        answer = client.call_async(Trigger.Request())
        if not node.spin_for(PATIENCE, answer.done):
            raise RunError(f"{service} does not answer")
    result = answer.result()
    print(result.message or ("done" if result.success else "refused"))
    return 0 if result.success else 1
