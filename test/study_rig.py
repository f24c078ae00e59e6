"""What the tests of studies share."""

import csv
import json
from pathlib import Path

from dt_rl.studies.manifest import record
from dt_rl.studies.report import write_tables
from dt_rl.studies.results import read_results
from dt_rl.studies.study import run_folder
from dt_rl.studies.tune import load_study

# Four runs of a second or so, each of which makes updates.
SMALL_STUDY = """\
experiment: reacher_ppo
seeds: 2
settings: {env_steps: 36000, batch_size: 400, checkpoint_interval: 0.2}
grid: {dt: [0.016, 0.064]}
"""


def write(text, name="study.yaml"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def load(text, tuning=False, **overrides):
    return load_study(write(text), overrides, tuning)[0]


def tables(folder):
    write_tables(Path(folder), read_results(Path(folder)).conditions)
    return [Path(folder, name).read_text() for name in ("summary.csv", "runs.csv")]


def table(path):
    with Path(path).open() as file:
        return list(csv.DictReader(file))


def lay_out(study, returns, output=Path("out")):
    """A study's folder with known results. `returns(point, seed)` lists a run's episodes."""
    output.mkdir(exist_ok=True)
    record(study, output)
    for condition in study.conditions:
        for seed in study.seeds:
            folder = run_folder(output, condition.name, seed)
            lay_out_run(folder, condition.settings, returns(condition.point, seed))
    return output


def lay_out_run(folder, settings, returns):
    folder.mkdir(parents=True)
    (folder / "params.yaml").touch()
    lines = ["episode,env_steps,time,return,length\n"]
    for index, value in enumerate(returns):
        steps = settings.env_steps * (index + 1) // len(returns)
        lines.append(f"{index},{steps},{steps * settings.env_period},{value},1\n")
    (folder / "episodes.csv").write_text("".join(lines))
    figures = {"average_return": sum(returns) / len(returns), "final_return": returns[-1]}
    (folder / "summary.json").write_text(json.dumps({"status": "finished"} | figures))
