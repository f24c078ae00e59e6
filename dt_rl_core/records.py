"""The records that an env and an agent exchange in every mode, with the ROS messages' dtypes."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from io import BytesIO
from math import prod
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from dt_rl_core.errors import RunError
from dt_rl_core.seeding import FRESH_EPISODES

Floats = NDArray[np.float32]
# The result of holding one action: observation, summed reward, terminated, truncated, env steps.
Held = tuple[Floats, float, bool, bool, int]

NO_ACTION = -1
UNBOUNDED = 1e30  # a bound above this counts as no bound
MAX_QUEUED_BYTES = 2**29
BOUNDS = ("observation_low", "observation_high", "action_low", "action_high")
# Spec fields that Spec.msg lacks. Each is sent in the message's settings, under this key.
EXTRAS = {
    "robot": "robot_values",
    "names": "entry_names",
    "fingerprint": "task_fingerprint",
    "reports_success": "reports_success",
    "axes": "robot_axes",
    "images": "images",
    "episode_time": "episode_time",
}


class Axes(NamedTuple):
    """The names and limits of what a robot reports at each control tick."""

    positions: list[str]
    velocities: list[str]  # a command has one entry for each velocity
    limits: list[list[float]]  # [lower, upper] for each position; empty if it has no limits
    max_speeds: list[float]
    max_force: float | None = None  # N; None if the force is not limited


class TaskFacts(NamedTuple):
    """What a learner's defaults may depend on."""

    episode_time: float | None
    has_images: bool
    response_time: float  # seconds by which the arm's slowest joint trails its commands

    @classmethod
    def of(
        cls, episode_time: float | None, has_images: bool, robot: Mapping[str, Any]
    ) -> "TaskFacts":
        """Return the facts, given the values of any robot file."""
        model = robot.get("model", {})
        return cls(
            episode_time,
            has_images,
            float(np.add(model.get("delay", 0), model.get("lag", 0)).max()),
        )


