"""`learner_host`. A shell takes the place of ssh here; test/nodes/test_remote.py has a real one."""

from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from ssh_host import install_ssh

from dt_rl.experiments import load_experiment
from dt_rl_agent.remote import learner, wire
from dt_rl_agent.remote.host import Host
from dt_rl_agent.remote.link import LinkDownError
from dt_rl_core.errors import InputError, RunError
from support import SMALL, assert_same_run, rows, train

SHELL = 'for last; do :; done; echo "Welcome to the lab"; exec sh -c "$last"'
IMAGES = {"task": "seeing:Spot", "algorithm": "fast_sac", "duration": 6, "minibatch_size": 4}
IMAGES |= {"updates_per_second": 10, "warmup_time": 1, "buffer_time": 1.2}


def sent(message):
    return wire.receive(BytesIO(bytes(32) + wire.encode(message)).read)


@pytest.fixture
def link(monkeypatch):
    """Has the host run in this process. Each request in `cuts` is carried out, but not answered."""
    state = SimpleNamespace(cuts=(), requests=0, alter=lambda request, answer: answer)

    class InProcess:
        def __init__(self, host, python):
            self._host = Host()

        def ask(self, request, **arguments):
            answer = sent(self._host.requests[request](**sent(arguments)))
            state.requests += 1
            if state.requests in state.cuts:
                raise LinkDownError("it was cut")
            return state.alter(request, answer)

        def close(self):
            pass

    monkeypatch.setattr(learner, "Link", InProcess)
    monkeypatch.setattr(learner, "RETRY_EVERY", 0)
    return state


@given(
    arrays.arrays(
        arrays.floating_dtypes(endianness="=") | arrays.boolean_dtypes(),
        arrays.array_shapes(min_dims=0, min_side=0),
    ),
    st.text(),
    st.integers(),
)
def test_a_message_arrives_as_it_was_sent(array, text, number):
    back = sent({number: (array, [text, None]), "t": torch.from_numpy(array.copy())})
    np.testing.assert_array_equal(back[number][0], array, strict=True)
    np.testing.assert_array_equal(back["t"].numpy(), array, strict=True)
    assert type(back[number]) is tuple and back[number][1] == [text, None]


@pytest.mark.parametrize(
    "text", [b'{"array": ["O", [1]]}', b'{"array": ["<f4", [9]]}', b"{", b"{}"]
)
def test_a_damaged_message_is_refused(text):
    with pytest.raises(RunError, match="damaged"):
        wire.receive(BytesIO(wire.SIZES.pack(len(text), 8) + text + bytes(8)).read)
    with pytest.raises(RunError, match="too large"):
        wire.receive(BytesIO(wire.SIZES.pack(2, 2**60)).read)


@pytest.mark.parametrize(
    "experiment",
    ["reacher_ppo", "reacher_fast_sac", "reacher_actor_critic", "mountain_car_srma", None],
)
def test_a_run_whose_link_is_cut_equals_one_on_this_machine(link, experiment):
    given = SMALL.get(experiment, IMAGES)
    link.cuts = {4, 20, 21, 23, 37, 53, 67, 160, 161, 310}
    train(experiment, output="here", **given)
    train(experiment, output="there", learner_host="lab", **given)
    assert link.requests > 40 and "lab" not in Path("there/params.yaml").read_text()
    if experiment:
        assert_same_run("here", "there")
    policies = (
        torch.load(f"{run}/checkpoint.pt")["policy"]["weights"] for run in ("here", "there")
    )
    assert rows("here") == rows("there") and torch.equal(*policies)


@pytest.mark.parametrize("experiment", ["reacher_ppo", "reacher_fast_sac"])
def test_a_run_that_is_stopped_while_its_link_is_down_keeps_its_cycles(link, experiment):
    class Stop:
        requested = property(lambda _: link.requests > 210)

    link.cuts, given = range(200, 10**6), SMALL[experiment]
    train(experiment, Stop(), output="there", learner_host="lab", **given)
    train(None, resume="there")
    train(experiment, output="here", **given)
    here, there = (
        torch.load(f"{run}/checkpoint.pt")["learner"]["buffer"] for run in ("here", "there")
    )
    assert here["added"] == there["added"] and len(rows("here")) == len(rows("there"))


@pytest.mark.parametrize(
    ("request_", "change", "message"),
    [
        ("version", lambda answer: "0.0.1", "has dt_rl 0.0.1"),
        ("start", lambda answer: answer | {"horizon": 9}, "another horizon"),
        ("step", lambda answer: answer | {"weights": np.zeros(3, np.float32)}, "3 weights"),
        ("step", lambda answer: answer | {"weights": np.float32([np.nan])}, "not finite"),
        ("step", lambda answer: answer | {"state": {}}, "does not fit"),
    ],
)
def test_a_host_that_differs_is_refused(link, request_, change, message):
    link.alter = lambda request, answer: change(answer) if request == request_ else answer
    with pytest.raises((InputError, RunError), match=message):
        train("reacher_fast_sac", output="run", learner_host="lab", **SMALL["reacher_fast_sac"])
    assert Path("run").exists() == (request_ == "step")


def test_the_server_runs_behind_a_login_script_that_prints(monkeypatch):
    monkeypatch.setenv("PATH", install_ssh(".", SHELL))
    given = SMALL["reacher_ppo"] | {"env_steps": 4000}
    train("reacher_ppo", output="there", learner_host="lab", **given)
    train("reacher_ppo", output="here", **given)
    assert_same_run("here", "there")


@pytest.mark.parametrize(
    ("script", "python", "message"),
    [
        ("echo 'No route to host' >&2; exit 255", "", "cannot be reached: No route to host"),
        (SHELL, "/no such/python; touch x", "dt_rl does not start on learner_host lab"),
    ],
)
def test_a_host_that_cannot_be_used_is_named_before_the_run_starts(
    monkeypatch, script, python, message
):
    monkeypatch.setenv("PATH", install_ssh(".", script))
    with pytest.raises(InputError, match=message):
        train("reacher_ppo", output="run", learner_host="lab", learner_python=python)
    assert not (Path("run").exists() or Path("x").exists())


def test_neither_an_option_nor_a_run_folder_can_choose_what_ssh_does():
    with pytest.raises(InputError, match="is not a host"):
        load_experiment("reacher_ppo", {"learner_host": "-oProxyCommand=x"})
    train("reacher_ppo", output="run", env_steps=1)
    params = Path("run/params.yaml")
    params.write_text(params.read_text().replace("    seed:", "    learner_host: lab\n    seed:"))
    assert not load_experiment(None, {"resume": "run"}).learner_host
    with pytest.raises(InputError, match="may not name"):
        load_experiment(str(params), {})
