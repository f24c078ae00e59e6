"""Find and open the rosbag2 recordings that `record:=true` writes into a run folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dt_rl_core.errors import InputError, require_extra


def recordings_in(run: Path) -> list[Path]:
    """Return the folders of a run's recordings, oldest first. Each resume adds one."""
    bags = (metadata.parent for metadata in run.glob("recording*/metadata.yaml"))
    return sorted(bags, key=lambda bag: (len(bag.name), bag.name))


@contextmanager
def reading_bag(path: Path, purpose: str, name: str = "the bag") -> Iterator[Any]:
    """Yield a reader of a bag, and turn any error in the block into an InputError about `name`."""
    require_extra(f"{purpose} from a bag", "record", "rosbags")
    from rosbags.highlevel import AnyReader

    try:
        with AnyReader([path]) as bag:
            yield bag
    except Exception as error:  # the errors of rosbags have no common base class
        raise InputError(f"{name} cannot be read: {error}") from None
