"""`dt-rl report`: write a self-contained HTML page, and its tables and figures as files."""

import csv
from base64 import b64encode
from collections import Counter
from io import BytesIO, StringIO
from pathlib import Path
from typing import Any

from dt_rl.studies.figures import Drawing, drawings
from dt_rl.studies.page import write_page
from dt_rl.studies.results import (
    ConditionResult,
    Results,
    SeedResult,
    default_target,
    estimate,
    in_words,
    read_results,
    time_to_target,
    values_in_force,
)
from dt_rl.studies.runs import (
    DAMAGED,
    DETERMINISTIC,
    FAILED,
    FINISHED,
    MEASURES,
    NOT_STARTED,
    UNFINISHED,
)
from dt_rl.studies.study import label
from dt_rl_core.files import replacing, spreadsheet_text
from dt_rl_core.settings.fields import about, as_text
from dt_rl_core.settings.schema import shipped_fields

RETURNS = (*MEASURES, DETERMINISTIC)
Row = dict[str, Any]


def report(folder: Path, target: float | None = None) -> str:
    """Write the report into `folder`, and return a one-line summary."""
    results = read_results(folder)
    target = write_tables(folder, results.conditions, target)
    (folder / "figures").mkdir(exist_ok=True)
    pictures = [
        (drawing.caption, _save(drawing, folder)) for drawing in drawings(results.conditions)
    ]
    runs: list[tuple[ConditionResult | None, SeedResult]]
    runs = [(condition, run) for condition in results.conditions for run in condition.runs]
    runs += [(None, run) for run in results.unplaced]
    tally = Counter(run.status for _, run in runs)
    tally["did not hold δt"] = sum(run.late for _, run in runs)
    state = f"{len(runs)} runs: " + ", ".join(f"{n} {status}" for status, n in tally.items() if n)
    page = write_page(
        folder,
        "report.html.jinja",
        name=results.name,
        results=results,
        state=state,
        pictures=pictures,
        rows=[
            (
                condition,
                counts(condition),
                [in_words(estimate(condition, name)) for name in RETURNS],
            )
            for condition in results.conditions
        ],
        target=target,
        progress=[(condition, _progress(condition, target)) for condition in results.conditions],
        in_force=list(zip(results.conditions, _in_force(results.conditions), strict=True)),
        troubled=[
            (condition, run) for condition, run in runs if run.status != FINISHED or run.late
        ],
        shared=_shared_settings(results),
        label=label,
        as_text=as_text,
    )
    return f"{state}; see {page}"


def _progress(condition: ConditionResult, target: float | None) -> dict[str, str]:
    seconds, reached = time_to_target(condition, target)
    exploring, deterministic = (
        "" if (rate := estimate(condition, name).mean) is None else f"{rate:.0%}"
        for name in ("final_success", "success_rate")
    )
    return {
        "time to the target": "" if seconds is None else f"{float(f'{seconds:.3g}'):,g} s",
        "runs that got there": f"{reached} of {len(condition.finished)}",
        "final success, exploring": exploring,
        "success rate, deterministic": deterministic,
    }


def _in_force(conditions: list[ConditionResult]) -> list[Row]:
    """Return each condition's values after the δt rule, as rows with the same keys."""
    rows = list(map(values_in_force, conditions))
    blank = dict.fromkeys(name for row in rows for name in row)
    return [
        blank | {k: float(f"{v:.6g}") if isinstance(v, float) else v for k, v in row.items()}
        for row in rows
    ]


def _save(drawing: Drawing, folder: Path) -> str:
    """Save a figure as PDF and PNG, and return the PNG in base64."""
    for kind in ("pdf", "png"):
        drawing.figure.savefig(picture := BytesIO(), format=kind, dpi=130)
        with replacing(folder / "figures" / f"{drawing.name}.{kind}") as file:
            file.write(picture.getvalue())
    return b64encode(picture.getvalue()).decode()


def _shared_settings(results: Results) -> dict[str, str]:
    """Return the settings that all conditions share, except those unused in the study's mode."""
    first = results.conditions[0].settings
    modes = {name: about(field).modes for name, field in shipped_fields().items()}
    return {
        name: as_text(value)
        for name, value in first.items()
        if value not in ("", None)
        and all(condition.settings.get(name) == value for condition in results.conditions)
        and (name not in modes or first["mode"] in (modes[name] or [first["mode"]]))
    }


def counts(condition: ConditionResult) -> dict[str, int]:
    """Count a condition's runs by outcome."""
    statuses = Counter(run.status for run in condition.runs)
    return {
        "seeds": len(condition.runs),
        "finished": statuses[FINISHED],
        "failed": statuses[FAILED] + statuses[DAMAGED],
        "unfinished": statuses[UNFINISHED] + statuses[NOT_STARTED],
        "late": sum(run.late for run in condition.runs),
    }


def write_tables(
    folder: Path, conditions: list[ConditionResult], target: float | None = None
) -> float | None:
    """Write summary.csv and runs.csv, and return the target return that was used."""
    target = default_target(conditions) if target is None else target
    rows = [
        _summary_row(condition, target) | {f"{k}_in_force": v for k, v in values.items()}
        for condition, values in zip(conditions, _in_force(conditions), strict=True)
    ]
    _write(folder / "summary.csv", rows)
    _write(folder / "runs.csv", [row for condition in conditions for row in _run_rows(condition)])
    return target


def _place(condition: ConditionResult) -> Row:
    return condition.point | {"dt": condition.settings["dt"]}


def _summary_row(condition: ConditionResult, target: float | None) -> Row:
    row = _place(condition) | counts(condition)
    for measure in MEASURES:
        row |= _estimate_cells(condition, measure)
    seconds, reached = time_to_target(condition, target)
    return row | {
        "success_rate": estimate(condition, "success_rate").mean,
        "target": target,
        "time_to_target": seconds,
        "reached_target": reached,
        **_estimate_cells(condition, DETERMINISTIC),
        "final_success": estimate(condition, "final_success").mean,
    }


def _estimate_cells(condition: ConditionResult, measure: str) -> Row:
    columns = (f"{measure}{part}" for part in ("", "_se", "_low", "_high"))
    return dict(zip(columns, estimate(condition, measure), strict=True))


def _run_rows(condition: ConditionResult) -> list[Row]:
    return [
        _place(condition)
        | {"seed": run.seed, "status": run.status, "env_steps_done": run.env_steps}
        | {measure: run.measures.get(measure) for measure in MEASURES}
        | {"late_fraction": run.late_fraction, "cause": run.cause}
        | {
            name: run.measures.get(name)
            for name in ("success_rate", DETERMINISTIC, "final_success")
        }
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
    return spreadsheet_text(value) if isinstance(value, str) else as_text(value)
