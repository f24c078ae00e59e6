"""Read the complete episodes of a run folder or a bag, without running any code from them."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dt_rl_agent.policies.actors import Actor
from dt_rl_agent.run.episodes import read_cycles, read_frames, read_states
from dt_rl_agent.run.logs import read_rows
from dt_rl_agent.run.recordings import reading_bag, recordings_in
from dt_rl_core.errors import InputError
from dt_rl_core.migrate import NO_EPISODE, migrate_settings
from dt_rl_core.records import BOUNDS, NO_ACTION, Spec, Status
from dt_rl_core.seeding import FRESH_EPISODES

if TYPE_CHECKING:
    from dt_rl_agent.run.checkpoint import Checkpoint

KINDS = ("Spec", "Observation", "Action", "ActionSource", "RobotReport", "Frames")

Poll = Callable[[], None]  # called often; it raises to abort the reading


class Recorded(NamedTuple):
    """One episode. Each array has a row for each cycle, and `observations` one more."""

    episode: int
    observations: np.ndarray
    actions: np.ndarray  # as the env received them
    rewards: np.ndarray
    env_steps: np.ndarray
    sources: np.ndarray
    terminated: bool
    states: bytes  # the packed robot states; empty if they were not saved
    frames: np.ndarray | None = None  # a row for each observation, in a task with images


class Dataset(NamedTuple):
    """The episodes that were played on one env."""

    spec: Spec
    episodes: list[Recorded]


def read_episodes(path: Path, poll: Poll) -> tuple[list[Dataset], int]:
    """Return the complete episodes without duplicates, and the number of incomplete ones."""
    if path.suffix == ".mcap" or (path / "metadata.yaml").is_file():
        dataset, broken = _from_bag(path, poll)
        return [dataset], len(broken)
    bags = recordings_in(path)
    is_run = (path / "checkpoint.pt").is_file()
    if not (bags or is_run):
        raise InputError("it is neither a run folder nor a bag")
    datasets, found, broken = list[Dataset](), set[int](), set[int]()
    for bag in reversed(bags):  # if an episode was played twice, keep the later one
        (spec, episodes), more_broken = _from_bag(bag, poll)
        datasets.insert(0, Dataset(spec, [e for e in episodes if e.episode not in found]))
        found |= {e.episode for e in episodes if e.episode < FRESH_EPISODES}
        broken |= more_broken
    if not is_run:
        return datasets, len(broken - found)
    in_bags = [episode for dataset in datasets for episode in dataset.episodes]
    lengths = {row.episode: row.length for row in read_rows(path) if row.episode not in found}
    from_run = _from_run(path, lengths, in_bags, poll)
    found |= {episode.episode for episode in from_run.episodes}
    unnumbered = sum(episode.episode == NO_EPISODE for episode in from_run.episodes)
    return [from_run, *datasets], max(0, len((broken | lengths.keys()) - found) - unnumbered)


def _from_run(
    folder: Path, lengths: dict[int, int], in_bags: list[Recorded], poll: Poll
) -> Dataset:
    """Read the episodes in `lengths` from their own files, or else from the replay buffer."""
    from dt_rl_agent.run.policy import load_actor, load_run

    settings, checkpoint = load_run(folder)
    actor, episodes = load_actor(settings, checkpoint), {}
    for index in lengths:
        poll()
        if cycles := read_cycles(folder, index):
            episodes[index] = Recorded(
                index,
                cycles.observations,
                actor.to_send(cycles.actions),
                cycles.rewards,
                cycles.env_steps,
                cycles.sources,
                bool(cycles.terminated),
                read_states(folder, index),
            )
    has_replay = "episode" in checkpoint.learner.get("buffer", ())
    if not (episodes or in_bags or has_replay):
        raise InputError(
            f"{settings.algorithm} keeps no experience outside real time; train with record:=true"
        )
    unnumbered, known = [], {episode.observations.tobytes() for episode in in_bags}
    known |= {episode.observations.tobytes() for episode in episodes.values()}
    for recorded in _from_replay(checkpoint, actor) if has_replay else ():
        poll()
        index = recorded.episode
        if index == NO_EPISODE and recorded.observations.tobytes() not in known:
            unnumbered.append(recorded)
        elif index not in episodes and lengths.get(index) == len(recorded.rewards):
            episodes[index] = recorded._replace(states=read_states(folder, index))
    spec, found = checkpoint.spec, [episodes[index] for index in sorted(episodes)]
    if spec.images:
        frames = (read_frames(folder, spec.frame_size, str(recorded.episode)) for recorded in found)
        found = _with_frames(found, frames)
    return Dataset(spec, unnumbered + found)


def _with_frames(episodes: list[Recorded], frames: Iterable[np.ndarray | None]) -> list[Recorded]:
    """Add its images to each episode, and leave out those that lack any."""
    return [
        episode._replace(frames=own)
        for episode, own in zip(episodes, frames, strict=True)
        if own is not None and len(own) == len(episode.observations)
    ]


def _from_replay(checkpoint: "Checkpoint", actor: Actor) -> Iterator[Recorded]:
    """Yield the episodes in a checkpoint's replay buffer whose first cycle is still stored."""
    saved = dict(checkpoint.learner["buffer"])
    added, _ = saved.pop("added"), saved.pop("frames", None)
    rows = {name: np.roll(column.numpy(), -added, 0) for name, column in saved.items()}
    limit_is_final = checkpoint.settings["time_limit"] == "terminal"
    stretches = np.split(np.arange(len(rows["first"])), np.flatnonzero(rows["first"]))[1:]
    is_cut = len(checkpoint.unfinished) > 1  # the run was stopped within its last episode
    for indices in stretches[:-1] if is_cut else stretches:
        yield Recorded(
            int(rows["episode"][indices[0]]),
            np.vstack([rows["observation"][indices], rows["next_observation"][indices[-1]]]),
            actor.middle + actor.reach * rows["action"][indices],
            rows["reward"][indices],
            rows["env_steps"][indices],
            rows["source"][indices],
            not (rows["discount"][indices[-1]] or limit_is_final),
            b"",
        )


