"""Turns the motion of an arm's tip into that of its joints, by damped least squares.

The damping limits the joint speeds near a singularity, where the tip then moves less than asked.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dt_rl_env.robots.arm.compiled import tip_jacobian, tip_pose_and_jacobian
from dt_rl_env.robots.arm.config import JOINT_MARGIN, ArmConfig
from dt_rl_env.robots.commands import Vector

DAMPING = 0.02  # m
# These three are shares of the arm's reach.
LEVER = 0.25  # a turn of one radian weighs as much as this distance
WEAK = 0.08  # the tip is near a singularity if a radian moves it less than this, in some direction
SPEED_DAMPING = 0.08  # for each m/s that is asked for along such a direction
MAX_TIP_SPEED = 1000.0  # m/s or rad/s; larger requests are scaled down to this, to avoid overflow
HOLDING_GAIN = 4.0  # 1/s; the gain that turns the tip back to the orientation that it is to hold
# Inverse kinematics.
TOLERANCE = 1e-6  # m
MAX_STEP = 0.3  # rad
MAX_STEPS, SEARCH_DAMPING = 80, 0.002
SPREADS = (0.0, *[0.5] * 3, *[1.2] * 6)  # rad from home, of the poses that the search starts from


class TipMotion(NamedTuple):
    """How joint speeds and the tip's linear velocity relate, in one pose."""

    jacobian: np.ndarray  # a row for x, y and z
    inverse: np.ndarray  # the joint speeds that move the tip along each of those axes alone
    controls_rotation: bool  # whether the command has an angular velocity

    def without_axes(self, speeds: Vector) -> list[Vector]:
        """Return `speeds` with the tip's motion along one axis removed, and then along two."""
        along = (self.jacobian @ speeds)[:, None] * self.inverse
        choices = (list(axes) for count in (1, 2) for axes in combinations(range(3), count))
        return [(speeds - along[axes].sum(0)).tolist() for axes in choices]


class TipControl:
    """Follows a `TipVelocity`. About every axis that it does not turn, the orientation is held."""

    def __init__(self, robot: ArmConfig) -> None:
        kinematics = robot.kinematics
        self._tables = kinematics.joint_table, kinematics.point_table
        self._chain = kinematics.joint_table, kinematics.tip_in_last_body
        self._reach = max(kinematics.reach, DAMPING)
        self._held: np.ndarray | None = None

    def release_orientation(self) -> None:
        """Forget the held orientation, since homing or a jog may move the arm next."""
        self._held = None

    def joint_speeds(self, velocity: Vector, pose: Vector) -> tuple[Vector, TipMotion]:
        """Return the joint speeds for a linear velocity, which an angular one may follow."""
        twist = np.divide(velocity, max(1.0, max(map(abs, velocity)) / MAX_TIP_SPEED))
        if len(velocity) == 3:
            self.release_orientation()
            jacobian = tip_jacobian(*self._tables, np.array(pose, float))
            inverse = _damped_inverse(jacobian, DAMPING)
        else:
            frame, jacobian = tip_pose_and_jacobian(*self._chain, np.array(pose, float))
            twist[3:] += HOLDING_GAIN * self._error(frame[:3, :3], twist[3:])
            twist[3:] *= LEVER * self._reach
            jacobian[3:] *= LEVER * self._reach
            inverse = self._selectively_damped_inverse(jacobian, twist)
        return (twist @ inverse).tolist(), TipMotion(jacobian[:3], inverse[:3], len(velocity) > 3)

    def _selectively_damped_inverse(self, jacobian: np.ndarray, twist: np.ndarray) -> np.ndarray:
        """Return an inverse that is damped only along directions that are close to singular.

        The damping grows with the speed that is asked for. The joints then slow down early enough
        to stop at a singularity, instead of swinging through it.
        """
        squares, directions = np.linalg.eigh(jacobian @ jacobian.T)
        weakness = np.maximum(1 - np.sqrt(np.abs(squares)) / (WEAK * self._reach), 0)
        damping = DAMPING**2 + SPEED_DAMPING * self._reach * np.abs(twist @ directions)
        return directions / (squares + weakness * damping) @ (directions.T @ jacobian)

    def _error(self, rotation: np.ndarray, turning: np.ndarray) -> np.ndarray:
        """Return the rotation vector to the held orientation, which follows commanded turns."""
        if self._held is None:
            self._held = rotation
        error = _rotation_vector(self._held @ rotation.T)
        if (square := turning @ turning) > 1e-12:
            error -= turning * (turning @ error) / square
            self._held = _rotation_matrix(error) @ rotation
        return error


