"""The movable objects of a simulated scene, and the sensors that give their poses."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from dt_rl_core.errors import InputError
from dt_rl_env.robots.config import SensorConfig

MAX_OBJECTS = 50
POSE = "geometry_msgs/msg/PoseStamped"
TIMEOUT = 0.2  # seconds
SHAPES = ("box", "cylinder", "sphere")
# The parts of a pose (x, y, z and a quaternion), by their fields in a PoseStamped.
PARTS = {"pose": slice(7), "pose.position": slice(3), "pose.orientation": slice(3, 7)}
PARTS |= {f"pose.position.{axis}": slice(at, at + 1) for at, axis in enumerate("xyz")}
PARTS |= {f"pose.orientation.{axis}": slice(at, at + 1) for at, axis in enumerate("xyzw", 3)}


class Object(NamedTuple):
    """A movable object, as `World.add_object` takes it."""

    size: list[float]
    position: list[float]
    orientation: list[float]
    mass: float
    friction: float
    shape: str


def checked_object(name: str, given: Mapping[str, Any]) -> Object:
    """Return the object with these fields, or raise `InputError`."""
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9]){0,99}", name)):
        raise InputError(
            f"the object {name!r} needs a name of letters, digits and _, for its topic"
        )

    def numbers(key: str, count: int, low: float, high: float, unit: str = "") -> list[float]:
        try:
            values = np.asarray(given[key], float).reshape(count)
        except (TypeError, ValueError):
            values = np.array([np.nan])
        if not ((low <= values) & (values <= high)).all():
            raise InputError(
                f"the {key} of the object {name} is {given[key]}; "
                f"give {count} number{'s' * (count > 1)} from {low:g} to {high:g}{unit}"
            )
        return values.tolist()

    size, orientation = numbers("size", 3, 0.002, 5, " m"), numbers("orientation", 4, -1, 1)
    if abs(np.linalg.norm(orientation) - 1) > 0.01:
        raise InputError(f"the orientation of the object {name} must be a quaternion: x, y, z, w")
    if (shape := given["shape"]) not in SHAPES:
        raise InputError(f"the object {name} has the shape {shape}; use {', '.join(SHAPES)}")
    if len(set(size[: SHAPES.index(shape) + 1])) > 1:
        raise InputError(f"the {shape} {name} is round, so its size must repeat its diameter")
    (mass,), (friction,) = numbers("mass", 1, 0.001, 100, " kg"), numbers("friction", 1, 0, 5)
    return Object(size, numbers("position", 3, -20, 20, " m"), orientation, mass, friction, shape)


def tracker(name: str, sensors: Mapping[str, SensorConfig]) -> SensorConfig:
    """Return the sensor of a simulated object, which is always a PoseStamped.

    If the robot file has a sensor of that name, this one has its topic and its timeout, and gives
    the same part of the pose.
    """
    if not (listed := sensors.get(name)):
        return SensorConfig(topic=f"/{name}/pose", type=POSE, field="pose", timeout=TIMEOUT)
    field = "pose"
    for part, names in (
        ("position", "position|translation|point"),
        ("orientation", "orientation|rotation"),
    ):
        if found := re.search(rf"\b(?:{names})(\.[xyzw])?$", listed.field):
            field = f"pose.{part}{found[1] or ''}"
    return SensorConfig(topic=listed.topic, type=POSE, field=field, timeout=listed.timeout)
