"""The launch files, under the real `ros2 launch`."""

import os
import shutil
import signal
import time
from pathlib import Path

import psutil
import pytest
from ament_index_python.packages import get_packages_with_prefixes

from dt_rl_agent.run.policy import export
from dt_rl_core.files import shipped
from dt_rl_core.settings.stored import read_stored
from robot_rig import COMMANDS, MOCK, MODULES, Probe, has_driver, pushing_run
from support import ROOT, assert_same_run, rows, summary, train, wait_for

pytest.importorskip("launch_ros", reason="launch_ros is not on PyPI; source a ROS 2 install")
pytest.importorskip("ros2launch", reason="ros2launch is not on PyPI; source a ROS 2 install")

ROS2 = Path(shutil.which("ros2"))
REACHER = ROOT / "launch/reacher_ppo.launch.py"


@pytest.fixture
def ros2_launch(start, namespace):
    def ros2_launch(file, *words):
        return start(ROS2, "launch", file, f"namespace:={namespace}", *words)

    return ros2_launch


def test_launch_gives_the_same_run_and_goes_on_with_no_display(ros2_launch):
    given = {"dt": "8e-3", "env_steps": "1e4", "batch_size": "300", "gamma": "1"}
    words = [f"{name}:={value}" for name, value in given.items()]
    process = ros2_launch(REACHER, "output:=launched", "plot:=true", *words)
    assert process.ends() == 0
    assert "plot needs a display" in process.output
    train("reacher_ppo", output="direct", **given)
    assert_same_run("launched", "direct")


@pytest.mark.parametrize("experiment", shipped())
def test_every_launch_file_runs_its_experiment(ros2_launch, experiment):
    file = ROOT / f"launch/{experiment}.launch.py"
    assert ros2_launch(file, "output:=run", "env_steps:=1").ends() == 0
    assert summary("run")["status"] == "finished"


def test_an_exported_policy_starts_from_launch(ros2_launch):
    train("reacher_ppo", output="run", env_steps=1)
    words = (ROOT / "launch/policy.launch.py", f"policy_file:={export(Path('run'))}", "episodes:=1")
    played, refused = ros2_launch(*words), ros2_launch(*words, "dt:=0.004")
    assert played.ends() == 0 and "over 1 episodes" in played.output
    assert refused.ends() == 2 and "trained with dt 0.016" in refused.output


def test_a_study_starts_from_launch(start):
    words = ("launch", ROOT / "launch/study.launch.py", "study:=reacher_ppo_rules", "seeds:=1")
    assert start(ROS2, *words, "dt:=[0.032,0.064]", "env_steps:=1", "output:=s").ends() == 0
    assert len(list(Path("s").glob("*/seed_0/summary.json"))) == 4
    assert start(ROS2, *words, "gama:=1").ends() == 2


@pytest.mark.parametrize(("word", "message"), [("gama:=1", "gamma?"), ("dt:=16", "write 0.016")])
def test_bad_input_gets_exit_2(ros2_launch, word, message):
    process = ros2_launch(REACHER, word)
    assert process.ends() == 2
    assert message in process.output


def test_a_dead_node_fails_the_launch(ros2_launch):
    process = ros2_launch(REACHER, "output:=run")
    wait_for(lambda: rows("run"))
    process.child("dt_rl_env.node").kill()
    assert process.ends() == 1
    assert summary("run")["status"] == "failed"


def test_ctrl_c_leaves_a_whole_run(ros2_launch):
    process = ros2_launch(REACHER, "output:=run")
    wait_for(lambda: rows("run"))
    process.signal_all(signal.SIGINT)
    assert process.ends() == 130
    assert summary("run")["status"] == "interrupted"


def test_ctrl_c_as_the_nodes_start_is_quiet(ros2_launch):
    process = ros2_launch(ROOT / "launch/ur5_ppo.launch.py", "output:=run")
    process.says("process started")
    time.sleep(0.1)  # into their imports
    process.signal_all(signal.SIGINT)
    assert process.ends() == 130


