import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dt_rl_core.records import Action, Status
from dt_rl_env.cycle import ActionCycle
from support import Tiny


def action(episode, step, *values, **more):
    return Action(episode, step, np.array(values, np.float32), **more)


@given(st.integers(1, 12), st.integers(1, 30), st.booleans())
def test_actions_are_held_rewards_add_up_and_the_end_cuts_a_cycle_short(held, length, falls):
    task = Tiny(length, reward=lambda action, _: action, falls=falls)
    cycle = ActionCycle(task, held, {})
    seen = [cycle.start(0, seed=0)]
    while not seen[-1].status:
        cycle.send(action(0, seen[-1].step, seen[-1].step + 1))
        seen.append(cycle.receive())
    assert task.actions == [step // held + 1 for step in range(length)]
    assert [each.reward for each in seen] == [each.step * each.env_steps for each in seen]
    assert seen[-1].env_steps == (length - 1) % held + 1
    assert seen[-1].status is (Status.TERMINATED if falls else Status.TRUNCATED)


def test_an_action_that_does_not_belong_is_dropped():
    cycle = ActionCycle(Tiny(), 1, {})
    cycle.start(3, seed=0)
    assert cycle.send(action(2, 0, 1)) == cycle.send(action(3, 1, 1)) == "stale"
    assert cycle.send(action(3, 0, np.nan)) == cycle.send(action(3, 0, 1, 1)) == "malformed"
    assert cycle.send(action(3, 0, 0.25)) is None
    assert cycle.send(action(3, 0, 1)) == "stale"
    assert cycle.receive().action_step == 0
    assert cycle.task.actions == [0.25]


def test_the_agent_can_end_an_episode():
    cycle = ActionCycle(Tiny(length=9), 2, {})
    cycle.start(0, seed=0)
    cycle.send(action(0, 0, 0, end_episode=True))
    assert cycle.receive().status is Status.TRUNCATED
