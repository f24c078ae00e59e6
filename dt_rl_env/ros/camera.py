"""Receives a camera's messages in a thread, where they are also decoded, cropped and resized."""

import time
from threading import Event, Thread
from typing import Any
from zlib import crc32

from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from dt_rl_core.ros.node import GraphNode
from dt_rl_core.timing import NS_PER_S, to_ns
from dt_rl_env.robots.camera import CameraState, Frame, compressed_picture, raw_picture
from dt_rl_env.robots.robot import Robot
from dt_rl_env.ros.sensor import Reading, Sensor

KINDS = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}
WAKE_EVERY = 0.1  # seconds, to see whether the node is closing
DEPTH = 3  # frames that may wait for the thread


class CameraReader:
    """Keeps a `CameraState` up to date. The camera's publisher decides the type and the QoS."""

    def __init__(self, node: GraphNode, camera: CameraState, robot: Robot) -> None:
        self._node, self._camera, self._robot = node, camera, robot
        self._sensor: Sensor | None = None
        self._closing = Event()
        self._thread = Thread(target=self._read, daemon=True)

    def survey(self) -> None:
        """Subscribe, once the camera is on the graph."""
        topic = self._camera.config.topic
        if self._sensor or not (publishers := self._node.get_publishers_info_by_topic(topic)):
            return
        if not (kind := KINDS.get(publishers[0].topic_type)):
            self._camera.error = f"it is a {publishers[0].topic_type}, and not {' or '.join(KINDS)}"
            return
        # A frame is many packets, and only a reliable reader asks again for one that was dropped.
        offered = {publisher.qos_profile.reliability for publisher in publishers}
        is_reliable = offered == {ReliabilityPolicy.RELIABLE}
        reliability = ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(depth=DEPTH, reliability=reliability)
        self._sensor = Sensor(self._node, kind, topic, self._on_reading, qos)
        self._thread.start()
        self._node.cleanup.callback(self._thread.join)
        self._node.cleanup.callback(self._closing.set)

    def _read(self) -> None:
        assert self._sensor
        arrival = rclpy_implementation.WaitSet(1, 0, 0, 0, 0, 0, self._node.context.handle)
        while not self._closing.is_set():
            arrival.clear_entities()
            arrival.add_subscription(self._sensor.subscription.handle)
            arrival.wait(to_ns(WAKE_EVERY))
            self._sensor.poll()
        arrival.destroy_when_not_in_use()

    def _on_reading(self, reading: Reading) -> None:
        message: Any = reading.message
        try:
            if isinstance(message, Image):
                layout = message.encoding, message.width, message.height, message.step
                picture = raw_picture(*layout, message.data)
            else:
                picture = compressed_picture(message.data)
            pixels = self._camera.config.fitted(picture)
        except ValueError as error:
            self._camera.error = str(error)
            return
        stamp = message.header.stamp.sec * NS_PER_S + message.header.stamp.nanosec
        frame = Frame(pixels, reading.arrival, reading.delay, stamp, crc32(message.data))
        self._camera.on_frame(frame, self._robot.position)
        time.sleep(0)  # let a waiting control tick run, before the next frame
