import shlex
from pathlib import Path
from statistics import fmean

import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from dt_rl_core.errors import InputError
from support import assert_same_run, rows, summary, train

SHORT = {"env_steps": 24_000, "batch_size": 600}


def test_a_run_folder_is_whole_and_agrees_with_itself():
    train("reacher_ppo", output="run", pictures=True, **SHORT)
    header, first = Path("run/episodes.csv").read_text().splitlines()[:2]
    assert header.startswith("episode,env_steps,time,return,length")
    assert first.startswith("0,1200,2.4,")
    returns = [row.episode_return for row in rows("run")]
    expected = {
        "format": 3,
        "status": "finished",
        "env_steps": 24_000,
        "agent_steps": 3000,
        "updates": 5,
        "average_return": fmean(returns),
        "final_return": fmean(returns[-2:]),
    }
    assert {name: summary("run")[name] for name in expected} == expected
    events = EventAccumulator("run").Reload()
    assert [point.value for point in events.Scalars("episode/return")] == pytest.approx(returns)
    assert len(events.Scalars("train/value_loss")) == 5
    assert Image.open("run/returns.png").width > 500


def test_params_yaml_repeats_the_run():
    train("reacher_ppo", output="öne run", dt=0.008, seed=3, learning_rate="1e-5", **SHORT)
    train("öne run/params.yaml", output="again")
    assert_same_run("öne run", "again")


def test_another_seed_gives_another_run_in_a_folder_of_its_own():
    for seed in (0, 1):
        train("reacher_ppo", seed=seed, env_steps=1)
    one, other = Path("runs").iterdir()
    assert rows(one) != rows(other)


def test_an_existing_folder_is_never_overwritten():
    Path("run").mkdir()
    Path("run/notes.txt").write_text("mine")
    with pytest.raises(InputError, match="never overwritten"):
        train("reacher_ppo", output="run")
    with pytest.raises(InputError, match="Not a directory"):
        train("reacher_ppo", output="run/notes.txt")
    assert [path.name for path in Path("run").iterdir()] == ["notes.txt"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has CUDA")
def test_cuda_is_refused_where_there_is_none():
    with pytest.raises(InputError, match="use device:=cpu"):
        train("reacher_ppo", device="cuda", output="run")
    assert not Path("run").exists()


@pytest.mark.parametrize("folder", ["mes études/essai 1", "~nobody_at_all/run"])
def test_any_path_can_hold_a_run_and_its_advice_can_be_pasted(folder):
    train("mario_srma", env_steps=100, output=folder)
    assert rows(folder)
    with pytest.raises(InputError) as refusal:
        train("mario_srma", output=folder)
    assert shlex.split(str(refusal.value))[-1] == f"resume:={folder}"
