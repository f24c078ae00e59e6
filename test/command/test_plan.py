"""What the launchers would start. CI has no `ros2 launch`, so each node reads its words here."""

from pathlib import Path

import pytest

from dt_rl.experiments import load_experiment
from dt_rl.launching.plan import plan, plan_deployment
from dt_rl_agent.run.policy import export
from dt_rl_core.files import shipped
from dt_rl_core.ros.arguments import read_node_arguments, read_policy_arguments
from dt_rl_core.settings.params_file import as_params_file
from dt_rl_env.task_settings import for_task
from dt_rl_env.tasks import TASKS
from support import train

LIVE = {"mode": "realtime"}
EXTERNAL = LIVE | {"robot": "external", "driver_namespace": "/left", "command_topic": "/go"}
DRIVER = LIVE | {"robot": "driver", "robot_ip": "127.0.0.1", "use_mock_hardware": True}
EVERY_RUN = [
    {},
    {"mode": "lockstep", "action_delay": 0.01, "record": True, "namespace": "lab"},
    LIVE | {"start_agent": False, "namespace": "lab"},
]
ON_A_ROBOT = {
    "": [LIVE | {"real_time_factor": 2}, LIVE | {"use_sim_time": True}],
    "base": [LIVE, EXTERNAL | {"robot_file": "base", "start_guard": False}],
    "arm": [
        EXTERNAL | {"joint_states_topic": "/state", "use_mock_hardware": True},
        DRIVER,
        DRIVER | {"ur_type": "ur5e", "tf_prefix": "a_", "start_guard": False},
    ],
}


def assert_accepted(settings, executables):
    """Each node takes its arguments, and reads in them the launcher's values."""
    for each in executables:
        if each.name == "policy":
            assert read_policy_arguments(each.arguments)[0].policy_file
            continue
        role = "agent" if each.name == "agent" else "env"
        own = read_node_arguments(role, each.arguments).settings
        assert (for_task(own) if role == "env" else own).read_by(role) == settings.read_by(role)


def shipped_kind(experiment):
    task = TASKS.get(load_experiment(experiment, {}).task)
    return task.robot if task else ""


@pytest.mark.parametrize("experiment", shipped())
def test_every_node_of_every_planned_run_accepts_its_arguments(experiment):
    for given in EVERY_RUN + ON_A_ROBOT[shipped_kind(experiment)]:
        settings = load_experiment(experiment, given)
        assert_accepted(settings, plan(settings))


@pytest.mark.parametrize("before", [{}, EXTERNAL, DRIVER])
@pytest.mark.parametrize("after", [{}, {"robot": "simulated"}, EXTERNAL, DRIVER])
def test_so_does_every_node_of_a_run_that_is_resumed_on_any_robot(before, after):
    Path("run").mkdir()
    stored = load_experiment("ur5_ppo", before).model_dump(mode="json")
    Path("run/params.yaml").write_text(as_params_file(stored))
    settings = load_experiment(None, {"resume": "run"} | after)
    assert_accepted(settings, plan(settings))


def test_so_does_every_node_of_a_deployment():
    train("ur5_ppo", output="run", env_steps=1)
    for given in ({}, EXTERNAL, DRIVER):
        assert_accepted(*plan_deployment({"policy_file": export(Path("run"))} | given, ""))