def inverse_kinematics(robot: ArmConfig, tip: ArrayLike, rotation: ArrayLike | None) -> np.ndarray:
    """Return an allowed pose near home with this tip and rotation, or raise ValueError."""
    tip = np.asarray(tip, float)
    if tip.shape != (3,) or not np.isfinite(tip).all():
        raise ValueError("the tip must be 3 finite numbers")
    if rotation is not None:
        rotation = np.asarray(rotation, float)
        is_rigid = rotation.shape == (3, 3) and np.allclose(
            rotation @ rotation.T, np.eye(3), 0, 1e-2
        )
        if not (is_rigid and np.linalg.det(rotation) > 0):
            raise ValueError("the rotation must be a 3 × 3 rotation matrix")
    random, refusal = np.random.default_rng(0), ""
    for spread in SPREADS:
        pose = _search(robot, random.normal(robot.home, spread), tip, rotation)
        if pose is not None:
            if not (violation := robot.limit_violation(pose.tolist(), -JOINT_MARGIN)):
                return pose
            refusal = refusal or f": there {violation}, with a margin of up to {JOINT_MARGIN:g}"
    goal = f"{tip.round(3).tolist()}{'' if rotation is None else ' with that rotation'}"
    raise ValueError(f"the tip cannot reach {goal}{refusal or ' within the joint limits'}")


def _search(
    robot: ArmConfig, pose: np.ndarray, tip: np.ndarray, rotation: np.ndarray | None
) -> np.ndarray | None:
    """Return the solution that Newton's method finds from `pose`, or None."""
    chain = robot.kinematics.joint_table, robot.kinematics.tip_in_last_body
    margins = 1.01 * JOINT_MARGIN * np.array(robot.margin_shares)
    for _ in range(MAX_STEPS):
        pose = pose.clip(robot.lower + margins, robot.upper - margins)
        frame, jacobian = tip_pose_and_jacobian(*chain, pose)
        error = tip - frame[:3, 3]
        if rotation is not None:
            error = np.append(error, LEVER * _rotation_vector(rotation @ frame[:3, :3].T))
            jacobian[3:] *= LEVER
        if np.abs(error).max() < TOLERANCE:
            return pose
        step = error @ _damped_inverse(jacobian[: len(error)], SEARCH_DAMPING)
        pose = pose + step / max(1.0, np.abs(step).max() / MAX_STEP)
    return None


def _damped_inverse(jacobian: np.ndarray, damping: float) -> np.ndarray:
    """Return the transpose of the Jacobian's damped pseudo-inverse."""
    return np.linalg.solve(jacobian @ jacobian.T + damping**2 * np.eye(len(jacobian)), jacobian)


# scipy's Rotation takes about 0.1 ms for each conversion below, which a control tick cannot spare.


def _rotation_vector(rotation: np.ndarray) -> np.ndarray:
    """Return a rotation's axis times its angle."""
    (a, b, c), (d, e, f), (g, h, i) = rotation.tolist()
    sines = np.array([h - f, c - g, d - b]) / 2
    sine, cosine = np.sqrt(sines @ sines), (a + e + i - 1) / 2
    if sine > 1e-9:
        return sines * (np.arctan2(sine, cosine) / sine)
    if cosine > 0:
        return sines
    axis = (rotation + np.eye(3))[np.argmax([a, e, i])]  # half a turn
    return np.pi * axis / np.linalg.norm(axis)


def _rotation_matrix(vector: np.ndarray) -> np.ndarray:
    """Return the matrix of a rotation vector, which is an axis times an angle."""
    angle = np.sqrt(vector @ vector)
    x, y, z = (vector / (angle or 1.0)).tolist()
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross
