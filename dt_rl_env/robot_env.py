"""Wrap a `RobotTask` and its control loop as the Gymnasium env that the action cycle steps."""

import threading
from concurrent.futures import Future
from functools import cached_property
from typing import Any, Protocol

import gymnasium
import numpy as np

from dt_rl_core.errors import RunError
from dt_rl_core.records import Floats, Frames
from dt_rl_core.seeding import FRESH_EPISODES
from dt_rl_core.timing import steps_in
from dt_rl_env.episode_states import EpisodeStates
from dt_rl_env.robots.commands import Ask, Step, Vector
from dt_rl_env.robots.robot import RobotState, SimulatedRobot
from dt_rl_env.safety.control_loop import Commander, ControlLoop
from dt_rl_env.tasks.gripper_use import may_command_gripper, try_commands
from dt_rl_env.tasks.runner import TaskRunner
from dt_rl_env.tasks.task import RobotTask


class RemoteScene(Protocol):
    """The task's scene in a simulated driver."""

    def discard(self) -> None:
        """Mark the scene as out of date."""

    def is_built(self, seed: int | None) -> bool:
        """Ask for the scene of the episode with this seed. Return whether it is built yet.

        With None, the driver keeps the scene that it has.
        """


class RobotEnv(gymnasium.Env):
    """Passes actions to the task's `command`, and gets observations and rewards from the task.

    This env ticks and steps a simulated robot itself. A robot behind a driver has its own timer, so
    an env step only reads its state; there, call `prepare` and `ready` before each `reset`.
    """

    metadata = {"render_modes": ["human", "rgb_array"]}  # noqa: RUF012

    def __init__(
        self, runner: TaskRunner, loop: ControlLoop, env_period: float, is_real: bool
    ) -> None:
        self.loop, self.runner, self._env_period = loop, runner, env_period
        self.action_space, self.observation_space = runner.action_space, runner.observation_space
        self.observations, self.actions = runner.observations, runner.actions
        self._bounds = runner.action_space.low.astype(float), runner.action_space.high.astype(float)
        self.episode_time = float(runner.task.episode_time)
        self._episode_steps = steps_in(self.episode_time, env_period)
        self.simulated = loop.robot if isinstance(loop.robot, SimulatedRobot) else None
        self._ticks = round(env_period / self.simulated.period) if self.simulated else 0
        supplies = type(runner.task).simulate_sensors is not RobotTask.simulate_sensors
        self._simulates_sensors = supplies and not is_real
        runner.has_gripper = bool(loop.robot.gripper)
        self.frames: Frames | None = None  # the images of the last observation
        self.scene: RemoteScene | None = None
        self._next_seed: int | None = None
        self._route: list[Step] = []  # the reset's steps, until the control loop gets them
        self._has_begun_a_reset = False
        self._seed = 0  # of the episode that is being prepared
        self._resetting: Future | None = None
        self.keeps_states = False  # whether the robot's reports include each episode's states
        self._states: EpisodeStates | None = None
        self.pad_trouble = ""  # why the gamepad cannot take over; blocks new episodes while set
        self._task_is_ready = True
        # Where a simulated arm came to rest and its gripper's goal, in training (False) and in an
        # evaluation (True).
        self._rests: dict[bool, tuple[Vector | None, float]] = {}
        self._evaluating = self._has_moved = False
        runner.watch(on_a_driver=not self.simulated)

    def prepare(self, seed: int) -> None:
        """End any running episode, and start preparing one with this seed. For a driver only."""
        self.loop.end()
        self._next_seed, self._route = seed, []

    def ready(self) -> bool:
        """Continue the preparation, and return whether the episode can start.

        The task's `reset` may be slow, so it runs in a thread while the control loop continues.
        """
        if self.runner.hang:
            raise RunError(self.runner.hang)
        if self._resetting and self._resetting.done():
            route, self._resetting = self._resetting.result(), None
            if self._next_seed is None:
                self._route = route
        if self._route and self._may_begin_reset():
            self.loop.prepare(self._route)
            self._route = []
        if self._next_seed is not None and not self._resetting and self.loop.at_rest:
            self._seed, self._next_seed, self._resetting = self._next_seed, None, Future()
            rng = np.random.default_rng(self._seed)
            threading.Thread(
                target=self._run_reset, args=(rng, self._resetting), daemon=True
            ).start()
        if self.scene and self._has_begun_a_reset and not self.loop.ready:
            self.scene.discard()
        if not self.loop.ready or (self.scene and not self.scene.is_built(self._seed)):
            return False
        if self.pad_trouble:
            return False
        state = self._sensed(self.loop.robot.state())
        answer = self.runner.call("ready", state, then=lambda x: x if type(x) is Ask else bool(x))
        if type(answer) is Ask:
            self.loop.ask_operator(str(answer.request))
        self._task_is_ready = answer is True
        return self._task_is_ready

    def _may_begin_reset(self) -> bool:
        """Return whether a reset may begin. Before the first, the task must fit the robot."""
        if self._has_begun_a_reset:
            return True
        if self.scene and not self.scene.is_built(None):  # a jog may read the first scene's objects
            return False
        if not self.runner.has_gripper and self._may_grip:
            if self.loop.waiting:  # the trial needs the sensors
                return False
            try_commands(self.runner, lambda: self._sensed(self.loop.robot.state()))
        self._has_begun_a_reset = True
        return True

    @cached_property
    def _may_grip(self) -> bool:
        return may_command_gripper(self.runner)

    @property
    def waiting(self) -> str:
        """The reason why the next episode on a driver cannot start yet, or ""."""
        if self.loop.waiting or self.pad_trouble:
            return self.loop.waiting or self.pad_trouble
        if self._resetting:
            return "the task's reset has not returned"
        if self.loop.scene_is_building:
            return "the simulated driver has not built the scene"
        return "the task's ready returns False" * (self.loop.ready and not self._task_is_ready)

    def _run_reset(self, rng: np.random.Generator, start: Future) -> None:
        try:
            start.set_result(self.runner.reset(rng, {}))
        except Exception as error:
            start.set_exception(error)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        runner = self.runner
        if self.simulated:
            super().reset(seed=seed)
            self._come_to_rest()
            route = runner.reset(self.np_random, options or {})
            self.simulated.seed(self.np_random)
            self._place(self.simulated, route)
        self.loop.begin()
        self._steps_left, self._state = self._episode_steps, self._sensed(self.loop.robot.state())
        self._action = np.zeros_like(self._bounds[0]).clip(*self._bounds)
        self._states = None
        if self.keeps_states and seed is not None:
            sensors = *runner.config.sensors, *self.loop.robot.objects
            self._states = EpisodeStates(runner, seed, self._env_period, sensors)
            self._states.add(self._state, self._action)
        runner.call("on_start", self._state)
        return self.observe(), {}

    def _place(self, robot: SimulatedRobot, route: list[Step]) -> None:
        """Put a simulated robot where its reset ends, in a new scene."""
        last, opening = self._rests.get(self._evaluating, (None, 1.0))
        start = None
        for step in route:
            start, opening = step.pose or start, opening if step.gripper is None else step.gripper
        if robot.gripper:
            robot.gripper.move_to(opening)
        robot.place(start, self.runner.build_scene, last)
        self._has_moved = True

    def choose_series(self, episode: int) -> None:
        """Track the arm's rest pose separately for training and for evaluation episodes."""
        self._come_to_rest()
        self._evaluating = episode >= FRESH_EPISODES
        if episode == FRESH_EPISODES:
            self._rests.pop(True, None)

    def _come_to_rest(self) -> None:
        """Record where a simulated arm stops after an episode, since the next may start there."""
        if self.simulated and self._has_moved:
            self._has_moved = False
            gripper = self.simulated.gripper
            opening = 1.0 if not gripper or gripper.goal is None else gripper.goal
            self._rests[self._evaluating] = self.loop.stopping_pose(), opening

    def follow(self, action: Floats) -> None:
        """Clip the action, and pass it to the task's `command` from the next control tick on."""
        self._action = np.minimum(np.maximum(action, self._bounds[0]), self._bounds[1])
        self.loop.follow(self.commander(self._action))

    def hold_still(self) -> None:
        """Brake and hold from the next control tick on, without calling the task."""
        self._action = np.zeros_like(self._action).clip(*self._bounds)
        self.loop.follow(None)

    def commander(self, action: Floats) -> Commander:
        """Return the task's `command`, bound to an action that is already clipped."""
        return lambda state: self.runner.command(action, self._sensed(state))

    def report(self, episode: int) -> None:
        """Report the episode that has just ended, with any recorded states."""
        self.loop.log.flush(episode, self._states.packed() if self._states else b"")

    def _sensed(self, state: RobotState) -> RobotState:
        return self.runner.with_simulated_sensors(state) if self._simulates_sensors else state

    def advance(self, steps: int) -> tuple[float, bool, bool, int]:
        """Make up to `steps` env steps. Return their reward, terminated, truncated and count."""
        runner, loop, simulated = self.runner, self.loop, self.simulated
        total, made, over = 0.0, 0, False
        while made < steps and self._steps_left and not over:
            if simulated:
                for _ in range(self._ticks):
                    simulated.step(loop.tick(simulated.period) or ())
            self._state = state = self._sensed(loop.robot.state())
            total += (self._states or runner).reward(state, self._env_period)
            over = runner.call("terminated", state, then=bool)
            if self._states:
                self._states.add(state, self._action)
            made, self._steps_left = made + 1, self._steps_left - 1
            if simulated and not loop.running:  # a fault cuts the episode short
                self._steps_left = 0
        return total, over, not self._steps_left, made

    def observe(self) -> Floats:
        """Return the observation of the latest state. Every mode calls this once per cycle."""
        values, frames = self.runner.observe(self._state)
        self.frames = frames and frames._replace(age=self.loop.frame_age)
        return values

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        self.follow(action)
        reward, terminated, truncated, _ = self.advance(1)
        return self.observe(), reward, terminated, truncated, {}

    @property
    def succeeded(self) -> bool | None:
        """Whether the episode has reached its goal; None in a task that has none."""
        return self.runner.call(
            "succeeded", self._state, then=lambda x: x if x is None else bool(x)
        )

    def metrics(self) -> dict[str, float]:
        """Return the task's own metrics for the episode so far."""
        return self.runner.metrics(self._state)

    def render(self) -> Any:
        return self.simulated.world.render() if self.simulated else None

    def close(self) -> None:
        self.runner.close()
        if self.simulated:
            self.simulated.world.close()
