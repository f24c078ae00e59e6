"""The base class of the pybullet_data tasks: one force-driven body in its own world."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import gymnasium
import pybullet
import pybullet_data

from dt_rl_core.records import Floats, Held
from dt_rl_core.timing import steps_in
from dt_rl_env.robots.world import BLUE, Camera, World

BASE_PERIOD = 0.016  # s; PyBullet's original tasks give rewards per step of about this length


class BulletTask(gymnasium.Env):
    """A model from pybullet_data, with its motors off, for an episode of fixed length."""

    metadata = {"render_modes": ["human", "rgb_array"]}  # noqa: RUF012
    model: ClassVar[str]
    joint_names: ClassVar[tuple[str, ...]]
    gravity: ClassVar[float]
    episode_time: ClassVar[float]
    camera: ClassVar[Camera]

    def __init__(self, env_period: float, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self._reward_scale = env_period / BASE_PERIOD
        self._episode_steps = steps_in(self.episode_time, env_period)
        self._steps_left = 0
        self._world = World(render_mode, self.camera)
        self._client = self._world.client
        pybullet.setGravity(0, 0, -self.gravity, self._client)
        pybullet.setPhysicsEngineParameter(
            fixedTimeStep=env_period,
            numSolverIterations=5,
            contactERP=0.9,
            deterministicOverlappingPairs=1,
            physicsClientId=self._client,
        )
        self._bodies = pybullet.loadMJCF(
            str(Path(pybullet_data.getDataPath(), self.model)),
            physicsClientId=self._client,
        )
        self._body, self._joints = self._find(self.joint_names)
        pybullet.setJointMotorControlArray(
            self._body,
            self._joints,
            pybullet.VELOCITY_CONTROL,
            forces=[0.0] * len(self._joints),
            physicsClientId=self._client,
        )
        self._read = partial(pybullet.getJointStates, self._body, self._joints, self._client)
        # The body never touches anything, so skip collision detection.
        for link in range(-1, pybullet.getNumJoints(self._body, self._client)):
            pybullet.setCollisionFilterGroupMask(self._body, link, 0, 0, self._client)
        if render_mode is None:
            # The scenery has no effect, yet it can take more than half of a step's time.
            for body in set(self._bodies) - {self._body}:
                pybullet.removeBody(body, self._client)
        else:
            self._paint(self._body, BLUE)

    @abstractmethod
    def hold(self, action: Floats, steps: int) -> Held:
        """Make up to `steps` env steps with one action, and observe only after the last."""

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        return *self.hold(action, 1)[:4], {}

    def _drive(self, forces: Sequence[float]) -> Callable[[], None]:
        """Return a function that applies `forces` to the first joints for one physics step."""
        joints = self._joints[: len(forces)]
        # Keyword arguments would cost a third of the call's time, so pass all five lists by
        # position. Torque control ignores all but the forces.
        lists = (forces,) * 5
        control = pybullet.setJointMotorControlArray
        return partial(control, self._body, joints, pybullet.TORQUE_CONTROL, *lists, self._client)

    def _find(self, names: Sequence[str]) -> tuple[int, list[int]]:
        """Return the body that has these joints, and the joints' indices."""
        for body in self._bodies:
            count = pybullet.getNumJoints(body, self._client)
            have = [pybullet.getJointInfo(body, j, self._client)[1].decode() for j in range(count)]
            if set(names) <= set(have):
                return body, [have.index(name) for name in names]
        raise LookupError(f"{self.model} has no body with the joints {names}")

    def _paint(self, body: int, colour: tuple[float, ...]) -> None:
        for link in range(pybullet.getNumJoints(body, self._client)):
            pybullet.changeVisualShape(body, link, rgbaColor=colour, physicsClientId=self._client)

    def _place(self, body: int, joints: list[int], positions: Sequence[float]) -> None:
        for joint, position in zip(joints, positions, strict=True):
            pybullet.resetJointState(body, joint, position, 0.0, self._client)

    def render(self) -> Any:
        return self._world.render()

    def close(self) -> None:
        self._world.close()
