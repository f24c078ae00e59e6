"""A PyBullet world with its own client: the scene that a task builds, and a camera."""

from collections.abc import Sequence
from itertools import combinations, product
from operator import ne
from typing import Any, NamedTuple

import numpy as np
import pybullet
from numpy.typing import ArrayLike, NDArray

from dt_rl_core.errors import InputError
from dt_rl_core.process import require_display
from dt_rl_env.robots.objects import MAX_OBJECTS, checked_object

WIDTH, HEIGHT = 480, 360
BLUE, RED = (0.1, 0.4, 0.8, 1.0), (1.0, 0.15, 0.1, 1.0)
SAND, GREY = (0.85, 0.8, 0.65, 1.0), (0.45, 0.45, 0.5, 1.0)
GREEN, ORANGE = (0.1, 0.65, 0.25, 1.0), (1.0, 0.55, 0.1, 1.0)
EDGE = 0.004  # m, half the width of an outline's edges
GROUND_WIDTH = 12.0  # m
# PyBullet keeps the light of the last image, so each image states all of it.
DAYLIGHT: dict[str, Any] = {
    "lightDirection": [-1, 0.5, 2],
    "lightAmbientCoeff": 0.6,
    "lightDiffuseCoeff": 0.35,
}
MAX_SCENES = 200  # between two calls of `clear`; each removed scene leaks a few kB
GRAVITY = 9.81  # m/s²
USUAL_FRICTION = 0.5  # of PyBullet's bodies. A contact has the product of its two bodies' values.


class Camera(NamedTuple):
    """A camera's viewpoint, in metres and degrees."""

    distance: float
    yaw: float
    pitch: float
    target: tuple[float, float, float]


