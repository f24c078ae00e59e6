"""Commands on their way to a driver, and the copy of each that the guard gets."""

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

COMMANDS = QoSProfile(depth=1)  # suits a driver with any middleware's defaults
ZEROS_FOR = 0.1  # seconds of commands at rest before we leave: a controller acknowledges none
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
    """The type and the topic of the guard's copy."""
    return (msg.Setpoint, "setpoint") if config.takes_positions else (msg.Heartbeat, "heartbeat")


class Commands:
    """Publishes commands to the driver."""

    def __init__(self, node: Node, config: RobotConfig) -> None:
        self.topic, self._kind = node.resolve_topic_name(config.command_topic), command_type(config)
        self._node, self._config = node, config
        self._publisher = node.create_publisher(self._kind, config.command_topic, COMMANDS)

    def send(self, velocities: Vector, setpoint: Vector) -> None:
        """Publishes one command, in the form that the driver takes."""
        if self._kind is Float64MultiArray:
            values = setpoint if self._config.takes_positions else velocities
            message = Float64MultiArray(data=array("d", values))
        elif self._kind is JointTrajectory:
            message = self._trajectory(velocities, setpoint)
        else:
            speed, turn_rate = map(float, velocities)
            message = Twist(linear=Vector3(x=speed), angular=Vector3(z=turn_rate))
        if self._kind is TwistStamped:  # with no stamp the driver times it out by its own clock
            message = TwistStamped(twist=message)
        self._publisher.publish(message)

    def _trajectory(self, velocities: Vector, setpoint: Vector) -> JointTrajectory:
        """With no stamp, which means now."""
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
        """Whether anything subscribes."""
        return bool(self._publisher.get_subscription_count())

    def flush(self) -> None:
        """Waits a moment for the last command to arrive."""
        self._publisher.wait_for_all_acked(Duration(seconds=0.5))

    def close(self) -> None:
        """Takes the publisher off the graph."""
        self._node.destroy_publisher(self._publisher)
