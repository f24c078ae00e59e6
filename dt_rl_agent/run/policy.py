"""Load or export a run's policy, for use without further training."""

from pathlib import Path

from dt_rl_agent.learners import make_learner
from dt_rl_agent.policies.actors import Actor
from dt_rl_agent.policies.onnx import CARRIED, POLICY_FILE, write_policy
from dt_rl_agent.run.checkpoint import Checkpoint, load_checkpoint
from dt_rl_core.errors import InputError
from dt_rl_core.settings.algorithms import ALGORITHMS
from dt_rl_core.settings.dt_rules import scale_to_dt
from dt_rl_core.settings.params_file import PARAMS_FILE
from dt_rl_core.settings.stages import Settings
from dt_rl_core.settings.stored import read_stored
from dt_rl_core.settings.validation import validate

SIZES = ("buffer_size", "batch_size", "minibatch_size")


def load_run(folder: Path) -> tuple[Settings, Checkpoint]:
    """Return a run's settings and checkpoint.

    The settings come from the checkpoint, so they are the ones that the weights were trained with.
    """
    checkpoint = load_checkpoint(folder)
    # Direct mode never drives a real robot.
    in_process = validate(checkpoint.settings).in_mode("direct")
    # For a run from a cluster, only params.yaml has the robot file's path on this machine.
    if in_process["robot_file"] and (folder / PARAMS_FILE).exists():
        in_process["robot_file"] = read_stored(folder).robot_file
    return validate(in_process | {"device": "cpu"}), checkpoint


def load_actor(settings: Settings, checkpoint: Checkpoint) -> Actor:
    """Return a checkpoint's actor.

    Format 1 stores no actor, so a learner with the smallest buffer and batch rebuilds it.
    """
    if checkpoint.actor:
        return checkpoint.actor
    if settings.algorithm not in ALGORITHMS:  # never import a plug-in that only a file names
        raise InputError(f"the checkpoint of algorithm {settings.algorithm} holds no policy")
    sizes = {name: 1 for name in SIZES if name in type(settings).model_fields}
    learner = make_learner(scale_to_dt(settings).model_copy(update=sizes), checkpoint.spec)
    learner.load_state_dict(checkpoint.learner, without="buffer")
    return learner.actor


def export(folder: Path) -> Path:
    """Write the run's deterministic policy as ONNX, and return the path. No plug-in is loaded."""
    settings, checkpoint = load_run(folder)
    carried = {name: str(getattr(settings, name)) for name in (*CARRIED, "speed_limit")}
    actor, path = load_actor(settings, checkpoint), folder / POLICY_FILE
    write_policy(path, actor, checkpoint.spec, carried, checkpoint.task_settings)
    return path