@dataclass(frozen=True, eq=False)
class Spec:
    """An env's spaces, and its settings: `task`, `mode`, `dt`, `env_period` and the rest."""

    observation_low: Floats
    observation_high: Floats
    action_low: Floats
    action_high: Floats
    settings: dict[str, Any]
    fault_delay: float = 0.0  # seconds for which a fault can go unnoticed
    robot: dict[str, Any] = field(default_factory=dict)  # the robot file's values, if any
    # The names of the `observation` and `action` entries, for spaces that are not plain vectors.
    names: dict[str, list[str]] = field(default_factory=dict)
    fingerprint: str = ""  # a hash of the source of a user's task
    reports_success: bool = False  # whether the env node publishes `success` for each episode
    axes: Axes | None = None  # None if the task has no robot
    # The height, width and colours of each image that an observation has beside its values.
    images: dict[str, list[int]] = field(default_factory=dict)
    episode_time: float | None = None  # the time limit in seconds; None if there is none

    def extras(self) -> dict[str, Any]:
        """Return the fields that are sent inside the settings of a Spec message."""
        return {key: value for name, key in EXTRAS.items() if (value := getattr(self, name))}

    @staticmethod
    def take_extras(settings: dict[str, Any]) -> dict[str, Any]:
        """Remove the `EXTRAS` from a message's settings, and return them by field name."""
        extras = {name: settings.pop(key) for name, key in EXTRAS.items() if key in settings}
        return extras | ({"axes": Axes(*extras["axes"])} if "axes" in extras else {})

    def was_edited_since(self, earlier: "Spec") -> bool:
        """Return whether the task's source is known to have changed since `earlier`."""
        return bool(self.fingerprint and earlier.fingerprint not in ("", self.fingerprint))

    @property
    def facts(self) -> TaskFacts:
        """What a learner's defaults may depend on."""
        return TaskFacts.of(self.episode_time, bool(self.images), self.robot)

    @property
    def observation_size(self) -> int:
        """The number of entries in an observation."""
        return len(self.observation_low)

    @property
    def action_size(self) -> int:
        """The number of entries in an action."""
        return len(self.action_low)

    @property
    def frame_size(self) -> int:
        """The number of bytes in all images of an observation."""
        return sum(map(prod, self.images.values()))

    def backlog(self, messages: int) -> int:
        """Return how many messages may wait in a queue: fewer than this if they have images."""
        return min(messages, MAX_QUEUED_BYTES // max(self.frame_size, 1))

    def name_of(self, kind: str, index: int) -> str:
        """Return the name of an `observation` or `action` entry, or `[index]` if it has none."""
        return self.names[kind][index] if kind in self.names else f"[{index}]"

    def bounds(self) -> dict[str, list[float]]:
        """Return the bounds of both spaces as lists."""
        return {name: getattr(self, name).tolist() for name in BOUNDS}

    @classmethod
    def from_bounds(
        cls, bounds: dict[str, Any], settings: dict[str, Any], robot: dict[str, Any]
    ) -> "Spec":
        """Build a Spec from the output of `bounds`."""
        low, high, action_low, action_high = (np.array(bounds[name], np.float32) for name in BOUNDS)
        return cls(low, high, action_low, action_high, settings, robot=robot)

    @property
    def neutral_action(self) -> Floats:
        """Zero, clipped to the bounds. It applies until an episode's first action takes effect."""
        return np.zeros_like(self.action_low).clip(self.action_low, self.action_high)


class Status(IntEnum):
    """Whether an episode is still running, or how it ended."""

    RUNNING = 0
    TERMINATED = 1
    TRUNCATED = 2
    DISCARDED = 3


class Frames(NamedTuple):
    """The images of an observation. See Frames.msg."""

    pixels: NDArray[np.uint8]  # every image in turn, as one row
    age: float = 0.0
    teacher_values: Floats | None = None


def split_frames(pixels: np.ndarray, images: Mapping[str, list[int]]) -> dict[str, np.ndarray]:
    """Return each image in a row of pixels, or in a batch of rows, by name."""
    parts = np.split(pixels, np.cumsum([prod(shape) for shape in images.values()])[:-1], -1)
    return {
        name: part.reshape(*pixels.shape[:-1], *shape)
        for (name, shape), part in zip(images.items(), parts, strict=True)
    }


class Observation(NamedTuple):
    """The end of an action cycle, or at step 0 the start of an episode. See Observation.msg."""

    episode: int
    step: int
    values: Floats
    reward: float = 0.0
    env_steps: int = 0
    action_step: int = NO_ACTION
    status: Status = Status.RUNNING
    succeeded: bool | None = None  # at an episode's end, if the task has a goal; see Success.msg
    frames: Frames | None = None  # in a task with images, unless the episode is discarded

    @property
    def pixels(self) -> NDArray[np.uint8] | None:
        """The images as one row, or None."""
        return self.frames.pixels if self.frames else None


def require_finite(
    observation: Observation, name: str, value: Floats | float, spec: Spec | None = None
) -> None:
    """Raise a RunError that names the step if `value` holds a NaN or an infinity."""
    total = sum(value.tolist()) if isinstance(value, np.ndarray) else value
    if not abs(total) < 3.4e38:  # learners store float32, so a larger value would overflow
        what, episode = str(value), observation.episode % FRESH_EPISODES
        if isinstance(value, np.ndarray):
            at = int(np.nan_to_num(np.abs(value), nan=np.inf).argmax())
            named = f" ({spec.name_of(name, at)})" if spec and name in spec.names else ""
            what = f"entry {at}{named} is {value[at]}"
        raise RunError(
            f"the {name} at step {observation.step} of episode {episode} is not finite: {what}"
        )


class Source(IntEnum):
    """The origin of an action. See ActionSource.msg."""

    POLICY = 0
    TEACHER = 1
    PERSON = 2
    NOBODY = 3  # a robot brakes and holds; the cycle is stored with the neutral action


class Action(NamedTuple):
    """The action for the observation with the same episode and step. See Action.msg."""

    episode: int
    step: int
    values: Floats
    end_episode: bool = False
    source: int = 0  # a Source; only NOBODY changes what the env receives


class RobotEvent(NamedTuple):
    """An event that stopped a robot or let it move again. See RobotEvent.msg."""

    stamp: float
    time: float
    kind: str
    cause: str


class RobotReport(NamedTuple):
    """A control loop's motion and events since its last report. See RobotReport.msg."""

    motion: np.ndarray  # one row per control tick; `split_motion` separates the columns
    events: list[RobotEvent]
    followed: int
    limited: int
    overridden: int
    episode: int = -1
    states: bytes = b""  # the packed robot states of `episode`, if it has just ended
    # Between nodes these two travel in RobotLimits.msg.
    overrides: Mapping[str, int] = {}  # `overridden`, by the name of the limit
    forces: np.ndarray = np.empty((0, 2))  # the time and the force in N, where that is limited


def pack_arrays(arrays: dict[str, Any]) -> bytes:
    """Serialise named arrays in numpy's npz format."""
    np.savez(packed := BytesIO(), **arrays)
    return packed.getvalue()


def unpack_arrays(packed: bytes) -> dict[str, np.ndarray]:
    """Return the arrays that `pack_arrays` serialised, or {} if the data is damaged.

    Pickles are rejected, so no code from the data is run.
    """
    with suppress(ValueError, TypeError, OSError, EOFError, BadZipFile):
        return dict(np.load(BytesIO(packed), allow_pickle=False))
    return {}


def split_motion(motion: np.ndarray, axes: Axes) -> list[np.ndarray]:
    """Split a report's rows into times, positions, velocities, commands and any setpoints."""
    widths = [1, len(axes.positions), len(axes.velocities), len(axes.velocities)]
    times, *rest = np.split(motion, np.cumsum(widths), axis=1)
    return [times[:, 0], *rest]


class RunStatus(IntEnum):
    """How a run ended."""

    FINISHED = 0
    INTERRUPTED = 1
    FAILED = 2


class RunResult(NamedTuple):
    """How a run ended, and why."""

    outcome: RunStatus
    reason: str = ""

    @property
    def exit_status(self) -> int:
        """The process exit status for this outcome."""
        return {RunStatus.FINISHED: 0, RunStatus.INTERRUPTED: 130, RunStatus.FAILED: 1}[
            self.outcome
        ]
