"""Who a pad says is in command, on a clock that the test turns."""

import numpy as np
import pytest
from sensor_msgs.msg import Joy

from dt_rl_agent.guides import Person
from dt_rl_core.errors import InputError
from dt_rl_core.records import Source, Spec
from dt_rl_core.ros.pad import Pad


class Desk:
    """A pad with six axes, whose button 5 is the dead-man button."""

    def __init__(self, node, axes=(0, 2), **more):
        settings = {"teleop_topic": "joy", "teleop_button": 5, "teleop_only": False}
        bound = np.full(2, 2, np.float32)
        spec = Spec(-bound, bound, -bound, bound, settings | {"teleop_axes": axes} | more)
        self.now = 0.0
        self.pad = Pad(node, spec, lambda: self.now)
        self.person = Person(self.pad, spec)

    def send(self, first=0.0, third=0.0, held=False, seconds=0.05):
        """Returns the action with who chose it, or None if the policy may act."""
        for _ in range(round(seconds / 0.05)):
            self.now += 0.05
            axes = [float(first), 0.0, float(third), 0.0, 0.0, 1.0]
            self.pad.on_joy(Joy(axes=axes, buttons=[0] * 5 + [int(held)]))
        guided = self.person()
        return guided and (guided[0].tolist(), guided[1])


HOLD = [0, 0], Source.NOBODY


def test_a_deflected_stick_commands_and_a_centred_one_holds(node):
    desk = Desk(node)
    assert desk.send() is None and desk.send(0.5) is None
    assert desk.send(0.5, -1, held=True, seconds=3) == ([1, -2], Source.PERSON)
    assert desk.send(0.04, held=True) == HOLD
    assert Desk(node, teleop_only=True).send(0.5) == HOLD


def test_a_silent_pad_holds_until_it_is_back(node):
    desk = Desk(node)
    assert desk.pad.holds and f"no pad is heard on {node.get_namespace()}/joy" in desk.pad.trouble
    assert desk.send() is None and not desk.pad.trouble
    desk.now += 60
    assert desk.person()[1] == Source.NOBODY
    assert desk.send(0.9, held=True) == HOLD, "a stick must be seen at rest again"


@pytest.mark.parametrize("untouched", [False, True])
def test_a_trigger_moves_nothing_and_is_named(node, untouched):
    desk = Desk(node)
    if untouched:  # It reads 0 until it is first pulled.
        desk.send()
        desk.send(third=1, seconds=1.5)
    assert desk.send(third=1, held=True) == HOLD
    assert "axis 2 is ignored" in desk.pad.warning
    assert desk.send(0.5, third=1, held=True) == ([1, 0], Source.PERSON)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"axes": ()}, "teleop_axes needs 2 entries"),
        ({"axes": (0, -2)}, "or -1 for none"),
        ({"axes": (0, 6)}, "teleop_axes names 6, but the pad on .*/joy has 6 axes"),
        ({"teleop_button": 9}, "teleop_button names 9, but .* has 6 buttons"),
    ],
)
def test_axes_must_be_named_and_the_pad_must_have_them(node, given, message):
    with pytest.raises(InputError, match=message):
        Desk(node, **given).send()
