"""Choose the Fast DDS profile and discovery settings that a process starts with."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rclpy.utilities import get_rmw_implementation_identifier

PROFILE, RANGE = "FASTRTPS_DEFAULT_PROFILES_FILE", "ROS_AUTOMATIC_DISCOVERY_RANGE"


@contextmanager
def dds_profile(shared_memory: bool) -> Iterator[None]:
    """Set the DDS environment variables while the block starts a first node, or a process.

    A user's own profile is kept. Shared memory is the faster transport, but its locks are shared
    too. A process that is killed or paused while it holds a lock blocks the others' messages for 2
    s, and an arm would miss its stop command.
    """
    before = dict(os.environ)
    variables = _variables(shared_memory)
    if os.environ.get("ROS_DISCOVERY_SERVER"):
        # A plain discovery client learns only of the endpoints that match its own, so it would not
        # detect a second publisher of a robot's commands.
        variables["ROS_SUPER_CLIENT"] = "true"
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def _variables(shared_memory: bool) -> dict[str, str]:
    here = Path(__file__).parent
    if (
        not get_rmw_implementation_identifier().startswith("rmw_fastrtps")
        or os.environ.get(PROFILE)
        or Path("DEFAULT_FASTRTPS_PROFILES.xml").exists()
    ):
        return {}
    usual = {PROFILE: str(here / "fastdds.xml")}
    if shared_memory or "FASTDDS_BUILTIN_TRANSPORTS" in os.environ:
        return usual
    if os.environ.get(RANGE) == "LOCALHOST" and not os.environ.get("ROS_STATIC_PEERS"):
        # For LOCALHOST, ROS adds shared memory to any profile. So use a profile that restricts DDS
        # to the loopback interface itself.
        loopback = (here / "fastdds_loopback.xml").resolve(strict=True)
        return {PROFILE: str(loopback), RANGE: "SYSTEM_DEFAULT"}
    return usual | {"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"}
