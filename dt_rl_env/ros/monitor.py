"""The env node's monitoring topics: rewards, returns, timing and `/diagnostics`."""

import time
from collections import deque
from statistics import fmean

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.duration import Duration
from rclpy.node import Node

from dt_rl_core.log import logger
from dt_rl_core.records import Observation, Status
from dt_rl_core.ros import messages
from dt_rl_core.settings.fields import as_text
from dt_rl_core.timing import Timing
from dt_rl_msgs import msg

REWARD_EVERY = 0.02  # seconds; rqt_plot cannot draw lockstep's thousands of cycles a second
HEALTH_EVERY = 1.0
RECENT_EPISODES = 20  # the number of episodes over which the published success rate is taken


class Monitor:
    """Publishes the values that people watch during a run."""

    def __init__(self, node: Node, settings: dict, run_id: str) -> None:
        self._node, self._settings, self._run_id = node, settings, run_id
        # Counts of dropped actions.
        self._dropped = dict.fromkeys(("foreign", "stale", "malformed"), 0)
        self._timing: Timing | None = None
        self._trouble = ""
        self._rewards = node.create_publisher(msg.Reward, "reward", messages.FOR_PEOPLE)
        self._episodes = node.create_publisher(msg.Episode, "episode", messages.FOR_PEOPLE)
        self._successes = node.create_publisher(msg.Success, "success", messages.LATCHED)
        self._recent: deque[bool] = deque(maxlen=RECENT_EPISODES)
        self._health = node.create_publisher(DiagnosticArray, "/diagnostics", messages.FOR_PEOPLE)
        self._return = self._unsent_reward = self._next_reward = self._next_health = 0.0
        self._unsent_cycles = 0

    def show(self, observation: Observation) -> None:
        """Publish the mean reward at most every `REWARD_EVERY`, and the return of each episode."""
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

    def show_success(self, last: Observation) -> None:
        """Publish whether the episode that ends with this observation reached its goal."""
        self._recent.append(bool(last.succeeded))
        self._successes.publish(
            messages.success_message(
                self._run_id, last.episode, last.succeeded, fmean(self._recent)
            )
        )

    def health_due(self) -> bool:
        """Return whether it is time to call `show_health`."""
        return time.monotonic() >= self._next_health

    def show_health(self, state: str, trouble: str, figures: dict[str, object]) -> None:
        """Publish the node's status on /diagnostics, and log `trouble` if it has changed."""
        self._next_health = time.monotonic() + HEALTH_EVERY
        if trouble and trouble != self._trouble:
            logger.warning(f"env: {trouble}")
        self._trouble = trouble
        figures |= {f"dropped_{cause}_actions": n for cause, n in self._dropped.items()}
        if self._timing:
            self.show_timing()
            figures |= self._timing.verdict(self._settings["dt"])
            figures["realtime_priority"] = self._has_priority
            if self._timing.cycles and not figures["held_dt"]:
                trouble = trouble or f"dt is not held: {figures['likely_cause']}"
        status = DiagnosticStatus(
            level=DiagnosticStatus.WARN if trouble else DiagnosticStatus.OK,
            name=self._node.get_fully_qualified_name(),
            message=trouble or state,
            hardware_id=self._settings["task"],
            values=[KeyValue(key=key, value=as_text(value)) for key, value in figures.items()],
        )
        self._health.publish(messages.stamped(DiagnosticArray(status=[status])))

    def watch(self, timing: Timing, has_priority: bool) -> None:
        """Start publishing the timing verdict that is computed from `timing`."""
        self._has_priority = has_priority
        self._timing, publisher = timing, self._node.create_publisher
        self._timings = publisher(msg.Timing, "timing", messages.LATCHED)
        self._ages = publisher(msg.SensorTiming, "sensor_timing", messages.LATCHED)

    def show_timing(self, last: bool = False) -> msg.Timing | None:
        """Publish and return the timing so far. Return None if the run is not in real time."""
        if not self._timing:
            return None
        self._ages.publish(
            messages.sensor_timing_message(self._timing, self._run_id, self._has_priority)
        )
        if last:
            self._ages.wait_for_all_acked(Duration(seconds=0.2))
        message = messages.timing_message(self._timing, self._settings["dt"], self._run_id)
        self._timings.publish(message)
        return message

    def count_dropped(self, cause: str) -> None:
        """Count a dropped action, and log a warning for the first one of each cause."""
        if not self._dropped[cause]:
            logger.warning(f"env: dropped a {cause} action; /diagnostics counts any more")
        self._dropped[cause] += 1
        if self._timing:
            self._timing.dropped_actions += 1
