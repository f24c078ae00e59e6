"""Compares a robot's measured motion with its commands.

A robot may respond late, or more slowly than commanded: lag and a speed slider are not faults. It
is a fault to move further than commanded, or to stand still for long under a command.
"""

from collections import deque
from collections.abc import Sequence
from math import inf
from operator import sub
from typing import NamedTuple

from dt_rl_env.robots.commands import Vector
from dt_rl_env.robots.tolerances import Tolerances

MAX_GAIN = 1.25  # the largest allowed ratio of measured to commanded motion
JITTER_MEMORY = 50  # the number of states over which noise is averaged
DOUBTFUL = 0.1  # the fraction of the thresholds for `frozen` at which a state is `doubtful`


class _Totals(NamedTuple):
    """The integrals of all commands up to `time`."""

    time: float
    # The most that each axis may have travelled: all forward, then all backward.
    allowed: list[float]
    expected: list[float]  # each axis's expected signed travel, scaled by the speed slider


class Tracking:
    """Checks measured motion against the commands.

    Call `on_command` at every tick, and then `on_state` if a new state has arrived.
    """

    def __init__(self, axes: Sequence[str], tolerances: Tolerances) -> None:
        self.disobedience = ""  # how the last state departed from the commands, or ""
        self.stalled = self.stuck = False  # `stalled`: no axis moves; `stuck`: one axis does not
        self._axes, self._tolerances = axes, tolerances
        self._gains, self._dead_bands = map(tolerances.per_axis, ("gain", "dead_band"))
        self._max_gains = [MAX_GAIN * max(1.0, gain) for gain in self._gains] * 2
        self._stall = list(
            zip(*map(tolerances.per_axis, ("stall_travel", "stall_motion")), strict=True)
        )
        self._stuck = list(
            zip(*map(tolerances.per_axis, ("stuck_travel", "stuck_motion")), strict=True)
        )
        self._resolution = [inf] * len(axes)  # the smallest change that each axis has shown
        self._history: deque[_Totals] = deque()
        self._repeated_since = _Totals(0.0, [], [])
        self._recent: deque[Vector] = deque(maxlen=3)  # states at rest
        self._jitter, self._jitter_states = 0.0, 0
        self.restart()

    def restart(self) -> None:
        """Forget the states so far, so that earlier motion, such as by hand, causes no fault."""
        self._least = [inf] * (2 * len(self._axes))
        self._position: Vector = ()
        self._anchor: Vector = ()  # the position at which motion was last detected

    def on_command(self, command: Vector, share: float, now: float) -> None:
        """Record that `command` was in force until `now`. `share` is the speed slider, 0 to 1."""
        count, history = len(self._axes), self._history
        last = history[-1] if history else _Totals(now, [0.0] * 2 * count, [0.0] * count)
        seconds, speeds = now - last.time, [*command, *[0.0] * (count - len(command))]
        drifts = [*self._tolerances.drift] * 2
        both_ways = zip(last.allowed, _both_ways(speeds), self._max_gains, drifts, strict=True)
        signed = zip(last.expected, speeds, self._gains, strict=True)
        history.append(
            _Totals(
                now,
                [far + (gain * max(v, 0) + drift) * seconds for far, v, gain, drift in both_ways],
                [far + gain * v * share * seconds for far, v, gain in signed],
            )
        )
        while len(history) > 1 and history[1].time <= now - self._tolerances.lag:
            history.popleft()

    def on_state(self, position: Vector, resting: bool) -> None:
        """Check a new position against the commands. `resting` says that the command is zero."""
        now, limits = self._history[-1], self._tolerances
        due_time = now.time - limits.usual_lag
        self._due = next(
            (totals for totals in reversed(self._history) if totals.time <= due_time),
            self._history[0],
        )
        fresh = resting or not self._position
        if position != self._position or (
            resting and now.expected == self._repeated_since.expected
        ):
            # A zero command restarts the count of repeated states only if no motion was commanded
            # since the count began.
            self._repeated_since = now
        if fresh or self._has_moved(position):
            self._anchor, self._anchored = position, now
        if fresh:
            self._axis_anchors = list(zip(position, now.expected, strict=True))
        for axis, before in enumerate(self._position):
            if 0 < (change := abs(position[axis] - before)) < self._resolution[axis]:
                self._resolution[axis] = change
        self._position = position
        self.stalled = (
            self._due.time > self._anchored.time
            and now.time - self._anchored.time > limits.stall_time
            and self._is_overdue()
        )
        overrun = self._overrun(position)
        self.disobedience = overrun or self._stuck_axis(position)
        self.stuck = bool(self.disobedience) and not overrun
        if self.disobedience:
            self.restart()
        self._measure_noise(position, resting)

    @property
    def frozen(self) -> bool:
        """Whether the state has repeated exactly for longer than any allowed lag can explain."""
        return bool(self._position) and self._repeats(1.0, self._history[0])

    @property
    def doubtful(self) -> bool:
        """Whether the state is starting to look frozen.

        This is checked at the end of an episode, when there is no time to wait for `frozen`.
        """
        return bool(self._position) and self._repeats(DOUBTFUL, self._due)

    def _has_moved(self, position: Vector) -> bool:
        """Return whether any axis has moved from the anchor by more than noise explains."""
        return any(
            abs(now - anchor) > motion + 2 * self._jitter
            for now, anchor, (_, motion) in zip(position, self._anchor, self._stall, strict=True)
        )

    def _is_overdue(self) -> bool:
        """Return whether the commands since the anchor should have moved an axis by now."""
        axes = zip(
            self._due.expected, self._anchored.expected, self._stall, self._dead_bands, strict=True
        )
        return any(
            abs(to - start) > travel + dead_band + 4 * self._jitter
            for to, start, (travel, _), dead_band in axes
        )

    def _repeats(self, share: float, due: _Totals) -> bool:
        since, limits = self._repeated_since, self._tolerances
        if (
            due.time <= since.time
            or self._history[-1].time - since.time <= share * limits.repeat_time
        ):
            return False
        for axis, limit in enumerate(limits.repeat_travel):
            # A coarse encoder repeats its value until the axis has moved by a whole step.
            step = self._resolution[axis] if self._resolution[axis] <= limit else 0.0
            unseen = max(share * limit, 1.5 * step) + self._dead_bands[axis]
            if abs(due.expected[axis] - since.expected[axis]) > unseen:
                return True
        return False

    def _measure_noise(self, position: Vector, resting: bool) -> None:
        """Estimate the position noise at rest from second differences, which ignore drift."""
        if not resting:
            self._recent.clear()
        self._recent.append(position)
        if len(self._recent) == 3:
            jitter = max(abs(a - 2 * b + c) for a, b, c in zip(*self._recent, strict=True))
            self._jitter_states = min(self._jitter_states + 1, JITTER_MEMORY)
            jitter = min(jitter, min(self._tolerances.slack))  # do not count a jump as noise
            self._jitter += (jitter - self._jitter) / self._jitter_states

    def _overrun(self, position: Vector) -> str:
        """Describe an axis that has moved further than its commands allow, or return "".

        Between any two states, an axis may travel as far as was commanded from `lag` before the
        first state until the second. A running minimum avoids comparing all pairs of states.
        """
        now, before, count = self._history[-1], self._history[0], len(self._axes)
        places, noise = _both_ways(position), 2 * self._jitter
        beyond = map(sub, map(sub, places, now.allowed), self._least)
        for index, excess in enumerate(beyond):
            axis = index % count
            if excess > self._tolerances.slack[axis] + noise:
                creep = self._tolerances.drift[axis] * (now.time - before.time)
                this_way, other_way = (
                    now.allowed[way] - before.allowed[way] - creep
                    for way in (index, (index + count) % (2 * count))
                )
                if max(this_way, other_way) < 1e-6:
                    return f"{self._axes[axis]} moved with no command"
                if other_way > this_way:
                    return f"{self._axes[axis]} moved against its command"
                return f"{self._axes[axis]} moved faster than its command"
        self._least = list(map(min, self._least, map(sub, places, before.allowed)))
        return ""

    def _stuck_axis(self, position: Vector) -> str:
        now, before = self._history[-1], self._history[0]
        for axis, (anchor, expected) in enumerate(self._axis_anchors):
            travel, motion = self._stuck[axis]
            if abs(position[axis] - anchor) > motion + self._jitter:
                self._axis_anchors[axis] = position[axis], now.expected[axis]
                continue
            # Require enough commanded travel both now and `lag` ago, so that lag alone cannot make
            # an axis look stuck.
            asked = now.expected[axis] - expected, before.expected[axis] - expected
            if asked[0] * asked[1] > 0 and min(map(abs, asked)) > travel + self._dead_bands[axis]:
                return f"{self._axes[axis]} does not follow its command"
        return ""


def _both_ways(values: Vector) -> list[float]:
    return [*values, *(-value for value in values)]