class World:
    """The world that `RobotTask.build_scene` adds objects to. `client` is its PyBullet client."""

    def __init__(self, render_mode: str | None, camera: Camera) -> None:
        if render_mode == "human":
            require_display()
        self._render_mode, self._camera = render_mode, camera
        self.is_shown = render_mode is not None
        self.ground: int | None = None
        self.light: dict[str, Any] = dict(DAYLIGHT)  # arguments of PyBullet's `getCameraImage`
        self.camera_offsets: dict[str, list[tuple[list[float], list[float]]]] = {}
        self.floor: int | None = None
        self.objects: dict[str, int] = {}  # the body of each movable object, by name
        self._masses: dict[int, float] = {}
        self._pull: float | None = None  # m/s² that `step` applies to the objects, once known
        self._simple: set[int] = set()  # the bodies of simple shapes that this class has added
        self._scenes = 0  # the number of scenes removed since the last `clear`
        # The bodies and the constraints that outlast a scene; None in a world that has no scenes.
        self._lasting: tuple[set[int], set[int]] | None = None
        self.client = pybullet.connect(pybullet.GUI if render_mode == "human" else pybullet.DIRECT)
        if render_mode == "human":
            pybullet.configureDebugVisualizer(
                pybullet.COV_ENABLE_GUI, 0, physicsClientId=self.client
            )
            pybullet.resetDebugVisualizerCamera(*camera, self.client)

    def add_ground(self, heights: ArrayLike | None = None) -> int:
        """Add a 12 m square of ground: flat, or with `heights` on an even grid, one row per y."""
        if heights is None:
            self.ground = self.add_floor(0.0)
            return self.ground
        field = np.asarray(heights, float)
        rows, columns = field.shape
        self.ground = self._add(
            (0, 0, (field.min() + field.max()) / 2),  # PyBullet centres a field on its range
            SAND,
            pybullet.GEOM_HEIGHTFIELD,
            meshScale=(GROUND_WIDTH / (columns - 1), GROUND_WIDTH / (rows - 1), 1),
            heightfieldData=field.ravel().tolist(),
            numHeightfieldRows=columns,
            numHeightfieldColumns=rows,
        )
        return self.ground

    def add_floor(self, height: float) -> int:
        """Add a level floor with its top at `height` metres, and return its PyBullet body id."""
        half = (GROUND_WIDTH / 2, GROUND_WIDTH / 2, 0.5)
        self.floor = self._add((0, 0, height - 0.5), SAND, pybullet.GEOM_BOX, halfExtents=half)
        return self.floor

    def paint_floor(self, colour: ArrayLike) -> None:
        """Give the floor this red, green, blue and alpha, each from 0 to 1, for this episode."""
        if self.floor is not None:
            rgba = np.reshape(colour, 4).tolist()
            pybullet.changeVisualShape(self.floor, -1, rgbaColor=rgba, physicsClientId=self.client)

    def set_light(self, direction: ArrayLike, brightness: float = 1.0) -> None:
        """Light this episode from a direction, with this share of the usual brightness."""
        self.light = {key: brightness * value for key, value in DAYLIGHT.items() if "Coeff" in key}
        self.light["lightDirection"] = np.reshape(direction, 3).tolist()

    def move_camera(
        self, name: str, xyz: ArrayLike = (0, 0, 0), rpy: ArrayLike = (0, 0, 0)
    ) -> None:
        """Move and turn one of the robot file's cameras in its own frame, for this episode."""
        offset = np.reshape(xyz, 3).tolist(), np.reshape(rpy, 3).tolist()
        self.camera_offsets.setdefault(name, []).append(offset)

    def add_outline(self, low: np.ndarray, high: np.ndarray, colour: tuple) -> None:
        """Draw the edges of a box. They have no collision shape."""
        here = {"physicsClientId": self.client}
        for start, end in box_edges(low, high) if self.is_shown else ():
            half = ((end - start) / 2 + EDGE).tolist()
            edge = pybullet.createVisualShape(
                pybullet.GEOM_BOX, halfExtents=half, rgbaColor=colour, **here
            )
            pybullet.createMultiBody(0, -1, edge, ((start + end) / 2).tolist(), **here)

    def add_box(self, centre: ArrayLike, size: ArrayLike) -> int:
        """Add a fixed box with these edge lengths along x, y and z."""
        return self._add(centre, GREY, pybullet.GEOM_BOX, halfExtents=np.divide(size, 2).tolist())

    def add_cylinder(self, centre: ArrayLike, radius: float, height: float) -> int:
        """Add a fixed, upright cylinder."""
        return self._add(centre, GREY, pybullet.GEOM_CYLINDER, radius=radius, height=height)

    def add_object(
        self,
        name: str,
        size: ArrayLike,
        position: ArrayLike,
        mass: float = 0.1,
        friction: float = 0.5,
        orientation: ArrayLike = (0, 0, 0, 1),
        shape: str = "box",
        colour: tuple = RED,
    ) -> int:
        """Add a movable box, upright cylinder or sphere, whose pose is `state.sensors[name]`.

        `size` is its extent along x, y and z, and `position` is its centre. `friction` is the
        coefficient against the floor, a fixture or a link.
        """
        if self._lasting is None:
            raise InputError("only an arm's world has movable objects")
        given = {"size": size, "position": position, "orientation": orientation}
        body = checked_object(name, given | {"mass": mass, "friction": friction, "shape": shape})
        if name in (*self.objects, "wrench"):
            raise InputError(f"there is already an object or a sensor {name}; choose another name")
        if len(self.objects) == MAX_OBJECTS:
            raise InputError(f"the scene is over the limit of {MAX_OBJECTS} objects")
        here, radius = {"physicsClientId": self.client}, body.size[0] / 2
        shapes: dict[str, tuple[int, dict[str, Any]]] = {
            "box": (pybullet.GEOM_BOX, {"halfExtents": [side / 2 for side in body.size]}),
            "cylinder": (pybullet.GEOM_CYLINDER, {"radius": radius, "height": body.size[2]}),
            "sphere": (pybullet.GEOM_SPHERE, {"radius": radius}),
        }
        kind, extent = shapes[shape]
        added = self._add(body.position, colour, kind, body.mass, body.orientation, **extent)
        pybullet.changeDynamics(added, -1, lateralFriction=body.friction / USUAL_FRICTION, **here)
        self.objects[name], self._masses[added], self._pull = added, body.mass, None
        return added

    def pose_of(self, name: str) -> tuple[float, ...]:
        """Return an object's x, y and z, and its quaternion."""
        place, turn = pybullet.getBasePositionAndOrientation(self.objects[name], self.client)
        return *place, *turn

    def step(self) -> None:
        """Make a physics step, in which gravity acts on the objects alone."""
        for body, mass in self._masses.items():
            if self._pull is None:  # the scene may have turned on PyBullet's own gravity
                own = pybullet.getPhysicsEngineParameters(self.client)["gravityAccelerationZ"]
                self._pull = 0.0 if own else GRAVITY
            centre = pybullet.getBasePositionAndOrientation(body, self.client)[0]
            force = (0, 0, -mass * self._pull)
            pybullet.applyExternalForce(body, -1, force, centre, pybullet.WORLD_FRAME, self.client)
        pybullet.stepSimulation(self.client)

    def start_scenes(self) -> None:
        """Keep all that is in the world now. What is added later is part of a task's scene."""
        self._lasting, self._own_floor = self._contents(), self.floor
        self._simple = set()

    def clear_scene(self) -> bool:
        """Remove all that was added since `start_scenes`. Return False if `clear` is due.

        PyBullet frees a removed body's shapes only in `clear`. That is due after many simple
        scenes, and after each scene that may be large.
        """
        assert self._lasting
        bodies, constraints = map(set.difference, self._contents(), self._lasting)
        for constraint in constraints:
            pybullet.removeConstraint(constraint, self.client)
        for body in sorted(bodies, reverse=True):
            pybullet.removeBody(body, self.client)
        if bodies:
            pybullet.setGravity(0, 0, 0, self.client)  # the scene may have turned it on
        self.objects, self._masses, self.ground = {}, {}, None
        self.floor, self.light, self.camera_offsets = self._own_floor, dict(DAYLIGHT), {}
        self.paint_floor(SAND)
        self._scenes += bool(bodies)
        were_simple, self._simple = bodies <= self._simple, set()
        return were_simple and self._scenes < MAX_SCENES

    def _contents(self) -> tuple[set[int], set[int]]:
        client = self.client
        bodies, constraints = pybullet.getNumBodies(client), pybullet.getNumConstraints(client)
        return (
            {pybullet.getBodyUniqueId(at, client) for at in range(bodies)},
            {pybullet.getConstraintUniqueId(at, client) for at in range(constraints)},
        )

    def add_marker(self, centre: ArrayLike, radius: float = 0.03) -> int | None:
        """Add a red ball without collision, such as a target. Return None if nothing is shown."""
        if not self.is_shown:
            return None
        here = {"physicsClientId": self.client}
        ball = pybullet.createVisualShape(pybullet.GEOM_SPHERE, radius, rgbaColor=RED, **here)
        body = pybullet.createMultiBody(0, -1, ball, np.asarray(centre).tolist(), **here)
        self._simple.add(body)
        return body

    def clear(self) -> None:
        """Remove every body, including the robot."""
        pybullet.resetSimulation(physicsClientId=self.client)
        self.ground, self._scenes = None, 0

    def _add(
        self,
        centre: ArrayLike,
        colour: tuple,
        kind: int,
        mass: float = 0.0,
        turn: Sequence[float] = (0, 0, 0, 1),
        **size: object,
    ) -> int:
        here, place = {"physicsClientId": self.client}, np.asarray(centre).tolist()
        shape = pybullet.createCollisionShape(kind, **size, **here)
        body = pybullet.createMultiBody(
            mass, shape, -1, place, turn, useMaximalCoordinates=True, **here
        )
        pybullet.changeVisualShape(body, -1, rgbaColor=colour, textureUniqueId=-1, **here)
        if kind != pybullet.GEOM_HEIGHTFIELD:
            self._simple.add(body)
        return body

    def render(self) -> NDArray[np.uint8] | None:
        """Return an RGB image if the render mode is `rgb_array`, and otherwise None."""
        if self._render_mode != "rgb_array":
            return None
        distance, yaw, pitch, target = self._camera
        pixels = pybullet.getCameraImage(
            WIDTH,
            HEIGHT,
            pybullet.computeViewMatrixFromYawPitchRoll(target, distance, yaw, pitch, 0, 2),
            pybullet.computeProjectionMatrixFOV(50, WIDTH / HEIGHT, 0.05, 50),
            renderer=pybullet.ER_TINY_RENDERER,
            **{} if self.is_shown else self.light,
            physicsClientId=self.client,
        )[2]
        return np.asarray(pixels, np.uint8).reshape(HEIGHT, WIDTH, 4)[..., :3]

    def close(self) -> None:
        """Disconnect from PyBullet."""
        if self.client >= 0 and pybullet.isConnected(self.client):
            pybullet.disconnect(self.client)
        self.client = -1  # PyBullet reuses the client id for the next world


def box_edges(low: ArrayLike, high: ArrayLike) -> np.ndarray:
    """Return the two end points of each of a box's twelve edges, for drawing."""
    pairs = combinations(product((False, True), repeat=3), 2)
    return np.where([pair for pair in pairs if sum(map(ne, *pair)) == 1], high, low)
