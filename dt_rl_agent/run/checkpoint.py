"""Save and load checkpoint.pt, which holds all that a resume needs as tensors and plain data."""

import pickle
import zipfile
from collections import OrderedDict
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from dt_rl_agent.experience import ActionSample, Progress
from dt_rl_agent.policies.actors import Actor, make_actor
from dt_rl_agent.policies.layers import Layer
from dt_rl_agent.run.folder import FORMAT
from dt_rl_agent.run.real_time import RealTimeRecord
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.files import replacing
from dt_rl_core.migrate import migrate_checkpoint
from dt_rl_core.records import Spec
from dt_rl_core.settings.algorithms import ALGORITHMS

CHECKPOINT_FILE = "checkpoint.pt"


class Checkpoint(NamedTuple):
    """A snapshot of a run."""

    settings: dict[str, Any]  # before the δt rule
    spec: Spec
    learner: dict[str, Any]
    progress: Progress
    unfinished: list[ActionSample]  # the actions sent since `progress`
    wall_time: float
    real_time: RealTimeRecord
    actor: Actor | None  # lets the policy act without the learner's code; None in format 1
    task_settings: dict[str, Any]  # the settings that a plug-in task declares
    filter_counts: dict[str, Any]  # `MotionRecord.counts`
    source_counts: list[int]


def save_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    """Replace the folder's checkpoint atomically. Raise a RunError if a weight is not finite."""
    for part, state in checkpoint.learner.items():
        weights = state.get("weights") if isinstance(state, dict) else None
        if weights is not None and not weights.isfinite().all():
            raise RunError(f"a weight of the {part} is not finite")
    actor = checkpoint.actor
    assert actor
    data = {
        "format": FORMAT,
        "settings": checkpoint.settings,
        "learner": checkpoint.learner,
        "policy": {
            "head": actor.head,
            "layers": [list(layer) for layer in actor.layers],
            "weights": torch.from_numpy(actor.weights),
        },
        "task_settings": checkpoint.task_settings,
        "filter_counts": checkpoint.filter_counts,
        "source_counts": checkpoint.source_counts,
        "wall_time": checkpoint.wall_time,
        "spec": checkpoint.spec.bounds(),
        "robot": checkpoint.spec.robot,
        "names": checkpoint.spec.names,
        "images": checkpoint.spec.images,
        "fingerprint": checkpoint.spec.fingerprint,
        "real_time": checkpoint.real_time.as_data(),
        "position": checkpoint.progress._asdict(),
        "unfinished": [(values.tolist(), *rest) for values, *rest in checkpoint.unfinished],
    }
    if checkpoint.settings["algorithm"] not in ALGORITHMS:
        _require_plain(checkpoint.learner, "state")
    with replacing(folder / CHECKPOINT_FILE) as file:
        try:
            torch.save(data, file)
        except RuntimeError as error:  # torch wraps the OSError of a full disk in its own error
            raise error.__context__ or error from None


def load_checkpoint(folder: Path) -> Checkpoint:
    """Read a checkpoint of any released format, without running any code from it."""
    path = folder / CHECKPOINT_FILE
    if not path.is_file():
        raise InputError(f"{path} is missing; name the folder of one run that has it")
    try:
        with zipfile.ZipFile(path) as archive:  # torch does not verify the checksums
            if archive.testzip():
                raise zipfile.BadZipFile
        data = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
        if data["format"] > FORMAT:
            raise InputError(
                f"{path} has the newer format {data['format']}, and this dt_rl reads {FORMAT}; "
                "upgrade dt_rl"
            )
        data = migrate_checkpoint(data, torch.from_numpy)
        unfinished = [
            ActionSample(torch.tensor(values).numpy(), *rest)
            for values, *rest in data["unfinished"]
        ]
        fields: dict[str, Any] = data | {
            "progress": Progress(**data["position"]),
            "unfinished": unfinished,
        }
        fields["real_time"] = RealTimeRecord.from_data(data["real_time"])
        spec = Spec.from_bounds(data["spec"], data["settings"], data["robot"])
        fields["spec"] = replace(
            spec, **{key: data[key] for key in ("names", "images", "fingerprint")}
        )
        fields["actor"] = data["policy"] and _actor(data["policy"], fields["spec"])
        return Checkpoint(*(fields[name] for name in Checkpoint._fields))
    except InputError:
        raise
    except pickle.UnpicklingError:
        raise InputError(f"{path} is damaged, or holds more than data; it is not loaded") from None
    except Exception:  # a flipped bit in an archive's index can surface as nearly any error
        raise InputError(f"{path} is damaged; restore it from a copy, or start a new run") from None


def _actor(policy: dict[str, Any], spec: Spec) -> Actor:
    layers = [Layer(*layer) for layer in policy["layers"]]
    return make_actor(policy["head"], layers, policy["weights"].numpy().copy(), spec)


def _require_plain(state: Any, place: str) -> None:
    """Raise a RunError for any state that could be saved, but not loaded with `weights_only`."""
    if type(state) in (dict, OrderedDict, list, tuple):
        for key, part in state.items() if isinstance(state, dict) else enumerate(state):
            _require_plain(part, f"{place}[{key!r}]")
    elif not (torch.is_tensor(state) or type(state) in (bool, int, float, str, type(None))):
        raise RunError(
            f"the learner's {place} is a {type(state).__name__}, and a checkpoint holds only "
            "tensors, numbers, text, lists and dicts; convert it in state_dict"
        )
