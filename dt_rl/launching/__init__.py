"""Start a run's processes, under `ros2 launch` or under dt_rl's own supervisor."""

from importlib import import_module
from typing import Any

FOR_LAUNCH_FILES = ("describe_launch", "describe_policy_launch", "describe_study_launch")


def __getattr__(name: str) -> Any:
    """Import the launch functions on demand: they need `launch`, which a pip install lacks."""
    if name not in FOR_LAUNCH_FILES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.descriptions"), name)
