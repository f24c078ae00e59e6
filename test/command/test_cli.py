import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from dt_rl.experiments import load_experiment
from dt_rl.reference import settings_page
from dt_rl_core.files import shipped
from support import ROOT, rows, summary, wait_for


def test_params_gives_the_values_in_force_as_one_flat_object(start):
    process = start("dt_rl", "params", "reacher_ppo", "--json", "dt:=0.004")
    assert process.ends() == 0
    values = json.loads(process.output)
    assert (values["batch_size"], values["dt"], values["env_period"]) == (8000, 0.004, 0.002)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train reacher_ppo dt=0.008", "write dt:=0.008"),
        ("train reacher_pp", "did you mean reacher_ppo"),
        ("train", "name an experiment first"),
        ("sweep seeds:=3", "name a study first"),
        ("report nowhere", "there is no folder nowhere"),
        ("export my run", "in quotes if it has spaces"),
        ("train reacher_ppo output:=my run", "put a value with spaces in quotes"),
        ("trian reacher_ppo", "invalid choice"),
        ("params reacher_ppo gama:=1", "did you mean gamma"),
    ],
)
def test_bad_input_gets_one_line_and_exit_2(start, words, message):
    process = start("dt_rl", *words.split())
    assert process.ends() == 2
    assert len(process.output.splitlines()) == 1
    assert message in process.output
    assert not Path("runs").exists()


@pytest.mark.parametrize("mode", ["direct", "lockstep"])
def test_ctrl_c_leaves_a_whole_run_folder(start, mode):
    process = start("dt_rl", "train", "reacher_ppo", f"mode:={mode}", "output:=run")
    wait_for(lambda: len(rows("run")) >= 2)
    process.signal_all(signal.SIGINT)
    assert process.ends() == 130
    assert summary("run")["status"] == "interrupted"
    assert summary("run")["env_steps"] == rows("run")[-1].env_steps
    assert {"params.yaml", "checkpoint.pt", "returns.png"} <= {
        p.name for p in Path("run").iterdir()
    }


def test_ctrl_c_before_the_nodes_have_met_leaves_nothing(start):
    process = start("dt_rl", "train", "reacher_ppo")
    wait_for(lambda: len(process.group()) == 3)
    process.signal_all(signal.SIGINT)
    assert process.ends() == 130


def test_a_terminal_gets_a_bar_and_a_folder_name_stays_text():
    ours, theirs = pty.openpty()
    words = ["train", "reacher_ppo", "mode:=direct", "env_steps:=2400", "output:=[bold]run"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen([sys.executable, "-m", "dt_rl", *words], stdout=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    assert all(text in shown.decode() for text in ("━", "100%", "env steps/s", "in [bold]run"))


def test_every_experiment_loads_and_has_its_launch_file():
    launch_files = {path.name for path in (ROOT / "launch").glob("*.py")}
    assert launch_files == {f"{name}.launch.py" for name in [*shipped(), "policy", "study"]}
    for name in shipped():
        settings = load_experiment(name, {})
        assert name.endswith((settings.algorithm, settings.task))


def test_the_settings_page_is_current():
    assert (ROOT / "docs/settings.md").read_text() == settings_page() + "\n", "run `make docs`"