def test_no_process_outlives_a_launch_that_is_terminated(ros2_launch):
    process = ros2_launch(ROOT / "launch/ur5_ppo.launch.py", "output:=run")
    process.says("update: ")
    children = psutil.Process(process.popen.pid).children()
    assert os.getpgid(process.child("dt_rl_env.guard_node").pid) != process.popen.pid
    process.popen.terminate()
    wait_for(lambda: not any(c.is_running() and c.status() != "zombie" for c in children))
    assert summary("run")["status"] == "interrupted"


def test_a_users_launch_file_can_include_ours_under_a_namespace(start, namespace):
    example = ROOT / "examples/lab.launch.py"
    process = start(ROS2, "launch", example, f"cell:={namespace}", "output:=run")
    wait_for(lambda: rows("run"))
    assert rows("run")[0].length == 300
    assert f"__ns:={namespace}" in process.child("dt_rl_env.node").cmdline()


@pytest.mark.parametrize(("word", "status"), [("env_steps:=1", 0), ("dt:=16", 2), ("seed:=1", 1)])
def test_a_users_own_process_is_stopped_however_the_run_ends(start, namespace, word, status):
    Path("mine.launch.py").write_text(
        "from launch import LaunchDescription\n"
        "from launch.actions import ExecuteProcess, IncludeLaunchDescription\n"
        "def generate_launch_description():\n"
        "    deaf = ['sh', '-c', 'trap \"\" INT; exec sleep 600']\n"
        "    own = ExecuteProcess(cmd=deaf, sigterm_timeout='1')\n"
        f"    return LaunchDescription([own, IncludeLaunchDescription({str(REACHER)!r})])\n"
    )
    process = start(
        ROS2, "launch", "mine.launch.py", f"namespace:={namespace}", "output:=run", word
    )
    if status == 1:
        wait_for(lambda: rows("run"))
        process.child("dt_rl_env.node").kill()
    assert process.ends() == status


def test_a_missing_driver_is_named(ros2_launch):
    if "ur_robot_driver" in get_packages_with_prefixes():
        pytest.skip("ur_robot_driver is installed")
    process = ros2_launch(ROOT / "launch/ur5_ppo.launch.py", "robot:=driver", "robot_ip:=127.0.0.1")
    assert process.ends() == 2
    assert "needs the package ur_robot_driver" in process.output


def parent(*actions):
    """A launch file of a user's. `ours(name, **arguments)` includes one of dt_rl's."""
    Path("mine.launch.py").write_text(
        "from launch import LaunchDescription\n"
        "from launch.actions import *\n"
        "from launch.substitutions import LaunchConfiguration as Value\n"
        "from launch_ros.actions import SetParameter, SetRemap\n"
        "def ours(name, **given):\n"
        f"    file = {str(ROOT)!r} + f'/launch/{{name}}.launch.py'\n"
        "    return IncludeLaunchDescription(file, launch_arguments=given.items())\n"
        f"def generate_launch_description(): return LaunchDescription([{', '.join(actions)}])\n"
    )
    return (ROS2, "launch", "mine.launch.py")


def test_two_experiments_run_side_by_side_each_with_its_own_settings(start, namespace):
    words = parent(
        f"ours('reacher_ppo', namespace='{namespace}/a', output='a', dt='0.008', env_steps='1')",
        f"ours('pendulum_ppo', namespace='{namespace}/b', output='b', env_steps='3e4')",
    )
    assert start(*words).ends() == 0
    a, b = read_stored(Path("a")), read_stored(Path("b"))
    assert (a.task, a.dt, b.task, b.dt) == ("reacher", 0.008, "double_pendulum", 0.016)
    assert summary("a")["status"] == summary("b")["status"] == "finished"


