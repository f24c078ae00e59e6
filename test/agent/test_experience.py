"""Every logged episode outlives a kill, and one reader serves a resume and `prior_data`."""

import errno
import gc
import shutil
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure

from dt_rl.experiments import load_experiment
from dt_rl_agent import trainer
from dt_rl_agent.rollout import Agent
from dt_rl_agent.run import episodes, run_folder
from dt_rl_agent.run.checkpoint import load_checkpoint
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.records import RobotReport
from dt_rl_env.loading import make_cycle
from support import NO_STOP, assert_same_run, prior, rows, summary, train, without_pictures

pytestmark = pytest.mark.usefixtures("examples")
REACH = {"task": "reach:Reach", "dt": 0.1, "hidden_sizes": [8], "minibatch_size": 8}
FAST = REACH | {"algorithm": "fast_sac", "updates_per_second": 5}
PPO = REACH | {"batch_size": 40}
DOUBLED = """
import reach
class Doubled(reach.Reach):
    def reward(self, state, seconds):
        return 2 * super().reward(state, seconds)
"""


class Killed(BaseException):
    """Ends a run with no last checkpoint and no summary."""


class After:
    """A stop that comes after so many observations, as a request or as a kill."""

    def __init__(self, count, kill=False):
        self.count, self.kill = count, kill

    @property
    def requested(self):
        self.count -= 1
        if self.count < 0 and self.kill:
            raise Killed
        return self.count < 0


def live(stop=NO_STOP, guides=(), **given):
    """The learning side of a real-time run, on a simulator in this process."""
    settings = load_experiment(None, {"mode": "realtime"} | given)
    cycle = make_cycle(settings)
    with without_pictures(), trainer.training(settings, cycle.spec) as learning:
        cycle.report_to(learning.note_robot)
        learning.finish(Agent(settings, cycle.spec, learning, guides).run(cycle, stop), [])


def logged_return(folder):
    return sum(row.episode_return for row in rows(folder))


@pytest.mark.parametrize("algorithm", ["sac", "fast_sac"])
def test_a_resume_rebuilds_the_buffer_with_the_teachers_cycles(algorithm):
    teacher = [lambda *_: (np.float32([0.5, -0.5]), 1)]
    with pytest.raises(Killed):
        live(After(70, kill=True), teacher, output="run", **REACH, algorithm=algorithm, duration=10)
    assert len(rows("run")) == 3 and not load_checkpoint(Path("run")).learner["buffer"]["added"]
    live(resume="run", task="reach:Reach")
    buffer = load_checkpoint(Path("run")).learner["buffer"]
    assert buffer["episode"].tolist() == np.repeat(range(5), 20).tolist()
    assert buffer["reward"].sum().item() == pytest.approx(logged_return("run"))
    assert buffer["source"].sum() == summary("run")["teacher_cycles"] == 60


def test_ppo_learns_again_from_the_episodes_after_its_checkpoint():
    live(output="whole", duration=14, **PPO)
    with pytest.raises(Killed):
        live(After(112, kill=True), output="killed", duration=14, **PPO)
    live(resume="killed", task="reach:Reach")
    assert_same_run("whole", "killed")


def test_the_picture_of_a_running_arm_is_freed_once_it_is_saved(monkeypatch):
    def figures():
        return sum(type(held) is Figure for held in gc.get_objects())

    monkeypatch.setattr(run_folder, "DRAW_EVERY", 0)
    settings = load_experiment(None, {"mode": "realtime", "output": "run", "duration": 2} | PPO)
    cycle = make_cycle(settings)
    gc.collect()
    before = figures()
    with trainer.training(settings, cycle.spec) as learning:
        learning.note_robot(RobotReport(np.ones((2, 1 + 3 * 6)), [], 2, 0, 0))
        Agent(settings, cycle.spec, learning).run(cycle, NO_STOP)
        assert Path("run/motion.png").exists() and figures() == before


def test_an_episode_that_a_full_disk_refuses_is_not_logged():
    real, calls = episodes.pack_arrays, iter(range(100))

    def pack(arrays):
        if next(calls) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(arrays)

    with patch.object(episodes, "pack_arrays", pack), pytest.raises(RunError, match="No space"):
        live(output="run", duration=8, **FAST)
    assert len(rows("run")) == 2
    live(resume="run", task="reach:Reach")
    assert load_checkpoint(Path("run")).learner["buffer"]["added"] == 80


