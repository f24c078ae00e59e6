"""What the tests share: child processes, runs in this process, and a task with a known answer."""

import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import nullcontext, suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import gymnasium
import numpy as np
import psutil
import torch
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory

from dt_rl.experiments import load_experiment
from dt_rl.training import train_direct
from dt_rl_agent import trainer
from dt_rl_agent.experience import Transition
from dt_rl_agent.prior.adapt import load_prior
from dt_rl_agent.rollout import Agent
from dt_rl_agent.run.logs import read_rows
from dt_rl_agent.run.run_folder import RunFolder
from dt_rl_core.records import Spec
from dt_rl_core.settings.validation import validate
from dt_rl_env.cycle import ActionCycle
from dt_rl_env.loading import make_cycle
from dt_rl_env.robot_loading import load_robot

ROOT = Path(__file__).parents[1]
PATIENCE = 90  # seconds; only a hang waits this long
NO_STOP = SimpleNamespace(requested=False)

# For each learner, a run of seconds that still makes updates.
SMALL = {
    "reacher_ppo": {"env_steps": 12_000, "batch_size": 400, "seed": 3},
    "reacher_sac": {
        "env_steps": 7200,
        "hidden_sizes": [16],
        "minibatch_size": 16,
        "warmup_time": 3,
        "buffer_size": 700,
    },
    "reacher_fast_sac": {
        "env_steps": 3600,
        "hidden_sizes": [16],
        "minibatch_size": 16,
        "warmup_time": 3,
        "buffer_time": 5,
        "noise_time": 0.1,
        "n_step_time": 0.05,
    },
    "ur5_ppo": {"env_steps": 1600, "batch_size": 100, "dt": 0.02, "action_jitter": 0.02},
    "pendulum_ppo": {"env_steps": 6000, "batch_size": 150, "policy": "cauchy"},
    "reacher_actor_critic": {"env_steps": 4800, "hidden_sizes": [16]},
    "mountain_car_srma": {"env_steps": 1200, "estimator": "svrpg", "snapshot_rollouts": 3},
    "obstacles_srma": {"env_steps": 1500, "policy_form": "network", "mirror_p": 1.5},
}


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


