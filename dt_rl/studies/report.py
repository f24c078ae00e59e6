"""`dt-rl report`: one page that stands by itself, with its tables and figures as files."""

import csv
from base64 import b64encode
from collections import Counter
from io import BytesIO, StringIO
from pathlib import Path
from typing import Any

import jinja2

from dt_rl.studies.figures import Drawing, drawings
from dt_rl.studies.results import (
    ConditionResult,
    Results,
    SeedResult,
    estimate,
    in_words,
    read_results,
)
from dt_rl.studies.runs import DAMAGED, FAILED, FINISHED, MEASURES, NOT_STARTED, UNFINISHED
from dt_rl.studies.study import label
from dt_rl_core.files import replacing, spreadsheet_text
from dt_rl_core.settings.fields import about, as_text
from dt_rl_core.settings.schema import shipped_fields

REPORT_FILE = "report.html"
Row = dict[str, Any]


def report(folder: Path) -> str:
    """Writes the report into `folder`, and returns a line on what it holds."""
    results = read_results(folder)
    write_tables(folder, results.conditions)
    (folder / "figures").mkdir(exist_ok=True)
    pictures = [(each.caption, _save(each, folder)) for each in drawings(results.conditions)]
    runs: list[tuple[ConditionResult | None, SeedResult]]
    runs = [(each, run) for each in results.conditions for run in each.runs]
    runs += [(None, run) for run in results.unplaced]
    tally = Counter(run.status for _, run in runs)
    tally["did not hold δt"] = sum(run.late for _, run in runs)
    state = f"{len(runs)} runs: " + ", ".join(f"{n} {status}" for status, n in tally.items() if n)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    page = templates.get_template("report.html.jinja").render(
        results=results,
        state=state,
        pictures=pictures,
        rows=[
            (each, counts(each), [in_words(estimate(each, measure)) for measure in MEASURES])
            for each in results.conditions
        ],
        troubled=[(each, run) for each, run in runs if run.status != FINISHED or run.late],
        shared=_shared_settings(results),
        label=label,
        as_text=as_text,
    )
    with replacing(folder / REPORT_FILE) as file:
        file.write(page.encode())
    return f"{state}; see {folder / REPORT_FILE}"


def _save(drawing: Drawing, folder: Path) -> str:
    """As PDF and PNG. Returns the PNG in base 64."""
    for kind in ("pdf", "png"):
        drawing.figure.savefig(picture := BytesIO(), format=kind, dpi=130)
        with replacing(folder / "figures" / f"{drawing.name}.{kind}") as file:
            file.write(picture.getvalue())
    return b64encode(picture.getvalue()).decode()


def _shared_settings(results: Results) -> dict[str, str]:
    """Those with one value in the whole study, less the ones that do nothing in its mode."""
    first = results.conditions[0].settings
    modes = {name: about(field).modes for name, field in shipped_fields().items()}
    return {
        name: as_text(value)
        for name, value in first.items()
        if value != ""
        and all(each.settings.get(name) == value for each in results.conditions)
        and (name not in modes or first["mode"] in (modes[name] or [first["mode"]]))
    }


def counts(condition: ConditionResult) -> dict[str, int]:
    """How many of a condition's runs ended in each way."""
    statuses = Counter(run.status for run in condition.runs)
    return {
        "seeds": len(condition.runs),
        "finished": statuses[FINISHED],
        "failed": statuses[FAILED] + statuses[DAMAGED],
        "unfinished": statuses[UNFINISHED] + statuses[NOT_STARTED],
        "late": sum(run.late for run in condition.runs),
    }


def write_tables(folder: Path, conditions: list[ConditionResult]) -> None:
    """Writes summary.csv and runs.csv."""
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
    return spreadsheet_text(value) if isinstance(value, str) else as_text(value)
