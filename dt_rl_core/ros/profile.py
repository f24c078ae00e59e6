"""Which Fast DDS profile and discovery settings a process starts with."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rclpy.utilities import get_rmw_implementation_identifier

PROFILE, RANGE = "FASTRTPS_DEFAULT_PROFILES_FILE", "ROS_AUTOMATIC_DISCOVERY_RANGE"


@contextmanager
def dds_profile(shared_memory: bool) -> Iterator[None]:
    """Around the start of a process's first node. A user's own profile is left alone.

    Shared memory is the faster transport, but its locks are shared too: a process that is killed
    or paused while it holds one deafens the others for 2 s, and an arm would miss its stop.
    """
    before = dict(os.environ)
    ours = _variables(shared_memory)
    if os.environ.get("ROS_DISCOVERY_SERVER"):
        # A plain client learns only of the endpoints that match its own, so it would not see a
        # second publisher of a robot's commands.
        ours["ROS_SUPER_CLIENT"] = "true"
    os.environ.update(ours)
    try:
        yield
    finally:
        for name in ours:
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
        # For this range ROS adds shared memory to any profile, so ours keeps the range itself.
        loopback = (here / "fastdds_loopback.xml").resolve(strict=True)
        return {PROFILE: str(loopback), RANGE: "SYSTEM_DEFAULT"}
    return usual | {"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"}
