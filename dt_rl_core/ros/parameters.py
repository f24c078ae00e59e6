"""Shows settings as ROS parameters, for `ros2 param get` and `ros2 param describe`."""

from collections.abc import Iterable

from pydantic import BaseModel
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter

from dt_rl_core.settings.fields import about, allowed, bounds


def declare_settings(node: Node, settings: BaseModel, names: Iterable[str]) -> None:
    """Declares the values in force. They are read-only: a run keeps what it started with."""
    for name, value in settings.model_dump(mode="json", include=set(names)).items():
        if node.has_parameter(name):  # use_sim_time, which every node declares itself
            node.set_parameters([Parameter(name, value=value)])
            continue
        field = type(settings).model_fields[name]
        unit = about(field).unit
        descriptor = ParameterDescriptor(
            description=f"{field.description} [{unit}]" if unit else field.description,
            additional_constraints=allowed(field),
            read_only=True,
        )
        if limits := bounds(field):
            low, high = min(limits.values()), max(limits.values())
            if isinstance(value, int):
                descriptor.integer_range = [IntegerRange(from_value=int(low), to_value=int(high))]
            else:
                descriptor.floating_point_range = [
                    FloatingPointRange(from_value=float(low), to_value=float(high))
                ]
        node.declare_parameter(name, value, descriptor)
