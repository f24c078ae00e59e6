"""Tasks and learners from outside the package, with settings of their own."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from dt_rl.evaluate import evaluate
from dt_rl.experiments import load_experiment
from dt_rl_agent.policies.onnx import ExportedPolicy
from dt_rl_agent.run.policy import export, load_actor, load_run
from dt_rl_core import plugins
from dt_rl_core.errors import InputError
from dt_rl_core.settings.commands import EvaluationSettings
from dt_rl_core.settings.dt_rules import scale_to_dt
from dt_rl_env.loading import make_cycle
from support import NO_STOP, assert_same_run, train

pytestmark = pytest.mark.usefixtures("examples")

RUN = {"task": "puck:Puck", "algorithm": "reinforce:Reinforce", "dt": 0.05, "base_dt": 0.05}
GENTLE = """
from touch import Touch
from dt_rl_env import TaskSettings, setting

class Gentle(Touch):
    class Settings(TaskSettings):
        step_cost: float = setting(0.1, "Of each cycle.", follows_dt="per_cycle", ge=0, le=1)

    def __init__(self, robot, step_cost):
        super().__init__(robot)
        self.step_cost = step_cost

    def reward(self, state, seconds):
        return -self.step_cost
"""


def test_the_example_learner_learns_resumes_exactly_and_exports():
    train(None, output="whole", env_steps=1e4, cycles=300, **RUN)
    train(None, output="parts", env_steps=2e3, cycles=300, **RUN)
    options = EvaluationSettings(episodes=20, task=RUN["task"])
    before = evaluate(Path("parts"), options, NO_STOP)["mean_return"]
    train(None, resume="parts", env_steps=1e4, **RUN)
    assert_same_run("whole", "parts")
    train(None, resume="parts", env_steps=2e5, **RUN)
    assert evaluate(Path("parts"), options, NO_STOP)["mean_return"] > before / 2

    del sys.modules["reinforce"]
    plugins._loaded.clear()
    seen, actor = np.float32([0.3, -0.2, 0, 0.1]), load_actor(*load_run(Path("parts")))
    exported = ExportedPolicy(export(Path("parts"))).act(seen)
    assert exported == pytest.approx(actor.deterministic(seen), abs=1e-5)
    with pytest.raises(InputError, match="if you trust it, add algorithm:=reinforce:Reinforce"):
        load_experiment(None, {"resume": "parts", "task": RUN["task"]})
    assert "reinforce" not in sys.modules


def test_settings_of_plug_ins_reach_the_nodes_and_are_listed(start):
    Path("gentle.py").write_text(GENTLE)
    given = RUN | {"task": "gentle:Gentle", "dt": 0.1, "cycles": 40, "step_cost": "2e-1"}
    words = [f"{name}:={value}" for name, value in given.items()]
    nodes = start("dt_rl", "train", "output:=nodes", "env_steps:=800", *words)
    listed = start("dt_rl", "params", *words, "--json")
    train(None, output="direct", env_steps=800, **given)
    assert nodes.ends() == listed.ends() == 0
    assert_same_run("nodes", "direct")
    values = json.loads(listed.output)
    assert (values["cycles"], values["step_cost"]) == (20, 0.4)
    assert "step_cost: 0.2" in Path("nodes/params.yaml").read_text()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"cycles": 1}, "cycles 1 must be at least 2"),
        ({"cycle": 5}, "did you mean cycles"),
        ({"epochs": 5}, "epochs is a setting of ppo"),
        ({"algorithm": "puck:Puck"}, "must be a Learner"),
        ({"algorithm": "reinforce:Other"}, "has no attribute 'Other'"),
    ],
)
def test_a_plug_ins_settings_are_checked(given, message):
    with pytest.raises(InputError, match=message):
        train(None, **RUN | given)


def test_entry_points_give_plug_ins_short_names(monkeypatch):
    Path("gentle.py").write_text(GENTLE)
    Path("lab-1.dist-info").mkdir()
    Path("lab-1.dist-info/METADATA").write_text("Name: lab\nVersion: 1\n")
    Path("lab-1.dist-info/entry_points.txt").write_text(
        "[dt_rl.tasks]\ngentle = gentle:Gentle\n[dt_rl.learners]\nvanilla = reinforce:Reinforce"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(plugins, "installed", plugins.installed.__wrapped__)
    given = {"task": "Gentle", "algorithm": "VANILLA", "dt": 0.02, "base_dt": 0.04}
    settings = load_experiment(None, given)
    assert scale_to_dt(settings).cycles == 1200
    task = make_cycle(settings).task
    task.reset(seed=0)
    assert task.step(np.zeros(6))[1] == -0.05


def test_a_tasks_settings_of_another_base_class_are_refused():
    Path("plain.py").write_text(GENTLE.replace("Settings(TaskSettings)", "Settings"))
    with pytest.raises(InputError, match="must derive from TaskSettings"):
        load_experiment(None, {"task": "plain:Gentle"})
