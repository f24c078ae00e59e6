import numpy as np
from rclpy.serialization import deserialize_message, serialize_message

from dt_rl_core.records import Action, Observation, RunStatus, Status
from dt_rl_core.ros import messages
from dt_rl_msgs import msg


def sent(message):
    return deserialize_message(serialize_message(message), type(message))


def test_numpy_scalars_and_ints_arrive_as_their_values():
    values = np.array([0.5, -2.0])
    observation = Observation(
        np.int64(3), np.int32(4), values, 1, np.uint8(8), -1, Status.TRUNCATED
    )
    back = messages.read_observation(
        sent(messages.fill_observation(msg.Observation(), observation))
    )
    assert back._replace(values=back.values.tolist()) == (3, 4, [0.5, -2], 1, 8, -1, 2)
    action = Action(3, 4, values, np.bool_(True))
    assert (
        messages.read_action(sent(messages.fill_action(msg.Action(), action))).end_episode is True
    )


def test_the_records_and_the_messages_number_their_states_alike():
    assert all(getattr(msg.Observation, status.name) == status for status in Status)
    assert all(getattr(msg.RunEnd, outcome.name) == outcome for outcome in RunStatus)
