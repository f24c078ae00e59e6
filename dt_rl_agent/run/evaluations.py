"""The log of a run's periodic evaluations."""

from math import floor
from pathlib import Path

from dt_rl_core.errors import InputError
from dt_rl_core.files import replacing

EVALUATIONS_FILE = "evaluations.csv"
HEADER = "env_steps,time,mean_return"


def read_evaluations(folder: Path) -> list[tuple[int, float]]:
    """Return each evaluation's env steps and mean return."""
    path = folder / EVALUATIONS_FILE
    lines = path.read_text("utf-8-sig").splitlines()[1:] if path.exists() else []
    try:
        return [(int(steps), float(mean)) for steps, _, mean in (x.split(",") for x in lines)]
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}); restore it") from None


class Evaluations:
    """The rows of evaluations.csv.

    Rows past `env_steps` come from a killed run. They are dropped, and the evaluations repeated.
    """

    def __init__(self, folder: Path, interval: float, env_period: float, env_steps: int) -> None:
        self._path, self._interval, self._period = folder / EVALUATIONS_FILE, interval, env_period
        self._rows = [row for row in read_evaluations(folder) if row[0] <= env_steps]

    def is_due(self, env_steps: int) -> bool:
        """Return whether another multiple of the interval has passed since the last evaluation."""
        if not self._interval:
            return False
        last = self._rows[-1][0] if self._rows else 0
        now, then = (floor(x * self._period / self._interval + 1e-9) for x in (env_steps, last))
        return now > then

    def add(self, env_steps: int, mean_return: float) -> None:
        """Add an evaluation's row, and rewrite the file."""
        self._rows.append((env_steps, mean_return))
        lines = (f"{steps},{steps * self._period:.12g},{mean!r}" for steps, mean in self._rows)
        with replacing(self._path) as file:
            file.write("\n".join([HEADER, *lines, ""]).encode())

    def would_be_best(self, mean_return: float) -> bool:
        """Return whether this mean return beats every evaluation so far."""
        return all(mean < mean_return for _, mean in self._rows)
