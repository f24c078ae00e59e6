"""Read a URDF from a latched topic."""

from functools import cache

from std_msgs.msg import String

from dt_rl_core.errors import InputError
from dt_rl_core.ros import messages
from dt_rl_core.ros.node import GraphNode
from dt_rl_core.settings.run import ros_name

PATIENCE = 8.0  # seconds


@cache
def fetch_description(topic: str) -> str:
    """Return the URDF text that is published on a topic such as /robot_description."""
    try:
        ros_name(topic)
    except ValueError as error:
        raise InputError(f"urdf_topic {topic} {error}") from None
    received: list[String] = []
    with GraphNode("dt_rl_description", []) as node:
        node.create_subscription(String, topic, received.append, messages.LATCHED)
        if not node.spin_for(PATIENCE, lambda: received):
            raise InputError(
                f"no URDF comes on {topic}; start the robot's stack first, and check "
                "ROS_DOMAIN_ID and driver_namespace"
            )
    return received[0].data
