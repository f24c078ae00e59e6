"""The tutorial's commands, in their order, with each run cut short."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from dt_rl import cli
from support import NO_STOP, ROOT, summary, without_pictures

SHORT = {"env_steps": 1200, "duration": 2, "episodes": 1}
QUICKER = {"identify": " mode:=direct", "choose-dt": " min_dt:=0.1 runs:=4"}
ON_THE_ARM = re.compile("mode:=realtime|runs/rehearsal")
NEEDED_ON_THE_ARM = re.compile("cp examples|output:=runs/reach")

pytestmark = pytest.mark.usefixtures("examples")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture
def follow(start, monkeypatch, capsys):
    """Runs the lines that `wanted` picks, and returns their output.

    Those that start nodes or workers get a process of their own.
    """
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copytree(ROOT / "config", "config")

    def run(line):
        for name, value in SHORT.items():
            line = re.sub(rf"\b{name}:=\S+", f"{name}:={value}", line)
        line += next((more for command, more in QUICKER.items() if command in line), "")
        program, *words = line.split()
        if program != "dt-rl":
            assert start(Path("/bin/sh"), "-c", line).ends() == 0
        elif "mode:=realtime" in words or words[0] in ("deploy", "choose-dt"):
            process = start("dt_rl", *words)
            # On a busy host, `check` may find that δt is too short.
            assert process.ends() == 0 or (words[0] == "check" and "round trip" in process.output)
            return process.output
        else:
            monkeypatch.setattr(sys, "argv", line.split())
            with without_pictures():
                assert cli._dispatch(NO_STOP) == 0
        return capsys.readouterr().out

    lines = "".join(blocks("docs/tutorial.md", "sh")).splitlines()
    return lambda wanted: "".join(map(run, filter(wanted, lines)))


@pytest.mark.no_motion
def test_each_command_in_simulation_works(follow):
    assert "as good as the best" in follow(lambda line: not ON_THE_ARM.search(line))
    assert Path("reach.gif").exists()


def test_each_command_on_the_arm_works(follow):
    output = follow(lambda line: ON_THE_ARM.search(line) or NEEDED_ON_THE_ARM.search(line))
    assert summary("runs/rehearsal")["timing"]["cycles"] >= 50
    assert "cycles were late" in output and Path("check.png").exists()


@pytest.mark.no_motion
def test_the_readme_shows_the_tutorials_task():
    assert blocks("README.md", "python")[0] in (ROOT / "examples/reach.py").read_text()
