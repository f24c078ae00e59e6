"""Any δt on our tasks, and users' envs as they come."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dt_rl.evaluate import evaluate
from dt_rl.experiments import load_experiment, with_stated_step
from dt_rl.launching.plan import plan_deployment
from dt_rl_agent.policies.onnx import ExportedPolicy
from dt_rl_agent.run.policy import export, load_actor, load_run
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.files import shipped
from dt_rl_core.records import Action
from dt_rl_core.settings.commands import EvaluationSettings
from dt_rl_core.settings.dt_rules import scale_to_dt
from dt_rl_env.loading import make_cycle
from support import NO_STOP, ROOT, SMALL, assert_same_run, rows, summary, train, wait_for

OURS = sorted(shipped().keys() - {"gymnasium_sac"})
LEVER = "habits:Lever"
LEARNERS = {
    "ppo": {"env_steps": 12_000, "batch_size": 600, "learning_rate": 0.002},
    "sac": {
        "env_steps": 2500,
        "hidden_sizes": [32],
        "minibatch_size": 64,
        "warmup_time": 5,
        "learning_rate": 0.005,
    },
}


def lever(output="run", **given):
    arguments = {k: given.pop(k) for k in ("seen", "taken", "habit", "step") if k in given}
    train(
        None, **{"task": LEVER, "task_args": arguments, "output": output, "env_steps": 60} | given
    )


def events():
    return Path("events.txt").read_text().splitlines() if Path("events.txt").exists() else []


@pytest.fixture
def command(start):
    shutil.copy(ROOT / "test/habits.py", ".")
    return lambda *words, **options: start(
        "dt_rl", "train", f"task:={LEVER}", "output:=run", *words, **options
    )


def assert_takes(experiment, dt):
    own, settings = load_experiment(experiment, {}), load_experiment(experiment, {"dt": dt})
    steps = dt / settings.env_period
    assert steps == pytest.approx(round(steps)) and settings.env_period <= own.env_period
    assert round(steps) == 1 or dt / (round(steps) - 1) > own.env_period, "none is longer"
    length = settings.env_steps * settings.env_period
    assert length == pytest.approx(own.env_steps * own.env_period, rel=1e-4)
    return settings


@pytest.mark.parametrize("experiment", OURS)
def test_every_experiment_takes_round_cycle_times(experiment):
    for dt in (0.005, 0.01, 0.02, 0.05, 0.1):
        assert_takes(experiment, dt)


@given(st.sampled_from(OURS), st.integers(50, 1000))
def test_and_any_other(experiment, tenths):
    cycle = make_cycle(assert_takes(experiment, tenths / 1e4).model_copy(update={"mode": "direct"}))
    cycle.start(0, 0)
    cycle.send(Action(0, 0, cycle.spec.neutral_action))
    assert cycle.receive().env_steps * cycle.spec.settings["env_period"] == pytest.approx(
        tenths / 1e4
    )
    cycle.close()


def test_a_shorter_step_keeps_episodes_and_returns_and_is_shown(capfd):
    for name, dt in (("own", 0.016), ("odd", "1/60")):
        train("reacher_ppo", output=name, dt=dt, duration=120)
    assert "shortened to divide dt" in capfd.readouterr().out
    assert len(rows("own")) == len(rows("odd")) == 50 and rows("odd")[0].length == 144
    assert summary("odd")["average_return"] == pytest.approx(
        summary("own")["average_return"], abs=4
    )
    train(None, resume="odd", duration=144)
    assert rows("odd")[-1].time == pytest.approx(144)
    with pytest.raises(InputError, match="or leave env_period out"):
        load_experiment("reacher_ppo", {"dt": 0.005, "env_period": 0.002})
    with pytest.raises(InputError, match="keep one"):
        load_experiment("reacher_ppo", {"duration": 5, "env_steps": 7})


def test_a_cycle_shorter_than_the_robots_loop_is_named(capfd):
    load_experiment("ur5_sac", {"dt": 0.005})
    assert "shorter than the robot's own loop of 0.008 s" in capfd.readouterr().err


def test_on_an_outside_task_defaults_follow_its_step_and_given_values_hold():
    given = {"task": LEVER, "task_args": {"step": 0.032}, "gae_lambda": 0.5}
    in_force = scale_to_dt(with_stated_step(load_experiment(None, given)))
    assert (in_force.dt, in_force.batch_size, in_force.gae_lambda) == (0.032, 1000, 0.5)


@pytest.mark.parametrize("mode", ["direct", "lockstep", "realtime"])
def test_an_env_is_made_once_keeps_its_names_and_can_stop_after_ctrl_c(command, mode):
    bare = {name: value for name, value in os.environ.items() if name != "HOME"}
    run = command(
        f"mode:={mode}", "task_args:={habit: ros}", "duration:=1e5", env=bare | {"ROS_LOG_DIR": "."}
    )
    wait_for(lambda: rows("run"))
    run.signal_all(signal.SIGINT)
    assert run.ends() == 130 and summary("run")["status"] == "interrupted"
    assert events() == ["made", "/stop", "closed"] and "remap" not in run.output
    assert "env_steps: 5000000" in Path("run/params.yaml").read_text()


def test_the_global_generators_are_seeded_alike_in_every_mode_and_home_is_not_needed(command):
    bare = {name: value for name, value in os.environ.items() if name != "HOME"}
    given = {
        "env_steps": 600,
        "batch_size": 100,
        "normalize": True,
        "history": 2,
        "eval_interval": 4,
    }
    run = command(*(f"{name}:={value}" for name, value in given.items()), env=bare)
    lever("direct", **given)
    assert run.ends() == 0
    assert_same_run("run", "direct")
    assert Path("run/evaluations.csv").read_text() == Path("direct/evaluations.csv").read_text()


def test_ctrl_c_waits_for_a_slow_reset(command):
    run = command("task_args:={habit: slow reset}")
    wait_for(lambda: "resetting" in events())
    run.signal_all(signal.SIGINT)
    assert run.ends() == 130 and events()[-1] == "closed"


def test_an_env_that_has_raised_is_not_stepped_again(command):
    assert command("task_args:={habit: fails}", "mode:=realtime").popen.wait() == 1
    assert events() == ["made", "failed", "closed"]


def test_a_step_that_sleeps_is_blamed_for_a_missed_dt(command):
    run = command("task_args:={habit: sleeps}", "mode:=realtime", "env_steps:=90")
    assert run.ends() == 0 and "the task's step took most of env_period" in run.output


def test_another_middleware_is_named(command):
    run = command(env=os.environ | {"RMW_IMPLEMENTATION": "rmw_cyclonedds_cpp"})
    assert run.ends() == 2 and "has only Fast DDS; unset it" in run.output


@pytest.mark.parametrize("form", ["integers", "scalar", "matrix", "locked", "nested"])
def test_spaces_of_any_form_run_and_export(form):
    lever(
        seen=form, taken=form, algorithm="sac", minibatch_size=8, hidden_sizes=[8], warmup_time=0.5
    )
    metadata = ExportedPolicy(export(Path("run")))._session.get_modelmeta().custom_metadata_map
    assert summary("run")["updates"] > 0
    if form == "nested":
        assert metadata["action_names"] == '["arm.0[0]", "arm.0[1]", "arm.1", "tool"]'


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"taken": "choice"}, "only continuous ones; give it a Box"),
        ({"taken": "huge", "algorithm": "sac"}, "are unbounded"),
        ({"habit": "old step"}, "step must return .* old Gym API"),
        ({"habit": "old reset"}, r"must return \(observation, info\)"),
        ({"habit": "pair"}, r"gave the reward \[0, 1\]"),
        ({"habit": "inf", "seen": "nested"}, r"entry 3 \(tool\) is inf"),
        ({"dt": 0.03}, "try 0.02 or 0.04, or change the task's own step"),
    ],
)
def test_what_cannot_run_gets_one_line_and_the_env_is_closed(given, message):
    with pytest.raises((InputError, RunError), match=message):
        lever(**given)
    assert events() == ["made", "closed"]


def test_evaluate_stops_at_a_reward_that_is_not_finite():
    with pytest.raises(RunError, match="reward at step 1"):
        lever(habit="nan")
    with pytest.raises(RunError, match="reward at step 1"):
        evaluate(Path("run"), EvaluationSettings(task=LEVER), NO_STOP)


@pytest.mark.parametrize("algorithm", LEARNERS)
def test_raw_counts_are_learned_with_normalize_and_the_export_takes_them(algorithm):
    lever(
        seen="integers", taken="counts", algorithm=algorithm, normalize=True, **LEARNERS[algorithm]
    )
    score = evaluate(Path("run"), EvaluationSettings(task=LEVER, episodes=20), NO_STOP)
    assert score["mean_return"] > -2, "standing still gets −9, and the best about −0.8"
    policy, actor = ExportedPolicy(export(Path("run"))), load_actor(*load_run(Path("run")))
    for seen in np.float32([[0], [1900], [2100], [1e6]]):
        assert policy.act(seen) == pytest.approx(actor.deterministic(seen), abs=0.02)
    assert policy.act(np.float32([0])) > 800


@pytest.mark.parametrize(
    "experiment", ["reacher_sac", "pendulum_ppo", "reacher_actor_critic", "mountain_car_srma"]
)
def test_every_learner_resumes_exactly_with_normalize_and_evaluations(experiment):
    given = SMALL[experiment] | {"normalize": True}
    train(experiment, output="whole", **given)
    given |= {"eval_interval": 2, "eval_episodes": 1, "env_steps": given["env_steps"] // 2}
    train(experiment, output="parts", **given)
    train(None, resume="parts", env_steps=SMALL[experiment]["env_steps"])
    assert_same_run("whole", "parts")
    scores = np.loadtxt("parts/evaluations.csv", delimiter=",", skiprows=1)[:, 2]
    best = evaluate(Path("parts/best"), EvaluationSettings(episodes=1), NO_STOP)
    assert len(scores) > 2 and best["mean_return"] == scores.max()


def test_history_holds_past_observations_and_the_actions_that_were_sent():
    given = {"task": LEVER, "history": 2, "action_delay": 0.04, "mode": "direct"}
    cycle = make_cycle(load_experiment(None, given))
    seen = [cycle.start(0, 0).values]
    for step, action in enumerate((5, -0.5, 0.25)):
        cycle.send(Action(0, step, np.float32([action])))
        seen.append(cycle.receive().values)
    first = seen[0][0]
    assert seen[2] == pytest.approx([first, first, first, -0.5, 1])
    assert seen[3] == pytest.approx([first + 0.08, first, first, 0.25, -0.5])
    train("reacher_ppo", output="run", env_steps=1, history=1)
    assert plan_deployment({"policy_file": export(Path("run"))}, "")[0].history == 1


def test_a_resume_may_change_the_learning_rate():
    for name, rate in (("same", 3e-4), ("other", 0.01)):
        lever(name, env_steps=120, batch_size=60)
        train(None, resume=name, task=LEVER, env_steps=300, learning_rate=rate)
    assert rows("same")[:6] == rows("other")[:6] and rows("same") != rows("other")
