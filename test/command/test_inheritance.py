"""What a deployment, an evaluation, a resume and `init_from` take from an earlier run."""

import shutil
from pathlib import Path

import onnx
import pytest

from arms import URDFS, edited, robot_file
from dt_rl.evaluate import evaluate
from dt_rl.experiments import load_experiment
from dt_rl.launching.plan import plan_deployment
from dt_rl_agent.run.policy import export
from dt_rl_core.errors import InputError
from dt_rl_core.settings import robot_file as robot_values
from dt_rl_core.settings.commands import EvaluationSettings
from support import NO_STOP, train

REAL = {"mode": "realtime", "robot": "external"}
TINY = {"env_steps": 1, "hidden_sizes": [8]}


def deployed(policy, **given):
    return plan_deployment({"policy_file": policy} | given, "")[0]


def score(policy):
    return evaluate(Path(policy), EvaluationSettings(episodes=1), NO_STOP)["mean_return"]


def test_a_speed_limit_is_inherited_until_another_is_given(capsys):
    train("ur5_ppo", output="run", speed_limit=0.01, **TINY)
    alone = shutil.copy(export(Path("run")), "alone.onnx")
    assert deployed(alone, **REAL).speed_limit == 0.01
    assert load_experiment("ur5_ppo", {"init_from": "run"} | REAL).speed_limit == 0.01
    assert score(alone) == pytest.approx(score("run"), rel=1e-4)
    assert capsys.readouterr().err.count("note: speed_limit is 0.01") == 4
    faster = evaluate(Path("run"), EvaluationSettings(episodes=1, speed_limit=1), NO_STOP)
    assert faster["mean_return"] != score("run")
    assert deployed(alone, speed_limit=1).speed_limit == 1
    assert load_experiment("ur5_ppo", {"init_from": "run", "speed_limit": 1}).speed_limit == 1

    model = onnx.load(alone)
    released = {entry.key: entry.value for entry in model.metadata_props}
    del released["speed_limit"]
    onnx.helper.set_model_props(model, released)
    onnx.save(model, "run/policy.onnx")
    assert deployed("run", **REAL).speed_limit == 0.01


def test_a_runs_best_policy_passes_on_what_the_run_does():
    given = {"algorithm": "sac", "dt": 0.08, "ur_type": "ur5e", "speed_limit": 0.5}
    train(None, task="point", output="run", duration=5, eval_interval=1, hidden_sizes=[8], **given)
    assert Path("run/best/checkpoint.pt").is_file()
    new = load_experiment(None, {"init_from": "run/best"})
    assert {name: getattr(new, name) for name in given} == given


def test_a_base_keeps_the_filter_that_applies_its_speed_limit():
    train("goal_ppo", output="run", safety_filter=True, speed_limit=0.5, **TINY)
    for settings in (
        deployed(export(Path("run")), mode="lockstep"),
        load_experiment("goal_ppo", {"init_from": "run"}),
    ):
        assert (settings.speed_limit, settings.safety_filter) == (0.5, True)


def test_an_edited_urdf_and_a_removed_or_new_key_are_edits_of_the_robot_file(capsys):
    urdf = Path(shutil.copy(URDFS["iiwa"], "arm.urdf"))
    source, text = robot_file(urdf, link_radius=0.08), urdf.read_text()
    train("ur5_point", output="run", robot_file=source, **TINY)
    export(Path("run"))
    starts = (
        lambda: load_experiment(None, {"resume": "run"} | REAL),
        lambda: deployed("run", **REAL),
    )

    def assert_refused(key):
        for start in starts:
            with pytest.raises(InputError, match=f"has another {key}.* say which limits hold"):
                start()
        capsys.readouterr()
        deployed("run")
        assert "the run keeps its own" in capsys.readouterr().err

    urdf.write_text(text.replace('"0 0 1"', '"0.0  0 1.0"').replace("</robot>", "<a/></robot>"))
    assert all(start().robot == "external" for start in starts), "the arm is the same"
    for old, new in (('xyz="0 0.081 0"', 'xyz="0 0.09 0"'), ('velocity="10"', 'velocity="9"')):
        urdf.write_text(text.replace(old, new))
        assert_refused(r"URDF \(joint lbr_iiwa_joint_")
    urdf.write_text(text)
    edited(source, link_radius=None)
    assert_refused("link_radius")
    edited(source, link_radius=0.08, floor=-0.1)
    assert_refused("floor")


@pytest.mark.parametrize(
    ("one", "other", "differs"),
    [
        ({"max_speed": "1"}, {"max_speed": [1.0, 1.0]}, False),
        ({"max_speed": 1}, {"max_speed": [1, 2]}, True),
        ({"home": [1, 1, 1]}, {"home": [1, 1]}, True),
        ({"model": {"lag": "0.1"}}, {"model": {"lag": [0.1, 0.1]}}, False),
        ({"model": {"lag": 0.1}}, {"model": {"lag": 0.1, "sag": 0.02}}, True),
        ({}, {"model": {"lag": 0}}, True),
        ({"sensors": {"f": {}}}, {"sensors": {"f": {"tare": False}}}, False),
        ({"sensors": {"f": {}}}, {"sensors": {"f": {"tare": "true"}}}, True),
    ],
)
def test_keys_are_compared_by_meaning_and_in_both_directions(one, other, differs):
    assert bool(robot_values.differing_keys(one, other)) == differs
    assert bool(robot_values.differing_keys(other, one)) == differs


def test_speeds_are_compared_joint_by_joint():
    kept = {"joints": ["a", "b"], "max_speed": 1.0, "model": {"lag": 0.1}}
    assert not robot_values.changed_meaning(kept, kept | {"max_speed": [1, 1]})
    assert "not [1, 2]" in robot_values.changed_meaning(kept, kept | {"max_speed": [1, 2]})
    faster = {"max_speed": [1, 2], "model": {"lag": 0.2}}
    assert robot_values.harmless_keys(kept, faster) == {"max_speed"}
    assert not robot_values.harmless_keys(kept, {"max_speed": [0.5, 2]})
