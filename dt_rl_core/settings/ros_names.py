"""Namespaces, topics and services, as settings name them."""

import re


def ros_name(name: str) -> str:
    if len(name) > 150 or not re.fullmatch(r"/?([A-Za-z_]\w*(/|$))*", name, re.ASCII):
        raise ValueError(
            "is not a ROS name: up to 150 letters, digits, _ and /, with no digit first"
        )
    return name.rstrip("/") or name


def in_namespace(namespace: str) -> list[str]:
    """The arguments that put a node there."""
    return ["--ros-args", "-r", f"__ns:=/{namespace.lstrip('/')}"]
