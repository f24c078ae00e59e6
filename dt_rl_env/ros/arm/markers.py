"""Markers for RViz or Foxglove: an arm, its boxes, its tip and the task's target."""

from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from dt_rl_core.ros import messages
from dt_rl_core.ros.node import GraphNode
from dt_rl_env.robot_env import RobotEnv
from dt_rl_env.robots.arm.config import ArmConfig
from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.filter import box_edges

EVERY = 0.1  # seconds
COLOURS = {
    "workspace": (0.1, 0.65, 0.25),
    "links": (1.0, 0.55, 0.1),
    "arm": (0.55, 0.55, 0.6),
    "tip": (0.1, 0.4, 0.8),
    "target": (1.0, 0.15, 0.1),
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
        node.create_steady_timer(EVERY, self._publish)

    def _publish(self) -> None:
        if self._publisher.get_subscription_count():
            *joints, tip = self._robot.kinematics.skeleton(self._env.loop.robot.position)
            arm = self._marker("arm", Marker.LINE_STRIP, 0.02, [*joints, tip])
            balls = [
                self._marker(name, Marker.SPHERE_LIST, 0.04, [place])
                for name, place in (("tip", tip), ("target", self._env.runner.target))
                if place
            ]
            self._publisher.publish(MarkerArray(markers=[*self._boxes, arm, *balls]))

    def _marker(self, name: str, kind: int, size: float, places: list[Vector]) -> Marker:
        red, green, blue = COLOURS[name]
        marker = Marker(ns=name, type=kind, color=ColorRGBA(r=red, g=green, b=blue, a=1.0))
        marker.header.frame_id = self._robot.root_frame
        marker.scale.x = marker.scale.y = marker.scale.z = size
        marker.points = [Point(x=x, y=y, z=z) for x, y, z in places]
        return marker
