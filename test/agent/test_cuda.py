"""Needs neither ROS nor PyBullet, so that it runs on any machine that has a GPU."""

from pathlib import Path

import numpy as np
import pytest
import torch

import dt_rl
from dt_rl_agent.run.policy import load_actor, load_run

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device"),
    pytest.mark.usefixtures("examples"),
]

SMALL = {
    "ppo": {"batch_size": 200},
    "sac": {"minibatch_size": 32, "warmup_time": 5},
    "fast_sac": {"minibatch_size": 32, "warmup_time": 5, "updates_per_second": 20},
    "actor_critic": {"learning_rate": 1e-5, "value_learning_rate": 1e-4},
    "srma": {"policy_form": "network", "estimator": "svrpg", "snapshot_rollouts": 2},
    "reinforce:Reinforce": {"cycles": 150},
}

DRAWS_ON_THE_GPU = """
import torch
from dt_rl_agent import Learner, NoisyPolicy

class Draws(Learner):
    def __init__(self, settings, spec):
        super().__init__(settings, spec)
        network = torch.nn.Sequential(torch.nn.Linear(spec.observation_size, spec.action_size))
        self.policy, self.due = NoisyPolicy(network, spec.action_size), False

    def store(self, transition):
        self.due = transition.last

    def is_due(self):
        return self.due

    def update(self):
        self.due = False
        for parameter in self.policy.parameters():
            parameter.data += 0.01 * torch.randn_like(parameter)
"""


def weights_after(algorithm, folder, **more):
    given = {"task": "Pendulum-v1", "base_dt": 0.05, "hidden_sizes": [32], "env_steps": 400}
    result = dt_rl.train(
        algorithm=algorithm, output=folder, **given | SMALL.get(algorithm, {}) | more
    )
    assert result.summary["updates"] > 0
    return load_actor(*load_run(result.folder)).weights


@pytest.mark.parametrize("algorithm", SMALL)
def test_cuda_learns_what_the_cpu_does(algorithm):
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    on_gpu = weights_after(algorithm, "gpu", device="cuda")
    assert torch.cuda.max_memory_allocated() > before
    np.testing.assert_allclose(on_gpu, weights_after(algorithm, "cpu", update="torch"), atol=1e-4)


@pytest.mark.parametrize(("first", "then"), [("cuda", "cuda"), ("cuda", "cpu"), ("cpu", "cuda")])
@pytest.mark.parametrize("algorithm", SMALL)
def test_a_run_resumes_on_either_device(algorithm, first, then):
    weights_after(algorithm, "run", device=first, update="torch")
    resumed = dt_rl.train(resume="run", algorithm=algorithm, device=then, env_steps=600).folder
    whole = weights_after(algorithm, "whole", device="cuda", env_steps=600)
    np.testing.assert_allclose(load_actor(*load_run(resumed)).weights, whole, atol=1e-4)


def test_a_plug_in_that_draws_on_the_gpu_resumes_exactly(monkeypatch):
    Path("gpu_draws.py").write_text(DRAWS_ON_THE_GPU)
    monkeypatch.syspath_prepend(Path.cwd())
    algorithm, callers_state = "gpu_draws:Draws", torch.cuda.get_rng_state()
    weights_after(algorithm, "run", device="cuda")
    resumed = dt_rl.train(resume="run", algorithm=algorithm, env_steps=600).folder
    whole = weights_after(algorithm, "whole", device="cuda", env_steps=600)
    np.testing.assert_array_equal(load_actor(*load_run(resumed)).weights, whole)
    assert torch.equal(torch.cuda.get_rng_state(), callers_state)


def test_cuda_learns_from_images_what_the_cpu_does():
    given = {"task": "seeing:Spot", "base_dt": 0.1, "env_steps": 30, "warmup_time": 1}
    on_gpu = weights_after("fast_sac", "gpu", device="cuda", **given)
    np.testing.assert_allclose(on_gpu, weights_after("fast_sac", "cpu", **given), atol=1e-2)
