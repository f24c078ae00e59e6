"""Learning from images: the encoder, the replay's frames, and all that a run does with them."""

from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dt_rl.evaluate import evaluate
from dt_rl.experiments import load_experiment
from dt_rl_agent.experience import ActionSample, Transition
from dt_rl_agent.learners.replay import Replay
from dt_rl_agent.policies.encoder import Encoder
from dt_rl_agent.policies.layers import encode
from dt_rl_agent.policies.onnx import ExportedPolicy
from dt_rl_agent.run.policy import export, load_actor, load_run
from dt_rl_core.errors import InputError, RunError
from dt_rl_core.records import Spec
from dt_rl_core.settings.commands import EvaluationSettings
from dt_rl_env.loading import make_cycle
from support import NO_STOP, prior, rows, summary, train

SPOT = {"task": "seeing:Spot", "algorithm": "fast_sac", "hidden_sizes": [32], "warmup_time": 1}
SPOT |= {"minibatch_size": 16, "updates_per_second": 5, "horizon": 0.01}
LIFT = {"hidden_sizes": [16], "minibatch_size": 8, "updates_per_second": 5}


def learned(run):
    state = torch.load(Path(run, "checkpoint.pt"))["learner"]
    return [state[part]["weights"].tolist() for part in ("policy", "critics", "encoders")]


class StopAfter:
    def __init__(self, polls):
        self.polls = polls

    @property
    def requested(self):
        self.polls -= 1
        return self.polls < 0


@pytest.mark.parametrize("shape", [[48, 48, 3], [8, 9, 1], [50, 75, 4]])
def test_the_numpy_encoder_equals_the_torch_one(shape):
    encoder = Encoder(shape)
    images = np.random.default_rng(0).integers(256, size=(2, *shape), dtype=np.uint8)
    parameters = [parameter.detach().numpy() for parameter in encoder.parameters()]
    expected = encoder(torch.from_numpy(images)).detach().numpy()
    assert encode(images[1], *parameters) == pytest.approx(expected[1], abs=1e-4)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=12), st.integers(2, 20), st.integers(1, 4))
def test_each_sampled_frame_belongs_to_its_observation_and_is_kept_once(lengths, capacity, span):
    bounds = [np.zeros(1, np.float32)] * 4
    replay, count = Replay(capacity, "size", Spec(*bounds, {}, images={"eye": [1, 1, 1]})), 0
    for length in lengths:
        for step in range(length):
            seen = np.float32([[count], [count + 1]])
            about = (0, seen[1], 1, step == 0, step == length - 1, True, 0, 1)
            cycle = Transition(
                seen[0], ActionSample(seen[0], 0, 0), *about, tuple(seen.astype("B"))
            )
            replay.store(cycle, seen[0])
            count += 1 + (step == length - 1)
    batch = replay.sample(np.random.default_rng(0), 30, span)
    assert (batch.frames == batch.observations).all()
    assert (batch.next_frames == batch.next_observations).all()
    kept = sum(len(stretch[2]) for stretch in replay.frames.state_dict()["stretches"])
    assert kept <= max(len(replay) + replay.columns["first"].sum(), lengths[-1]) + 1


def test_the_answer_is_learned_from_the_image_alone():
    quick = {"task_args": "{layout: grey}", "duration": 50, "updates_per_second": 14}
    train(None, output="run", **SPOT | quick | {"learning_rate": 0.003})
    options = EvaluationSettings(task="seeing:Spot", episodes=20)
    assert evaluate(Path("run"), options, NO_STOP)["mean_return"] > -1, "-2.2 without the image"


