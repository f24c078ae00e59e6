"""The task's scene in the simulated driver, which the env node has it rebuild for each episode.

The driver publishes the pose of each object as a tracker would, and the env node subscribes to it.
"""

import json
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.task import Future

from dt_rl_core.errors import InputError, RunError
from dt_rl_core.ros import messages
from dt_rl_env.robots.config import PRIVATE_DRIVER, SensorConfig
from dt_rl_env.robots.objects import tracker
from dt_rl_env.ros.commands import COMMANDS
from dt_rl_env.ros.topics import RobotTopics
from dt_rl_env.safety.control_loop import ControlLoop
from dt_rl_env.tasks.runner import TaskRunner
from dt_rl_msgs import srv

if TYPE_CHECKING:
    from dt_rl_env.robots.arm.bullet_arm import BulletArm

SERVICE = f"{PRIVATE_DRIVER}/build_scene"
ASK_AGAIN = 2.0  # seconds; a request or its answer can be lost while DDS is still matching
IN_TRANSIT = 0.03  # seconds after the answer in which a message may still be of the old scene


def _tracker(name: str, runner: TaskRunner) -> SensorConfig:
    sensor = tracker(name, runner.config.sensors)
    return sensor.model_copy(update={"topic": f"{PRIVATE_DRIVER}/{sensor.topic.lstrip('/')}"})


class SceneServer:
    """The simulated driver's side. It has a task of its own, whose `build_scene` it calls."""

    def __init__(self, node: Node, runner: TaskRunner, arm: "BulletArm") -> None:
        self._node, self._runner, self._arm = node, runner, arm
        self._publishers: dict[str, Callable[[PoseStamped], None]] = {}
        node.create_service(srv.BuildScene, SERVICE, self._on_request)

    def report(self) -> None:
        """Publish the pose of each object."""
        for name in self._arm.world.objects:
            if name not in self._publishers:
                topic = _tracker(name, self._runner).topic
                self._publishers[name] = self._node.create_publisher(
                    PoseStamped, topic, COMMANDS
                ).publish
            message = PoseStamped()
            place, turn = message.pose.position, message.pose.orientation
            pose = self._arm.world.pose_of(name)
            place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w = pose
            self._publishers[name](messages.stamped(message))

    def _on_request(
        self, request: srv.BuildScene.Request, response: srv.BuildScene.Response
    ) -> srv.BuildScene.Response:
        try:
            if request.attributes:
                self._runner.adopt(request.seed, json.loads(request.attributes))
                self._arm.rebuild_scene(partial(self._runner.call, "build_scene"))
        except (InputError, RunError) as error:
            response.error = str(error)
        response.objects = list(self._arm.world.objects)
        return response


class SceneClient:
    """The env node's side, which is a `RemoteScene`."""

    def __init__(
        self, node: Node, runner: TaskRunner, topics: RobotTopics, loop: ControlLoop
    ) -> None:
        self._runner, self._topics, self._loop = runner, topics, loop
        self._client = node.create_client(srv.BuildScene, SERVICE)
        self._call: Future | None = None
        self._asked, self._patience = 0.0, ASK_AGAIN
        self._answered: float | None = None

    def discard(self) -> None:
        if self._call:
            self._client.remove_pending_request(self._call)
        self._call, self._answered, self._loop.scene_is_building = None, None, False

    def is_built(self, seed: int | None) -> bool:
        now, call = time.monotonic(), self._call
        if not call or (not call.done() and now > self._asked + self._patience):
            self._patience *= 2 if call else 1  # the scene may be slow to build
            self.discard()
            self._loop.scene_is_building = True
            if self._client.service_is_ready():
                attributes = "" if seed is None else json.dumps(self._runner.attributes())
                request = srv.BuildScene.Request(seed=seed or 0, attributes=attributes)
                self._call, self._asked = self._client.call_async(request), now
        elif call.done() and self._answered is None:
            if call.result().error:
                raise RunError(call.result().error)
            self._answered = now
            self._topics.track(
                {name: _tracker(name, self._runner) for name in call.result().objects}
            )
        elif self._answered and self._topics.robot.has_heard_all_since(self._answered + IN_TRANSIT):
            self._loop.scene_is_building = False
        return not self._loop.scene_is_building
