"""Markers for RViz: an arm and its capsules, its boxes, the obstacles, and the task's target."""

from collections import defaultdict
from collections.abc import Iterator
from math import ceil

import numpy as np
from geometry_msgs.msg import Point, Pose, Quaternion
from scipy.spatial.transform import Rotation
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from dt_rl_core.ros import messages
from dt_rl_core.ros.node import GraphNode
from dt_rl_env.robot_env import RobotEnv
from dt_rl_env.robots.arm.compiled import body_frames
from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.world import box_edges

EVERY = 0.1  # seconds
STEP = 0.01  # m; a capsule's radius is rounded up to this, so that capsules can share a marker
COLOURS = {
    "workspace": (0.1, 0.65, 0.25),
    "links": (1.0, 0.55, 0.1),
    "arm": (0.55, 0.55, 0.6),
    "tip": (0.1, 0.4, 0.8),
    "target": (1.0, 0.15, 0.1),
    "capsules": (0.55, 0.75, 0.95),
    "obstacles": (0.43, 0.3, 0.25),
}


class Markers:
    """Publishes `markers`, in the frame of the arm's root link, while anything subscribes."""

    def __init__(self, node: GraphNode, env: RobotEnv, robot: ArmConfig) -> None:
        self._env, self._robot = env, robot
        self._publisher = node.create_publisher(MarkerArray, "markers", messages.FOR_PEOPLE)
        self._boxes = [
            self._marker(
                name, Marker.LINE_LIST, 0.005, box_edges(low, high).reshape(-1, 3).tolist()
            )
            for name, low, high in (
                ("workspace", robot.workspace_low, robot.workspace_high),
                ("links", robot.links_low, robot.links_high),
            )
            if low
        ]
        for number, box in enumerate(robot.collisions.shapes.boxes if robot.collisions else ()):
            marker = self._marker("obstacles", Marker.CUBE, 0.0, [])
            marker.id, marker.color.a = number, 0.6
            marker.scale.x, marker.scale.y, marker.scale.z = box.size.tolist()
            marker.pose = _pose(box.frame)
            self._boxes.append(marker)
        self._capsules = list(self._capsule_markers())
        self._placed_capsules(robot.home)  # so that nothing is compiled while the arm moves
        node.create_steady_timer(EVERY, self._publish)

    def _publish(self) -> None:
        if self._publisher.get_subscription_count():
            pose = self._env.loop.robot.position
            *joints, tip = self._robot.kinematics.skeleton(pose)
            arm = self._marker("arm", Marker.LINE_STRIP, 0.02, [*joints, tip])
            balls = [
                self._marker(name, Marker.SPHERE_LIST, 0.04, [place])
                for name, place in (("tip", tip), ("target", self._env.runner.target))
                if place
            ]
            self._publisher.publish(
                MarkerArray(markers=[*self._boxes, arm, *balls, *self._placed_capsules(pose)])
            )

    def _capsule_markers(self) -> Iterator[tuple[int, Marker]]:
        """Yield markers that draw the capsules as rows of balls, each with the body that it is on.

        A marker for each capsule would take longer to publish than a control tick may.
        """
        balls: dict[tuple[int, float], list[Vector]] = defaultdict(list)
        for link in self._robot.collisions.shapes.links if self._robot.collisions else ():
            for capsule in link.capsules[link.capsules[:, 6] > 0]:
                start, end, radius = capsule[:3], capsule[3:6], ceil(capsule[6] / STEP) * STEP
                count = 1 + ceil(np.linalg.norm(end - start) / radius)
                balls[link.body, radius] += np.linspace(start, end, count).tolist()
        for number, ((body, radius), places) in enumerate(balls.items()):
            marker = self._marker("capsules", Marker.SPHERE_LIST, 2 * radius, places)
            marker.id, marker.color.a = number, 0.35
            yield body, marker

    def _placed_capsules(self, pose: Vector) -> list[Marker]:
        frames = body_frames(self._robot.kinematics.joint_table, np.array(pose, float))
        poses = list(map(_pose, frames))
        for body, marker in self._capsules:
            marker.pose = poses[body]
        return [marker for _, marker in self._capsules]

    def _marker(self, name: str, kind: int, size: float, places: list[Vector]) -> Marker:
        red, green, blue = COLOURS[name]
        marker = Marker(ns=name, type=kind, color=ColorRGBA(r=red, g=green, b=blue, a=1.0))
        marker.header.frame_id = self._robot.root_frame
        marker.scale.x = marker.scale.y = marker.scale.z = size
        marker.points = [Point(x=x, y=y, z=z) for x, y, z in places]
        return marker


def _pose(frame: np.ndarray) -> Pose:
    (x, y, z), (i, j, k, w) = (
        frame[:3, 3].tolist(),
        Rotation.from_matrix(frame[:3, :3]).as_quat().tolist(),
    )
    return Pose(position=Point(x=x, y=y, z=z), orientation=Quaternion(x=i, y=j, z=k, w=w))