def test_a_ppo_runs_robot_time_is_prior_data_with_the_actions_that_were_sent():
    Path("wide.py").write_text(
        "import reach\nclass Wide(reach.Reach):\n action_space = reach.Box(-3, 5, (2,))"
    )
    guide = [lambda *_: (np.float32([4, -2]), 1)]
    live(guides=guide, output="run", duration=6, **PPO | {"task": "wide:Wide"})
    cycles = prior(None, prior_data="run", **FAST | {"task": "wide:Wide"})
    assert cycles.reward.sum() == pytest.approx(logged_return("run"))
    assert np.unique(cycles.action, axis=0).tolist() == [[4, -2]] and cycles.first.sum() == 3


@pytest.mark.parametrize("from_the_buffer", [False, True])
def test_what_is_cut_short_is_left_out_and_counted(from_the_buffer, capsys):
    Path("doubled.py").write_text(DOUBLED)
    live(After(30), output="run", duration=8, **FAST)
    live(resume="run", task="reach:Reach")
    if from_the_buffer:
        shutil.rmtree("run/experience")
    Path("run/states/2.npz").write_bytes(Path("run/states/2.npz").read_bytes()[:-300])
    assert prior(None, prior_data="run", **FAST).reward.sum() == pytest.approx(logged_return("run"))
    capsys.readouterr()
    doubled = prior(None, prior_data="run", **FAST | {"task": "doubled:Doubled"})
    whole = logged_return("run") - rows("run")[2].episode_return
    assert doubled.reward.sum() == pytest.approx(2 * whole)
    said = capsys.readouterr().err
    assert "has 3 episodes" in said and "1 more are incomplete" in said


def test_a_recording_adds_to_the_runs_other_episodes(start):
    train(None, output="run", duration=6, **FAST)
    more = ("mode:=lockstep", "record:=true", "duration:=8", "task:=reach:Reach")
    assert start("dt_rl", "train", "resume:=run", *more).ends() == 0
    cycles = prior(None, prior_data="run", **FAST)
    assert cycles.first.sum() == 4 and cycles.reward.sum() == pytest.approx(logged_return("run"))


def test_a_stop_is_obeyed_while_prior_data_load():
    train(None, output="old", duration=8, **FAST)
    result = train(None, After(2), output="new", prior_data="old", **FAST)
    assert result.exit_status == 130 and not Path("new").exists()


def test_prior_data_give_the_statistics_that_their_cycles_gave():
    live(output="old", duration=6, **FAST)
    settings = load_experiment(None, FAST | {"prior_data": "old"})
    cycles = prior(None, prior_data="old", **FAST)
    learner = trainer.Trainer(settings, make_cycle(settings).spec, cycles).learner
    ours = learner.normalizer.state_dict()["moments"]
    theirs = load_checkpoint(Path("old")).learner["normalizer"]["moments"]
    for (count, sums), (their_count, their_sums) in zip(ours, theirs, strict=True):
        assert count == their_count
        torch.testing.assert_close(sums, their_sums, rtol=1e-4, atol=1e-5)


def test_an_edited_task_gets_a_note_and_before_a_robot_moves_a_question(capsys, reimport):
    train(None, output="run", duration=2, **FAST)
    again = {"resume": "run", "task": "reach:Reach"}
    reimport("reach", "# m/s", "# metres a second")
    reimport("reach", "The tutorial's task", "A task")
    live(robot="external", **again)
    assert "has changed" not in capsys.readouterr().err, "neither is an edit"
    reimport("reach", "-100 *", "-1 *")
    with pytest.raises(InputError, match=r"Should the robot move.*accept_edits:=true"):
        live(**again)
    live(accept_edits=True, **again)
    assert "note: the source of task reach:Reach has changed" in capsys.readouterr().err
    reimport("reach", "-1 *", "-2 *")
    with pytest.raises(InputError, match="Should the robot move"):
        live(**again)
    train(None, **again)
    assert "note: the source of task reach:Reach has changed" in capsys.readouterr().err


def test_an_edited_gymnasium_task_does_not_take_the_old_rewards_unasked(reimport):
    puck = {"task": "puck:Puck", "algorithm": "sac", "hidden_sizes": [8], "env_steps": 1}
    train(None, output="run", **puck)
    reimport("puck", "\nclass Puck", "\nSCALE = 2\nclass Puck")
    with pytest.raises(InputError, match=r"edited since.*accept_edits:=true"):
        prior(None, prior_data="run", **puck)
    assert prior(None, prior_data="run", accept_edits=True, **puck).first.sum() == 1
