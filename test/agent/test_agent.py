"""What the acting side hands over when actions come late and episodes break."""

from dataclasses import replace

import numpy as np
import pytest

from dt_rl_agent.experience import Progress
from dt_rl_agent.policies.actors import NoisyActor
from dt_rl_agent.policies.layers import Layer
from dt_rl_agent.rollout import Agent
from dt_rl_core.records import Observation, Source, Status
from dt_rl_core.settings.validation import validate
from support import Tiny, spec_of, train_on

LINE = [Layer("Linear", [[1, 1], [1]])]


class Notebook:
    def __init__(self, policy="gaussian"):
        self.actor = NoisyActor(LINE, np.float32([0, 0, 3]), spec_of(1, 1), policy)  # very wide
        self.progress, self.unfinished = Progress(), []
        self.transitions, self.episodes = [], []
        self.store, self.log = self.transitions.append, self.episodes.append
        self.learn, self.must_wait = lambda: None, False


def answer(agent, observation):
    action = agent.respond(observation)
    agent.meanwhile(None)
    return action


def seen(episode, step, *rest):
    return Observation(
        episode, step, np.float32([10 * episode + step]), 1.0 if step else 0.0, *rest
    )


def test_the_raw_action_in_force_and_the_time_that_passed_are_stored():
    notebook = Notebook()
    settings = validate({"dt": 0.064, "base_dt": 0.064, "gamma": 0.81})
    agent = Agent(settings, spec_of(1, 1), notebook)
    observations = (seen(0, 0), seen(0, 1, 4, -1), seen(0, 2, 2, 0), seen(0, 3, 8, 2))
    sent = [answer(agent, each).values[0] for each in observations]
    assert max(map(abs, sent)) > 1
    assert [each.action.values[0] for each in notebook.transitions] == [0, sent[0], sent[2]]
    assert [each.on_policy for each in notebook.transitions] == [False, False, True]
    assert [each.discount for each in notebook.transitions] == pytest.approx([0.81, 0.9, 0.81**2])


def test_a_cauchy_action_is_stored_raw_and_sent_clipped():
    notebook = Notebook("cauchy")
    agent = Agent(validate({"policy": "cauchy"}), spec_of(1, 1), notebook)
    sent = [answer(agent, seen(0, step, 1, step - 1)).values[0] for step in range(30)]
    raw = np.array([each.action.values[0] for each in notebook.transitions])
    assert abs(raw).max() > 100
    assert sent[:-1] == raw.clip(-1, 1).tolist()


def test_no_transition_spans_a_fault_or_a_reset():
    notebook = Notebook()
    agent = Agent(validate({}), spec_of(1, 1), notebook)
    for each in (
        *(seen(0, 0), seen(0, 1, 1, 0), seen(0, 2, 1, 1, Status.DISCARDED)),
        *(seen(1, 0), seen(1, 1, 1, 0, Status.TRUNCATED)),
    ):
        answer(agent, each)
    spans = [(t.observation[0], t.next_observation[0], t.first) for t in notebook.transitions]
    assert spans == [(0, 1, True), (10, 11, True)]
    assert [episode.discarded for episode in notebook.episodes] == [True, False]
    assert agent.progress == (2, 1, 1)


def test_a_latency_that_leaves_ppo_nothing_to_learn_from_is_named(capsys):
    learner = train_on(Tiny(), action_delay=0.01, env_steps=20, batch_size=5, minibatch_size=5)
    assert capsys.readouterr().out.count("no action took effect within its own cycle") == 1
    assert learner.adam.steps == 0


def test_the_cycles_in_which_a_fault_went_unnoticed_never_reach_the_learner():
    notebook = Notebook()
    agent = Agent(validate({}), replace(spec_of(1, 1), fault_delay=0.03), notebook)
    for episode, end in enumerate((Status.DISCARDED, Status.TRUNCATED)):
        for step in range(6):
            answer(agent, seen(episode, step, 1, step - 1, end if step == 5 else Status.RUNNING))
    assert [each.observation[0] for each in notebook.transitions] == [0, 1, 10, 11, 12, 13, 14]


def test_a_persons_cycle_is_marked_and_is_not_on_policy():
    notebook, turns = Notebook(), iter([None, (np.float32([0.5]), Source.PERSON), None])
    agent = Agent(validate({}), spec_of(1, 1), notebook, [lambda *_: next(turns)])
    sent = [answer(agent, seen(0, step, 1, step - 1)) for step in range(3)]
    assert (sent[1].values, sent[1].source) == ([0.5], Source.PERSON)
    assert [(each.on_policy, each.action.source) for each in notebook.transitions] == [
        (True, 0),
        (False, 2),
    ]
