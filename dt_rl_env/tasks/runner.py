"""Call a task's hooks, and check everything that they return.

A hook that raises, hangs or returns an invalid value ends the run with an error that names its
source line.
"""

import inspect
import re
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import cached_property
from math import isfinite
from numbers import Real
from types import FrameType
from typing import TYPE_CHECKING, Any

import numpy as np

from dt_rl_core.errors import InputError, RunError
from dt_rl_core.log import logger
from dt_rl_core.records import Floats, Frames
from dt_rl_core.settings.fields import TaskSettings, shortened
from dt_rl_env.robots.commands import Ask, Command, Position, Step, TipVelocity
from dt_rl_env.robots.config import RobotConfig
from dt_rl_env.robots.robot import NO_GRIPPER, RobotState
from dt_rl_env.spaces import FlatSpace
from dt_rl_env.tasks import attributes, fingerprint
from dt_rl_env.tasks.task import RobotInfo, RobotTask
from dt_rl_env.tasks.watchdog import (
    DEBUGGERS,
    HEARTBEAT,
    HOOK,
    IDLE,
    IN_A_HOOK,
    IN_RESET,
    LOOK_EVERY,
    SIZE,
    UNINTERRUPTIBLE,
    watchdog,
)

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
HANGS_AFTER = 10.0  # seconds in one hook
HANGS_ON_A_DRIVER = 1.0  # seconds in a hook that blocks a driver's control loop
INTERRUPT = signal.SIGRTMIN + 3  # a signal that no library is likely to use
LAST_CHANCE = 1.0  # further seconds until a node is killed, if its hook cannot be interrupted


class _Interrupted(BaseException):
    """Raised inside a hook that hangs. The hook's own `except Exception` does not catch it."""


class TaskRunner:
    """Creates a task, and checks each of its results before the robot or the agent gets it."""

    owns_process = False  # set by a node, which may then be killed if a hook cannot be interrupted

    def __init__(
        self, name: str, kind: type[RobotTask], config: RobotConfig, arguments: dict[str, Any]
    ) -> None:
        self.hang = ""  # the error message, once a hook has hung
        self._name, self.config, self.has_gripper = name, config, config.has_gripper
        self._files = {_file_of(base) for base in kind.__mro__} - {_file_of(RobotTask)}
        self._running: tuple[str, int] | None = None  # the hook, and its thread
        self._closed, self._watching = threading.Event(), ExitStack()
        self._shared: Any = bytearray(SIZE)  # the state shared with the watchdog, once it runs
        declared = getattr(kind, "Settings", TaskSettings)
        if not (isinstance(declared, type) and issubclass(declared, TaskSettings)):
            raise InputError(f"the Settings of task {name} must derive from TaskSettings")
        try:
            self.task = kind(RobotInfo(config), **arguments)
        except InputError:
            raise
        except Exception as error:
            raise InputError(self._failure("__init__", error)) from error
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

    def watch(self, on_a_driver: bool) -> None:
        """Start interrupting hooks that hang, until `close` is called."""
        if threading.current_thread() is threading.main_thread():
            signal.signal(INTERRUPT, _interrupt)
        if self.owns_process:
            limits = HANGS_ON_A_DRIVER if on_a_driver else HANGS_AFTER, HANGS_AFTER
            patience = [limit + LAST_CHANCE for limit in limits]
            self._shared = self._watching.enter_context(watchdog(self._name, self._files, patience))
        threading.Thread(target=self._watch, args=(on_a_driver,), daemon=True).start()

    def close(self) -> None:
        """Stop watching for hooks that hang."""
        self._closed.set()
        self._watching.close()

    def call(self, hook: str, *arguments: Any, then: Callable[[Any], Any] | None = None) -> Any:
        """Call a hook, and return its result after passing it through `then`.

        `then` rejects a result by raising ValueError or TypeError.
        """
        try:
            self._running = hook, threading.get_ident()
            self._shared[HOOK] = IN_RESET if hook == "reset" else IN_A_HOOK
            result = getattr(self.task, hook)(*arguments)
        except _Interrupted:
            raise RunError(self.hang) from None
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise RunError(self._failure(hook, error)) from error
        finally:
            self._running, self._shared[HOOK] = None, IDLE
        try:
            return then(result) if then else result
        except (ValueError, TypeError, OverflowError) as error:
            code = getattr(inspect.unwrap(getattr(self.task, hook)), "__code__", None)
            place = f", at {code.co_filename}:{code.co_firstlineno}," if code else ""
            raise RunError(
                f"{hook} of task {self._name}{place} returned {shortened(repr(result))}: {error}"
            ) from None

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

    def _failure(self, hook: str, error: BaseException) -> str:
        line = self._line(traceback.extract_tb(error.__traceback__))
        return f"{hook} of task {self._name} failed{line} with {type(error).__name__}: {error}"

    def _line(self, stack: Iterable[traceback.FrameSummary]) -> str:
        """Describe the stack's innermost line in the task's own files, or return ""."""
        own = [frame for frame in stack if frame.filename in self._files]
        return f" at {own[-1].filename}:{own[-1].lineno} (`{own[-1].line}`)" if own else ""

    def _watch(self, on_a_driver: bool) -> None:
        """Interrupt a hook that hangs, and signal to the watchdog that Python is still running.

        This counts polls instead of elapsed time, so a suspended process is not mistaken for a
        hang.
        """
        last, polls = None, 0
        while not self._closed.wait(LOOK_EVERY):
            running = self._running
            last, polls = running, polls + 1 if running is last else 0
            self._shared[HEARTBEAT] = (self._shared[HEARTBEAT] + 1) % 256
            if not (running and polls and (frame := sys._current_frames().get(running[1]))):
                continue
            if _in_a_debugger(frame):
                polls = 0
                continue
            hook, thread = running
            urgent = on_a_driver and hook != "reset"
            limit = HANGS_ON_A_DRIVER if urgent else HANGS_AFTER
            place = f"{hook} of task {self._name}", self._line(traceback.extract_stack(frame))
            if urgent and polls == 1:
                logger.warning("env: {} holds up the control loop{}".format(*place))
            if polls == round(limit / LOOK_EVERY):
                self.hang = "{} hangs{}: it has not returned in {:g} s".format(*place, limit)
                if thread == threading.main_thread().ident:
                    signal.pthread_kill(thread, INTERRUPT)
            elif polls == round((limit + LAST_CHANCE) / LOOK_EVERY):
                if self.owns_process and thread == threading.main_thread().ident:
                    self._shared[HOOK] = UNINTERRUPTIBLE
                    return
                logger.error(f"{self.hang}, and cannot be interrupted")


def _interrupt(number: int, frame: FrameType | None) -> None:
    callers = traceback.walk_stack(frame.f_back) if frame and frame.f_back else ()
    in_a_hook = any(caller.f_code is TaskRunner.call.__code__ for caller, _ in callers)
    if in_a_hook:
        raise _Interrupted


def _in_a_debugger(frame: FrameType) -> bool:
    modules = (caller.f_globals.get("__name__", "") for caller, _ in traceback.walk_stack(frame))
    return any(name.startswith(DEBUGGERS) for name in modules)


def _file_of(kind: type) -> str:
    with suppress(TypeError, OSError):
        return inspect.getfile(kind)
    return ""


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
