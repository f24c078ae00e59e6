"""The env node's topics for people: `reward`, `episode` and `/diagnostics`."""

import time
from collections import Counter

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from dt_rl_core.records import Observation, Status
from dt_rl_core.ros import messages
from dt_rl_msgs import msg

REWARD_EVERY = 0.02  # seconds; rqt_plot cannot draw lockstep's thousands of cycles a second
HEALTH_EVERY = 1.0


class Monitor:
    def __init__(self, node: Node, task: str) -> None:
        self.dropped: Counter[str] = Counter()  # actions, by cause
        self._node, self._task = node, task
        self._rewards = node.create_publisher(msg.Reward, "reward", messages.FOR_PEOPLE)
        self._episodes = node.create_publisher(msg.Episode, "episode", messages.FOR_PEOPLE)
        self._health = node.create_publisher(DiagnosticArray, "/diagnostics", messages.FOR_PEOPLE)
        self._return = self._unsent_reward = self._next_reward = self._next_health = 0.0
        self._unsent_cycles = 0

    def show(self, observation: Observation) -> None:
        if observation.step == 0 or observation.status is Status.DISCARDED:
            self._return = 0.0
            return
        self._return += observation.reward
        self._unsent_reward += observation.reward
        self._unsent_cycles += 1
        if (now := time.monotonic()) >= self._next_reward:
            mean = self._unsent_reward / self._unsent_cycles
            self._rewards.publish(messages.reward_message(mean))
            self._next_reward, self._unsent_reward, self._unsent_cycles = now + REWARD_EVERY, 0.0, 0
        if observation.status:
            self._episodes.publish(
                messages.episode_message(observation.episode, self._return, observation.step)
            )

    def health_due(self) -> bool:
        return time.monotonic() >= self._next_health

    def show_health(self, summary: str, healthy: bool, figures: dict[str, object]) -> None:
        self._next_health = time.monotonic() + HEALTH_EVERY
        causes = ("foreign", "stale", "malformed")
        figures = figures | {f"dropped_{cause}_actions": self.dropped[cause] for cause in causes}
        status = DiagnosticStatus(
            level=DiagnosticStatus.OK if healthy else DiagnosticStatus.WARN,
            name=self._node.get_fully_qualified_name(),
            message=summary,
            hardware_id=self._task,
            values=[KeyValue(key=key, value=str(value)) for key, value in figures.items()],
        )
        self._health.publish(messages.stamped(DiagnosticArray(status=[status])))
