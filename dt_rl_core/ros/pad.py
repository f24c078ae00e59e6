"""Read a game pad on `teleop_topic`, and decide whether the person or the policy acts.

An unplugged pad publishes no button release; its messages just stop. A trigger rests at full scale,
and may read 0 until it is first touched.
"""

import time
from collections.abc import Callable
from math import inf

import numpy as np
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Joy

from dt_rl_core.errors import InputError
from dt_rl_core.process import Stop
from dt_rl_core.records import UNBOUNDED, Floats, Spec
from dt_rl_core.ros.node import GraphNode

SILENCE = 0.25  # seconds without a message until the pad counts as lost; joy_node repeats at 20 Hz
CENTRED = 0.1  # an axis within this share of its travel counts as at rest
FULL_SCALE = 0.99
# An axis is treated as a trigger after this many seconds at full scale without the dead-man button.
TRIGGER_TIME = 1.0
BUTTONS = 32


class Pad:
    """The pad that an env's settings name. A stick's full travel maps to the action's bounds."""

    def __init__(self, node: Node, spec: Spec, clock: Callable[[], float] = time.monotonic) -> None:
        settings, count = spec.settings, spec.action_size
        self._axes = np.array(settings["teleop_axes"], int)
        if len(self._axes) != count or (self._axes < -1).any():
            raise InputError(
                f"teleop_axes needs {count} entries: the pad's axis for each action, or -1 for "
                "none. `ros2 topic echo` shows the axes; leave out triggers, which rest at 1"
            )
        if np.abs([spec.action_low, spec.action_high]).max() > UNBOUNDED:
            raise InputError("teleop_topic needs bounds on each action; give the task some")
        self._spec, self._button, self._clock = spec, settings["teleop_button"], clock
        self._policy_may_act = not settings["teleop_only"]
        self._heard, self._refusal = -inf, ""
        self._pressed, self._stick = np.zeros(BUTTONS, bool), np.zeros(count)
        self._counts = np.zeros(count, bool)  # whether each axis is used; it must first be at rest
        # When each axis was last below full scale, or the dead-man button was last held.
        self._last_free = np.zeros(count)
        self.topic = node.resolve_topic_name(settings["teleop_topic"])
        latest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        node.create_subscription(Joy, settings["teleop_topic"], self.on_joy, latest)

    @property
    def is_silent(self) -> bool:
        """Whether no message has arrived in the last `SILENCE` seconds."""
        return self._clock() - self._heard > SILENCE

    @property
    def buttons(self) -> np.ndarray:
        """Whether each button is pressed. All are False while no messages arrive."""
        return self._pressed & (not self.is_silent)

    @property
    def action(self) -> Floats | None:
        """The person's action; None unless the dead-man button is held and a stick is deflected."""
        if not (self.buttons[self._button] and np.abs(self._stick).max() > CENTRED):
            return None
        rest = self._spec.neutral_action
        reach = np.where(
            self._stick > 0, self._spec.action_high - rest, rest - self._spec.action_low
        )
        return (rest + self._stick * reach).astype(np.float32)

    @property
    def holds(self) -> bool:
        """Whether the robot must hold still.

        It must while the pad is silent, while the dead-man button is held with no stick
        deflected, and while that button is released under `teleop_only`.
        """
        if self.is_silent:
            return True
        return self.action is None if self._pressed[self._button] else not self._policy_may_act

    @property
    def trouble(self) -> str:
        """A message for the user if the pad is not publishing, or else empty."""
        if not self.is_silent:
            return ""
        return (
            f"no pad is heard on {self.topic}; plug it in, and start joy_node with an "
            "autorepeat_rate of 20 Hz or more"
        )

    @property
    def warning(self) -> str:
        """A warning that names the ignored axes, or empty if there are none."""
        if self.is_silent or self._counts.all():
            return ""
        axes = ", ".join(map(str, np.unique(self._axes[~self._counts])))
        return (
            f"the pad's axis {axes} is ignored until it is seen at rest; let go of the stick, or "
            "take a trigger out of teleop_axes"
        )

    def require_usable(self) -> None:
        """Raise an InputError if the pad lacks the chosen button or one of the chosen axes."""
        if self._refusal:
            raise InputError(self._refusal)

    def on_joy(self, message: Joy) -> None:
        """Update the buttons and the stick from a Joy message."""
        for setting, index, kind, count in (
            ("teleop_axes", self._axes.max(), "axes", len(message.axes)),
            ("teleop_button", self._button, "buttons", len(message.buttons)),
        ):
            if index >= count:
                self._refusal = (
                    f"{setting} names {index}, but the pad on {self.topic} has {count} {kind}, "
                    "counted from 0"
                )
                return
        now = self._clock()
        # After a gap, ignore each axis until it is at rest again: this may be another pad, or the
        # pad may be lying on its stick.
        if self.is_silent:
            self._counts[:], self._last_free[:] = False, now
        self._pressed = np.array([*message.buttons, *[0] * BUTTONS][:BUTTONS], bool)
        values = np.nan_to_num(np.array([*message.axes, 0.0])[self._axes]).clip(-1, 1)
        self._last_free[(np.abs(values) < FULL_SCALE) | self._pressed[self._button]] = now
        self._counts |= np.abs(values) <= CENTRED
        self._counts &= now - self._last_free < TRIGGER_TIME
        self._stick, self._heard = values * self._counts, now


def agents_pad(node: GraphNode, spec: Spec, stop: Stop) -> Pad:
    """Return the agent's pad, after waiting for its first message.

    If the task has a robot, the env node waits for the pad instead.
    """
    pad = Pad(node, spec)
    if not spec.robot:
        node.wait(
            lambda: not pad.is_silent or stop.requested, f"a pad on {pad.topic}", pad.require_usable
        )
    return pad