@pytest.mark.parametrize("buffer_time", [1.2, 99])
def test_a_resume_is_exact_and_a_checkpoint_holds_only_an_unfinished_episodes_frames(buffer_time):
    given = SPOT | {"duration": 6, "buffer_time": buffer_time, "task_args": "{side: 100}"}
    train(None, output="whole", **given)
    train(None, StopAfter(40), output="parts", **given)
    assert 0 < len(rows("parts")) < 12 and torch.load("parts/checkpoint.pt")["unfinished"]
    written = Path("parts/frames/0.npy").stat().st_mtime_ns
    train(None, resume="parts", task="seeing:Spot")
    assert rows("whole") == rows("parts") and learned("whole") == learned("parts")
    assert Path("parts/frames/0.npy").stat().st_mtime_ns == written
    frames = sum(file.stat().st_size for file in Path("parts/frames").iterdir())
    assert frames == pytest.approx(12 * 6 * 30_000, rel=0.01)
    assert Path("parts/checkpoint.pt").stat().st_size < frames / 4
    Path("parts/frames/11.npy").write_bytes(b"")
    with pytest.raises(InputError, match=r"frames/11.npy is missing or damaged"):
        train(None, resume="parts", task="seeing:Spot", duration=7)


@pytest.mark.parametrize("layout", ["dict", "grey", "first"])
def test_the_export_acts_as_the_actor_does(layout):
    train(None, output="run", duration=3, task_args=f"{{layout: {layout}}}", **SPOT)
    actor, exported = load_actor(*load_run(Path("run"))), ExportedPolicy(export(Path("run")))
    settings = load_experiment(
        None, SPOT | {"mode": "direct", "task_args": f"{{layout: {layout}}}"}
    )
    with closing(make_cycle(settings)) as cycle:
        exported.refuse_another_env(cycle.spec)
        for observation in (cycle.start(episode, 0) for episode in range(3)):
            action = actor.deterministic(actor.inputs(observation))
            assert exported.act(observation.values, observation.pixels) == pytest.approx(
                action, abs=1e-5
            )
        assert observation.pixels.reshape(12, 12, -1).any(2).sum() == 4


def test_an_earlier_run_gives_its_frames_as_prior_data_also_at_a_longer_dt():
    train(None, output="old", duration=1.5, **SPOT)
    cycles = prior(None, prior_data="old", dt=0.2, **SPOT)
    assert cycles.frames.reshape(-1, 144, 3)[..., 2].max(1).tolist() == [0, 2, 4, 5] * 3
    train(None, output="whole", duration=2, prior_data="old", **SPOT)
    train(None, output="parts", duration=1, prior_data="old", **SPOT)
    Path("old").rename("gone")
    train(None, resume="parts", task="seeing:Spot", duration=2)
    assert learned("whole") == learned("parts")


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"algorithm": "sac"}, InputError, "sac takes no images, .* observes eye"),
        ({"task_args": "{side: 300}"}, InputError, "the limit is 8 to 256 pixels"),
        (
            {"task_args": "{side: 256}", "buffer_time": 1e6},
            InputError,
            "with its images, needs 1,9",
        ),
        ({"task_args": "{layout: floats}"}, RunError, "image eye is float64"),
    ],
)
def test_what_cannot_be_learned_is_refused_by_name(change, error, message):
    given = (
        SPOT | change if "algorithm" not in change else {"task": "seeing:Spot", "algorithm": "sac"}
    )
    with pytest.raises(error, match=message):
        train(None, output="run", **given)


def test_the_lift_has_a_teacher_that_sees_the_pose_and_a_gif_that_changes_nothing():
    train("panda_lift_camera", output="run", duration=3, teacher_noise=0, **LIFT)
    assert summary("run")["final_success"] == 1
    settings, _ = load_run(Path("run"))
    with (
        closing(make_cycle(settings)) as plain,
        closing(make_cycle(settings, "rgb_array")) as shown,
    ):
        first, other = plain.start(1, 0), plain.start(2, 0)
        shown.start(0, 0), shown.task.render()
        assert (shown.start(1, 0).pixels == first.pixels).all()
    assert len(first.values) == 2 and (first.pixels != other.pixels).mean() > 0.5
    evaluate(Path("run"), EvaluationSettings(episodes=1, gif="lift.gif", dt=1.0), NO_STOP)
    assert Image.open("lift.gif").size == (480 + 360, 360)


def test_the_gymnasium_id_observes_a_dict():
    with gymnasium.make("dt_rl/LiftCamera-v0") as env:
        observation, _ = env.reset(seed=0)
        assert observation in env.observation_space and observation["wrist"].shape == (48, 48, 3)