class Process:
    """A Python module, or the program at a path, in a process group of its own, as in a shell."""

    def __init__(self, module, *words, **options):
        program = [module] if isinstance(module, Path) else [sys.executable, "-m", module]
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.popen = subprocess.Popen(
            [*program, *map(str, words)],
            stdout=self._log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            **options,
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        with suppress(psutil.Error):
            for child in (
                psutil.Process(self.popen.pid).children() if self.popen.poll() is None else ()
            ):
                child.kill()  # a guard is in a group of its own
        with suppress(ProcessLookupError):
            self.signal_all(signal.SIGKILL)
        self.popen.wait()
        print(self.output)
        self._log.close()

    @property
    def output(self):
        return Path(self._log.name).read_text()

    def says(self, text):
        wait_for(lambda: text in self.output or self.popen.poll() is not None)
        assert text in self.output

    def signal_all(self, number):
        os.killpg(self.popen.pid, number)

    def group(self):
        """The living processes that this one started, and itself."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, ProcessLookupError):
                if os.getpgid(process.pid) == self.popen.pid and process.status() != "zombie":
                    found.append(process)
        return found

    def child(self, module):
        return next(
            child
            for child in psutil.Process(self.popen.pid).children()
            if module in child.cmdline()
        )

    def ends(self):
        """The exit status, having checked that no traceback and no process was left."""
        status = self.popen.wait(PATIENCE)
        assert "Traceback" not in self.output
        wait_for(lambda: not self.group())
        return status


def rows(folder):
    return list(read_rows(Path(folder))) if Path(folder, "episodes.csv").exists() else []


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def read_bag(folder):
    """Each topic's messages, through a reader that shares no code with the writer."""
    (path,), topics = Path(folder).glob("*.mcap"), defaultdict(list)
    with path.open("rb") as file:
        for each in make_reader(file, decoder_factories=[DecoderFactory()]).iter_decoded_messages():
            topics[each.channel.topic].append(each.decoded_message)
    return topics


def assert_same_run(one, other):
    """Number for number: every episode, and all that was learned."""
    assert rows(one), "an empty run proves nothing"
    assert rows(one) == rows(other)
    first, second = (
        torch.load(Path(run, "checkpoint.pt"), weights_only=True) for run in (one, other)
    )
    assert first["learner"]["updates"] > 0
    assert first["learner"].pop("random") == second["learner"].pop("random")
    torch.testing.assert_close(first["learner"], second["learner"], rtol=0, atol=0)


def without_pictures():
    """Drawing takes longer than most of the tests' runs do. The commands still draw."""
    return patch.object(RunFolder, "_draw")


def train(experiment, stop=NO_STOP, pictures=False, **overrides):
    """A direct run in this process."""
    with nullcontext() if pictures else without_pictures():
        return train_direct(load_experiment(experiment, {"mode": "direct"} | overrides), stop)


def prior(experiment, **given):
    """The cycles that a direct run takes from its `prior_data`."""
    settings = load_experiment(experiment, {"mode": "direct"} | given)
    cycle = make_cycle(settings)
    return load_prior(settings, cycle.spec, cycle.rescore, NO_STOP)


def train_on(task, **given):
    """A direct run on a task object with a 10 ms step. Returns the learner."""
    plain = {"mode": "direct", "dt": 0.01, "base_dt": 0.01, "env_period": 0.01, "normalize": False}
    settings = validate(plain | given)
    cycle = ActionCycle(task, round(settings.dt / 0.01), settings.read_by("env"))
    with without_pictures(), trainer.training(settings, cycle.spec) as learning:
        agent = Agent(settings, cycle.spec, learning)
        learning.finish(agent.run(cycle, NO_STOP), agent.actions)
    return learning.learner


class Tiny(gymnasium.Env):
    """One state, and `reward(action, steps so far)`. The best action is 0.5 by default."""

    observation_space = gymnasium.spaces.Box(-1.0, 1.0, (1,))
    action_space = gymnasium.spaces.Box(-1.0, 1.0, (1,))
    state = np.ones(1, np.float32)

    def __init__(self, length=5, reward=lambda action, _: -((action - 0.5) ** 2), falls=False):
        self.length, self.reward, self.falls = length, reward, falls
        self.actions = []

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return self.state, {}

    def step(self, action):
        self.steps += 1
        self.actions.append(float(action[0]))
        over = self.steps == self.length
        reward = self.reward(self.actions[-1], len(self.actions))
        return self.state, reward, over and self.falls, over and not self.falls, {}


def spec_of(observations, actions, bound=1.0):
    seen, taken = np.ones(observations, np.float32), np.full(actions, bound, np.float32)
    return Spec(-seen, seen, -taken, taken, {"env_period": 0.016})


def feed(learners, count):
    """Stores the same episode of random states and rewards in each learner."""
    random, first = np.random.default_rng(learners[0].updates), learners[0]
    states = random.standard_normal((count + 1, first.actor.observation_size), np.float32)
    for step in range(count):
        choice = first.actor.sample(states[step], random, 10**15)
        flags = (step == 0, step == count - 1, True)
        transition = Transition(
            states[step], choice, random.normal(), states[step + 1], 0.9, *flags
        )
        for learner in learners:
            learner.take_in(transition)


def listen(node, kind, topic, qos=1000):
    """A list that fills with a topic's messages while the test spins."""
    heard = []
    node.create_subscription(kind, topic, heard.append, qos)
    return heard


def call(node, kind, service, **fields):
    client = node.create_client(kind, service)
    assert node.spin_for(PATIENCE, client.service_is_ready)
    for _ in range(10):  # an answer is lost if the server has not matched this client yet
        answer = client.call_async(kind.Request(**fields))
        if node.spin_for(3, answer.done):
            return answer.result()
    raise AssertionError(f"{service} does not answer")


def run_node(role, words):
    """A node's `main`, for a forked process."""
    sys.argv[1:] = words
    with without_pictures():
        sys.exit(importlib.import_module(f"dt_rl_{role}.node").main())


@cache
def robot(name="ur5"):
    return load_robot(validate({"task": "ur5_reacher", "ur_type": name}))
