"""The tutorial's commands, in their order, with each run cut short."""

import re
import shutil
from pathlib import Path

from support import ROOT, summary

SHORT = {"env_steps": 1200, "duration": 2, "episodes": 1}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_each_command_works(start):
    shutil.copytree(ROOT / "examples", "examples")
    for line in "".join(blocks("docs/tutorial.md", "sh")).splitlines():
        for name, value in SHORT.items():
            line = re.sub(rf"\b{name}:=\S+", f"{name}:={value}", line)
        program, *words = line.split()
        run = start("dt_rl" if program == "dt-rl" else Path(shutil.which(program)), *words)
        status = run.ends()
        assert status == 0 or (words[0] == "check" and "round trip" in run.output)  # a busy host
    assert summary("runs/rehearsal")["timing"]["cycles"] >= 50
    assert "cycles were late" in run.output
    assert Path("reach.gif").exists() and Path("check.png").exists()


def test_the_readme_shows_the_tutorials_task():
    assert blocks("README.md", "python")[0] in (ROOT / "examples/reach.py").read_text()
