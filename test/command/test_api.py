import os
import signal
from pathlib import Path

import pytest
import torch

import dt_rl
from dt_rl_core.settings.stored import read_stored
from support import Tiny, assert_same_run, rows, summary


class CtrlC(Tiny):
    dt = 0.01

    def step(self, action):
        if len(self.actions) == 12:
            os.kill(os.getpid(), signal.SIGINT)
        return super().step(action)


def test_one_call_trains_and_leaves_the_callers_process_as_it_was():
    torch.set_num_threads(2)
    handler, given = signal.getsignal(signal.SIGINT), {"env_steps": 3600, "batch_size": 200}
    result = dt_rl.train("reacher_ppo", **given)
    assert (torch.get_num_threads(), signal.getsignal(signal.SIGINT)) == (2, handler)
    assert result.summary == summary(result.folder)
    assert result.episodes["env_steps"].tolist() == [1200, 2400, 3600]
    assert result.episodes["return"].mean() == pytest.approx(result.summary["average_return"])
    recorded = dt_rl.train("reacher_ppo", output=Path("nodes"), record=True, **given)
    assert (recorded.folder / "recording").is_dir()
    assert_same_run(result.folder, recorded.folder)


def test_ctrl_c_comes_through_after_the_checkpoint():
    with pytest.raises(KeyboardInterrupt):
        dt_rl.train(task=CtrlC, output="run")
    assert (summary("run")["status"], len(rows("run"))) == ("interrupted", 2)


def test_bad_input_raises():
    with pytest.raises(dt_rl.InputError, match="did you mean gamma"):
        dt_rl.train("reacher_ppo", gama=1)
    with pytest.raises(dt_rl.InputError, match="bind it with task_args"):
        dt_rl.train(task=lambda: Tiny())


def test_text_in_task_args_stays_text():
    result = dt_rl.train(task=Tiny, task_args={"falls": "007"}, env_period=0.01, env_steps=1)
    assert result.folder.name.startswith("support_Tiny_ppo-")
    assert read_stored(result.folder).task_args == '{"falls": "007"}'
