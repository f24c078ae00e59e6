"""Tasks, robots, the action cycle and the env node. Importing this registers the Gymnasium ids."""

from dt_rl_core.process import quiet_start

with quiet_start():  # Python imports this package before a node's `main` can catch signals
    import gymnasium

    from dt_rl_core.settings.fields import TaskSettings, setting
    from dt_rl_env.robots.commands import Ask, Position, TipVelocity, Velocity
    from dt_rl_env.robots.robot import RobotState
    from dt_rl_env.tasks import TASKS
    from dt_rl_env.tasks.task import RobotInfo, RobotTask

__all__ = [
    "Ask",
    "Position",
    "RobotInfo",
    "RobotState",
    "RobotTask",
    "TaskSettings",
    "TipVelocity",
    "Velocity",
    "setting",
]

for _name, _task in TASKS.items():
    gymnasium.register(_task.gymnasium_id, "dt_rl_env.gym:CycleEnv", kwargs={"task": _name})
gymnasium.register(
    "dt_rl/Remote-v0", "dt_rl_env.ros.remote_env:RemoteEnv", disable_env_checker=True
)
