"""Success in every log, summary and plot, and on the way from the env node to the agent."""

from pathlib import Path

import pytest
from PIL import Image
from scipy.stats import binomtest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import dt_rl
from dt_rl_agent.run.policy import export
from dt_rl_core.intervals import rate_interval
from dt_rl_msgs import msg
from robot_rig import Probe
from support import Tiny, listen, rows, summary, train, train_on

# It succeeds in the episodes whose target is on the left.
LEFT = """
import reach
class Left(reach.Reach):
    episode_time = 0.2
    def reset(self, rng):
        self.left = rng.random() < 0.5
        return super().reset(rng)
    def reward(self, state, seconds):
        return seconds * 5 * self.left
    def succeeded(self, state):
        return self.left
"""
RUN = {"task": "left:Left", "dt": 0.1, "duration": 4, "hidden_sizes": [8]}


@pytest.fixture(autouse=True)
def _task(examples):
    Path("left.py").write_text(LEFT)


def assert_logged(folder):
    logged = rows(folder)
    assert [row.success for row in logged] == [round(row.episode_return) for row in logged]
    assert {row.success for row in logged} == {0, 1}
    return [row.success for row in logged]


def test_a_direct_run_has_it_everywhere(capsys):
    result = dt_rl.train(output="run", **RUN)
    successes = assert_logged("run")
    assert result.episodes["success"].tolist() == successes
    assert summary("run")["final_success"] == sum(successes[-2:]) / 2
    events = EventAccumulator("run").Reload().Scalars("episode/success")
    assert [event.value for event in events] == successes
    said = capsys.readouterr().out
    assert f"success {sum(successes) / 20:4.0%}" in said and "final success" in said
    train("reacher_ppo", output="no_goal", env_steps=1, pictures=True)
    assert Image.open("run/returns.png").height > Image.open("no_goal/returns.png").height
    assert "success" not in Path("no_goal/episodes.csv").read_text() + str(summary("no_goal"))


@pytest.mark.xdist_group("nodes")
def test_it_reaches_the_agent_node_and_the_plots(start, node, namespace):
    heard = listen(node, msg.Success, "success")
    words = [f"{name}:={value}" for name, value in (RUN | {"duration": 2}).items()]
    run = start(
        "dt_rl", "train", *words, "mode:=realtime", f"namespace:={namespace}", "output:=run"
    )
    Probe(node).until_operated(lambda: len(heard) == 10)
    assert run.ends() == 0
    successes = assert_logged("run")
    assert heard[-1].success_rate == sum(successes) / len(successes)


def test_deploy_gives_the_rate_with_its_interval(start):
    train(None, output="run", **RUN)
    given = ("task:=left:Left", "episodes:=10", "mode:=lockstep")
    played = start("dt_rl", "deploy", export(Path("run")), *given)
    assert played.ends() == 0
    count = round(10 * float(played.output.split("mean return ")[1].split()[0]))
    low, high = rate_interval(count, 10)
    assert f"({count} of 10; 95% interval {low:.0%} to {high:.0%})" in played.output


@pytest.mark.parametrize(("successes", "count"), [(0, 1), (0, 20), (18, 20), (100, 100)])
def test_the_interval_is_wilsons(successes, count):
    known = binomtest(successes, count).proportion_ci(method="wilson")
    assert rate_interval(successes, count) == pytest.approx(list(known))


def test_an_env_that_mentions_success_only_when_it_happens_has_failed_before():
    class Late(Tiny):
        succeeded = property(lambda self: len(self.actions) == 15 or None)

    train_on(Late(), output="run", env_steps=20)
    assert [row.success for row in rows("run")] == [0, 0, 1, 0]
