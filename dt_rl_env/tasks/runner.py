"""Check everything that a task's hooks return, before the robot or the agent gets it.

An invalid value ends the run with an error that names the hook's source line.
"""

import re
from contextlib import suppress
from functools import cached_property
from math import isfinite
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from dt_rl_core.errors import InputError
from dt_rl_core.records import Floats, Frames
from dt_rl_core.settings.fields import TaskSettings
from dt_rl_env.robots.commands import Ask, Command, Position, Step, TipVelocity
from dt_rl_env.robots.config import RobotConfig
from dt_rl_env.robots.robot import NO_GRIPPER, RobotState
from dt_rl_env.spaces import FlatSpace
from dt_rl_env.tasks import attributes, fingerprint
from dt_rl_env.tasks.hooks import HookCaller
from dt_rl_env.tasks.task import RobotInfo, RobotTask

if TYPE_CHECKING:
    from dt_rl_env.robots.world import World

HOOKS_WITH_STATE = (
    "ready",
    "on_start",
    "command",
    "observe",
    "reward",
    "terminated",
    "succeeded",
    "metrics",
)
MAX_STEPS = 100  # of a reset


class TaskRunner(HookCaller):
    """Creates a task, and checks each of its results before the robot or the agent gets it."""

    def __init__(
        self, name: str, kind: type[RobotTask], config: RobotConfig, arguments: dict[str, Any]
    ) -> None:
        self.config, self.has_gripper = config, config.has_gripper
        declared = getattr(kind, "Settings", TaskSettings)
        if not (isinstance(declared, type) and issubclass(declared, TaskSettings)):
            raise InputError(f"the Settings of task {name} must derive from TaskSettings")
        super().__init__(name, kind, lambda: kind(RobotInfo(config), **arguments))
        for needed in ("action_space", "observation_space", "episode_time"):
            if not hasattr(self.task, needed):
                raise InputError(
                    f"task {name} has no {needed}; set it in the class or its __init__"
                )
        for seconds in ("episode_time", "env_period"):
            value = getattr(self.task, seconds)
            if not (isinstance(value, int | float) and 1e-4 <= value <= 1e6):
                raise InputError(f"task {name} has {seconds} {value!r}; give a time in seconds")
        self.actions = FlatSpace(self.task.action_space, "action", name)
        self.observations = FlatSpace(self.task.observation_space, "observation", name)
        self.action_space, self.observation_space = self.actions.box, self.observations.box
        self.first_attributes = self.attributes()
        self.fingerprints = {
            "task": fingerprint.of_task(self.task, arguments),
            "episode": fingerprint.of_episodes(self.task),
        }

    def attributes(self) -> dict[str, Any]:
        """Return the task's attributes as plain data."""
        # Copy first, since a task's own threads may add attributes meanwhile.
        return {name: attributes.encode(value) for name, value in vars(self.task).copy().items()}

    def reset(self, rng: np.random.Generator, options: dict[str, Any]) -> list[Step]:
        """Call the task's `reset`, and return its checked steps. There is at least one."""
        self.task.reset_options = options
        route = self.call("reset", rng, then=self._route)
        if not self.has_gripper and any(step.gripper is not None for step in route):
            raise self._no_gripper()
        return route

    def adopt(self, seed: int, encoded: dict[str, Any]) -> None:
        """Copy the `attributes` that the task has in another process, after its `reset`.

        If `build_scene` reads one that is not plain data, `reset` is repeated here to create it.
        """
        plain = {k: v for k, v in encoded.items() if not attributes.is_opaque(v)}
        others = encoded.keys() - plain.keys() - set(attributes.HARMLESS)
        if others:
            code = fingerprint.code_of(self.task, "build_scene")
            if others.intersection(re.findall(r"\w+", code)):
                self.reset(np.random.default_rng(seed), {})
        vars(self.task).update({name: attributes.decode(value) for name, value in plain.items()})

    def command(self, action: np.ndarray, state: RobotState) -> Command:
        """Return the checked command for an action. The hook gets a copy that it may change."""
        given = action.copy() if self.actions.is_plain else self.actions.unflatten(action)
        command = self.call("command", given, state, then=self._command)
        if command.gripper is not None and not self.has_gripper:
            raise self._no_gripper()
        return command

    @property
    def target(self) -> list[float] | None:
        """The task's `target` if it is three finite numbers, or else None."""
        with suppress(ValueError, TypeError):
            return _numbers(self.task.target, 3)
        return None

    def with_simulated_sensors(self, state: RobotState) -> RobotState:
        """Return the state with the task's simulated sensor values added."""
        return self.call("simulate_sensors", state, then=lambda got: state._supplied(dict(got)))

    @property
    def has_scene(self) -> bool:
        """Whether the task adds anything to a simulated world."""
        return type(self.task).build_scene is not RobotTask.build_scene

    def build_scene(self, world: "World") -> None:
        """Add the task's objects and a target marker to a simulated world."""
        self.call("build_scene", world)
        if self.target:
            world.add_marker(self.target)

    @cached_property
    def uses_cameras(self) -> bool:
        """Whether the robot has cameras, and the task observes an image or reads `state.images`."""
        return bool(self.config.camera_configs) and (
            bool(self.observations.images)
            or ".images" in fingerprint.code_of(self.task, *HOOKS_WITH_STATE)
        )

    def observe(self, state: RobotState) -> tuple[Floats, Frames | None]:
        """Return the checked observation of a state: its values, and any images."""
        values, pixels = self.call("observe", state, then=self._observation)
        if pixels is None:
            return values, None
        return values, Frames(pixels, 0.0, self.call("inform_teacher", state, then=_teacher_values))

    def reward(self, state: RobotState, seconds: float) -> float:
        """Return the checked reward of an env step."""
        return self.call("reward", state, seconds, then=_finite)

    def metrics(self, state: RobotState) -> dict[str, float]:
        """Return the task's own metrics for an episode, checked."""
        return self.call(
            "metrics", state, then=lambda got: {str(k): _finite(v) for k, v in dict(got).items()}
        )

    def _command(self, result: Any) -> Command:
        sizes = self.config.command_sizes
        if (size := sizes.get(type(result))) is None:
            kinds = " or ".join(kind.__name__ for kind in sizes)
            raise TypeError(f"the {self.config.kind} takes a {kinds}")
        values = _numbers(result[0], size)
        if type(result) is TipVelocity and result.angular is not None:
            values += _numbers(result.angular, 3)
        return Command(type(result), values, _opening(result.gripper))

    def _no_gripper(self) -> InputError:
        return InputError(f"task {self._name} commands a gripper, and {NO_GRIPPER}")

    def _observation(self, result: Any) -> tuple[Floats, np.ndarray | None]:
        space = self.observations
        values = _numbers(result if space.is_plain else space.flatten(result), space.box.shape[0])
        return np.array(values, np.float32), space.pixels(result) if space.images else None

    def _route(self, result: Any) -> list[Step]:
        is_step = type(result) in (Position, Ask)  # both are tuples
        is_list = isinstance(result, list | tuple | np.ndarray) and not is_step
        # A single pose is a list too, but of numbers.
        is_route = is_list and not (len(result) and isinstance(result[0], Real))
        if is_route and len(result) > MAX_STEPS:
            raise ValueError(f"a reset has at most {MAX_STEPS} steps")
        steps: list[Step] = []
        for given in result if is_route else [result]:
            if type(given) is Ask:  # the robot stays at its last pose, or returns there if jogged
                steps.append(Step(steps[-1].pose if steps else None, request=str(given.request)))
            elif type(given) is Position:
                steps.append(Step(self._start_pose(given.angles), _opening(given.gripper)))
            else:
                steps.append(Step(self._start_pose(given)))
        return steps or [Step(None)]

    def _start_pose(self, result: Any) -> list[float] | None:
        if result is None:
            return None
        # Reset options come only from Gymnasium, whose simulated robot may be placed anywhere.
        pose = _numbers(result, np.size(result))
        return list(self.config.start_pose(pose, anywhere=bool(self.task.reset_options)))


def _numbers(given: Any, size: int) -> list[float]:
    values = np.asarray(given, float)
    if values.shape != (size,) or not all(map(isfinite, numbers := values.tolist())):
        raise ValueError(f"it must be {size} finite numbers")
    return numbers


def _teacher_values(given: Any) -> Floats | None:
    return None if given is None else np.array(_numbers(given, np.size(given)), np.float32)


def _opening(given: Any) -> float | None:
    return None if given is None else min(max(_finite(given), 0.0), 1.0)


def _finite(given: Any) -> float:
    if not isfinite(number := given.item() if isinstance(given, np.ndarray) else float(given)):
        raise ValueError("it must be a finite number")
    return number
