"""The types that a run's settings have on their way from the user to the learner.

1. What the user typed is a mapping from names to text.
2. `Settings` holds the validated values. Those that depend on the task, such as δt, may be unset.
3. `RunConfig` holds the same values with the task's filled in: by `for_task`, or in the agent by
   `for_spec`. A run starts from it, and stores it. The type checker keeps the two apart.
4. `LearnerSettings` holds the learner's settings after the δt rule. Only `scale_to_dt` makes one.
"""

from typing import NewType

from dt_rl_core.settings.algorithms import LearnerSettings
from dt_rl_core.settings.robot import RobotSettings


class Settings(LearnerSettings, RobotSettings):
    """A run's settings before the δt rule. `model_of` adds the learner's and the task's own."""


RunConfig = NewType("RunConfig", Settings)
