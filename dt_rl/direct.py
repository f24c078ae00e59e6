"""`mode:=direct`: the action cycle and the agent in one process, with no ROS."""

from contextlib import closing

from dt_rl_agent.agent import Agent
from dt_rl_agent.run.folder import choose_folder
from dt_rl_core.process import Stop
from dt_rl_core.records import Ending
from dt_rl_core.settings.algorithms import Settings
from dt_rl_env.cycle import ActionCycle


def train_direct(settings: Settings, stop: Stop) -> Ending:
    choose_folder(settings)  # refuse now, not after loading torch
    from dt_rl_agent.trainer import training

    with closing(ActionCycle.of(settings)) as cycle, training(settings, cycle.spec) as trainer:
        agent = Agent(settings, cycle.spec, trainer)
        ending = agent.train(cycle, stop)
        trainer.finish(ending, agent.choices)
    return ending
