"""A rehearsal of latency: actions wait for a seeded time before they take effect."""

import numpy as np

from dt_rl_core.records import Action
from dt_rl_core.timebase import to_ns


class DelayLine:
    """Counts in env steps, rounding up. An action that another has overtaken is lost."""

    def __init__(self, settings: dict, random: np.random.Generator) -> None:
        self._delay, self._jitter = settings["action_delay"], settings["action_jitter"]
        self._period, self._random = to_ns(settings["env_period"]), random
        self._waiting: list[tuple[int, Action]] = []  # (env step at which it is due, action)

    def put(self, action: Action, now: int) -> None:
        delay = to_ns(self._delay + self._random.uniform(0, self._jitter))
        due = now + -(-delay // self._period)
        self._waiting = [entry for entry in self._waiting if entry[0] < due] + [(due, action)]

    def take(self, now: int) -> Action | None:
        return self._waiting.pop(0)[1] if self._waiting and self._waiting[0][0] <= now else None
