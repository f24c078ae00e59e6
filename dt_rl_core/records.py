"""What passes between an env and an agent, in every mode, in the dtypes of the messages."""

from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from io import BytesIO
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from dt_rl_core.errors import RunError
from dt_rl_core.seeding import FRESH_EPISODES

Floats = NDArray[np.float32]
# Of an action that was held: observation, summed reward, terminated, truncated, env steps made.
Held = tuple[Floats, float, bool, bool, int]

NO_ACTION = -1
UNBOUNDED = 1e30  # a larger bound stands for none
BOUNDS = ("observation_low", "observation_high", "action_low", "action_high")
# The fields of a Spec that its message has no place for, and their keys among its settings.
EXTRAS = {
    "robot": "robot_values",
    "names": "entry_names",
    "fingerprint": "task_fingerprint",
    "reports_success": "reports_success",
    "axes": "robot_axes",
}


class Axes(NamedTuple):
    """The names and limits of what a robot reports at each control tick."""

    positions: list[str]
    velocities: list[str]  # a command has one entry for each
    limits: list[list[float]]  # of each position: the lower and the upper, or none
    max_speeds: list[float]


@dataclass(frozen=True, eq=False)
class Spec:
    """An env's spaces, and its settings: `task`, `mode`, `dt`, `env_period` and the rest."""

    observation_low: Floats
    observation_high: Floats
    action_low: Floats
    action_high: Floats
    settings: dict[str, Any]
    fault_delay: float = 0.0  # seconds for which a fault can go unnoticed
    robot: dict[str, Any] = field(default_factory=dict)  # its robot file's values, if it has one
    # Under `observation` and `action`: each entry's name, where the space is more than a vector.
    names: dict[str, list[str]] = field(default_factory=dict)
    fingerprint: str = ""  # of the source of a user's task
    reports_success: bool = False  # whether the env node publishes `success` for each episode
    axes: Axes | None = None  # of its robot

    def extras(self) -> dict[str, Any]:
        """Return the fields that travel among the settings of a Spec message."""
        return {key: value for name, key in EXTRAS.items() if (value := getattr(self, name))}

    @staticmethod
    def take_extras(settings: dict[str, Any]) -> dict[str, Any]:
        """Remove those from a message's settings, and return them by their field names."""
        extras = {name: settings.pop(key) for name, key in EXTRAS.items() if key in settings}
        return extras | ({"axes": Axes(*extras["axes"])} if "axes" in extras else {})

    def was_edited_since(self, earlier: "Spec") -> bool:
        """Return whether the task's source is known to have changed since `earlier`."""
        return bool(self.fingerprint and earlier.fingerprint not in ("", self.fingerprint))

    @property
    def observation_size(self) -> int:
        """The number of observations."""
        return len(self.observation_low)

    @property
    def action_size(self) -> int:
        """The number of actions."""
        return len(self.action_low)

    def name_of(self, kind: str, index: int) -> str:
        """That of an entry of the `observation` or the `action`."""
        return self.names[kind][index] if kind in self.names else f"[{index}]"

    def bounds(self) -> dict[str, list[float]]:
        """Both spaces' bounds, as plain data."""
        return {name: getattr(self, name).tolist() for name in BOUNDS}

    @classmethod
    def from_bounds(
        cls, bounds: dict[str, Any], settings: dict[str, Any], robot: dict[str, Any]
    ) -> "Spec":
        """The inverse of `bounds`."""
        low, high, action_low, action_high = (np.array(bounds[name], np.float32) for name in BOUNDS)
        return cls(low, high, action_low, action_high, settings, robot=robot)

    @property
    def neutral_action(self) -> Floats:
        """What is in force before an episode's first action takes effect."""
        return np.zeros_like(self.action_low).clip(self.action_low, self.action_high)


class Status(IntEnum):
    """How an episode stands."""

    RUNNING = 0
    TERMINATED = 1
    TRUNCATED = 2
    DISCARDED = 3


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


def require_finite(
    seen: Observation, name: str, value: Floats | float, spec: Spec | None = None
) -> None:
    """Fails the run on a NaN or an infinity, and names its step."""
    total = sum(value.tolist()) if isinstance(value, np.ndarray) else value
    if not abs(total) < 3.4e38:  # as a float32, which is how learners keep it
        what, episode = str(value), seen.episode % FRESH_EPISODES
        if isinstance(value, np.ndarray):
            at = int(np.nan_to_num(np.abs(value), nan=np.inf).argmax())
            named = f" ({spec.name_of(name, at)})" if spec and name in spec.names else ""
            what = f"entry {at}{named} is {value[at]}"
        raise RunError(f"the {name} at step {seen.step} of episode {episode} is not finite: {what}")


class Source(IntEnum):
    """Who chose an action. See ActionSource.msg."""

    POLICY = 0
    TEACHER = 1
    PERSON = 2
    NOBODY = 3  # a robot brakes and holds; the cycle is stored with the neutral action


class Action(NamedTuple):
    """The answer to the observation with this episode and step. See Action.msg."""

    episode: int
    step: int
    values: Floats
    end_episode: bool = False
    source: int = 0  # a Source; the env hears of it only if it is NOBODY


class RobotEvent(NamedTuple):
    """Something that stopped a robot, or let it go on. See RobotEvent.msg."""

    stamp: float
    time: float
    kind: str
    cause: str


class RobotReport(NamedTuple):
    """What a control loop has done since its last report. See RobotReport.msg."""

    motion: np.ndarray  # a row for each tick; `split_motion` takes it apart
    events: list[RobotEvent]
    followed: int
    limited: int
    overridden: int
    episode: int = -1
    states: bytes = b""  # of that episode, if it has just ended


def pack_arrays(arrays: dict[str, Any]) -> bytes:
    """Named arrays, in numpy's npz format."""
    np.savez(packed := BytesIO(), **arrays)
    return packed.getvalue()


def unpack_arrays(packed: bytes) -> dict[str, np.ndarray]:
    """The inverse of `pack_arrays`. It runs no code, and gives nothing for damaged data."""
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
        """That of a process that ends so."""
        return {RunStatus.FINISHED: 0, RunStatus.INTERRUPTED: 130, RunStatus.FAILED: 1}[
            self.outcome
        ]
