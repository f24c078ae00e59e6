"""Publishes commands to a driver, and names the topic that carries their copies to the guard."""

from array import array

from geometry_msgs.msg import Twist, TwistStamped, Vector3
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import QoSProfile
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from dt_rl_core.timing import NS_PER_S, to_ns
from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.config import RobotConfig
from dt_rl_env.robots.setpoint import trajectory
from dt_rl_msgs import msg

COMMANDS = QoSProfile(depth=1)  # compatible with a driver that uses any middleware's default QoS
# Seconds to repeat the stop command before exiting, since a controller acknowledges no message.
ZEROS_FOR = 0.1
MESSAGES = {
    "array": Float64MultiArray,
    "trajectory": JointTrajectory,
    "twist": Twist,
    "twiststamped": TwistStamped,
}


def command_type(config: RobotConfig) -> type:
    """Return the message type that the driver takes."""
    return MESSAGES[config.command_message]


def heartbeat_topic(config: RobotConfig) -> tuple[type, str]:
    """Return the message type and the topic on which the guard gets a copy of each command."""
    return (msg.Setpoint, "setpoint") if config.takes_positions else (msg.Heartbeat, "heartbeat")


class Commands:
    """Publishes commands to the driver."""

    def __init__(self, node: Node, config: RobotConfig) -> None:
        self.topic, self._kind = node.resolve_topic_name(config.command_topic), command_type(config)
        self._node, self._config = node, config
        self._publisher = node.create_publisher(self._kind, config.command_topic, COMMANDS)

    def send(self, velocities: Vector, setpoint: Vector) -> None:
        """Publish one command, as the message type that the driver takes."""
        if self._kind is Float64MultiArray:
            values = setpoint if self._config.takes_positions else velocities
            message = Float64MultiArray(data=array("d", values))
        elif self._kind is JointTrajectory:
            message = self._trajectory(velocities, setpoint)
        else:
            speed, turn_rate = map(float, velocities)
            message = Twist(linear=Vector3(x=speed), angular=Vector3(z=turn_rate))
        # Left unstamped, so that the driver's timeout uses the driver's own clock.
        if self._kind is TwistStamped:
            message = TwistStamped(twist=message)
        self._publisher.publish(message)

    def _trajectory(self, velocities: Vector, setpoint: Vector) -> JointTrajectory:
        """Build a trajectory message. Its zero stamp tells the controller to start at once."""
        config = self._config
        message = JointTrajectory(joint_names=config.axes.velocities)
        for seconds, positions, speeds in trajectory(setpoint, velocities, config):
            point = JointTrajectoryPoint(
                positions=array("d", positions), velocities=array("d", speeds)
            )
            due = point.time_from_start
            due.sec, due.nanosec = divmod(to_ns(seconds), NS_PER_S)
            message.points.append(point)
        return message

    def are_heard(self) -> bool:
        """Return whether the command topic has a subscriber."""
        return bool(self._publisher.get_subscription_count())

    def flush(self) -> None:
        """Wait up to 0.5 s for subscribers to acknowledge the last command."""
        self._publisher.wait_for_all_acked(Duration(seconds=0.5))

    def close(self) -> None:
        """Destroy the publisher."""
        self._node.destroy_publisher(self._publisher)
