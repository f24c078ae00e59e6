"""The files that a run folder holds for each episode: its cycles, images and robot's states.

In real time, an episode's cycles are written to disk before the episode is logged. Both a resume
and `prior_data` read these files.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dt_rl_agent.experience import ActionSample, Transition
from dt_rl_core.files import replacing
from dt_rl_core.records import pack_arrays, unpack_arrays

CYCLES_FOLDER, STATES_FOLDER = "experience", "states"  # each holds EPISODE.npz
FRAMES_FOLDER = "frames"  # holds EPISODE.npy, and prior.npy for `prior_data`


class Cycles(NamedTuple):
    """One whole episode. Each array has a row for each cycle, and `observations` one more."""

    observations: np.ndarray
    actions: np.ndarray  # as the policy sampled them, before any scaling or clipping
    log_probs: np.ndarray
    policy_versions: np.ndarray
    sources: np.ndarray
    rewards: np.ndarray
    discounts: np.ndarray
    on_policy: np.ndarray
    env_steps: np.ndarray
    terminated: np.ndarray  # a single boolean for the episode

    def transitions(self, episode: int, frames: np.ndarray | None = None) -> Iterator[Transition]:
        """Yield the transitions as the learner originally received them."""
        for step, reward in enumerate(self.rewards.tolist()):
            about = self.log_probs[step], self.policy_versions[step], self.sources[step]
            yield Transition(
                self.observations[step],
                ActionSample(self.actions[step], *(value.item() for value in about)),
                reward,
                self.observations[step + 1],
                float(self.discounts[step]),
                first=step == 0,
                last=step == len(self.rewards) - 1,
                on_policy=bool(self.on_policy[step]),
                episode=episode,
                env_steps=int(self.env_steps[step]),
                frames=None if frames is None else (frames[step], frames[step + 1]),
            )


def write_cycles(folder: Path, episode: Sequence[Transition], terminated: bool) -> None:
    """Write an episode's cycles, and wait until they are on the disk."""
    columns = (
        [episode[0].observation, *(cycle.next_observation for cycle in episode)],
        *zip(*(cycle.action for cycle in episode), strict=True),
        *zip(*((c.reward, c.discount, c.on_policy, c.env_steps) for c in episode), strict=True),
        terminated,
    )
    with replacing(_new_file(folder / CYCLES_FOLDER, episode[0].episode)) as file:
        file.write(pack_arrays(dict(zip(Cycles._fields, columns, strict=True))))


def read_cycles(folder: Path, episode: int) -> Cycles | None:
    """Return an episode's cycles, or None if its file is missing or damaged."""
    with suppress(OSError, TypeError):
        return Cycles(**unpack_arrays((folder / CYCLES_FOLDER / f"{episode}.npz").read_bytes()))
    return None


def write_frames(folder: Path, name: str, frames: np.ndarray) -> None:
    """Write the images of an episode, a row for each observation, and wait for the disk."""
    (folder / FRAMES_FOLDER).mkdir(exist_ok=True)
    with replacing(folder / FRAMES_FOLDER / f"{name}.npy") as file:
        np.save(file, frames)


def read_frames(folder: Path, size: int, name: str) -> np.ndarray | None:
    """Return the frames of `size` bytes in a file, or None if it is missing or damaged."""
    with suppress(OSError, ValueError, EOFError):
        frames = np.load(folder / FRAMES_FOLDER / f"{Path(name).name}.npy", allow_pickle=False)
        return frames if (frames.dtype, frames.shape[1:]) == (np.uint8, (size,)) else None
    return None


def write_states(folder: Path, episode: int, states: bytes) -> None:
    """Write the packed states of an episode's robot."""
    _new_file(folder / STATES_FOLDER, episode).write_bytes(states)


def read_states(folder: Path, episode: int) -> bytes:
    """Return an episode's packed robot states, or empty bytes if they are missing or damaged."""
    with suppress(OSError):
        states = (folder / STATES_FOLDER / f"{episode}.npz").read_bytes()
        return states if unpack_arrays(states) else b""
    return b""


def remove_episodes(folder: Path, first: int) -> None:
    """Remove the files of episode `first` and later, which a resumed run plays again."""
    for name in (CYCLES_FOLDER, STATES_FOLDER):
        for file in (folder / name).glob("*.npz"):
            if file.stem.isdigit() and int(file.stem) >= first:
                file.unlink()


def _new_file(folder: Path, episode: int) -> Path:
    folder.mkdir(exist_ok=True)
    return folder / f"{episode}.npz"
