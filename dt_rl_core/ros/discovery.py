"""Stop a node's DDS discovery callbacks before it exits, which avoids a hang in pip's Fast DDS.

When ROS destroys a participant, it removes the participant's listener, and waits with no timeout
for any callback that is running. In the Fast DDS wheel that infinite deadline overflows. The wait
then spins for ever, holding a mutex that the callback needs. This happens if the graph changes at
that moment, as it does when a run's nodes exit together.
"""

import ctypes
from collections.abc import Callable

from rclpy.node import Node

from dt_rl_core.process import ros_is_from_pip

# The C++ names of rmw_fastrtps_cpp::get_domain_participant(node), and of Fast DDS 2.14's
# DomainParticipant::set_listener(listener, seconds). rclpy offers neither.
GET_PARTICIPANT = "_ZN16rmw_fastrtps_cpp22get_domain_participantEP10rmw_node_s"
SET_LISTENER = (
    "_ZN8eprosima7fastdds3dds17DomainParticipant12set_listenerEPNS1_25DomainParticipantListenerE"
    "NSt6chrono8durationIlSt5ratioILl1ELl1EEEE"
)
TIMEOUT = 10  # seconds


def stop_discovery(node: Node) -> None:
    """Remove the listener with a finite timeout, so that ROS later has no callback to wait for.

    No node of this context learns of changes to the graph afterwards.
    """
    if ros_is_from_pip():
        handle = _function("librcl.so", "rcl_node_get_rmw_handle")(node.handle.pointer)
        participant = _function("librmw_fastrtps_cpp.so", GET_PARTICIPANT)(handle)
        set_listener = _function(
            "librmw_fastrtps_cpp.so", SET_LISTENER, ctypes.c_void_p, ctypes.c_long
        )
        set_listener(participant, None, TIMEOUT)


def _function(library: str, name: str, *more: type) -> Callable[..., int]:
    """Return a loaded library's function, whose first argument and result are pointer-sized."""
    return ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, *more)((name, ctypes.CDLL(library)))
