"""Reads the episodes of a run folder or a bag. No code from either is run."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dt_rl_core.errors import InputError, require_extra
from dt_rl_core.records import BOUNDS, NO_ACTION, Spec, Status
from dt_rl_core.settings.algorithms import ReplaySettings

STATES_FOLDER = "states"  # in a run folder: EPISODE.npz
KINDS = ("Spec", "Observation", "Action", "ActionSource", "RobotReport")


class Recorded(NamedTuple):
    """One episode. Each array has a row for each cycle, and `observations` one more."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    env_steps: np.ndarray
    sources: np.ndarray
    terminated: bool
    states: bytes  # of its robot; empty if they were not kept


def read_episodes(path: Path) -> list[tuple[Spec, list[Recorded]]]:
    """Those of a bag; or of a run's recordings; or else of its replay buffer."""
    bags = sorted(each.parent for each in path.glob("recording*/metadata.yaml"))
    if path.suffix == ".mcap" or (path / "metadata.yaml").is_file():
        return [_from_bag(path)]
    if not (bags or (path / "checkpoint.pt").is_file()):
        raise InputError("it is neither a run folder nor a bag")
    return list(map(_from_bag, bags)) or [_from_buffer(path)]


def _from_buffer(folder: Path) -> tuple[Spec, list[Recorded]]:
    from dt_rl_agent.run.policy import load_actor, load_run

    settings, checkpoint = load_run(folder)
    if not isinstance(settings, ReplaySettings) or "buffer" not in checkpoint.learner:
        raise InputError(f"{settings.algorithm} keeps no experience; train with record:=true")
    saved, actor = dict(checkpoint.learner["buffer"]), load_actor(settings, checkpoint)
    added = saved.pop("added")
    rows = {name: np.roll(each.numpy(), -added, 0) for name, each in saved.items()}
    seen, following = rows["observation"], rows["next_observation"]
    count, cycle_steps = len(seen), round(settings.dt / (settings.env_period or settings.dt))
    starts = np.flatnonzero(
        rows["first"][1:] if "first" in rows else (seen[1:] != following[:-1]).any(1)
    )
    episodes = []
    for own in np.split(np.arange(count), starts + 1) if count else ():
        file = (
            folder / STATES_FOLDER / f"{rows['episode'][own[0]] if 'episode' in rows else ''}.npz"
        )
        whole = "first" in rows and rows["first"][own[0]] and file.is_file()
        episodes.append(
            Recorded(
                np.vstack([seen[own], following[own[-1]]]),
                actor.middle + actor.reach * rows["action"][own],
                rows["reward"][own],
                rows["env_steps"][own] if "env_steps" in rows else np.full(len(own), cycle_steps),
                rows["source"][own] if "source" in rows else np.zeros(len(own), int),
                not rows["discount"][own[-1]] and settings.time_limit != "terminal",
                file.read_bytes() if whole else b"",
            )
        )
    return checkpoint.spec, episodes


def _from_bag(path: Path) -> tuple[Spec, list[Recorded]]:
    require_extra("prior_data from a bag", "record", "rosbags")
    from rosbags.highlevel import AnyReader

    found: dict[str, list[Any]] = {kind: [] for kind in KINDS}
    try:
        with AnyReader([path]) as bag:
            ours = [
                each
                for each in bag.connections
                if each.msgtype.removeprefix("dt_rl_msgs/msg/") in found
            ]
            for connection, _, data in bag.messages(ours) if ours else ():
                found[connection.msgtype.rpartition("/")[2]].append(
                    bag.deserialize(data, connection.msgtype)
                )
    except Exception as error:  # its readers' errors have no common base
        raise InputError(f"the bag cannot be read: {error}") from None
    if len({each.run_id for each in found["Spec"]}) != 1:
        raise InputError("a bag needs the topics spec, observation and action, of one run")
    message = found["Spec"][0]
    settings = json.loads(message.settings or "{}") | {"dt": message.dt, "task": message.task}
    bounds = {name: getattr(message, name) for name in BOUNDS}
    spec = Spec.from_bounds(bounds, settings, settings.get("robot_values", {}))
    actions = {  # An action with no values tells the robot to hold.
        (action.episode, action.step): action.values if len(action.values) else spec.neutral_action
        for action in found["Action"]
    }
    sources = {(each.episode, each.step): each.source for each in found["ActionSource"]}
    states = {each.episode: each.states.tobytes() for each in found["RobotReport"]}
    observations = defaultdict(list)
    for each in found["Observation"]:
        observations[each.episode].append(each)
    episodes = []
    for index, seen in observations.items():
        has_history = settings.get("history")
        keys = [(index, each.step - 1 if has_history else each.action_step) for each in seen[1:]]
        whole = [each.step for each in seen] == list(range(len(seen)))
        whole &= all(key in actions or key[1] == NO_ACTION for key in keys)
        if whole and seen[-1].status in (Status.TERMINATED, Status.TRUNCATED):
            episodes.append(
                Recorded(
                    np.array([each.values for each in seen]),
                    np.array([actions.get(key, spec.neutral_action) for key in keys]),
                    np.array([each.reward for each in seen[1:]]),
                    np.array([each.env_steps for each in seen[1:]]),
                    np.array([sources.get(key, 0) for key in keys]),
                    seen[-1].status == Status.TERMINATED,
                    states.get(index, b""),
                )
            )
    return spec, episodes
