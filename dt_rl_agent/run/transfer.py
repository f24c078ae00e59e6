"""Implement `init_from`: start a new run from another run's weights, without its experience."""

from dt_rl_agent.fit import require_fit
from dt_rl_agent.learners.learner import Learner
from dt_rl_agent.run.checkpoint import load_checkpoint
from dt_rl_core.errors import InputError
from dt_rl_core.files import user_path
from dt_rl_core.log import logger
from dt_rl_core.records import Spec
from dt_rl_core.settings.fields import as_text
from dt_rl_core.settings.robot_file import changed_meaning
from dt_rl_core.settings.stages import RunConfig


def transfer(learner: Learner, settings: RunConfig, spec: Spec) -> None:
    """Load the weights of the run that `init_from` names into the learner."""
    folder = user_path(settings.init_from)
    source, values = load_checkpoint(folder), settings.model_dump(mode="json")
    # A mismatch in a plug-in's other sizes is caught below, when the weights are loaded.
    for name in settings.network_settings:
        if (saved := source.settings.get(name)) != values.get(name):
            raise InputError(
                f"init_from {folder} has {name} {as_text(saved)}, not {as_text(values[name])}; "
                "give this run the same"
            )
    require_fit(source.spec, spec, f"init_from {folder}", any_robot=True)
    # The robot file is normally inherited. Only a node that is started by hand can lack it.
    limits = source.settings["robot_file"]
    if limits and not settings.robot_file and settings.robot != "simulated":
        raise InputError(
            f"init_from {folder} was trained within the limits of {limits}; "
            "give that, or another, as robot_file:=PATH"
        )
    try:
        learner.take_weights(source.learner)
    except (KeyError, RuntimeError) as error:
        raise InputError(f"init_from {folder} has other networks than this run: {error}") from None
    note = (
        f"note: starting from the weights of {folder}, trained on {source.settings['task']} "
        f"at δt {source.settings['dt']:g} s"
    )
    if getattr(settings, "warmup_time", 0) and not getattr(settings, "teacher", ""):
        note += "; they act from the first step, so warmup_time does not apply"
    if change := changed_meaning(source.spec.robot, spec.robot):
        note += f"; there {change}"
    logger.info(note)
    if settings.speed_limit > (limit := source.settings["speed_limit"]):
        logger.warning(
            f"warning: this run has speed_limit {settings.speed_limit:g}; {folder} had {limit:g}"
        )
