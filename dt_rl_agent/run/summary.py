"""Read and write summary.json, which holds how a run ended and its results."""

import json
import platform
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any

from dt_rl_agent.run.folder import FORMAT
from dt_rl_agent.run.logs import read_rows
from dt_rl_core import __version__
from dt_rl_core.files import replacing
from dt_rl_core.records import RunResult

SUMMARY_FILE = "summary.json"


def read_summary(folder: Path) -> dict[str, Any]:
    """Return the summary, or {} if it is missing or damaged.

    It is missing while the run is in progress. A resume rewrites a damaged one.
    """
    try:
        summary = json.loads((folder / SUMMARY_FILE).read_bytes())
    except (OSError, ValueError):
        return {}
    return summary if isinstance(summary, dict) else {}


def write_summary(folder: Path, result: RunResult, **figures: Any) -> dict[str, Any]:
    """Write summary.json, and return its contents.

    Counts and returns are computed from episodes.csv, so the two files always agree.
    """
    episodes = env_steps = agent_steps = 0
    for row in read_rows(folder):
        episodes, env_steps, agent_steps = episodes + 1, row.env_steps, agent_steps + row.length

    def mean_return(after: float) -> float | None:
        returns = (row.episode_return for row in read_rows(folder) if row.env_steps > after)
        return fmean(returns) if episodes else None

    late = (row.success for row in read_rows(folder) if row.env_steps > 0.9 * env_steps)
    successes = [success for success in late if success is not None]
    libraries = ("torch", "numpy", "numba", "gymnasium", "pybullet")
    summary = {
        "format": FORMAT,
        "status": result.outcome.name.lower(),
        "reason": result.reason,
        "episodes": episodes,
        "env_steps": env_steps,
        "agent_steps": agent_steps,
        "average_return": mean_return(after=-1),
        "final_return": mean_return(after=0.9 * env_steps),
        **({"final_success": fmean(successes)} if successes else {}),
        **figures,
        "versions": {
            "dt_rl": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in libraries},
        },
    }
    with replacing(folder / SUMMARY_FILE) as file:
        file.write(f"{json.dumps(summary, indent=2)}\n".encode())
    return summary
