"""summary.csv, a row a condition, and runs.csv, a row a run."""

import csv
from collections import Counter
from io import StringIO
from pathlib import Path
from typing import Any

from dt_rl.studies.results import ConditionResult
from dt_rl.studies.runs import DAMAGED, FAILED, FINISHED, MEASURES, NOT_STARTED, UNFINISHED
from dt_rl.studies.statistics import estimate
from dt_rl_core.files import replacing
from dt_rl_core.settings.fields import as_text

Row = dict[str, Any]


def counts(condition: ConditionResult) -> dict[str, int]:
    statuses = Counter(run.status for run in condition.runs)
    return {
        "seeds": len(condition.runs),
        "finished": statuses[FINISHED],
        "failed": statuses[FAILED] + statuses[DAMAGED],
        "unfinished": statuses[UNFINISHED] + statuses[NOT_STARTED],
        "late": sum(run.late for run in condition.runs),
    }


def write_tables(folder: Path, conditions: list[ConditionResult]) -> None:
    _write(folder / "summary.csv", [_summary_row(condition) for condition in conditions])
    _write(folder / "runs.csv", [row for condition in conditions for row in _run_rows(condition)])


def _place(condition: ConditionResult) -> Row:
    return condition.point | {"dt": condition.settings["dt"]}


def _summary_row(condition: ConditionResult) -> Row:
    row = _place(condition) | counts(condition)
    for measure in MEASURES:
        columns = (f"{measure}{part}" for part in ("", "_se", "_low", "_high"))
        row |= dict(zip(columns, estimate(condition, measure), strict=True))
    return row


def _run_rows(condition: ConditionResult) -> list[Row]:
    return [
        _place(condition)
        | {"seed": run.seed, "status": run.status, "env_steps_done": run.env_steps}
        | {measure: run.measures.get(measure) for measure in MEASURES}
        | {"late_fraction": run.late_fraction, "cause": run.cause}
        for run in condition.runs
    ]


def _write(path: Path, rows: list[Row]) -> None:
    text = StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, rows[0]))
    writer.writerows(map(_cell, row.values()) for row in rows)
    with replacing(path) as file:
        file.write(text.getvalue().encode())


def _cell(value: Any) -> str:
    """A spreadsheet takes text that starts like a formula for one, unless a quote comes first."""
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if formula else as_text(value)
