"""Starting a run's processes, under `ros2 launch` or under our own supervisor."""

from importlib import import_module
from typing import Any

FOR_LAUNCH_FILES = ("describe_launch", "describe_policy_launch", "describe_study_launch")


def __getattr__(name: str) -> Any:
    """Only launch files need `launch`, which a pip install lacks, so it is imported on demand."""
    if name not in FOR_LAUNCH_FILES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.descriptions"), name)
