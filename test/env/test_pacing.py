"""The real-time schedule and the rehearsal of latency, on a clock that the test turns."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dt_rl_core.records import Action
from dt_rl_env.cycle import ActionCycle
from dt_rl_env.pacing import Realtime
from support import Tiny

MS = 1_000_000


class Bench:
    """A 2 ms env step and a δt of 8 ms. Observation 0 goes out at 2 ms."""

    def __init__(self, length=10**6):
        self.now, self.seen, self.task = 0, [], Tiny(length)
        cycle = ActionCycle(self.task, 4, {"env_period": 0.002})
        self.pace = Realtime(
            cycle, lambda seen: self.seen.append((self.now // MS, seen)), lambda: self.now
        )
        self.pace.start(0, 0)
        self.ticks(2)

    def ticks(self, *milliseconds):
        for each in milliseconds:
            self.now = round(each * MS)
            self.pace.tick()

    def answer(self, step, at, episode=0):
        self.now = round(at * MS)
        return self.pace.send(Action(episode, step, np.float32([step + 1])))


def test_an_action_takes_effect_at_the_first_env_step_after_it_arrives():
    bench = Bench()
    bench.ticks(4)
    bench.answer(0, at=4.5)
    bench.ticks(6, 8, 10, 12, 14, 16, 18)
    bench.answer(1, at=19)  # a whole cycle late
    bench.ticks(20, 22, 24, 26)
    assert bench.task.actions == [0, 1, 1, 1] + [1] * 4 + [2] * 4
    assert [(time, seen.action_step) for time, seen in bench.seen] == [
        (2, -1),
        (10, 0),
        (18, 0),
        (26, 1),
    ]
    timing = bench.pace.timing
    assert (timing.cycles, timing.late_cycles, timing.latency.maximum) == (3, 2, 0.009)


def test_a_stall_is_counted_and_brings_no_burst():
    bench = Bench()
    bench.answer(0, at=2.5)
    bench.ticks(4, 29, 29.1, 30, 32, 34)  # the observations of 10, 18 and 26 ms were due
    assert len(bench.task.actions) == 5
    assert [(time, seen.env_steps) for time, seen in bench.seen] == [(2, 0), (29, 2), (34, 3)]
    timing = bench.pace.timing
    assert (timing.cycles, timing.skipped_cycles, timing.skipped_ticks) == (4, 2, 11)
    assert (timing.late_cycles, timing.period_error.maximum) == (3, 0.019)


def test_an_action_that_a_stalled_env_applies_after_the_deadline_is_late():
    bench = Bench()
    bench.answer(0, at=2.5)
    bench.ticks(12)
    assert (bench.seen[-1][1].action_step, bench.pace.timing.late_cycles) == (0, 1)


@given(st.lists(st.floats(0, 1.9), min_size=40, max_size=40))
def test_late_wake_ups_never_add_up_to_drift(lateness):
    bench = Bench()
    bench.ticks(*(4 + 2 * tick + late for tick, late in enumerate(lateness)))
    assert [time // 2 for time, _ in bench.seen] == list(range(1, 42, 4))
    assert bench.pace.timing.skipped_ticks == 0


def test_nothing_is_due_between_episodes():
    bench = Bench(length=5)
    bench.answer(0, at=3)
    bench.ticks(4, 6, 8, 10, 12, 500)
    assert bench.answer(1, at=501) == "stale"
    timing = bench.pace.timing
    assert (timing.cycles, timing.late_cycles, timing.skipped_ticks) == (2, 0, 0)


def test_a_clock_that_is_set_back_does_not_stop_the_cycle():
    bench = Bench()
    bench.ticks(4, 6, -100, -98, -96)
    assert (len(bench.seen), bench.pace.timing.skipped_ticks) == (2, 0)


def rehearse(delay, jitter=0.0, seed=0):
    settings = {"env_period": 0.002, "action_delay": delay, "action_jitter": jitter}
    cycle = ActionCycle(Tiny(40), 4, settings)
    seen = [cycle.start(0, seed)]
    while not seen[-1].status:
        cycle.send(Action(0, seen[-1].step, np.float32([seen[-1].step + 1])))
        seen.append(cycle.receive())
    assert [each.action_step + 1 for each in seen[1:]] == cycle.task.actions[3::4]
    return cycle.task.actions


@pytest.mark.parametrize(("delay", "steps"), [(0.001, 1), (0.004, 2), (0.01, 5)])
def test_a_delay_shifts_every_action_by_whole_env_steps(delay, steps):
    assert rehearse(delay) == [0] * steps + rehearse(0)[:-steps]


@given(st.integers(0, 999))
def test_jitter_is_seeded_stays_in_its_range_and_never_brings_an_older_action_back(seed):
    actions = rehearse(0.002, 0.02, seed)
    assert actions == rehearse(0.002, 0.02, seed) == sorted(actions)
    assert all(
        low <= now <= high
        for low, now, high in zip(rehearse(0.022), actions, rehearse(0.002), strict=True)
    )
    assert len({tuple(rehearse(0.002, 0.02, seed + other)) for other in range(4)}) > 1
