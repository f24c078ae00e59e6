"""Execute one run without `ros2 launch`, for `dt-rl train`, `dt_rl.train` and sweeps."""

from contextlib import ExitStack, closing

from dt_rl.launching.plan import plan, private_namespace, refuse_driver
from dt_rl.launching.supervisor import supervise
from dt_rl_agent.guides import load_teacher
from dt_rl_agent.prior.adapt import load_prior
from dt_rl_agent.rollout import Agent
from dt_rl_agent.run.folder import choose_folder
from dt_rl_core.process import Stop
from dt_rl_core.records import RunResult, RunStatus
from dt_rl_core.settings.length import for_spec
from dt_rl_core.settings.stages import RunConfig
from dt_rl_env.loading import make_cycle


def run_training(settings: RunConfig, stop: Stop) -> int:
    """Train in the mode that the settings name, and return the run's exit status."""
    if settings.mode == "direct":
        return train_direct(settings, stop).exit_status
    refuse_driver(settings)
    return supervise(plan(settings, private_namespace()), stop)


def train_direct(settings: RunConfig, stop: Stop) -> RunResult:
    """Train in this process, without ROS."""
    choose_folder(settings)  # reject a bad folder before the slow torch import
    from dt_rl_agent.trainer import training

    with closing(make_cycle(settings)) as cycle, ExitStack() as stack:
        settings = for_spec(settings, cycle.spec)
        teacher = load_teacher(settings, cycle.spec)
        prior = load_prior(settings, cycle.spec, cycle.rescore, stop)
        if getattr(settings, "prior_data", ()) and stop.requested:
            return RunResult(RunStatus.INTERRUPTED)
        trainer = stack.enter_context(training(settings, cycle.spec, prior))
        agent = Agent(settings, cycle.spec, trainer, [teacher])
        cycle.report_to(trainer.note_robot, states=settings.keeps_experience)
        with closing(cycle):  # close promptly: a user's env may stop its robot in `close`
            result = agent.run(cycle, stop)
        trainer.finish(result, agent.actions)
    return result
