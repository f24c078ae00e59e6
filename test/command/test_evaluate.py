import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from dt_rl.evaluate import evaluate, in_words
from dt_rl_core.errors import InputError
from dt_rl_core.settings.commands import EvaluationSettings
from dt_rl_core.settings.validation import build
from support import NO_STOP, SMALL, train


def score(**given):
    return evaluate(Path("run"), build(EvaluationSettings, {"episodes": 4} | given), NO_STOP)


@pytest.mark.parametrize("experiment", [name for name in SMALL if "srma" not in name])
def test_a_score_is_seeded_and_follows_the_trained_weights(experiment):
    train(experiment, output="run", **SMALL[experiment] | {"env_steps": 1})
    untrained = score()
    train(None, resume="run", env_steps=SMALL[experiment]["env_steps"])
    files = {path: path.read_bytes() for path in Path("run").iterdir()}
    result = score()
    assert result == score() != untrained
    others = (score(seed=1), score(deterministic=False), score(dt=0.08))
    assert all(other["returns"] != result["returns"] for other in others)
    expected = stats.t.interval(0.95, 3, np.mean(result["returns"]), stats.sem(result["returns"]))
    assert result["interval"] == pytest.approx(expected)
    assert files == {path: path.read_bytes() for path in Path("run").iterdir()}


def test_mario_is_solved_from_a_start_where_the_untrained_policy_mostly_fails():
    train("mario_srma", output="run", env_steps=1)
    assert score(episodes=50, deterministic=False)["success_rate"] < 0.3
    train(None, resume="run", env_steps=15_000)
    result = score(episodes=50, deterministic=False)
    assert result["success_rate"] == result["mean_return"] > 0.9
    assert "% reached the goal" in in_words(result)


def test_a_run_is_scored_at_a_dt_that_is_no_multiple_of_its_step():
    train("reacher_ppo", output="run", env_steps=1)
    own, other = score(episodes=2), score(episodes=2, dt=0.015)
    assert other["dt"] == 0.015 and other["returns"] == pytest.approx(own["returns"], abs=2)


def test_the_command_writes_a_gif_at_the_tasks_speed(start):
    train("reacher_ppo", output="run", env_steps=1)
    process = start("dt_rl", "evaluate", "run", "episodes:=1", "dt:=0.2", "gif:=arm.gif", "--json")
    assert process.ends() == 0
    assert json.loads(process.output[process.output.index("{") :])["interval"] is None
    gif, milliseconds = Image.open("arm.gif"), 0
    for frame in range(gif.n_frames):
        gif.seek(frame)
        milliseconds += gif.info["duration"]
    assert milliseconds == pytest.approx(2400, abs=40)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"episode": 3}, "did you mean episodes"),
        ({"dt": 16}, "write 0.016"),
        ({"gif": "nowhere/arm.gif"}, "a folder that exists"),
        ({"gui": True}, "needs a display"),
    ],
)
def test_bad_input_is_refused(given, message):
    train("reacher_ppo", output="run", env_steps=1)
    with pytest.raises(InputError, match=message):
        score(**given)
