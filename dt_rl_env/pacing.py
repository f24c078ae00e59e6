"""Advance the action cycle: once per action (lockstep), or by the clock (real time)."""

from collections.abc import Callable

from dt_rl_core.records import Action, Observation, Status
from dt_rl_core.timing import Timing, to_ns, to_seconds
from dt_rl_env.cycle import ActionCycle, reset_seed

SLOW_STEP = 0.8  # an env step is slow if it takes more than this share of its period

Publish = Callable[[Observation], None]


class Lockstep:
    """Runs a cycle for each action, and waits for the next one."""

    def __init__(self, cycle: ActionCycle, publish: Publish) -> None:
        self._cycle, self._publish = cycle, publish

    def start(self, episode: int, seed: int, seed_alone: bool = False) -> None:
        """Start an episode, and publish its first observation."""
        self._publish(self._cycle.start(episode, seed, seed_alone))

    def send(self, action: Action) -> str | None:
        """Run a cycle with the action, or return the reason for dropping the action."""
        if not (dropped := self._cycle.send(action)):
            self._publish(self._cycle.receive())
        return dropped


class Realtime:
    """Makes an env step at every tick, and publishes an observation every δt, without drift.

    `clock` returns task time in nanoseconds. Tick n is due at n env periods.
    """

    def __init__(
        self,
        cycle: ActionCycle,
        publish: Publish,
        clock: Callable[[], int],
    ) -> None:
        self._robot_env = cycle.robot_env
        self.timing = Timing()
        self._cycle, self._publish, self._clock = cycle, publish, clock
        self._period = to_ns(cycle.spec.settings["env_period"])
        self._starting: tuple[int, int, bool] | None = None
        self._tick = self._due = 0
        self._sent_at: list[int] = []  # when each observation of the episode was published
        self._answered = self._in_time = False

    def start(self, episode: int, seed: int, seed_alone: bool = False) -> None:
        """Request an episode, which starts at the first tick at which the robot is ready."""
        self._starting = (episode, seed, seed_alone)
        if self._robot_env:
            self._robot_env.prepare(reset_seed(*self._starting))

    def send(self, action: Action) -> str | None:
        """Accept an action, or return the reason for dropping it."""
        if not (dropped := self._cycle.send(action)):
            self.timing.latency.add(to_seconds(self._clock() - self._sent_at[action.step]))
            self._answered = action.step == self._cycle.step
        return dropped

    def tick(self) -> None:
        """Advance the cycle. Call this whenever a tick is due.

        After missed ticks, a robot's task makes a step for each of them; any other makes only one.
        """
        cycle, tick = self._cycle, self._clock() // self._period
        passed, self._tick = tick - self._tick, tick
        if passed < 0:  # a simulator's clock was set back
            self._due += passed
            self._sent_at = [time + passed * self._period for time in self._sent_at]
        if passed <= 0:
            return
        robot_env = self._robot_env
        if self._starting:
            if robot_env and not robot_env.ready():
                return
            observation, self._starting = cycle.start(*self._starting), None
            self._sent_at, self._tick = [], self._clock() // self._period  # a reset takes time
            self._due = self._tick + cycle.steps
            self._send_out(observation)
        elif not cycle.status:
            self.timing.skipped_ticks += passed - 1
            self._in_time |= self._answered and tick <= self._due
            if not robot_env:
                began = self._clock()
                cycle.advance(1)
                self.timing.slow_steps += self._clock() - began > SLOW_STEP * self._period
            elif not robot_env.loop.running:
                cycle.status = Status.DISCARDED
            else:
                cycle.advance(passed)  # the robot kept moving during any missed ticks
                if tick >= self._due:
                    cycle.truncate_if_asked()
                if cycle.status and not robot_env.loop.end():
                    cycle.status = Status.DISCARDED
            if tick >= self._due or cycle.status:
                self._close_cycle()

    def _close_cycle(self) -> None:
        timing, steps = self.timing, self._cycle.steps
        timing.cycles += 1
        if self._robot_env and self._cycle.status is not Status.DISCARDED:
            timing.sensor_age.add(self._robot_env.loop.state_age)
        if self._tick >= self._due:  # otherwise the episode ended early, and nothing was due
            skipped = (self._tick - self._due) // steps
            timing.cycles += skipped
            timing.skipped_cycles += skipped
            timing.late_cycles += skipped + (not self._in_time)
            period = self._clock() - self._sent_at[-1]
            timing.period_error.add(to_seconds(abs(period - steps * self._period)))
            self._due += (1 + skipped) * steps
        self._send_out(self._cycle.observe())

    def _send_out(self, observation: Observation) -> None:
        self._answered = self._in_time = False
        self._sent_at.append(self._clock())
        if observation.frames and observation.frames.age:
            self.timing.frame_age.add(observation.frames.age)
        self._publish(observation)