def _from_bag(path: Path, poll: Poll) -> tuple[Dataset, set[int]]:
    """Return a bag's complete episodes, and the indices of the incomplete ones."""
    found = _messages_in(path, poll)
    if len({message.run_id for message in found["Spec"]}) != 1:
        raise InputError("a bag needs the topics spec, observation and action, of one run")
    message = found["Spec"][0]
    settings = json.loads(message.settings or "{}") | {"dt": message.dt, "task": message.task}
    settings = migrate_settings(settings)
    bounds = {name: getattr(message, name) for name in BOUNDS}
    spec = replace(Spec.from_bounds(bounds, settings, {}), **Spec.take_extras(settings))
    actions = {  # An action with no values tells the robot to hold.
        (action.episode, action.step): action.values if len(action.values) else spec.neutral_action
        for action in found["Action"]
    }
    sources = {(source.episode, source.step): source.source for source in found["ActionSource"]}
    states = {report.episode: report.states.tobytes() for report in found["RobotReport"]}
    by_episode = defaultdict(list)
    for observation in found["Observation"]:
        by_episode[observation.episode].append(observation)
    episodes, has_history = [], settings.get("history")
    for index, observations in by_episode.items():
        poll()
        ends = observations[1:]  # the observation at the end of each cycle
        keys = [(index, end.step - 1 if has_history else end.action_step) for end in ends]
        whole = [observation.step for observation in observations] == list(range(len(observations)))
        whole &= all(key in actions or key[1] == NO_ACTION for key in keys)
        if whole and observations[-1].status in (Status.TERMINATED, Status.TRUNCATED):
            episodes.append(
                Recorded(
                    index,
                    np.array([observation.values for observation in observations]),
                    np.array([actions.get(key, spec.neutral_action) for key in keys]),
                    np.array([end.reward for end in ends]),
                    np.array([end.env_steps for end in ends]),
                    np.array([sources.get(key, 0) for key in keys]),
                    observations[-1].status == Status.TERMINATED,
                    states.get(index, b""),
                )
            )
    if spec.images:
        rows: dict[int, list[np.ndarray]] = defaultdict(list)
        for frames in found["Frames"]:
            rows[frames.episode] += [frames.pixels] * (len(frames.pixels) == spec.frame_size)
        episodes = _with_frames(episodes, (np.array(rows.pop(e.episode, [])) for e in episodes))
    return Dataset(spec, episodes), by_episode.keys() - {episode.episode for episode in episodes}


def _messages_in(path: Path, poll: Poll) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {kind: [] for kind in KINDS}
    with reading_bag(path, "prior_data") as bag:
        connections = [
            c for c in bag.connections if c.msgtype.removeprefix("dt_rl_msgs/msg/") in found
        ]
        for connection, _, data in bag.messages(connections) if connections else ():
            poll()
            kind = connection.msgtype.rpartition("/")[2]
            found[kind].append(bag.deserialize(data, connection.msgtype))
    return found
