"""Encode and decode Observation.msg and Action.msg directly as CDR bytes.

This costs a sixth of building a message object. After a four-byte encoding header, each number is
aligned to a multiple of its own size.
"""

import time
from functools import lru_cache
from struct import Struct

import numpy as np
from rclpy.serialization import deserialize_message, serialize_message

from dt_rl_core.records import Action, Floats, Observation, Status
from dt_rl_core.timing import NS_PER_S
from dt_rl_msgs import msg

LITTLE_ENDIAN = b"\x00\x01\x00\x00"
LENGTH, STAMP = Struct("<I"), Struct("<iI")
HEAD = Struct("<QQI")  # episode, step and the number of values
TAIL = Struct("<dI4xqB")  # reward, env_steps, action_step and status
STATUSES = tuple(Status)


def observation_bytes(run_id: str, observation: Observation) -> bytes:
    """Serialise an observation, stamped with the wall time."""
    count = len(observation.values)
    return b"".join(
        (
            LITTLE_ENDIAN,
            STAMP.pack(*divmod(time.time_ns(), NS_PER_S)),
            _strings("", run_id),
            HEAD.pack(observation.episode, observation.step, count),
            observation.values.astype("<f4", copy=False).tobytes(),
            b"" if count % 2 else bytes(4),
            TAIL.pack(
                observation.reward,
                observation.env_steps,
                observation.action_step,
                observation.status,
            ),
        )
    )


def action_bytes(agent_id: str, action: Action) -> bytes:
    """Serialise an action."""
    return b"".join(
        (
            LITTLE_ENDIAN,
            _strings(agent_id),
            HEAD.pack(action.episode, action.step, len(action.values)),
            action.values.astype("<f4", copy=False).tobytes(),
            b"\x01" if action.end_episode else b"\x00",
        )
    )


def read_observation(data: bytes) -> tuple[str, Observation]:
    """Deserialise an observation, and return its run id and the observation."""
    data = _little_endian(data, msg.Observation)
    run_id, at = _string(data, _string(data, 4 + STAMP.size)[1])
    episode, step, values, at = _values(data, at)
    reward, env_steps, action_step, status = TAIL.unpack_from(data, _aligned(at))
    return run_id, Observation(
        episode, step, values, reward, env_steps, action_step, STATUSES[status]
    )


def read_action(data: bytes) -> tuple[str, Action]:
    """Deserialise an action, and return its agent id and the action."""
    data = _little_endian(data, msg.Action)
    agent_id, at = _string(data, 4)
    episode, step, values, at = _values(data, at)
    return agent_id, Action(episode, step, values, bool(data[at]))


@lru_cache
def _strings(*texts: str) -> bytes:
    """Encode CDR strings, padded to a multiple of eight bytes to keep the alignment."""
    packed = b""
    for text in map(str.encode, texts):
        packed += LENGTH.pack(len(text) + 1) + text + bytes(4 - len(text) % 4)
    return packed + bytes(len(packed) % 8)


def _little_endian(data: bytes, kind: type) -> bytes:
    return (
        data
        if data[:2] == LITTLE_ENDIAN[:2]
        else serialize_message(deserialize_message(data, kind))
    )


def _string(data: bytes, at: int) -> tuple[str, int]:
    (length,) = LENGTH.unpack_from(data, at)
    return data[at + 4 : at + 3 + length].decode(errors="replace"), at + 4 + (length + 3) // 4 * 4


def _values(data: bytes, at: int) -> tuple[int, int, Floats, int]:
    episode, step, count = HEAD.unpack_from(data, at := _aligned(at))
    at += HEAD.size
    return episode, step, np.frombuffer(data, np.float32, count, at), at + 4 * count


def _aligned(at: int) -> int:
    return at + (at - 4) % 8
