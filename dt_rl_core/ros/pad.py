"""A game pad on `teleop_topic`. An unplugged one sends no release, and only falls silent."""

import time
from math import inf

import numpy as np
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Joy

from dt_rl_core.errors import InputError
from dt_rl_core.records import UNBOUNDED, Floats, Spec
from dt_rl_core.settings.algorithms import Settings

SILENCE = 0.25  # seconds; ROS's joy node repeats at 20 Hz
RESTING = 1.0  # seconds for which a pad counts as lost, so that the robot comes to rest
BUTTONS = 32


class Pad:
    """A stick at rest is the neutral action, and at its ends the bounds."""

    def __init__(self, node: Node, settings: Settings, spec: Spec) -> None:
        self._axes = settings.teleop_axes or tuple(range(spec.action_size))
        if len(self._axes) != spec.action_size:
            raise InputError(f"teleop_axes needs {spec.action_size} entries, one for each action")
        if np.abs([spec.action_low, spec.action_high]).max() > UNBOUNDED:
            raise InputError("teleop_topic needs bounds on each action; give the task some")
        self._spec, self._button = spec, settings.teleop_button
        self._message, self._heard = Joy(), -inf
        latest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        node.create_subscription(Joy, settings.teleop_topic, self._on_joy, latest)

    @property
    def action(self) -> Floats | None:
        """None unless the dead-man button is held."""
        if not self.buttons[self._button]:
            return None
        axes, spec = self._message.axes, self._spec
        stick = np.nan_to_num([axes[at] if 0 <= at < len(axes) else 0 for at in self._axes], nan=0)
        rest = spec.neutral_action
        reach = np.where(stick > 0, spec.action_high - rest, rest - spec.action_low)
        return (rest + stick.clip(-1, 1) * reach).astype(np.float32)

    @property
    def buttons(self) -> np.ndarray:
        """Whether each is pressed; none is on a silent pad."""
        return self._pressed() & (time.monotonic() - self._heard <= SILENCE)

    @property
    def was_lost(self) -> bool:
        """Whether it has just fallen silent while it was held."""
        silent = time.monotonic() - self._heard
        return bool(self._pressed()[self._button]) and SILENCE < silent < SILENCE + RESTING

    def _pressed(self) -> np.ndarray:
        return np.array([*self._message.buttons, *[0] * BUTTONS][:BUTTONS], bool)

    def _on_joy(self, message: Joy) -> None:
        self._message, self._heard = message, time.monotonic()
