"""Writes what a `Recording` sends it to an MCAP rosbag2. Prints an empty line, or a failure."""

import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path

from rosbags.rosbag2 import StoragePlugin, Writer, WriterError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import dt_rl_msgs
from dt_rl_core.process import StopRequest

TOPICS = {
    "/spec": "Spec",
    "/observation": "Observation",
    "/action": "Action",
    "/episode": "Episode",
}
NICENESS = 10


def write(path: Path) -> None:
    """Writes messages from standard input until that ends."""
    shares = (each / "share/dt_rl_msgs/msg" for each in Path(dt_rl_msgs.__file__).parents)
    definitions = next(filter(Path.is_dir, shares))
    types = get_typestore(Stores.ROS2_JAZZY)
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as bag:
        connections = {}
        for topic, name in TOPICS.items():
            kind, text = f"dt_rl_msgs/msg/{name}", (definitions / f"{name}.msg").read_text()
            types.register(get_types_from_msg(text, kind))
            connections[topic] = bag.add_connection(topic, kind, typestore=types)
        print(flush=True)
        os.nice(NICENESS)
        with suppress(EOFError, pickle.UnpicklingError):  # the sender was killed
            while entry := pickle.load(sys.stdin.buffer):
                topic, time, data = entry
                bag.write(connections[topic], time, data)


def main() -> int:
    """Returns the process's exit status."""
    StopRequest()  # only the end of the input ends us
    try:
        write(Path(sys.argv[1]))
    except (OSError, WriterError) as error:
        print(error)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
