"""The process that writes a `Recording`'s messages to an MCAP rosbag2.

It prints an empty line when it is ready, and an error message if it fails.
"""

import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer, WriterError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

import dt_rl_msgs
from dt_rl_core.process import StopRequest
from dt_rl_core.records import Axes
from dt_rl_core.timing import NS_PER_S, to_ns

TOPICS = {
    "/spec": "Spec",
    "/observation": "Observation",
    "/action": "Action",
    "/episode": "Episode",
}
JOINT_STATE = "sensor_msgs/msg/JointState"
# Not the driver's topic name: a replayed bag must not be mistaken for a live robot.
STATES = "/recorded_joint_states"
ON_DEMAND = {
    STATES: JOINT_STATE,
    "/commands": JOINT_STATE,
    "/robot_report": "dt_rl_msgs/msg/RobotReport",
    "/action_source": "dt_rl_msgs/msg/ActionSource",
    "/frames": "dt_rl_msgs/msg/Frames",
    "/success": "dt_rl_msgs/msg/Success",
}
NICENESS = 10


def write(path: Path) -> None:
    """Write the messages from standard input to a bag, until the input ends."""
    shares = (folder / "share/dt_rl_msgs/msg" for folder in Path(dt_rl_msgs.__file__).parents)
    definitions = next(filter(Path.is_dir, shares))
    types = get_typestore(Stores.ROS2_JAZZY)
    for file in definitions.glob("*.msg"):
        types.register(get_types_from_msg(file.read_text(), f"dt_rl_msgs/msg/{file.stem}"))
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as bag:
        connections = {}
        for topic, name in TOPICS.items():
            connections[topic] = bag.add_connection(
                topic, f"dt_rl_msgs/msg/{name}", typestore=types
            )
        print(flush=True)
        os.nice(NICENESS)
        with suppress(EOFError, pickle.UnpicklingError):  # the sender was killed
            while entry := pickle.load(sys.stdin.buffer):
                topic, time, data = entry
                for name, when, message in (
                    _joint_states(types, time, *data) if topic == "motion" else [entry]
                ):
                    if name not in connections:
                        connections[name] = bag.add_connection(
                            name, ON_DEMAND[name], typestore=types
                        )
                    bag.write(connections[name], when, message)


def _joint_states(
    types: Typestore, now: int, axes: Axes, motion: list[np.ndarray]
) -> Iterator[tuple[str, int, bytes]]:
    """Yield a state and a command message for each tick, stamped on the control loop's clock.

    A mobile base has three positions (x, y, yaw) but two velocities. Its state is written as three
    joints in the odometry frame.
    """
    kind: Any
    kind, header, stamp = (
        types.types[name]
        for name in (JOINT_STATE, "std_msgs/msg/Header", "builtin_interfaces/msg/Time")
    )
    for time, position, velocity, command, setpoint in zip(*motion, strict=True):
        head = header(stamp(*divmod(to_ns(time), NS_PER_S)), "")
        if len(velocity) < len(position):
            (speed, turn_rate), yaw = velocity, position[2]
            velocity = np.array([speed * np.cos(yaw), speed * np.sin(yaw), turn_rate])
        for topic, names, values in (
            (STATES, axes.positions, (position, velocity)),
            ("/commands", axes.velocities, (setpoint, command)),
        ):
            message = kind(head, names, *map(np.ascontiguousarray, values), np.zeros(0))
            yield (
                topic,
                now - to_ns(motion[0][-1] - time),
                bytes(types.serialize_cdr(message, JOINT_STATE)),
            )


def main() -> int:
    """Write the bag, and return the process's exit status."""
    StopRequest()  # ignore stop signals; only the end of the input ends this process
    try:
        write(Path(sys.argv[1]))
    except (OSError, WriterError) as error:
        print(error)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
