"""Loading `prior_data` works no hardware, and gives right rewards or none."""

import importlib
import json
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from dt_rl.experiments import load_experiment
from dt_rl_core.errors import InputError
from dt_rl_core.records import pack_arrays, unpack_arrays
from dt_rl_env.loading import make_runner
from dt_rl_env.tasks.attributes import decode, encode, is_opaque
from dt_rl_env.tasks.fingerprint import of_episodes
from support import ROOT, prior, rows, train

RUN = {"algorithm": "fast_sac", "dt": 0.04, "duration": 0.8, "hidden_sizes": [8]}
TASKS = """
import random
import numpy as np
from dt_rl_env.tasks.point import Point

class Gripper:
    def work(self, hook):
        with open("gripper.log", "a") as log:
            print(hook, file=log)

class Grip(Point):
    episode_time = 0.4

    def __init__(self, robot, weight=1.0, spread=0.1):
        super().__init__(robot)
        self.gripper, self.weight, self.spread = Gripper(), weight, spread

    def reset(self, rng):
        self.gripper.work("reset")
        self.target = self.robot.tip(self.home) + self.spread * random.random()
        return self.home

    def on_start(self, state):
        self.gripper.work("on_start")
        self.steps = 0

    def command(self, action, state):
        self.gripper.work("command")
        self.effort = float(np.abs(action).sum())
        return super().command(action, state)

    def observe(self, state):
        self.gripper.work("observe")
        self.seen = {"error": self.error(state)}
        return super().observe(state)

    def terminated(self, state):
        self.gripper.work("terminated")
        return False

    def reward(self, state, seconds):
        self.steps += 1
        return -self.weight * (self.error(state) + self.seen["error"] + self.effort + self.steps)

class Counts(Grip):
    def reward(self, state, seconds):
        self.steps += 2
        return self.steps

class Squeezes(Grip):
    def reward(self, state, seconds):
        self.gripper.work("reward")
        return 0.0

class Scaled(Grip):
    def command(self, action, state):
        return super().command(action * self.robot.upper / 7, state)

class Reversed(Grip):
    def command(self, action, state):
        return super().command(-action, state)
"""


@pytest.fixture
def logged(monkeypatch):
    """Record a run, and return the sum of its returns."""
    Path("grips.py").write_text(TASKS)
    monkeypatch.setattr(sys, "path", [*sys.path])
    train(None, output="old", task="grips:Grip", **RUN)
    Path("gripper.log").unlink()
    yield sum(row.episode_return for row in rows("old"))
    sys.modules.pop("grips")
    assert not Path("gripper.log").exists()


def total(task="grips:Grip", **given):
    return prior(None, **RUN | {"task": task, "prior_data": "old"} | given).reward.sum()


def test_an_unchanged_task_keeps_its_rewards_and_a_changed_reward_is_computed(logged, capsys):
    assert total() == pytest.approx(logged)
    assert "as recorded" in capsys.readouterr().err
    assert total(task_args="{weight: 3}") == pytest.approx(3 * logged)
    assert total("grips:Counts") == 2 * sum(range(2, 81, 2)), "it keeps a count of its own"
    Path("grips.py").write_text(TASKS.replace("return -self.weight", "return 20 * self.weight"))
    sys.modules.pop("grips")
    assert total() == pytest.approx(-20 * logged)


def test_rewards_that_cannot_be_computed_safely_and_rightly_are_refused(logged):
    with pytest.raises(InputError, match=r"cannot be computed again.*no attribute 'gripper'"):
        total("grips:Squeezes")
    for change in ({"task": "grips:Reversed"}, {"task_args": "{spread: 0.2}"}):
        with pytest.raises(InputError, match="or a value that they read has changed"):
            total(**change)


HOLDERS = """
import enum, functools, time, types
from dataclasses import dataclass
import numpy as np
from dt_rl_env.tasks.point import Point

@dataclass(slots=True)
class Config:
    sign: int
    weight: float

class Side(enum.Enum):
    LEFT = 1
    RIGHT = -1

class Mapper:
    def __init__(self, sign):
        self.sign, self.opened = sign, time.time()
    def __call__(self, action):
        return self.sign * action

class Holds(Point):
    def __init__(self, robot, sign=1, weight=1.0):
        super().__init__(robot)
        self.held = HELD
    def command(self, action, state):
        return super().command(USED, state)
"""


@pytest.mark.parametrize(
    ("held", "used"),
    [
        ("Config(sign, weight)", "self.held.sign * action"),
        ("types.SimpleNamespace(sign=sign, weight=weight)", "self.held.sign * action"),
        ("Side(sign)", "self.held.value * action"),
        ("Mapper(sign)", "self.held(action)"),
        ("[Mapper(sign).__call__]", "self.held[0](action)"),
        ("functools.partial(np.multiply, sign)", "self.held(action)"),
        ("lambda action: sign * action", "self.held(action)"),
        ("np.full(1000, sign)", "self.held[0] * action"),
    ],
)
def test_a_value_that_turns_the_actions_is_seen_wherever_the_task_keeps_it(held, used, monkeypatch):
    Path("holds.py").write_text(HOLDERS.replace("HELD", held).replace("USED", used))
    monkeypatch.syspath_prepend(Path.cwd())
    kind = importlib.import_module("holds").Holds
    robot = make_runner(load_experiment(None, {"task": "point"})).task.robot
    first, reweighted, turned = (
        of_episodes(kind(robot, **given)) for given in ({}, {"weight": 2}, {"sign": -1})
    )
    del sys.modules["holds"]
    assert first == reweighted != turned


def test_edited_joint_limits_are_refused_only_where_they_change_what_an_action_means(logged):
    text = (ROOT / "config/robots/ur5.yaml").read_text()
    upper = next(line for line in text.splitlines() if line.startswith("upper:"))
    values = [value - 0.01 for value in yaml.safe_load(upper)["upper"]]
    Path("edited.yaml").write_text(text.replace(upper, f"upper: {values}"))
    assert total(robot_file="edited.yaml") == pytest.approx(logged)
    train(None, output="scaled", task="grips:Scaled", **RUN)
    Path("gripper.log").unlink()
    with pytest.raises(InputError, match="or a value that they read has changed"):
        total("grips:Scaled", robot_file="edited.yaml", prior_data="scaled")


def test_states_of_the_last_release_keep_their_rewards_and_suit_no_other_task(logged):
    for file in Path("old/states").iterdir():
        arrays = unpack_arrays(file.read_bytes())
        arrays.pop("attributes", None)
        about = {key: json.loads(str(arrays["about"]))[key] for key in ("seed", "env_period")}
        file.write_bytes(pack_arrays(arrays | {"about": np.array(json.dumps(about))}))
    assert total() == pytest.approx(logged)
    with pytest.raises(InputError, match="it has another task_args"):
        total(task_args="{weight: 3}")


def test_plain_attributes_pass_through_json_and_others_are_marked():
    plain = {1: (1j, None), "a": [np.float32(0.1), np.eye(2, dtype=int), "opaque"]}
    assert repr(decode(json.loads(json.dumps(encode(plain))))) == repr(plain)
    for other in (object(), [{"port": object()}], np.zeros(10**4), np.array([None])):
        assert is_opaque(json.loads(json.dumps(encode(other))))
