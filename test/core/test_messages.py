import time
from array import array

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message, serialize_message

from dt_rl_core.records import Action, Observation, RunStatus, Status
from dt_rl_core.ros import messages, wire
from dt_rl_msgs import msg


def sent(message):
    return deserialize_message(serialize_message(message), type(message))


def test_numpy_scalars_and_ints_arrive_as_their_values():
    values = np.array([0.5, -2.0])
    observation = Observation(
        np.int64(3), np.int32(4), values, 1, np.uint8(8), -1, Status.TRUNCATED
    )
    _, back = wire.read_observation(wire.observation_bytes("", observation))
    assert back._replace(values=back.values.tolist()) == (3, 4, [0.5, -2], 1, 8, -1, 2, None, None)
    action = Action(3, 4, values, np.bool_(True))
    assert wire.read_action(wire.action_bytes("", action))[1].end_episode is True
    episode = sent(messages.episode_message(np.int64(3), 1, np.uint8(8)))
    assert (episode.episode, episode.episode_return, episode.length) == (3, 1, 8)


def test_the_records_and_the_messages_number_their_states_alike():
    assert all(getattr(msg.Observation, status.name) == status for status in Status)
    assert all(getattr(msg.RunEnd, outcome.name) == outcome for outcome in RunStatus)


floats = st.lists(st.floats(width=32, allow_nan=False), max_size=5).map(np.float32)
ids, counts = st.text("abé", max_size=9), st.integers(0, 2**63 - 1)


@given(ids, ids, counts, floats, st.floats(allow_nan=False), st.sampled_from(Status))
def test_packed_observations_are_rclpys_own(run_id, frame, count, values, reward, status):
    seen = Observation(count, 7, values, reward, 3, -1, status)
    message = deserialize_message(wire.observation_bytes(run_id, seen), msg.Observation)
    fields = [getattr(message, name) for name in Observation._fields[:7]]
    assert message.run_id == run_id and abs(message.header.stamp.sec - time.time()) < 60
    message.header.frame_id = frame
    read_id, read = wire.read_observation(serialize_message(message))
    assert read_id == run_id
    for each in (fields, read):
        np.testing.assert_equal(
            [*each[:2], list(each[2]), *each[3:7]], [count, 7, list(values), reward, 3, -1, status]
        )


@given(ids, counts, floats, st.booleans())
def test_packed_actions_are_rclpys_own(agent_id, count, values, ends):
    ours = wire.action_bytes(agent_id, Action(5, count, values, ends))
    theirs = msg.Action(
        agent_id=agent_id, episode=5, step=count, values=array("f", values), end_episode=ends
    )
    assert deserialize_message(ours, msg.Action) == theirs
    read_id, read = wire.read_action(serialize_message(theirs))
    assert (read_id, *read[:2], list(read.values), read[3]) == (
        agent_id,
        5,
        count,
        list(values),
        ends,
    )
