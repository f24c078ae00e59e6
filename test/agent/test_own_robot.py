"""A run keeps its robot, and an action keeps its meaning."""

import shutil
from pathlib import Path

import pytest
import yaml

from dt_rl.evaluate import evaluate
from dt_rl.experiments import load_experiment
from dt_rl.launching.plan import plan_deployment
from dt_rl_agent.policies.onnx import ExportedPolicy
from dt_rl_agent.run.policy import export
from dt_rl_core.errors import InputError
from dt_rl_core.settings.commands import EvaluationSettings
from dt_rl_env.loading import make_cycle
from dt_rl_env.robot_loading import load_robot
from support import NO_STOP, ROOT, assert_same_run, rows, train

SLOW = (ROOT / "config/robots/ur5.yaml").read_text().replace("reset_speed: 0.6", "reset_speed: 0.3")
SLOW = SLOW.replace("max_speed: 1.0", "max_speed: 0.3")
FAST = SLOW.replace("max_speed: 0.3", "max_speed: 3.0")
NARROW = SLOW.replace("[0.2, 0.65, 1.15]", "[0.2, 0.6, 1.1]")
GIVEN = {"robot_file": "lab.yaml", "batch_size": 50, "hidden_sizes": [8], "epochs": 1}


@pytest.fixture
def run():
    Path("lab.yaml").write_text(SLOW)
    train("ur5_ppo", output="run", env_steps=400, **GIVEN)
    export(Path("run"))
    return Path("run")


def score(run):
    return evaluate(run, EvaluationSettings(episodes=1), NO_STOP)["returns"]


def deployed(policy, **given):
    return load_robot(plan_deployment({"policy_file": policy} | given, "")[0])


@pytest.mark.parametrize("edited", [True, False], ids=["edited", "gone"])
def test_a_moved_run_goes_on_with_its_own_robot_whatever_became_of_the_file(run, edited, capsys):
    before = score(run)
    train("ur5_ppo", output="whole", env_steps=800, **GIVEN)
    Path("lab.yaml").write_text(FAST) if edited else Path("lab.yaml").unlink()
    moved = Path(shutil.move(run, "moved"))
    assert score(moved) == before
    assert deployed(moved).max_speed == deployed(moved, robot="external").max_speed == 0.3
    train("moved/params.yaml", output="again")
    assert rows("again") == rows(moved)
    train(None, resume=moved, env_steps=800)
    assert_same_run("whole", moved)
    assert capsys.readouterr().err.count("lab.yaml has another max_speed") == 5 * edited
    assert "lab.yaml" in (moved / "params.yaml").read_text()


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (FAST, "an action of 1 means max_speed 0.3, not 3"),
        (
            SLOW.replace(
                "[shoulder_lift_joint, elbow_joint]", "[elbow_joint, shoulder_lift_joint]"
            ),
            "its actions drive the moving_joints",
        ),
    ],
    ids=["speed", "joints"],
)
def test_no_file_changes_what_an_action_means(run, other, message):
    Path("other.yaml").write_text(other)
    alone = shutil.copy(run / "policy.onnx", "alone.onnx")
    env = make_cycle(load_experiment("ur5_ppo", {"robot_file": "other.yaml"})).spec
    for refused in (
        lambda: train(None, resume=run, robot_file="other.yaml", env_steps=800),
        lambda: deployed(alone, robot_file="other.yaml"),
        lambda: ExportedPolicy(alone).refuse_another_env(env),
        lambda: shutil.copy("other.yaml", run / "robot.yaml") and score(run),
    ):
        with pytest.raises(InputError, match=message):
            refused()


def test_another_file_may_change_limits_and_the_run_then_keeps_those(run):
    Path("narrow.yaml").write_text(NARROW)
    assert deployed(run, robot_file="narrow.yaml").workspace_high == (0.2, 0.6, 1.1)
    train(None, resume=run, robot_file="narrow.yaml", env_steps=800)
    assert yaml.safe_load((run / "robot.yaml").read_text())["workspace_high"] == [0.2, 0.6, 1.1]


def test_a_real_arm_does_not_move_within_limits_that_its_file_no_longer_has(run):
    real = {"resume": run, "mode": "realtime", "robot": "external"}
    for text, message in [
        (SLOW.replace("_speed: 0.3", "_speed: 0.1"), "has another max_speed"),
        (NARROW.replace("1.1]", "1.1"), "lab.yaml, line"),
        (NARROW, "has another workspace_high"),
    ]:
        Path("lab.yaml").write_text(text)
        for refused in (
            lambda: load_experiment(None, real),
            lambda: deployed(run, robot="external"),
        ):
            with pytest.raises(InputError, match=f"{message}.* say which limits hold"):
                refused()
    chosen = load_experiment(None, real | {"robot_file": "lab.yaml"})
    assert load_robot(chosen).workspace_high[2] == 1.1


def test_a_new_run_from_its_weights_may_be_faster_and_says_so(run, capsys):
    Path("lab.yaml").write_text(FAST)
    train("ur5_ppo", output="new", init_from=run, env_steps=1, **GIVEN)
    assert "there an action of 1 means max_speed 0.3, not 3" in capsys.readouterr().err


def test_a_format_1_run_on_a_shipped_arm_keeps_its_meaning_too():
    run = shutil.copytree(ROOT / "test/stored/format_1_tasks/ur5_ppo_stopped", Path("run"))
    Path("slow.yaml").write_text(SLOW)
    for refused in (
        lambda: train(None, resume=run, robot_file="slow.yaml"),
        lambda: deployed(run, robot_file="slow.yaml"),
    ):
        with pytest.raises(InputError, match=r"max_speed 1, not 0\.3"):
            refused()
