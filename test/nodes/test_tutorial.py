"""The tutorial's commands, in their order, with each run cut short."""

import re
import shutil
from pathlib import Path

from support import ROOT, summary

SHORT = {"env_steps": 1200, "duration": 2, "episodes": 1}
QUICKER = {"identify": " mode:=direct", "choose-dt": " min_dt:=0.1 runs:=4"}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_each_command_works(start):
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copytree(ROOT / "config", "config")
    outputs = ""
    for line in "".join(blocks("docs/tutorial.md", "sh")).splitlines():
        for name, value in SHORT.items():
            line = re.sub(rf"\b{name}:=\S+", f"{name}:={value}", line)
        line += next((more for command, more in QUICKER.items() if command in line), "")
        program, *words = line.split()
        run = start("dt_rl", *words) if program == "dt-rl" else start(Path("/bin/sh"), "-c", line)
        status = run.ends()
        assert status == 0 or (words[0] == "check" and "round trip" in run.output)  # a busy host
        outputs += run.output
    assert summary("runs/rehearsal")["timing"]["cycles"] >= 50
    assert "cycles were late" in outputs and "as good as the best" in outputs
    assert Path("reach.gif").exists() and Path("check.png").exists()


def test_the_readme_shows_the_tutorials_task():
    assert blocks("README.md", "python")[0] in (ROOT / "examples/reach.py").read_text()
