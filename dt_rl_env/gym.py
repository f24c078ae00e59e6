"""The class behind the Gymnasium ids: a task whose `step` is one action cycle."""

from typing import Any

import gymnasium
import numpy as np

from dt_rl_core.errors import InputError, suggest
from dt_rl_core.records import Action, Status
from dt_rl_core.settings.validation import validate
from dt_rl_env.loading import make_cycle, may_skip_filter
from dt_rl_env.spaces import gymnasium_observation, gymnasium_space
from dt_rl_env.task_settings import for_task
from dt_rl_env.tasks import TASKS


class CycleEnv(gymnasium.Env):
    """A shipped task at some δt, as a Gymnasium env."""

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 60}  # noqa: RUF012

    def __init__(
        self,
        task: str,
        dt: float | None = None,
        env_period: float | None = None,
        render_mode: str | None = None,
        robot_file: str = "",
    ) -> None:
        modes = self.metadata["render_modes"] if TASKS[task].has_window else ["rgb_array"]
        if render_mode is not None and render_mode not in modes:
            raise InputError(
                f"there is no render_mode {render_mode}; {suggest(render_mode, modes)}"
            )
        dt = TASKS[task].dt if dt is None else dt
        given = {"task": task, "dt": dt, "env_period": env_period, "robot_file": robot_file}
        # These ids are the papers' tasks: the base has no filter, and the UR5 has the thesis's box.
        given |= {"contact_limits": task != "ur5_reacher" or bool(robot_file)}
        settings = validate(given | {"safety_filter": not may_skip_filter(task)})
        self._cycle = make_cycle(
            for_task(settings, ["env_period"] if env_period else []), render_mode
        )
        self.dt = settings.dt
        self.render_mode = render_mode
        self.metadata = self.metadata | {"render_modes": modes, "render_fps": 1 / settings.dt}
        self.observation_space = gymnasium_space(self._cycle.spec)
        self.action_space = self._cycle.task.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._cycle.task.np_random = self.np_random
        values, info = self._cycle.task.reset(options=options)
        first = self._cycle.begin(self._cycle.episode + 1, values)
        return gymnasium_observation(self._cycle.spec, first), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        cycle = self._cycle
        if cycle.status:
            raise gymnasium.error.ResetNeeded("the episode is over; call reset first")
        if cycle.send(Action(cycle.episode, cycle.step, np.asarray(action))):
            raise InputError(f"action {action} must be {cycle.spec.action_size} finite numbers")
        observation = cycle.receive()
        terminated, truncated = (
            observation.status is Status.TERMINATED,
            observation.status is Status.TRUNCATED,
        )
        info = {"env_steps": observation.env_steps}
        if cycle.succeeded is not None:
            info["is_success"] = cycle.succeeded
        return (
            gymnasium_observation(cycle.spec, observation),
            observation.reward,
            terminated,
            truncated,
            info,
        )

    def render(self) -> Any:
        return self._cycle.task.render()

    def close(self) -> None:
        self._cycle.close()
