"""Velocities as the message that a robot's driver takes."""

from array import array

from geometry_msgs.msg import Twist, TwistStamped, Vector3
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import QoSProfile
from std_msgs.msg import Float64MultiArray

from dt_rl_env.robots.base.description import BaseFile
from dt_rl_env.robots.description import RobotFile
from dt_rl_env.robots.motion import Vector

COMMANDS = QoSProfile(depth=1)  # suits a driver with any middleware's defaults
ZEROS_FOR = 0.1  # seconds of zero commands before we leave: a controller acknowledges none


def command_type(robot: RobotFile) -> type:
    if isinstance(robot, BaseFile):
        return Twist if robot.command_type == "twist" else TwistStamped
    return Float64MultiArray


class Commands:
    def __init__(self, node: Node, robot: RobotFile) -> None:
        self.topic, self._kind = node.resolve_topic_name(robot.command_topic), command_type(robot)
        self._node = node
        self._publisher = node.create_publisher(self._kind, robot.command_topic, COMMANDS)

    def send(self, velocities: Vector) -> None:
        if self._kind is Float64MultiArray:
            message = Float64MultiArray(data=array("d", velocities))
        else:
            speed, turn_rate = map(float, velocities)
            message = Twist(linear=Vector3(x=speed), angular=Vector3(z=turn_rate))
        if self._kind is TwistStamped:  # with no stamp the driver times it out by its own clock
            message = TwistStamped(twist=message)
        self._publisher.publish(message)

    def are_heard(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def flush(self) -> None:
        self._publisher.wait_for_all_acked(Duration(seconds=0.5))

    def close(self) -> None:
        self._node.destroy_publisher(self._publisher)