def test_a_parents_own_arguments_stay_its_own_and_it_can_outlive_the_run(start, namespace):
    Path("nav.yaml").write_text("amcl:\n  ros__parameters: {max_beams: 60}")
    own = {"params_file": "nav.yaml", "use_sim_time": "true", "namespace": namespace}
    shown = ", ".join(f"' ', Value({name!r})" for name in (*own, "gui"))
    words = parent(
        *(
            f"DeclareLaunchArgument({name!r}, default_value={value!r})"
            for name, value in own.items()
        ),
        "SetParameter('gamma', 0.9)",
        "SetParameter('max_beams', 60)",
        "ours('reacher_ppo', output='run', env_steps='1', shutdown='false', gama='1')",
        "DeclareLaunchArgument('gui', default_value='mine')",
        f"LogInfo(msg=['kept', {shown}])",
        "ExecuteProcess(cmd=['sleep', '99'])",
    )
    process = start(*words)
    process.says(f"kept nav.yaml true {namespace} mine")
    wait_for(lambda: process.output.count("finished cleanly") == 2)
    settings = read_stored(Path("run"))
    assert (settings.task, settings.use_sim_time, settings.gamma) == ("reacher", False, 0.9)
    assert f"including launch file: namespace:={namespace} gamma:=0.9" in process.output
    assert "params_file is no experiment" in process.output and "mean gamma?" in process.output
    assert process.child("99").is_running()


def test_a_parents_params_file_still_names_the_experiment(start, namespace):
    words = parent("ours('reacher_ppo')")
    given = ("params_file:=mario_srma", "output:=run", "env_steps:=1", f"namespace:={namespace}")
    process = start(*words, *given)
    assert process.ends() == 0 and read_stored(Path("run")).task == "mario"
    assert "mario_srma, in place of reacher_ppo" in process.output


def test_a_parents_remap_reaches_the_env_node_and_the_guard(start, namespace, node):
    words = parent(f"SetRemap({COMMANDS!r}, 'go')", "ours('ur5_ppo')")
    process, probe = (
        start(*words, f"namespace:={namespace}", *pushing_run("run")[2:]),
        Probe(node, "go"),
    )
    probe.get_moving(0.7)
    assert {each.node_name for each in node.get_publishers_info_by_topic("go")} == {"env", "guard"}
    for victim in [process.child(MODULES[name]) for name in ("env", "guard")]:
        victim.kill()
    probe.until(lambda: probe.speed == 0)  # the launcher's own stop


def test_the_drivers_arguments_reach_it_and_typos_do_not(ros2_launch):
    if not has_driver():
        pytest.skip("ur_robot_driver is not on PyPI; source a ROS 2 install")
    file, given = ROOT / "launch/ur5_ppo.launch.py", ("robot:=driver", *MOCK)
    typo, unused = (
        ros2_launch(file, *given, "headles_mode:=true"),
        ros2_launch(file, "reverse_ip:=a"),
    )
    assert typo.ends() == 2 and "did you mean headless_mode" in typo.output
    assert unused.ends() == 2 and "it needs robot:=driver" in unused.output
    process = ros2_launch(file, *given, "headless_mode:=true")
    process.says("from its start pose")
    words = process.child("dt_rl.launching.driver").children()[0].cmdline()
    assert {"ur_control.launch.py", "headless_mode:=true"} < set(words)
    process.signal_all(signal.SIGINT)
    process.popen.wait(60)


@pytest.mark.timeout(900)
def test_the_example_package_builds_beside_ours_and_trains_its_task(start):
    pytest.importorskip("colcon_ros", reason="pip install colcon-common-extensions")
    if "rclcpp" not in get_packages_with_prefixes():
        pytest.skip("rclcpp is not on PyPI; source a ROS 2 install")
    shutil.copytree(ROOT, "src/dt_rl", ignore=shutil.ignore_patterns(".*", "runs", "build"))
    shutil.copytree(ROOT / "examples/my_lab", "src/my_lab")
    fixups = f"-DCMAKE_PROJECT_INCLUDE={ROOT}/cmake/wheel_fixups.cmake"
    wheels = (fixups, fixups.replace("PROJECT", "PROJECT_dt_rl_msgs"), "-DBUILD_TESTING=OFF")
    assert start("colcon", "build", "--cmake-args", *wheels).popen.wait() == 0
    line = "source install/setup.bash && ros2 launch my_lab lift.launch.py output:=run"
    process = start(Path("/bin/bash"), "-c", line)
    assert process.popen.wait() == 0 and summary("run")["final_return"] > -6
    assert "an episode returned" in process.output
