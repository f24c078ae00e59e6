"""Subscribes to a driver's state topics, and finds the other nodes on its command topic."""

from collections.abc import Mapping
from functools import partial

from rclpy.node import Node

from dt_rl_env.robots.camera import CameraState
from dt_rl_env.robots.config import RobotConfig, SensorConfig
from dt_rl_env.robots.driver_state import DriverState
from dt_rl_env.ros.camera import CameraReader
from dt_rl_env.ros.commands import command_type
from dt_rl_env.ros.listeners import NAMELESS, ListenerQuery, full_name
from dt_rl_env.ros.sensor import Sensor, field_sensor


class RobotTopics:
    """Keeps a `DriverState` up to date from the driver's topics. It moves nothing by itself."""

    parameters: tuple[str, ...] = ()  # the parameters to request from each command subscriber

    def __init__(self, node: Node, robot: DriverState, sensors: list[Sensor]) -> None:
        self.robot, self._node, self._sensors = robot, node, sensors
        self._sensors += [
            field_sensor(node, name, sensor, partial(robot.on_sensor, name))
            for name, sensor in robot.config.sensors.items()
        ]
        self.command_topic = node.resolve_topic_name(robot.config.command_topic)
        robot.config = _with_resolved_names(node, robot.config)  # for the operator's messages
        self._cameras: list[CameraReader] = []
        self._trackers: dict[str, Sensor] = {}  # of every simulated object so far
        self._queries: dict[tuple[bytes, str], ListenerQuery] = {}

    @property
    def awaits_answers(self) -> bool:
        """Whether a subscriber to the command topic has yet to return its parameters."""
        return any(query.pending for query in self._queries.values())

    def catch_up(self) -> None:
        """Process every waiting message of the polled topics."""
        for sensor in self._sensors:
            sensor.poll()
        for name in self.robot.objects:
            self._trackers[name].poll()

    def use_cameras(self) -> None:
        """Receive the robot's cameras from now on. The robot may move only while they work."""
        for name, config in self.robot.config.camera_configs.items():
            topic = self._node.resolve_topic_name(config.topic)
            self.robot.cameras.append(CameraState(name, config.model_copy(update={"topic": topic})))
            self._cameras.append(CameraReader(self._node, self.robot.cameras[-1], self.robot))

    def track(self, objects: Mapping[str, SensorConfig]) -> None:
        """Follow the objects of a new simulated scene, instead of those of the last."""
        self.robot.track(objects)
        for name in objects.keys() - self._trackers.keys():
            deliver = partial(self.robot.on_sensor, name)
            self._trackers[name] = field_sensor(self._node, name, objects[name], deliver)

    def survey(self) -> None:
        """Update the robot's lists of subscribers and other publishers on the command topic.

        This node is left out, and so is the guard, which is recognised by publishing `guard_state`.
        """
        self._ask_listeners()
        for camera in self._cameras:
            camera.survey()
        own_nodes = {self._node.get_fully_qualified_name(), *self._publishers("guard_state")}
        self.robot.other_publishers = [
            name
            for name in self._publishers(self.command_topic)
            if name not in own_nodes and NAMELESS not in name
        ]

    def drop_held_command(self, is_stalled: bool) -> None:
        """Keep a halted robot from following its last command later, if its driver has a way."""

    def ask_again(self) -> None:
        """Query the command subscribers again. The robot is `pending` until they answer."""
        for query in self._queries.values():
            query.ask_again()
        self.survey()

    def _ask_listeners(self) -> None:
        kind = command_type(self.robot.config).__name__
        present = {
            (bytes(endpoint.endpoint_gid), endpoint.node_name): endpoint
            for endpoint in self._node.get_subscriptions_info_by_topic(self.command_topic)
            if endpoint.topic_type.endswith(f"/{kind}")
        }
        for key in self._queries.keys() - present.keys():
            self._queries.pop(key).close()
        for key, endpoint in present.items():
            if key not in self._queries:
                self._queries[key] = ListenerQuery(self._node, endpoint, self.parameters)
            self._queries[key].advance()
        self.robot.listeners = [query.listener for query in self._queries.values()]

    def _publishers(self, topic: str) -> list[str]:
        found = self._node.get_publishers_info_by_topic(self._node.resolve_topic_name(topic))
        return list(map(full_name, found))


def _with_resolved_names(node: Node, config: RobotConfig) -> RobotConfig:
    resolve = node.resolve_topic_name
    topics: dict[str, object] = {
        key: resolve(topic) for key, topic in config if key.endswith("_topic") and topic
    }
    topics["sensors"] = {
        name: sensor.model_copy(update={"topic": resolve(sensor.topic)})
        for name, sensor in config.sensors.items()
    }
    return config.model_copy(update=topics)
